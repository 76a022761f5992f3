"""What the gap statistic compares: the inertia of the data, and that of data with no clusters."""

from collections.abc import Sequence

import numpy as np

from dkselect.criteria.base import LogInertia
from dkselect.fit.search import runs, search_run
from dkselect.fit.space import Space
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.rows import Scaling
from dkselect.runtime import Held, Runtime
from dkselect.statistics.sample import Sample

N_REFERENCES = 20
_ROWS = 2048
_ROWS_PER_CENTER = 16
_EFFORT = 0.3


def _principal_rows(coreset: Sample, scaling: Scaling, k: int, key: Sequence[int]) -> np.ndarray:
    """Rows of equal weight, in the coordinates of their principal axes."""
    which = coreset.evened(max(_ROWS, _ROWS_PER_CENTER * k), np.random.default_rng(key))
    values = coreset.rows(scaling).dense(which)
    with one_blas_thread():
        left, lengths, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    return left * lengths


def _log_inertia(
    values: np.ndarray, ks: Sequence[int], key: Sequence[int], number: int
) -> np.ndarray:
    """For k = 1 and each of `ks`: of the rows if `number` is 0, or else of a reference."""
    rng = np.random.default_rng([*key, number])
    if number:
        values = rng.uniform(values.min(axis=0), values.max(axis=0), values.shape)
    space = Space.of_few(values, max(ks), rng)
    found = [x for run in runs(ks) for x in search_run(space, run, [*key, number], _EFFORT)]
    inertia = [
        len(values) * values.var(axis=0).sum(),
        *(x.inertia + space.off_subspace for x in found),
    ]
    # What is left of clusters with no spread is the rounding of the rotation.
    with np.errstate(divide="ignore"):
        return np.log(np.where(np.array(inertia) > 1e-26 * inertia[0], inertia, 0))


def measure_references(
    runtime: Runtime, coreset: Held, scaling: Scaling, ks: Sequence[int], key: Sequence[int]
) -> LogInertia:
    """The data and the references have the same number of rows, and get the same search."""
    values = runtime.call_and_hold(_principal_rows, coreset, scaling, max(ks), key)
    calls = [(values, ks, key, number) for number in range(N_REFERENCES + 1)]
    data, *references = runtime.fan_out(_log_inertia, calls)
    return LogInertia((1, *ks), data, np.array(references))
