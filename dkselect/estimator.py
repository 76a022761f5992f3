"""The sweep as a scikit-learn clusterer."""

import math
import numbers
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from dkselect.api import select_k
from dkselect.cluster.here import blocks_here
from dkselect.config import DEFAULT_CRITERIA, Data, plain_word, validate
from dkselect.errors import InputError
from dkselect.prediction import Labelling, open_like
from dkselect.sources.opening import is_a, is_path
from dkselect.storage import temporary_folder


class KMeansSelector(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """k-means that chooses its own number of clusters.

    Parameters
    ----------
    k : str or iterable of int
        The numbers of clusters to try. Those that the data is too small for are skipped.
    choose : str
        "recommended", or the name of the criterion whose pick to take.
    criteria, method, memory
        As in `dkselect.select_k`.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_clusters_ : int
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
    labels_ : ndarray of shape (n_samples,), or a Dask array for Dask and Zarr input
    inertia_ : float
    selection_ : Selection
        The scores of every k.
    """

    def __init__(
        self,
        k: Any = "2..10",
        *,
        choose: str = "recommended",
        criteria: Any = None,
        method: str = "fused",
        memory: int | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.k = k
        self.choose = choose
        self.criteria = criteria
        self.method = method
        self.memory = memory
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeansSelector":
        config = validate({"k": self.k, "criteria": self.criteria or DEFAULT_CRITERIA})
        criteria = config.criteria
        if self.choose != "recommended":
            criteria = validate({"criteria": [*criteria, self.choose]}).criteria
        X, ks = self._checked(X, reset=True), config.k
        if sample_weight is not None and not _is_lazy(X):
            sample_weight = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
            n_rows = math.ceil(sample_weight.sum())
        else:
            n_rows = getattr(X, "shape", [math.nan])[0]
            n_rows = n_rows if isinstance(n_rows, int) else math.inf
        if n_rows == 1:
            raise InputError("n_samples=1 cannot be clustered. Give more rows, or more weight.")
        ks = tuple(k for k in ks if k < n_rows) or ks[:1]
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        self.selection_ = select_k(
            X,
            ks,
            seed=int(seed),
            criteria=criteria,
            method=self.method,
            memory=self.memory,
            sample_weight=sample_weight,
        )
        self.n_clusters_ = self._n_features_out = self.selection_.k_for(plain_word(self.choose))
        self.n_features_in_ = self.selection_.n_features
        self.cluster_centers_ = self.selection_.centers(self.n_clusters_)
        self.labels_ = self.selection_.predict(X, self.n_clusters_)
        table = self.selection_.table.dropna(subset="inertia")
        total_ss = table["inertia"].iloc[0] + table["between_ss"].iloc[0]
        self.inertia_ = float(table["inertia"].get(self.n_clusters_, total_ss))
        return self

    def predict(self, X: Any) -> Any:
        """Each row's nearest centre."""
        check_is_fitted(self)
        return self.selection_.predict(self._checked(X, reset=False), self.n_clusters_)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to each centre; shape (n_samples, n_clusters_)."""
        check_is_fitted(self)
        X, data = self._checked(X, reset=False), Data()
        model, k = self.selection_.model, self.n_clusters_
        with temporary_folder() as scratch:
            blocks = blocks_here(open_like(model, X, data, scratch), data, [k], caches=False)
            return Labelling.of(model, k, blocks).distances()

    def _checked(self, X: Any, reset: bool) -> Any:
        """scikit-learn's checks, but for input that they would load into memory."""
        if _is_lazy(X):
            return X
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_lazy(X: Any) -> bool:
    return is_path(X) or is_a(X, "zarr", "Array") or is_dask_collection(X)
