"""Scores for labels that were made elsewhere."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dkselect.blocks import Blocks
from dkselect.config import Data
from dkselect.criteria import CRITERIA
from dkselect.criteria.base import Curve, Evidence
from dkselect.sources.base import Dataset
from dkselect.sources.opening import is_path, open_column
from dkselect.statistics.clusters import Clusters
from dkselect.statistics.labelled import given_labels, measure_labels
from dkselect.statistics.pairwise import Pairwise, measure_pairs
from dkselect.storage import Location

log = logging.getLogger(__name__)

# The others compare one k with its neighbours, or need fits of their own.
SINGLE_CRITERIA = ("davies_bouldin", "calinski_harabasz", "silhouette", "davies_bouldin_pairwise")


@dataclass(frozen=True)
class Scores:
    clusters: Clusters
    curves: dict[str, Curve]
    n_rows: int
    n_dropped: int

    def __getitem__(self, name: str) -> float:
        return self.curves[name].values[self.clusters.k]

    def as_dict(self) -> dict[str, Any]:
        k, clusters = self.clusters.k, self.clusters
        scores = {"k": k, "inertia": clusters.inertia, "between_ss": clusters.between_ss}
        for name, curve in self.curves.items():
            scores |= {name: self[name]} | ({f"{name}_se": curve.errors[k]} if curve.errors else {})
        counts = {"n_rows": self.n_rows, "n_dropped": self.n_dropped}
        return scores | {"smallest_cluster": float(clusters.mass.min())} | counts


def with_labels(dataset: Dataset, labels: Any, data: Data, scratch: Location) -> Dataset:
    if not hasattr(labels, "shape") and not is_path(labels):
        # NumPy would make text of [1, "1"], and a matrix of tuples.
        labels = np.fromiter(labels, object)
    column = open_column(labels, "labels", dataset, data, scratch, as_floats=False)
    return replace(dataset, labels=column)


def score_labels(blocks: Blocks, names: Sequence[str], seed: int) -> Scores:
    needs = {CRITERIA[name].needs for name in names}
    clusters, found = measure_labels(blocks, with_lengths=needs != {"squares"})
    if found.n_dropped:
        log.warning(
            "%s rows with missing values are left out of the scores", f"{found.n_dropped:,}"
        )
    if odd := [name for name in found.names if pd.isna(name) is True or name in (-1, "")]:
        log.warning("The rows labelled %r count as a cluster like any other", str(odd[0]))
    pairwise: dict[int, Pairwise] = {}
    if "pairwise" in needs:
        label, rng = partial(given_labels, names=found.names), np.random.default_rng(seed)
        (pairwise[clusters.k],) = measure_pairs(blocks, label, [clusters], found.n_rows, rng)
    evidence = Evidence({clusters.k: clusters}, pairwise)
    curves = {name: CRITERIA[name].curve(evidence) for name in names}
    return Scores(clusters, curves, found.n_rows, found.n_dropped)
