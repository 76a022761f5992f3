"""From the coordinates of the search back to the data's features.

Each centre becomes the mean of its rows in the sample. That restores what the projection hid, and
usually saves a pass over all rows.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dkselect.block import rows_of
from dkselect.fit.refine import Fits
from dkselect.fit.space import Space
from dkselect.kernels.rows import Scaling
from dkselect.kernels.stack import Stack
from dkselect.plan import batches
from dkselect.runtime import Held, Runtime
from dkselect.statistics.clusters import Residuals
from dkselect.statistics.sample import Sample

_TASKS = 2  # for each batch of k; every task reads the whole sample


def _lift(
    coreset: Sample, space: Space, scaling: Scaling, found: Mapping[int, np.ndarray]
) -> dict[int, np.ndarray]:
    assert space.subspace
    low = Stack(list(found.values()))
    labels = rows_of(space.points.coordinates).nearest(low).take(space.point_of, axis=1)
    high = Stack(low.split(space.subspace.lift(low.centers)))
    sums = Residuals(*coreset.rows(scaling).residual_sums(coreset.weights, labels, high))
    return dict(zip(found, high.split(high.centers + sums.shifts), strict=True))


def lift(runtime: Runtime, coreset: Held, space: Held, scaling: Scaling, fits: Fits) -> Fits:
    """Fits that were not searched in a projection stay as they are."""
    n_features = len(scaling.offset)
    if all(fit.centers.shape[1] == n_features for fit in fits.values()):
        return fits
    groups = [x for ks in batches(list(fits), n_features) for x in np.array_split(ks, _TASKS)]
    found = [{k: fits[k].centers for k in group.tolist()} for group in groups if len(group)]
    calls = [(coreset, space, scaling, each) for each in found]
    lifted = {k: x for part in runtime.fan_out(_lift, calls) for k, x in part.items()}
    return {k: replace(fit, centers=lifted[k]) for k, fit in fits.items()}
