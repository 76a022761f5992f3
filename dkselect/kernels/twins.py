"""Centres that nearby k have in common."""

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.lanes import DOUBLES
from dkselect.kernels.tiles import squared_distance

_LOOK_BACK = 3  # sets


@kernel
def _match(
    centers: np.ndarray,
    bounds: np.ndarray,
    limits: np.ndarray,
    twins: np.ndarray,
    takers: np.ndarray,
) -> None:
    f = np.uint64(centers.shape[1] // DOUBLES // 2 * DOUBLES)  # One feature rules most pairs out.
    for s in range(len(limits)):
        earliest, start = np.uint64(bounds[max(s - _LOOK_BACK, 0)]), np.uint64(bounds[s])
        for c in range(start, np.uint64(bounds[s + 1])):
            twin, least = c, limits[s]
            for earlier in range(earliest, start):
                other = twins[earlier]
                gap = centers[c, f] - centers[other, f]
                if gap * gap <= least and takers[other] < s:
                    square = squared_distance(centers, c, centers, other)
                    if square <= least:
                        twin, least = other, square
            twins[c], takers[twin] = twin, s


def find_twins(centers: np.ndarray, bounds: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each padded centre, one of an earlier set that can stand for it; or else itself.

    Their squared distance is at most the set's limit, and no two of a set have the same twin.
    """
    twins = np.empty(len(centers), np.uint64)
    _match(centers, bounds, limits, twins, np.empty(len(centers), np.int64))
    return twins
