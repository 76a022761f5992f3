"""scikit-learn's cluster scores, computed blockwise on data of any size.

`X` is anything that `dkselect.select_k` takes; a table's numeric columns are its features. `labels`
has one hashable value for each row. `sample_weight` holds frequencies: a weight of 3 counts as
three rows. Rows with missing values are left out, with a logged warning.

>>> X, labels = [[0.0], [2.0], [10.0], [12.0]], ["a", "a", "b", "b"]
>>> davies_bouldin_score(X, labels), calinski_harabasz_score(X, labels)
(0.2, 50.0)
"""

from typing import Any

from dkselect.cluster.here import blocks_here
from dkselect.config import Data
from dkselect.criteria import CRITERIA
from dkselect.errors import InputError
from dkselect.scoring import score_labels, with_labels
from dkselect.sources.opening import open_dataset
from dkselect.storage import temporary_folder

__all__ = [
    "calinski_harabasz_score",
    "davies_bouldin_pairwise_score",
    "davies_bouldin_score",
    "silhouette_score",
]


def _score(name: str, X: Any, labels: Any, sample_weight: Any, seed: int | None = None) -> float:
    data = Data()
    with temporary_folder() as scratch:
        dataset = with_labels(open_dataset(X, data, scratch, sample_weight), labels, data, scratch)
        blocks = blocks_here(dataset, data, [2], caches=CRITERIA[name].needs != "squares")
        return score_labels(blocks, [name], seed or 0)[name]


def davies_bouldin_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The Davies-Bouldin index, exactly; lower is better. Infinite if two clusters share a mean."""
    return _score("davies_bouldin", X, labels, sample_weight)


def calinski_harabasz_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    """The Calinski-Harabasz index, exactly; higher is better. Infinite if no cluster has spread."""
    return _score("calinski_harabasz", X, labels, sample_weight)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    random_state: int | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean silhouette of the rows; higher is better.

    It is exact up to 20,000 rows, and above that estimated from a sample that `random_state` seeds.
    """
    if metric != "euclidean":
        raise InputError(f"metric is {metric!r}, but dkselect measures only 'euclidean' distances.")
    return _score("silhouette", X, labels, sample_weight, random_state)


def davies_bouldin_pairwise_score(
    X: Any, labels: Any, *, random_state: int | None = None, sample_weight: Any = None
) -> float:
    """Davies-Bouldin with the mean distance between a cluster's rows as its spread.

    It is exact or estimated as `silhouette_score` is.
    """
    return _score("davies_bouldin_pairwise", X, labels, sample_weight, random_state)
