"""New centres, at points that the present ones serve badly."""

import math
from typing import Any

import numpy as np

from dkselect.kernels.jit import routine, step, subroutine
from dkselect.kernels.lanes import DOUBLES, if_less, load, load_four, store, total
from dkselect.kernels.lloyd import assign
from dkselect.kernels.points import Points, Solution, write_costs
from dkselect.kernels.tiles import copy_row, measure_four, sum_of

_TRIALS = 2  # candidates for each new centre in greedy k-means++


@step
def pick(costs: np.ndarray, mark: float) -> int:
    """The index at which the running sum of padded `costs` passes `mark`, or -1."""
    for first in range(0, len(costs), DOUBLES):
        here = total(load(costs, (first,)))
        if mark < here:
            for i in range(first, first + DOUBLES):
                mark -= costs[i]
                if mark < 0:
                    return i
        else:
            mark -= here
    return -1


@step
def _try(points: Points, c: Any, costs: np.ndarray, trial: np.ndarray) -> float:
    """Write into `trial` what is left of `costs` with a centre at point `c`; return its sum."""
    tile, n_features = points.tile, points.panels.shape[1] - 1
    left = load_four(costs, (0,)) * 0
    for i in range(0, len(costs), 4):
        squares = measure_four(tile, i, n_features, tile, (c, c, c, c))
        new, old = squares * load_four(points.weights, (i,)), load_four(costs, (i,))
        least = if_less(new, old, new, old)
        store(trial, (i,), least)
        left += least
    return total(left)


@subroutine
def with_room(solution: Solution, count: int) -> Solution:
    """The solution with `count` more centres, which have no points and no place yet."""
    k, width = solution.centers.shape
    centers, mass = np.zeros((k + count, width)), np.zeros(k + count)
    for c in range(k):
        copy_row(solution.centers, c, centers, c)
        mass[c] = solution.mass[c]
    return Solution(centers, mass, solution.labels, solution.inertia)


@routine
def grow(points: Points, solution: Solution, count: int, rng: np.random.Generator) -> Solution:
    """Add `count` centres by greedy k-means++; fewer if the distinct points run out."""
    centers, mass, labels, inertia = with_room(solution, count)
    costs, best, trial = np.empty(len(labels)), np.empty(len(labels)), np.empty(len(labels))
    left = write_costs(points, centers, labels, costs)
    for c in range(len(solution.centers), len(centers)):
        least = math.inf
        for _ in range(_TRIALS):
            candidate = pick(costs, left * rng.random())
            if candidate < 0:
                continue
            remaining = _try(points, np.uint64(candidate), costs, trial)
            if remaining < least:
                least, best, trial = remaining, trial, best
                copy_row(points.tile, candidate, centers, c)
        if least == math.inf:
            return Solution(centers[:c], mass[:c], labels, inertia)
        left, costs, best = least, best, costs
    return Solution(centers, mass, labels, inertia)


@routine
def seed(points: Points, k: int, rng: np.random.Generator) -> Solution:
    """One of Lloyd's steps from greedy k-means++."""
    n_points, shares = len(points.weights), np.zeros(len(points.tile))
    for i in range(n_points):
        shares[i] = points.weights[i]
    first = max(pick(shares, sum_of(shares) * rng.random()), 0)
    zeros = np.zeros(len(points.tile), np.uint16)
    alone = Solution(points.tile[first : first + 1], np.zeros(1), zeros, 0.0)
    # For a plain 0, numba would compile `assign` once more.
    return assign(points, grow(points, alone, k - 1, rng).centers, np.int64(0), n_points)
