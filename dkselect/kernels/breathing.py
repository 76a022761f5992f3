"""The search for good centres among points that fit in memory.

Lloyd's steps stop in the first local optimum. To leave it the search breathes, after Fritzke
(arXiv 2006.15666): add a few centres, let all settle, merge as many away, and keep what is better.
"""

import math

import numpy as np

from dkselect.kernels.jit import routine, step, subroutine
from dkselect.kernels.lloyd import lloyd
from dkselect.kernels.points import Points, Solution, write_costs
from dkselect.kernels.seeding import grow, pick, seed, with_room
from dkselect.kernels.tiles import copy_row, squared_distance

_DEPTH = 10  # the most centres that one breath adds
_FEW = 12  # Up to this k, a fresh start finds arrangements that no breath leads to.


@subroutine
def _split(
    points: Points, solution: Solution, costs: np.ndarray, count: int, rng: np.random.Generator
) -> Solution:
    """Add `count` twins, each a nudge from its centre toward a costly point."""
    grown = with_room(solution, count)
    centers = grown.centers
    for twin in range(len(solution.centers), len(centers)):
        i = max(pick(costs, solution.inertia * rng.random()), 0)
        for f in range(centers.shape[1]):
            center = centers[solution.labels[i], f]
            centers[twin, f] = center + 0.01 * (points.tile[i, f] - center)
    return grown


@step
def _ward(centers: np.ndarray, mass: np.ndarray, a: int, b: int) -> float:
    """What it costs to merge two clusters."""
    if mass[a] == 0 or mass[b] == 0:
        return 0.0
    return squared_distance(centers, a, centers, b) * (mass[a] / (mass[a] + mass[b]) * mass[b])


@subroutine
def _merge(solution: Solution, k: int) -> Solution:
    """Merge the pair that costs least, again and again, until `k` clusters are left; in place."""
    centers, mass, labels, inertia = solution
    size = len(centers)
    costs, renamed = np.empty((size, size)), np.empty(size, np.uint16)
    for b in range(size):
        renamed[b] = b
        for a in range(b):
            costs[b, a] = _ward(centers, mass, a, b)
    for last in range(size - 1, k - 1, -1):
        keep, drop, least = 0, 1, math.inf
        for b in range(last + 1):
            for a in range(b):
                if costs[b, a] < least:
                    keep, drop, least = a, b, costs[b, a]
        inertia += least
        mass[keep] += mass[drop]
        share = mass[drop] / mass[keep] if mass[drop] else 0.0
        for f in range(centers.shape[1]):
            centers[keep, f] += share * (centers[drop, f] - centers[keep, f])
        copy_row(centers, last, centers, drop)
        mass[drop] = mass[last]
        for c in range(size):
            renamed[c] = keep if renamed[c] == drop else drop if renamed[c] == last else renamed[c]
        for c in range(last):
            for changed in (keep, drop):
                costs[max(c, changed), min(c, changed)] = _ward(centers, mass, c, changed)
    for i in range(len(labels)):
        labels[i] = renamed[labels[i]]
    return Solution(centers[:k], mass[:k], labels, inertia)


@subroutine
def _measured(points: Points, solution: Solution) -> tuple[Solution, np.ndarray]:
    """With its points' costs, and an inertia free of the rounding that running sums collect."""
    centers, mass, labels, _ = solution
    costs = np.empty(len(labels))
    return Solution(centers, mass, labels, write_costs(points, centers, labels, costs)), costs


@routine
def breathe(
    points: Points,
    start: Solution,
    unseen: float,
    tolerance: float,
    patience: int,
    rng: np.random.Generator,
) -> Solution:
    """Improve on `start` until `patience` breaths have failed.

    A gain counts if it exceeds `tolerance` as a share of the inertia. That includes `unseen`:
    what the points do not show, where they are means or projections of the rows.
    """
    k, best = len(start.centers), lloyd(points, start, math.inf)
    best = lloyd(points, best, tolerance * (best.inertia + unseen))
    best, costs = _measured(points, best)
    for breath in range(100 + k):
        if patience <= 0 or best.inertia == 0:
            break
        least_gain = tolerance * (best.inertia + unseen)
        if breath % 3 == 2 and k <= _FEW:
            start = seed(points, k, rng)
        else:
            count = 1 + int(rng.random() * min(k, _DEPTH))
            if breath % 3 == 1:
                start = _split(points, best, costs, count, rng)
            else:
                start = grow(points, best, count, rng)
            start = _merge(lloyd(points, start, 5 * least_gain), k)
        trial = lloyd(points, start, least_gain)
        before = best.inertia
        if trial.inertia < best.inertia:
            trial, trial_costs = _measured(points, trial)
            if trial.inertia < best.inertia:
                best, costs = trial, trial_costs
        if best.inertia >= before - 2 * least_gain:
            patience -= 1
    return best
