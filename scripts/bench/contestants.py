"""Each peer with its defaults: from rows and k to labels."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.timing import once, peak_mb, repeated


def _scikit_learn(rows: np.ndarray, k: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=42).fit(rows).labels_


def _intelex(rows: np.ndarray, k: int) -> np.ndarray:
    from sklearnex.cluster import KMeans

    return KMeans(k, random_state=42).fit(rows).labels_


def _faiss(rows: np.ndarray, k: int) -> np.ndarray:
    import faiss

    rows = rows.astype("f4", copy=False)
    model = faiss.Kmeans(rows.shape[1], k, min_points_per_centroid=1)  # which only quiets it
    model.train(rows)
    return model.assign(rows)[1]


def _superkmeans(rows: np.ndarray, k: int) -> np.ndarray:
    from superkmeans import SuperKMeans

    rows = rows.astype("f4", copy=False)
    model = SuperKMeans(k, rows.shape[1])
    return model.assign(rows, model.train(rows))


def _dask_ml(rows: np.ndarray, k: int) -> np.ndarray:
    from dask_ml.cluster import KMeans

    return KMeans(k, random_state=42).fit(rows).labels_.compute()


PEERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "scikit-learn": _scikit_learn,
    "intelex": _intelex,
    "faiss": _faiss,
    "superkmeans": _superkmeans,
    "dask-ml": _dask_ml,
}


@dataclass(frozen=True)
class Outcome:
    fit_seconds: float
    score_seconds: float
    peak_mb: float
    inertia: np.ndarray

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.score_seconds


def _inertia(rows: np.ndarray, labels: np.ndarray) -> float:
    """About the clusters' means, in float64, as dkselect reports its own."""
    groups = (rows[labels == label] for label in np.unique(labels))
    return sum(len(group) * group.var(axis=0, dtype="f8").sum() for group in groups)


def run_peer(name: str, file: Path, ks: range) -> Outcome:
    from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score

    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # SuperKMeans prints advice from C++.
    rows, fit = np.load(file), PEERS[name]
    # scikit-learn would widen small types to float64, which is slower.
    rows = rows.astype(np.result_type(rows, "f4"), copy=False)
    fit(rows[:2000], ks[0])
    fit_seconds, labellings = repeated(lambda: [fit(rows, k) for k in ks], 1)
    indices = (davies_bouldin_score, calinski_harabasz_score)
    score_seconds, _ = once(lambda: [index(rows, x) for x in labellings for index in indices])
    peak = peak_mb()
    return Outcome(
        fit_seconds, score_seconds, peak, np.array([_inertia(rows, x) for x in labellings])
    )


def run_dkselect(file: Path, ks: range) -> Outcome:
    from dkselect import select_k

    rows = np.load(file)
    select_k(rows[:5000], ks[:3])
    seconds, selection = repeated(lambda: select_k(rows, ks), 1)
    return Outcome(seconds, 0.0, peak_mb(), selection.table["inertia"].to_numpy())
