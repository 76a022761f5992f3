"""Lloyd's steps on weighted points that fit in memory."""

from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import routine, step
from dkselect.kernels.lanes import DOUBLES, SINGLES, are_equal, full, load, store, total
from dkselect.kernels.nearest import (
    Frame,
    Product,
    fill_panels,
    fill_product,
    label_panel,
    new_panels,
    new_product,
)
from dkselect.kernels.tiles import new_tile, round_up, squared_distance


class Points(NamedTuple):
    """Weighted points, laid out once for the many steps that a search takes."""

    tile: np.ndarray
    panels: np.ndarray
    weights: np.ndarray
    frame: Frame

    @classmethod
    def of(cls, coordinates: np.ndarray, weights: np.ndarray) -> "Points":
        n_points, n_features = coordinates.shape
        tile = new_tile(n_points, n_features)
        tile[:n_points, :n_features] = coordinates
        return cls.in_tile(tile, n_features, weights)

    @classmethod
    def in_tile(
        cls, tile: np.ndarray, n_features: int, weights: np.ndarray, frame: Frame | None = None
    ) -> "Points":
        frame = frame or Frame.around(tile[: len(weights), :n_features])
        panels = new_panels(len(weights), n_features)
        fill_panels(tile, frame, panels)
        return cls(tile, panels, np.array(weights, np.float64), frame)

    def take(self, which: np.ndarray) -> "Points":
        tile = self.tile.take(np.resize(which, round_up(len(which), SINGLES)), axis=0)
        return self.in_tile(tile, self.panels.shape[1] - 1, self.weights[which], self.frame)

    def __reduce__(self) -> tuple[object, ...]:
        return Points.of, (self.coordinates, self.weights)

    @property
    def coordinates(self) -> np.ndarray:
        return self.tile[: len(self.weights), : self.panels.shape[1] - 1]


class Solution(NamedTuple):
    """Centres for some points, and how well they serve them."""

    centers: np.ndarray  # (k, padded d): the means of the labelled points
    mass: np.ndarray  # (k,)
    labels: np.ndarray  # (n,)
    costs: np.ndarray  # (n,): weight times squared distance to the centre
    inertia: float


class _State(NamedTuple):
    centers: np.ndarray
    means: np.ndarray  # of the step before
    sums: np.ndarray  # weighted residuals about the centres
    mass: np.ndarray
    counts: np.ndarray


@step
def _count_in(points: Points, i: int, state: _State, c: int, sign: float) -> float:
    """Add point `i` to cluster `c`, or with a negative `sign` take it out; return the cost."""
    weight = sign * points.weights[i]
    state.counts[c] += sign
    state.mass[c] += weight
    squares = full(0.0)
    for f in range(0, points.tile.shape[1], DOUBLES):
        residual = load(points.tile, (i, f)) - load(state.centers, (c, f))
        store(state.sums, (c, f), load(state.sums, (c, f)) + residual * weight)
        squares += residual * residual
    return weight * total(squares)


@step
def _label_points(
    points: Points, centers: np.ndarray, bounds: np.ndarray, product: Product, labels: np.ndarray
) -> None:
    for p in range(points.panels.shape[0]):
        first = p * SINGLES
        label_panel(points.tile[first:], points.panels[p], centers, bounds, product, labels, first)


@step
def _relabel(
    points: Points, state: _State, labels: np.ndarray, fresh: np.ndarray, is_first: bool
) -> float:
    """Move only the points whose label has changed, and return what that gains."""
    gain = 0.0
    for first in range(0, len(labels), SINGLES):
        some, news = labels[first : first + SINGLES], fresh[first:]
        if len(some) == SINGLES and not is_first and are_equal(some, news):
            continue
        for i in range(len(some)):
            if is_first or some[i] != news[i]:
                if not is_first:
                    gain -= _count_in(points, first + i, state, some[i], -1.0)
                gain -= _count_in(points, first + i, state, news[i], 1.0)
                some[i] = news[i]
    return gain


@step
def _excess(state: _State) -> float:
    """How much the inertia would fall if the centres were at their means."""
    excess = 0.0
    for c in range(state.centers.shape[0]):
        if state.counts[c] and state.mass[c] > 0:
            squares = full(0.0)
            for f in range(0, state.sums.shape[1], DOUBLES):
                squares += load(state.sums, (c, f)) * load(state.sums, (c, f))
            excess += total(squares) / state.mass[c]
    return excess


@step
def _move_centers(state: _State, momentum: float) -> None:
    """Move each centre to its mean, and on by `momentum` times the mean's last move."""
    centers, means, sums = state.centers, state.means, state.sums
    for c in range(centers.shape[0]):
        if state.counts[c] and state.mass[c] > 0:
            for f in range(0, centers.shape[1], DOUBLES):
                mean = load(centers, (c, f)) + load(sums, (c, f)) * (1 / state.mass[c])
                center = mean + (mean - load(means, (c, f))) * momentum
                store(means, (c, f), mean)
                store(centers, (c, f), center)
                store(sums, (c, f), (mean - center) * state.mass[c])


@routine
def lloyd(points: Points, start: np.ndarray, least_gain: float, most_steps: Any) -> Solution:
    """Run Lloyd's steps from the centres `start` until one gains at most `least_gain`.

    Nesterov's momentum carries the centres through slow drifts, and restarts when it does harm.
    """
    k, n_points = len(start), len(points.weights)
    centers, mass = start.copy(), np.zeros(k)
    state = _State(centers, start.copy(), np.zeros(start.shape), mass, np.zeros(k))
    labels, fresh = np.empty(n_points, np.uint16), np.empty((1, len(points.tile)), np.uint16)
    product, bounds = new_product(k, points.panels.shape[1] - 1), np.array((0, k))
    streak = 0
    for n_steps in range(most_steps):
        fill_product(centers, points.frame, product)
        _label_points(points, centers, bounds, product, fresh)
        overshoot = _excess(state)
        gain = _relabel(points, state, labels, fresh[0], n_steps == 0) + _excess(state) - overshoot
        # A loss under momentum proves nothing: the next, plain step decides.
        if n_steps and gain <= least_gain and (overshoot == 0 or gain > 0):
            break
        streak = streak + 1 if n_steps and gain > 0 else 0
        _move_centers(state, streak / (streak + 2))
    _move_centers(state, 0.0)
    costs, inertia = np.empty(n_points), 0.0
    for i in range(n_points):
        costs[i] = points.weights[i] * squared_distance(points.tile, i, centers, labels[i])
        inertia += costs[i]
    return Solution(centers, mass, labels, costs, inertia)
