"""The search for good centres among points that fit in memory.

Lloyd's steps stop in the first local optimum. To leave it the search breathes, after Fritzke
(arXiv 2006.15666): add a few centres, let all settle, merge as many away, and keep what is better.
"""

import math

import numpy as np

from dkselect.kernels.jit import routine, step
from dkselect.kernels.lloyd import Points, Solution, lloyd
from dkselect.kernels.tiles import squared_distance

_TRIALS = 2  # candidates for each new centre in greedy k-means++
_DEPTH = 8  # the most centres that one breath adds
_MOST_STEPS = 100
_FEW = 12  # Up to this k, a fresh start finds arrangements that no breath leads to.


@step
def _pick(shares: np.ndarray, draw: float) -> int:
    """An index with a chance in proportion to its share, or -1 if all are 0."""
    mark = 0.0
    for i in range(len(shares)):
        mark += shares[i]
    mark *= draw
    for i in range(len(shares)):
        mark -= shares[i]
        if mark < 0:
            return i
    return -1


@step
def _costs_with(points: Points, center: int, costs: np.ndarray, lowered: np.ndarray) -> float:
    """Write the points' costs once point `center` is a centre too, and return their sum."""
    inertia = 0.0
    for i in range(len(costs)):
        cost = points.weights[i] * squared_distance(points.tile, i, points.tile, center)
        lowered[i] = min(cost, costs[i])
        inertia += lowered[i]
    return inertia


@routine
def _with_room(centers: np.ndarray, count: int) -> np.ndarray:
    larger = np.zeros((len(centers) + count, centers.shape[1]))
    for c in range(len(centers)):
        _copy_row(centers, c, larger, c)
    return larger


@step
def _copy_row(source: np.ndarray, i: int, target: np.ndarray, j: int) -> None:
    for f in range(source.shape[1]):
        target[j, f] = source[i, f]


@routine
def grow(
    points: Points, centers: np.ndarray, costs: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The centres and `count` more by greedy k-means++; fewer if the points run out."""
    grown = _with_room(centers, count)
    costs, best, trial = costs.copy(), costs.copy(), costs.copy()
    for c in range(len(centers), len(grown)):
        least = math.inf
        for _ in range(_TRIALS):
            candidate = _pick(costs, rng.random())
            inertia = _costs_with(points, candidate, costs, trial) if candidate >= 0 else math.inf
            if inertia < least:
                least, best, trial = inertia, trial, best
                _copy_row(points.tile, candidate, grown, c)
        if least == math.inf:
            return grown[:c]
        costs, best = best, costs
    return grown


@routine
def seed(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """`k` centres by greedy k-means++; fewer if there are fewer distinct points."""
    first = max(_pick(points.weights, rng.random()), 0)
    costs = np.full(len(points.weights), math.inf)
    _costs_with(points, first, costs, costs)
    return grow(points, points.tile[first : first + 1], costs, k - 1, rng)


@routine
def _split(points: Points, solution: Solution, count: int, rng: np.random.Generator) -> np.ndarray:
    """The centres, and `count` twins, each a nudge from its centre toward a costly point."""
    k, grown = len(solution.centers), _with_room(solution.centers, count)
    for twin in range(k, len(grown)):
        i = max(_pick(solution.costs, rng.random()), 0)
        for f in range(grown.shape[1]):
            center = grown[solution.labels[i], f]
            grown[twin, f] = center + 0.01 * (points.tile[i, f] - center)
    return grown


@step
def _merge(centers: np.ndarray, mass: np.ndarray, k: int) -> None:
    """Merge the pair that costs least (Ward), again and again, until the first `k` are left."""
    for last in range(len(centers) - 1, k - 1, -1):
        keep, drop, least = 0, 1, math.inf
        for b in range(last + 1):
            for a in range(b):
                cost = 0.0
                if mass[a] > 0 and mass[b] > 0:
                    cost = squared_distance(centers, a, centers, b) / (1 / mass[a] + 1 / mass[b])
                if cost < least:
                    keep, drop, least = a, b, cost
        joint = mass[keep] + mass[drop]
        share = mass[drop] / joint if joint > 0 else 0.0
        for f in range(centers.shape[1]):
            centers[keep, f] += share * (centers[drop, f] - centers[keep, f])
            centers[drop, f] = centers[last, f]
        mass[keep] = joint
        mass[drop] = mass[last]


@routine
def breathe(
    points: Points,
    start: np.ndarray,
    unseen: float,
    tolerance: float,
    patience: int,
    rng: np.random.Generator,
) -> Solution:
    """Improve on the centres `start` until `patience` breaths have failed.

    A gain counts if it exceeds `tolerance` as a share of the inertia. That includes `unseen`:
    what the points do not show, where they are means or projections of the rows.
    """
    # For a plain constant, numba would compile `lloyd` once more.
    k, most_steps = len(start), np.int64(_MOST_STEPS)
    best = lloyd(points, start, 0.0, np.int64(2))
    best = lloyd(points, best.centers, tolerance * (best.inertia + unseen), most_steps)
    # The less of the inertia the points show, the less a better optimum among them is worth.
    patience = max(round(patience * best.inertia / (best.inertia + unseen + 1e-300)), 3)
    for breath in range(100 + k):
        if patience <= 0 or best.inertia == 0:
            break
        least_gain = tolerance * (best.inertia + unseen)
        if breath % 3 == 2 and k <= _FEW:
            start = seed(points, k, rng)
        else:
            count = 1 + int(rng.random() * min(k, _DEPTH))
            if breath % 3 == 1:
                start = _split(points, best, count, rng)
            else:
                start = grow(points, best.centers, best.costs, count, rng)
            inhaled = lloyd(points, start, 5 * least_gain, most_steps)
            _merge(inhaled.centers, inhaled.mass, k)
            start = inhaled.centers[:k]
        trial = lloyd(points, start, least_gain, most_steps)
        if trial.inertia >= best.inertia - 2 * least_gain:
            patience -= 1
        if trial.inertia < best.inertia:
            best = trial
    return best
