"""A sample, made ready for the search: projected if it is wide, condensed if it is long."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.fit.subspace import Projection, Subspace, rank_for
from dkselect.kernels.lloyd import assign
from dkselect.kernels.nearest import probes
from dkselect.kernels.parts import Each
from dkselect.kernels.points import Points, Solution
from dkselect.kernels.rows import MAX_LABELS, Scaling
from dkselect.statistics.sample import Sample

_FEWEST_CELLS = 1024
FEW_ROWS = 2 * _FEWEST_CELLS  # So few are never condensed, and need no rough clusters.
_CELLS_PER_CENTER = 32
_ROWS_FOR_AXES = 3000
_DETAIL = 1e-3  # of the distance from a row to its rough centre: less does not matter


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
        cls, coreset: Sample, scaling: Scaling, k: int, rng: np.random.Generator, each: Each
    ) -> "Space":
        """Room for up to `k` clusters."""
        projection = Projection(coreset.rows(scaling))
        if rank := rank_for(k, *coreset.values.shape):
            subspace = _find_axes(coreset, scaling, rank, rng.spawn(1)[0], each)
            detail = (
                _DETAIL * math.sqrt(np.median(coreset.notes[1][probes(len(coreset))]))
                if coreset.notes
                else 0.0
            )
            projection = Projection.onto(subspace, projection.rows, coreset.weights, each, detail)
        # In few dimensions cells are cheap, and optima that differ little are many.
        is_narrow = projection.rows.values.shape[1] <= 8
        n_cells = max(_FEWEST_CELLS * (1 + is_narrow), _CELLS_PER_CENTER * k)
        if len(coreset) <= 2 * n_cells:
            return cls.of_few(projection, coreset.weights)
        groups, squares = coreset.notes
        order = np.argsort(groups, kind="stable")
        points, point_of = (
            Points.of_rows(projection.rows, coreset.weights, order, each),
            order.copy(),
        )
        point_of[order] = np.arange(len(order))
        sizes = np.bincount(groups)
        cells, cell_of, within = _condense(points, sizes, squares[order], n_cells, rng, each)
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


def _find_axes(
    coreset: Sample, scaling: Scaling, rank: int, rng: np.random.Generator, each: Each
) -> Subspace:
    """From a part of the sample, and its costliest rows: each may need a centre of its own."""
    which, lottery = coreset.thinning(_ROWS_FOR_AXES)
    weights = np.zeros(len(coreset))
    weights[which] = coreset.own_weights[which] / lottery.chances(coreset.importance[which])
    if len(which) < len(coreset):
        _, squares = coreset.notes
        costliest = np.argpartition(coreset.weights * squares, -rank)[-rank:]
        weights[costliest] = coreset.weights[costliest]
    which = np.flatnonzero(weights)
    return Subspace.principal(
        rows_of(coreset.values[which], scaling), weights[which], rank, rng, each=each
    )


def _capped(costs: np.ndarray, n_shares: int) -> np.ndarray:
    """So that none is over an even share of their sum: a giant would leave the others nothing."""
    if costs.max() * n_shares <= costs.sum():
        return costs
    parted = np.partition(costs, -n_shares)
    top = np.sort(parted[-n_shares:])
    even = (parted[:-n_shares].sum() + np.cumsum(top)) / np.arange(1, n_shares + 1)
    return np.minimum(costs, even[top <= even][-1] or costs[costs > 0].min())


def _condense(
    points: Points,
    sizes: np.ndarray,
    squares: np.ndarray,
    n_cells: int,
    rng: np.random.Generator,
    each: Each,
) -> tuple[Points, np.ndarray, float]:
    """The means of small cells within the rough clusters, each point's cell, and their inertia.

    A thousand means rank two solutions almost as all the points do, which as many single rows
    would not. Costly points seed more cells, so that distant ones keep cells of their own.
    """
    costs = _capped(squares * points.weights, n_cells // 2)
    ends = np.cumsum(costs / (2 * costs.sum() or 1) + 0.5 / len(costs))
    groups = [slice(*x) for x in itertools.pairwise([0, *np.cumsum(sizes[sizes > 0]).tolist()])]

    def condense(group_and_offset: tuple[slice, float]) -> Solution:
        group, offset = group_and_offset
        low = ends[group.start - 1] if group.start else 0.0
        share = ends[group.stop - 1] - low
        count = min(math.ceil(n_cells * share), MAX_LABELS)
        seeds = np.searchsorted(ends, low + (np.arange(count) + offset) * (share / count))
        return assign(points, points.tile[seeds], group.start, group.stop)

    found = each(condense, zip(groups, rng.uniform(0.01, 0.99, len(groups)), strict=True))
    mass = np.concatenate([x.mass for x in found])
    numbers = np.split(np.cumsum(mass > 0) - 1, np.cumsum([len(x.mass) for x in found[:-1]]))
    by_group = zip(groups, found, numbers, strict=True)
    cell_of = np.concatenate([own.take(x.labels[: g.stop - g.start]) for g, x, own in by_group])
    means = np.concatenate([x.centers for x in found])[mass > 0, : points.n_features]
    return Points.of(means, mass[mass > 0]), cell_of, sum(x.inertia for x in found)
