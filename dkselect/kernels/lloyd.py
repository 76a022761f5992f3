"""Lloyd's steps on weighted points that fit in memory.

A step moves only the points whose label changes. The centres follow several times within it,
after each part of the points (Neal and Hinton, 1998), which halves the number of steps.
"""

from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import routine, step, subroutine
from dkselect.kernels.lanes import (
    DOUBLES,
    SINGLES,
    first_lane,
    full,
    load,
    prefetch,
    store,
    total,
    where_less,
)
from dkselect.kernels.nearest import Product, fill_product, new_product
from dkselect.kernels.points import Points, Solution, write_costs
from dkselect.kernels.shortlists import (
    label_by_all,
    label_by_shortlist,
    make_shortlist,
    new_shortlists,
)
from dkselect.kernels.tiles import squared_distance

_MOST_STEPS = 100
_MOST_PARTS = 8
_PART = 512  # points: the centres move after about so many at least
_LEAD = 0.55  # Means lag half a step behind the labels; far more lead than that makes them swing.
_CALM = 0.7  # of the lead is left after a step that loses
_MEMORY = 3  # The drift is that of about the last third of a step.
_MANY = 8192  # points, from which on shortlists repay their making
_LIFE = 6  # steps that they last
_WAITING = 16  # moves
_CANCELLED = 1e-6  # Below this share of the first inertia, a running one has lost its digits.


class _State(NamedTuple):
    centers: np.ndarray
    means: np.ndarray  # when the centres last moved
    drift: np.ndarray  # of the means, in a step
    sums: np.ndarray  # weighted residuals about the centres
    mass: np.ndarray
    counts: np.ndarray
    labels: np.ndarray


class _Scratch(NamedTuple):
    labels: np.ndarray  # a panel's
    moves: np.ndarray  # some points' numbers, and their new labels
    shortlists: np.ndarray


@step
def _count_in(points: Points, i: Any, state: _State, c: Any, sign: float) -> Any:
    """Add point `i` to cluster `c`, or with a negative `sign` take it out; return the cost."""
    weight = sign * points.weights[i]
    state.counts[c] += sign
    state.mass[c] += weight
    costs = full(0.0)
    for f in range(0, points.tile.shape[1], DOUBLES):
        residual = load(points.tile, (i, f)) - load(state.centers, (c, f))
        store(state.sums, (c, f), load(state.sums, (c, f)) + residual * weight)
        costs += residual * weight * residual
    return costs


@step
def _move_points(points: Points, moves: np.ndarray, count: int, state: _State) -> float:
    """Return what the moves save."""
    costs = full(0.0)
    for m in range(count):
        i, new = moves[0, m], moves[1, m]
        costs += _count_in(points, i, state, state.labels[i], -1.0)
        costs += _count_in(points, i, state, new, 1.0)
        state.labels[i] = new
    return -total(costs)


@step
def _relabel(
    points: Points,
    part: int,
    n_parts: int,
    state: _State,
    product: Product,
    scratch: _Scratch,
    renews: bool,
) -> float:
    """Move a part's points to their nearest centres, and return what that saves."""
    fill_product(state.centers, points.frame, product)
    news, moves, shortlists = scratch
    n_points, stride, count, saved = len(points.weights), n_parts * SINGLES, 0, 0.0
    for first in range(part * SINGLES, n_points, stride):
        shortlist = shortlists[first // SINGLES]
        if renews or not shortlist[0]:
            best = label_by_all(points, first, state.centers, product, news)
            if renews:
                panel = points.panels[first // SINGLES]
                make_shortlist(panel, best, product, len(state.centers), shortlist)
        elif shortlist[0] == 1:  # No label can change.
            continue
        else:
            label_by_shortlist(points, first, state.centers, product, shortlist, news)
        # A move waits a little, while its point comes from memory.
        if count >= _WAITING:
            saved, count = saved + _move_points(points, moves, count, state), 0
        change = load(news, (0,)) - load(state.labels, (first,))
        changed = where_less(0, change * change) & (1 << min(n_points - first, SINGLES)) - 1
        while changed:
            lane, at = first_lane(changed), np.uint64(count)
            moves[0, at], moves[1, at] = np.uint64(first) + lane, news[lane]
            for f in range(0, points.tile.shape[1], DOUBLES):
                prefetch(points.tile, (moves[0, at], f))
            count += 1
            changed &= changed - 1
    return saved + _move_points(points, moves, count, state)


@step
def _move_centers(state: _State, lead: float, n_parts: int) -> float:
    """Put each centre `lead` steps ahead of its drifting mean; return what that saves."""
    centers, means, drift, sums = state.centers, state.means, state.drift, state.sums
    costs, fresh = full(0.0), min(_MEMORY / n_parts, 1.0)
    for c in range(centers.shape[0]):
        mass = state.mass[c] = max(state.mass[c], 0.0) if state.counts[c] else 0.0
        share = 1 / mass if mass else 0.0
        for f in range(0, centers.shape[1], DOUBLES):
            at = c, f
            shift = load(sums, at) * share
            mean = load(centers, at) + shift
            speed = load(drift, at) * (1 - fresh) + (mean - load(means, at)) * (fresh * n_parts)
            center = mean + speed * (lead if mass else 0.0)
            behind = mean - center
            costs += (behind * behind - shift * shift) * mass
            store(means, at, mean)
            store(drift, at, speed)
            store(centers, at, center)
            store(sums, at, behind * mass)
    return -total(costs)


@step
def _excess(state: _State) -> float:
    """How much the inertia would fall if the centres were at their means."""
    excess = 0.0
    for c in range(len(state.centers)):
        excess += state.mass[c] * squared_distance(state.centers, c, state.means, c)
    return excess


@subroutine
def _new_state(centers: np.ndarray, mass: np.ndarray, labels: np.ndarray) -> _State:
    drift, sums, counts = np.zeros(centers.shape), np.zeros(centers.shape), np.zeros(len(centers))
    return _State(centers.copy(), centers.copy(), drift, sums, mass.copy(), counts, labels.copy())


@routine
def assign(points: Points, centers: np.ndarray, first: Any, stop: int) -> Solution:
    """One step from any centres, for the points from `first` to `stop`."""
    k, offset = len(centers), first // SINGLES * SINGLES
    size = -(-(stop - offset) // SINGLES) * SINGLES
    state = _new_state(centers, np.zeros(k), np.zeros(size, np.uint16))
    product, costs = new_product(k, centers.shape[1]), full(0.0)
    fill_product(centers, points.frame, product)
    for start in range(offset, stop, SINGLES):
        labels = state.labels[start - offset :]
        label_by_all(points, start, centers, product, labels)
        for i in range(max(start, first), min(start + SINGLES, stop)):
            costs += _count_in(points, np.uint32(i), state, labels[i - start], 1.0)
    inertia = max(total(costs) - _move_centers(state, 0.0, 1), 0.0)
    return Solution(state.means, state.mass, state.labels[first - offset :], inertia)


@routine
def lloyd(points: Points, start: Solution, least_gain: float) -> Solution:
    """Run Lloyd's steps until one gains at most `least_gain`.

    Momentum carries the centres through slow drifts, and is cut back when it does harm.
    """
    state, n_points = _new_state(start.centers, start.mass, start.labels), len(points.weights)
    for i in range(n_points):
        state.counts[state.labels[i]] += 1
    n_parts = min(n_points // _PART + 1, _MOST_PARTS)
    product = new_product(len(state.centers), state.centers.shape[1])
    scratch = _Scratch(
        np.empty(SINGLES, np.uint16),
        np.empty((2, _WAITING + SINGLES), np.uint32),
        new_shortlists(points),
    )
    inertia, excess, lead, most_lead = start.inertia, 0.0, 0.0, _LEAD
    for n_steps in range(_MOST_STEPS):
        renews = n_points > _MANY and n_steps % _LIFE == 0
        gain = -excess
        for part in range(n_parts):
            gain += _relabel(points, part, n_parts, state, product, scratch, renews)
            gain += _move_centers(state, lead, n_parts)
        excess = _excess(state)
        gain += excess
        inertia -= gain
        # A loss under momentum proves nothing: the next, plain step decides.
        if gain <= least_gain and (lead == 0 or gain > 0):
            break
        if gain <= 0:
            most_lead *= _CALM
        lead = most_lead if gain > 0 else 0.0
    if inertia < _CANCELLED * start.inertia:
        inertia = write_costs(points, state.means, state.labels, np.empty(len(state.labels)))
    return Solution(state.means, state.mass, state.labels, inertia)
