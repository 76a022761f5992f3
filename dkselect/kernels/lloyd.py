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
    where_unequal,
)
from dkselect.kernels.nearest import Product, fill_product, new_product
from dkselect.kernels.points import Points, Solution, write_costs
from dkselect.kernels.shortlists import (
    STRETCH,
    label_by_all,
    label_by_shortlist,
    new_shortlists,
    renew_shortlists,
)
from dkselect.kernels.tiles import squared_distance

_MOST_STEPS = 100
_MOST_PARTS = 8
_PART = 512  # points: the centres move after about so many at least
_LEAD = 0.55  # Means lag half a step behind the labels; far more lead than that makes them swing.
_CALM = 0.7  # of the lead is left after a step that loses
_MEMORY = 3  # The drift is that of about the last third of a step.
_MANY = 8192  # points, from which on shortlists repay their making
_LIFE = 2  # steps that they last
_AHEAD = 6  # moves, whose points come from memory meanwhile
_CANCELLED = 1e-6  # Below this share of the first inertia, a running one has lost its digits.


class _State(NamedTuple):
    centers: np.ndarray
    means: np.ndarray  # when the centres last moved
    drift: np.ndarray  # of the means, in a step
    sums: np.ndarray  # weighted residuals about the centres
    mass: np.ndarray
    labels: np.ndarray


class _Scratch(NamedTuple):
    labels: np.ndarray  # the new ones
    changes: np.ndarray  # the first point of some panels, and a bit for each that moves
    moves: np.ndarray  # some points
    shortlists: np.ndarray


@step
def _relabel(
    points: Points,
    part: int,
    n_parts: int,
    state: _State,
    product: Product,
    scratch: _Scratch,
) -> Any:
    """Find the nearest centres of a part's points, and list those that have to move."""
    fill_product(state.centers, points.frame, product)
    news, changes, moves, shortlists = scratch
    n_points, n_changes, n_moves = len(points.weights), np.uint64(0), np.uint64(0)
    for p in range(np.uint64(part), np.uint64(len(points.panels)), np.uint64(n_parts)):
        shortlist, first = shortlists[p // np.uint64(STRETCH)], np.int64(p) * SINGLES
        if not shortlist[0]:
            label_by_all(points, p, state.centers, product, news)
        elif shortlist[0] == 1:  # No label can change.
            continue
        else:
            label_by_shortlist(points, p, state.centers, product, shortlist, news)
        # A branch on the outcome would often be mispredicted, and hold up the next panel.
        changed = where_unequal(news, (np.uint64(first),), state.labels)
        changes[n_changes, 0], changes[n_changes, 1] = first, changed
        n_changes += np.uint64(changed != 0)
    for change in range(n_changes):
        first, changed = changes[change, 0], changes[change, 1]
        while changed:
            moves[n_moves] = i = first + np.int64(first_lane(changed))
            n_moves += np.uint64(i < n_points)
            changed &= changed - 1
    return np.int64(n_moves)


@step
def _move_points(points: Points, scratch: _Scratch, count: int, state: _State) -> float:
    """Return what the moves save."""
    tile, centers, sums, saved = points.tile, state.centers, state.sums, full(0.0)
    for m in range(count):
        i = scratch.moves[m]
        later = scratch.moves[np.uint64(m + _AHEAD)]  # Past the end it is anything, to no harm.
        old, new, weight = state.labels[i], scratch.labels[i], points.weights[i]
        state.labels[i] = new
        state.mass[old] -= weight
        state.mass[new] += weight
        gains = full(0.0)
        for f in range(0, tile.shape[1], DOUBLES):
            prefetch(tile, (later, f))
            x = load(tile, (i, f))
            before, after = x - load(centers, (old, f)), x - load(centers, (new, f))
            store(sums, (old, f), load(sums, (old, f)) - before * weight)
            store(sums, (new, f), load(sums, (new, f)) + after * weight)
            gains += before * before - after * after
        saved += gains * weight
    return total(saved)


@step
def _move_centers(points: Points, state: _State, lead: float, n_parts: int) -> float:
    """Put each centre `lead` steps ahead of its drifting mean; return what that saves."""
    centers, means, drift, sums = state.centers, state.means, state.drift, state.sums
    costs, fresh = full(0.0), min(_MEMORY / n_parts, 1.0)
    for c in range(centers.shape[0]):
        mass = state.mass[c] = state.mass[c] if state.mass[c] > points.least_weight / 2 else 0.0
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
    drift, sums = np.zeros(centers.shape), np.zeros(centers.shape)
    return _State(centers.copy(), centers.copy(), drift, sums, mass.copy(), labels.copy())


@routine
def assign(points: Points, centers: np.ndarray, first: Any, stop: Any) -> Solution:
    """One step from any centres, for the points from `first` to `stop`; only those get labels."""
    k, tile = len(centers), points.tile
    state = _new_state(centers, np.zeros(k), np.empty(0, np.uint16))
    labels, product = np.empty(len(tile), np.uint16), new_product(k, centers.shape[1], k)
    fill_product(centers, points.frame, product)
    costs = full(0.0)
    for p in range(np.uint64(first // SINGLES), np.uint64(-(-stop // SINGLES))):
        label_by_all(points, p, centers, product, labels)
        start: Any = np.int64(p) * SINGLES
        for i in range(np.uint64(max(start, first)), np.uint64(min(start + SINGLES, stop))):
            c, weight = labels[i], points.weights[i]
            state.mass[c] += weight
            for f in range(0, tile.shape[1], DOUBLES):
                residual = load(tile, (i, f)) - load(centers, (c, f))
                store(state.sums, (c, f), load(state.sums, (c, f)) + residual * weight)
                costs += residual * weight * residual
    inertia = max(total(costs) - _move_centers(points, state, 0.0, 1), 0.0)
    return Solution(state.means, state.mass, labels[first:], inertia)


@routine
def lloyd(points: Points, start: Solution, least_gain: float) -> Solution:
    """Run Lloyd's steps until one gains at most `least_gain`.

    Momentum carries the centres through slow drifts, and is cut back when it does harm.
    """
    state, n_points = _new_state(start.centers, start.mass, start.labels), len(points.weights)
    k, n_parts = len(start.centers), min(n_points // _PART + 1, _MOST_PARTS)
    product = new_product(k, start.centers.shape[1], k)
    n_panels = len(points.panels) // n_parts + 2  # of a part, and one to read ahead into
    scratch = _Scratch(
        np.empty(len(start.labels), np.uint16),
        np.empty((n_panels, 2), np.int64),
        np.empty(n_panels * SINGLES, np.uint32),
        new_shortlists(points),
    )
    inertia, excess, lead, most_lead = start.inertia, 0.0, 0.0, _LEAD
    lists_pay = n_points > _MANY
    for n_steps in range(_MOST_STEPS):
        if lists_pay and n_steps % _LIFE == 0:
            turn, lists = n_steps // _LIFE, scratch.shortlists
            lists_pay = renew_shortlists(points, state.centers, state.labels, product, turn, lists)
        gain = -excess
        for part in range(n_parts):
            count = _relabel(points, part, n_parts, state, product, scratch)
            gain += _move_points(points, scratch, count, state)
            gain += _move_centers(points, state, lead, n_parts)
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
