"""What the gap statistic compares: the inertia of the data, and that of data with no clusters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dkselect.block import rows_of
from dkselect.criteria.base import LogInertia
from dkselect.fit.search import runs, search_run
from dkselect.fit.space import Space
from dkselect.fit.subspace import Projection
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.rows import Scaling
from dkselect.runtime import Held, Runtime
from dkselect.statistics.sample import Sample

N_REFERENCES = 20
_ROWS = 2048
_ROWS_PER_CENTER = 16
_EFFORT = 0.3


class _Rows(NamedTuple):
    values: np.ndarray
    weights: np.ndarray


def _principal_rows(coreset: Sample, scaling: Scaling, k: int) -> _Rows:
    """A smaller sample, in the coordinates of its principal axes."""
    some = coreset.thinned(max(_ROWS, _ROWS_PER_CENTER * k))
    values, shares = some.rows(scaling).dense(slice(None)), some.weights / some.weights.sum()
    with one_blas_thread():
        values -= shares @ values
        axes = np.linalg.svd(values * np.sqrt(shares)[:, None], full_matrices=False).Vh
        return _Rows(values @ axes.T, shares)


def _log_inertia(rows: _Rows, ks: Sequence[int], key: Sequence[int], number: int) -> np.ndarray:
    """For k = 1 and each of `ks`: of the rows if `number` is 0, or else of a reference."""
    (values, weights), rng = rows, np.random.default_rng([*key, number])
    if number:
        values = rng.uniform(values.min(axis=0), values.max(axis=0), values.shape)
    space = Space.of_few(Projection.for_clusters(rows_of(values), weights, max(ks), rng), weights)
    found = [x for run in runs([1, *ks]) for x in search_run(space, run, [*key, number], _EFFORT)]
    inertia = np.array([each.inertia for each in found]) + space.off_subspace
    # What is left of clusters with no spread is the rounding of the rotation.
    with np.errstate(divide="ignore"):
        return np.log(np.where(inertia > 1e-26 * inertia[0], inertia, 0))


def measure_references(
    runtime: Runtime, coreset: Held, scaling: Scaling, ks: Sequence[int], key: Sequence[int]
) -> LogInertia:
    """The data and the references have as many rows, the same weights and the same search."""
    values = runtime.call_and_hold(_principal_rows, coreset, scaling, max(ks))
    calls = [(values, ks, key, number) for number in range(N_REFERENCES + 1)]
    data, *references = runtime.fan_out(_log_inertia, calls)
    return LogInertia((1, *ks), data, np.array(references))
