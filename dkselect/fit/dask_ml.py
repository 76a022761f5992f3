"""Centres from dask-ml's KMeans, for users who want that estimator's fits."""

import math
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from dkselect.block import Block
from dkselect.blocks import Blocks
from dkselect.errors import InputError
from dkselect.fit.refine import Fit, Fits
from dkselect.kernels.blas import one_blas_thread
from dkselect.sources.base import Dataset, Region
from dkselect.statistics.clusters import for_each_k, sum_residuals
from dkselect.statistics.profile import Profile

_FITS_AT_A_TIME = 4
_MOST_ITERATIONS = 300


def check_dask_ml(dataset: Dataset) -> None:
    if dataset.weights or dataset.features.is_sparse:
        what = "weights" if dataset.weights else "sparse input"
        raise InputError(f"fit.method dask_ml cannot take {what}. Use --set fit.method=fused")


def _normalised(_: Region, blocks: list[Block], mean: np.ndarray, spread: float) -> np.ndarray:
    """dask-ml's tolerance and seeding depend on the units, so it gets data of unit spread."""
    return (np.concatenate([block.rows.dense(slice(None)) for block in blocks]) - mean) / spread


def fit_with_dask_ml(blocks: Blocks, profile: Profile, ks: Sequence[int], seed: int) -> Fits:
    """Stopped fits. A k for which dask-ml leaves a cluster empty is not among them."""
    import dask
    from dask_ml.cluster import KMeans

    n_features = blocks.layout.n_features
    spread = math.sqrt(profile.squares.sum() / profile.weight)
    lazy = blocks.as_rows(_normalised, profile.mean, spread, n_columns=n_features)

    def fit(data: "dask.array.Array", k: int) -> Fit:
        model = KMeans(k, max_iter=_MOST_ITERATIONS, random_state=seed % 2**32).fit(data)
        centers = np.asarray(model.cluster_centers_, np.float64) * spread + profile.mean
        return Fit(centers, math.nan, model.n_iter_, model.n_iter_ < _MOST_ITERATIONS)

    with blocks.runtime.as_default(), one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An empty cluster is reported with the results.
        # It evaluates its input dozens of times a fit, here in float64 beside the blocks.
        doubled = blocks.plan.holding(8 * n_features * profile.n_rows)
        data = lazy.persist() if doubled.is_cached(blocks.runtime.capacity()) else lazy
        data = data.compute_chunk_sizes()
        data = data.blocks[[i for i, length in enumerate(data.chunks[0]) if length]]
        with ThreadPoolExecutor(_FITS_AT_A_TIME) as pool:
            fits = dict(zip(ks, pool.map(partial(fit, data), ks), strict=True))
    sums = for_each_k(blocks, sum_residuals, {k: each.centers for k, each in fits.items()})
    return {k: fits[k].stopped(sums[k]) for k in ks if np.count_nonzero(sums[k].mass) == k}
