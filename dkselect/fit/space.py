"""A sample, made ready for the search: projected if it is wide, condensed if it is long."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.fit.subspace import Projection, Subspace, rank_for
from dkselect.kernels.lloyd import assign
from dkselect.kernels.points import Points, Solution
from dkselect.kernels.rows import MAX_LABELS, Scaling
from dkselect.runtime import Held, Runtime
from dkselect.statistics.sample import Sample, systematic

_FEWEST_CELLS = 1024
FEW_ROWS = 2 * _FEWEST_CELLS  # So few are never condensed, and need no rough clusters.
_CELLS_PER_CENTER = 32
_ROWS_FOR_AXES = 3000
_PARTS = 4  # of a wide sample, projected in a task each


@dataclass(frozen=True)
class Space:
    """The search explores the `cells`, and polishes what it finds on the `points`."""

    subspace: Subspace | None
    points: Points
    cells: Points
    point_of: np.ndarray  # for each row of the sample
    cell_of: np.ndarray  # for each point
    off_subspace: float  # the inertia that the points do not show
    within_cells: float  # the further inertia that the cells do not show

    def __sizeof__(self) -> int:
        return 2 * self.points.tile.nbytes

    @classmethod
    def of_few(cls, projection: Projection, weights: np.ndarray) -> "Space":
        """Each distinct row is a cell: the search cannot tell weights from repeated rows."""
        in_order = np.arange(len(weights))
        points = Points.of_rows(projection.rows, weights, in_order)
        tile = points.tile[: len(weights)]
        as_bytes = tile.view(f"V{tile.strides[0]}")[:, 0]
        _, first, cell_of = np.unique(as_bytes, return_index=True, return_inverse=True)
        cells = Points.of(points.coordinates[first], np.bincount(cell_of, weights))
        return cls(projection.subspace, points, cells, in_order, cell_of, projection.lost, 0.0)

    @classmethod
    def of_coreset(
        cls, coreset: Sample, scaling: Scaling, k: int, rng: np.random.Generator, *parts: Projection
    ) -> "Space":
        """Room for up to `k` clusters. `parts` make up the coreset's projection, if it has one."""
        projection = Projection.merge(parts) if parts else Projection(coreset.rows(scaling))
        # In few dimensions cells are cheap, and optima that differ little are many.
        is_narrow = projection.rows.values.shape[1] <= 8
        n_cells = max(_FEWEST_CELLS * (1 + is_narrow), _CELLS_PER_CENTER * k)
        if len(coreset) <= 2 * n_cells:
            return cls.of_few(projection, coreset.weights)
        groups, squares = coreset.notes.T
        order = np.argsort(groups.astype(np.uint16), kind="stable")
        points, point_of = Points.of_rows(projection.rows, coreset.weights, order), order.copy()
        point_of[order] = np.arange(len(order))
        cells, cell_of, within = _condense(points, groups[order], squares[order], n_cells, rng)
        return cls(projection.subspace, points, cells, point_of, cell_of, projection.lost, within)

    @property
    def n_features(self) -> int:
        """Of the data."""
        return len(self.subspace.origin) if self.subspace else self.points.n_features

    def from_cells(self, solution: Solution) -> Solution:
        """For the points, each of which goes with its cell."""
        labels = np.zeros(len(self.points.tile), np.uint16)
        solution.labels.take(self.cell_of, out=labels[: len(self.cell_of)], mode="clip")
        return solution._replace(labels=labels, inertia=solution.inertia + self.within_cells)

    def place(self, centers: np.ndarray) -> np.ndarray:
        return self.subspace.place(centers) if self.subspace else centers


def prepare_space(
    runtime: Runtime,
    coreset: Held,
    shape: tuple[int, int],
    scaling: Scaling,
    k: int,
    rng: np.random.Generator,
) -> Held:
    """The `Space` of a coreset from data of this `shape`."""
    parts = []
    if rank := rank_for(k, *shape):
        subspace = runtime.call_and_hold(_find_axes, coreset, scaling, rank, rng.spawn(1)[0])
        calls = [(coreset, scaling, subspace, part) for part in range(_PARTS)]
        parts = runtime.fan_out_and_hold(_project, calls)
    return runtime.call_and_hold(Space.of_coreset, coreset, scaling, k, rng, *parts)


def _find_axes(coreset: Sample, scaling: Scaling, rank: int, rng: np.random.Generator) -> Subspace:
    """From a part of the sample, and its costliest rows: each may need a centre of its own."""
    which, lottery = coreset.thinning(_ROWS_FOR_AXES)
    weights = np.zeros(len(coreset))
    weights[which] = coreset.own_weights[which] / lottery.chances(coreset.importance[which])
    if len(which) < len(coreset):
        _, squares = coreset.notes.T
        costliest = np.argpartition(coreset.weights * squares, -rank)[-rank:]
        weights[costliest] = coreset.weights[costliest]
    which = np.flatnonzero(weights)
    return Subspace.principal(rows_of(coreset.values[which], scaling), weights[which], rank, rng)


def _project(coreset: Sample, scaling: Scaling, subspace: Subspace, part: int) -> Projection:
    some = slice(len(coreset) * part // _PARTS, len(coreset) * (part + 1) // _PARTS)
    return Projection.onto(subspace, rows_of(coreset.values[some], scaling), coreset.weights[some])


def _condense(
    points: Points, groups: np.ndarray, squares: np.ndarray, n_cells: int, rng: np.random.Generator
) -> tuple[Points, np.ndarray, float]:
    """The means of small cells within the rough clusters, each point's cell, and their inertia.

    A thousand means rank two solutions almost as all the points do, which as many single rows
    would not. Costly points seed more cells, so that distant ones keep cells of their own.
    """
    costs = squares * points.weights
    shares = (costs / (costs.sum() or 1) + 1 / len(costs)) / 2
    bounds = [0, *(np.flatnonzero(groups[1:] != groups[:-1]) + 1).tolist(), len(groups)]
    solutions, cell_of, count = [], np.empty(len(groups), np.intp), 0
    for first, stop in itertools.pairwise(bounds):
        own = shares[first:stop]
        seeds = first + systematic(own, min(math.ceil(n_cells * own.sum()), MAX_LABELS), rng)
        solutions.append(assign(points, points.tile[seeds], first, stop))
        np.add(solutions[-1].labels[: len(own)], count, out=cell_of[first:stop], dtype=np.intp)
        count += len(seeds)
    means = np.concatenate([each.centers for each in solutions])[:, : points.n_features]
    mass = np.concatenate([each.mass for each in solutions])
    cells = Points.of(means[mass > 0], mass[mass > 0])
    return cells, (np.cumsum(mass > 0) - 1)[cell_of], sum(each.inertia for each in solutions)
