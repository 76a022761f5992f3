"""A picture of the sample, for the report."""

import numpy as np

from dkselect.fit.space import Space
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.rows import Scaling
from dkselect.kernels.stack import Stack
from dkselect.result import Preview
from dkselect.statistics.sample import Sample

_ROWS = 1500


def preview(
    coreset: Sample, space: Space, scaling: Scaling, centers: np.ndarray, total_ss: float
) -> Preview:
    """The coreset favours rare rows, so small clusters show."""
    which, lottery = coreset.thinning(_ROWS)
    some, points = coreset.take(which, lottery), space.points.coordinates[space.point_of[which]]
    weights = some.weights
    if points.shape[1] == 1:
        points = points * [1, 0]
    with one_blas_thread():
        points = points - weights @ points / weights.sum()
        variances, axes = np.linalg.eigh((points.T * weights) @ points)
        flat = points @ axes[:, :-3:-1]
    seen = 1 - space.off_subspace / max(total_ss, space.off_subspace)
    labels = some.rows(scaling).nearest(Stack([centers]))[0]
    return Preview(flat, labels, seen * variances[:-3:-1] / (variances.sum() or 1))
