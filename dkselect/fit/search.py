"""First centres for every k, found on the sample; one task for each k or short run of k."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkselect.fit.refine import Fit, Fits
from dkselect.fit.space import Space
from dkselect.kernels.breathing import breathe
from dkselect.kernels.lloyd import assign, lloyd
from dkselect.kernels.points import Points, Solution
from dkselect.kernels.seeding import grow, seed
from dkselect.runtime import Held, Runtime

_TOLERANCE = 3e-4
EXACT_POINTS = 4096  # So few are polished until no label changes.


@dataclass(frozen=True)
class Found:
    """Centres in the coordinates of the space, and their inertia on its points."""

    centers: np.ndarray
    inertia: float


def runs(ks: Sequence[int]) -> list[list[int]]:
    """Values of k within a tenth of each other share a task, and each starts from the last."""
    found: list[list[int]] = []
    for k in ks:
        if found and k <= 1.1 * found[-1][0] and len(found[-1]) < 16:
            found[-1].append(k)
        else:
            found.append([k])
    return found


def effort_for(n_values: int) -> float:
    """Beside the passes over much data, a longer search costs little."""
    return min(max(n_values / 2**24, 1), 2)


def _patience(k: int, cells: Points, seen: float) -> float:
    """Breaths that may fail, if the cells show the share `seen` of the inertia.

    Small k has the deepest traps, and few values make breaths cheap.
    """
    n_cells, n_features = cells.coordinates.shape
    cheapness = min(max(math.sqrt(2**15 / (n_cells * max(n_features, 16))), 1), 4)
    return max(min(3 + 150 / k, 20) * cheapness * seen, min(3 + 60 / k, 6))


def _polish(space: Space, start: Solution) -> Found:
    # The more features, the smaller the share of the inertia that any one split explains. At
    # large k, the search has gained far more than the last steps would.
    tolerance = min(max(1.5e-3 / space.n_features, 5e-5), 1e-4)
    tolerance *= math.sqrt(max(len(start.centers) / 20, 1))
    is_few = len(space.points.weights) <= EXACT_POINTS
    least_gain = 0.0 if is_few else tolerance * (start.inertia + space.off_subspace)
    polished = lloyd(space.points, start, least_gain)
    return Found(polished.centers, polished.inertia)


def search_run(space: Space, ks: Sequence[int], key: Sequence[int], effort: float) -> list[Found]:
    rng = np.random.default_rng([*key, ks[0]])
    cells, unseen = space.cells.means, space.off_subspace + space.cells.inertia
    best, found = None, []
    for k in ks:
        start = grow(cells, best, k - len(best.centers), rng) if best else seed(cells, k, rng)
        seen = start.inertia / (start.inertia + unseen or 1)
        patience = round(effort * _patience(k, cells, seen))
        best = breathe(cells, start, unseen, _TOLERANCE, patience, rng)
        found.append(_polish(space, space.from_cells(best)))
    return found


def _finish(space: Space, found: dict[int, Found], key: Sequence[int]) -> Fits:
    """Mend each k that does no better than a smaller one."""
    rng = np.random.default_rng([*key, 0])
    fits, smaller = {}, None
    for k, each in found.items():
        if smaller and each.inertia >= smaller.inertia > 0:
            start = assign(space.points, smaller.centers, 0, len(space.points.weights))
            each = _polish(space, grow(space.points, start, k - len(start.centers), rng))
        fits[k] = Fit(each.centers[:, : space.points.n_features], each.inertia + space.off_subspace)
        smaller = each
    return fits


def search(
    runtime: Runtime, space: Held, ks: Sequence[int], key: Sequence[int], effort: float
) -> Fits:
    """Fits in the coordinates of the space. `key` seeds the random numbers."""
    groups = runs(ks)
    results = runtime.fan_out(search_run, [(space, run, key, effort) for run in groups])
    found = dict(zip(ks, (each for result in results for each in result), strict=True))
    return runtime.call(_finish, space, found, key)
