"""A sample, made ready for the search: projected if it is wide, condensed if it is long."""

from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.fit.cells import Cells, count_cells
from dkselect.fit.subspace import Projection, Subspace, rank_for
from dkselect.kernels.nearest import probes
from dkselect.kernels.parts import Each
from dkselect.kernels.points import Points, Solution
from dkselect.kernels.rows import Scaling
from dkselect.statistics.sample import Sample

_ROWS_FOR_AXES = 3000
_DETAIL = 1e-3  # of the usual distance from a row to its rough centre: less does not matter


@dataclass(frozen=True)
class Space:
    """The search explores the `cells`, and polishes what it finds on the `points`."""

    subspace: Subspace | None
    off_subspace: float  # the inertia that the points do not show
    points: Points
    point_of: np.ndarray  # for each row of the sample
    cells: Cells

    def __sizeof__(self) -> int:
        return 2 * self.points.tile.nbytes

    @classmethod
    def of_few(cls, projection: Projection, weights: np.ndarray) -> "Space":
        in_order = np.arange(len(weights))
        points = Points.of_rows(projection.rows, weights, in_order)
        return cls(projection.subspace, projection.lost, points, in_order, Cells.of_equals(points))

    @classmethod
    def of_coreset(
        cls, coreset: Sample, scaling: Scaling, k: int, rng: np.random.Generator, each: Each
    ) -> "Space":
        """Room for up to `k` clusters."""
        projection = _project(coreset, scaling, k, rng, each)
        n_cells = count_cells(k, projection.rows.values.shape[1])
        if len(coreset) <= 2 * n_cells:
            return cls.of_few(projection, coreset.weights)
        groups, squares = coreset.notes
        order, point_of = np.argsort(groups, kind="stable"), np.empty(len(groups), np.intp)
        point_of[order] = np.arange(len(order))
        points = Points.of_rows(projection.rows, coreset.weights, order, each)
        cells = Cells.within(points, np.bincount(groups), squares[order], n_cells, rng, each)
        return cls(projection.subspace, projection.lost, points, point_of, cells)

    @property
    def n_features(self) -> int:
        """Of the data."""
        return len(self.subspace.origin) if self.subspace else self.points.n_features

    def from_cells(self, solution: Solution) -> Solution:
        """For the points, each of which goes with its cell."""
        labels, cell_of = np.zeros(len(self.points.tile), np.uint16), self.cells.cell_of
        solution.labels.take(cell_of, out=labels[: len(cell_of)], mode="clip")
        return solution._replace(labels=labels, inertia=solution.inertia + self.cells.inertia)

    def place(self, centers: np.ndarray) -> np.ndarray:
        return self.subspace.place(centers) if self.subspace else centers


def _project(
    coreset: Sample, scaling: Scaling, k: int, rng: np.random.Generator, each: Each
) -> Projection:
    """The axes come from a part of the sample, and its costliest rows: each may need a centre."""
    rows, rank = coreset.rows(scaling), rank_for(k, *coreset.values.shape)
    if rank is None or not coreset.notes:
        return Projection.for_clusters(rows, coreset.weights, k, rng, each)
    _, squares = coreset.notes
    which, lottery = coreset.thinning(_ROWS_FOR_AXES)
    weights = np.zeros(len(coreset))
    weights[which] = coreset.own_weights[which] / lottery.chances(coreset.importance[which])
    costliest = np.argpartition(coreset.weights * squares, -rank)[-rank:]
    weights[costliest] = coreset.weights[costliest]
    which = np.flatnonzero(weights)
    some = rows_of(coreset.values[which], scaling)
    subspace = Subspace.principal(some, weights[which], rank, rng, each)
    detail = _DETAIL * float(np.median(squares[probes(len(squares))])) ** 0.5
    return Projection.onto(subspace, rows, coreset.weights, each, detail)
