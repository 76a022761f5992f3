"""A sample, made ready for the search: projected if it is wide, condensed if it is long."""

import math
from dataclasses import dataclass

import numpy as np

from dkselect.fit.subspace import Subspace
from dkselect.kernels.lloyd import Points, lloyd
from dkselect.kernels.rows import Rows, Scaling
from dkselect.statistics.sample import Sample, systematic

FEWEST_CELLS = 2048
_CELLS_PER_CENTER = 32
_ROWS_FOR_AXES = 4096


@dataclass(frozen=True)
class Space:
    """The search explores the `cells`, and polishes what it finds on the `points`."""

    subspace: Subspace
    points: Points
    cells: Points
    off_subspace: float  # the inertia that the points do not show
    within_cells: float  # the further inertia that the cells do not show

    def __sizeof__(self) -> int:
        return 2 * self.points.tile.nbytes

    @classmethod
    def of_coreset(
        cls, coreset: Sample, scaling: Scaling, k: int, rng: np.random.Generator
    ) -> "Space":
        """Room for up to `k` clusters."""
        some = coreset.thinned(_ROWS_FOR_AXES)
        subspace = Subspace.principal(some.rows(scaling), some.weights, k, rng)
        points, off_subspace = subspace.project(coreset.rows(scaling), coreset.weights)
        n_cells = max(FEWEST_CELLS, _CELLS_PER_CENTER * k)
        if len(coreset) <= 2 * n_cells:
            return cls(subspace, points, _distinct(points), off_subspace, 0.0)
        groups, squares = coreset.notes.T
        cells, within = _condense(points, groups.astype(np.uint8), squares, n_cells, rng)
        return cls(subspace, points, cells, off_subspace, within)

    @classmethod
    def of_few(cls, rows: Rows, weights: np.ndarray, k: int, rng: np.random.Generator) -> "Space":
        """For rows that are too few to condense."""
        subspace = Subspace.principal(rows, weights, k, rng)
        points, off_subspace = subspace.project(rows, weights)
        return cls(subspace, points, points, off_subspace, 0.0)


def _distinct(points: Points) -> Points:
    """Each point once, in a fixed order: the search cannot tell weights from repeated rows."""
    tile = points.tile[: len(points.weights)]
    as_bytes = tile.view(f"V{tile.strides[0]}")[:, 0]
    _, first, which = np.unique(as_bytes, return_index=True, return_inverse=True)
    return Points.of(points.coordinates[first], np.bincount(which, points.weights))


def _condense(
    points: Points, groups: np.ndarray, squares: np.ndarray, n_cells: int, rng: np.random.Generator
) -> tuple[Points, float]:
    """The means of small cells within the rough clusters, and the inertia inside those cells.

    A few thousand means rank two solutions almost as all the points do, which as many single rows
    would not. Costly points seed more cells, so that distant ones keep cells of their own.
    """
    costs = squares * points.weights
    shares = (costs / (costs.sum() or 1) + 1 / len(costs)) / 2
    members_of = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    solutions = []
    for members in filter(len, members_of):
        group = points.take(members)
        seeds = systematic(shares[members], math.ceil(n_cells * shares[members].sum()), rng)
        solutions.append(lloyd(group, group.tile[np.unique(seeds)], 0.0, 1))
    means = np.concatenate([each.centers for each in solutions])[:, : points.coordinates.shape[1]]
    mass = np.concatenate([each.mass for each in solutions])
    return Points.of(means[mass > 0], mass[mass > 0]), sum(each.inertia for each in solutions)
