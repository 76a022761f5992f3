"""A long sample, condensed to the means of small cells within its rough clusters.

A thousand means rank two solutions almost as all the points do; as many single rows would not.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from dkselect.kernels.lloyd import assign
from dkselect.kernels.parts import Each
from dkselect.kernels.points import Points, Solution
from dkselect.kernels.rows import MAX_LABELS

_FEWEST = 1024
_PER_CENTER = 32
_MOST_SHARE = 0.2  # of the seeds, in one span
FEW_ROWS = 2 * _FEWEST  # So few are never condensed, and need no rough clusters.


def count_cells(k: int, n_features: int) -> int:
    """In few dimensions cells are cheap, and optima that differ little are many."""
    return max(_FEWEST * (2 if n_features <= 8 else 1), _PER_CENTER * k)


class Cells(NamedTuple):
    means: Points
    cell_of: np.ndarray  # for each point
    inertia: float  # of the points about the means

    @classmethod
    def of_equals(cls, points: Points) -> "Cells":
        """A cell for each distinct point: the search cannot tell weights from repeated rows."""
        tile = points.tile[: len(points.weights)]
        as_bytes = tile.view(f"V{tile.strides[0]}")[:, 0]
        _, first, cell_of = np.unique(as_bytes, return_index=True, return_inverse=True)
        mass = np.bincount(cell_of, points.weights)
        return cls(Points.of(points.coordinates[first], mass), cell_of, 0.0)

    @classmethod
    def within(
        cls,
        points: Points,
        sizes: np.ndarray,
        squares: np.ndarray,
        n_cells: int,
        rng: np.random.Generator,
        each: Each,
    ) -> "Cells":
        """The points come in clusters of these `sizes`, with `squares` to their centres.

        Half of the seeds go by cost, so that distant points keep cells of their own.
        """
        costs = _capped(squares * points.weights, n_cells // 2)
        shares = costs / (2 * costs.sum() or 1) + 0.5 / len(costs)
        marks = np.concatenate([[0], np.cumsum(shares)])
        spans = _spans(sizes, marks)
        offsets = rng.uniform(0.01, 0.99, len(spans))

        def condense(number: int) -> Solution:
            start, stop = spans[number]
            share = marks[stop] - marks[start]
            count = min(math.ceil(n_cells * share), MAX_LABELS - 1)
            evenly = marks[start] + (np.arange(count) + offsets[number]) * (share / count)
            # The innermost point costs nothing, yet may be an outlier that got a rough centre.
            seeds = [*np.searchsorted(marks, evenly) - 1, start + squares[start:stop].argmin()]
            found = assign(points, points.tile[seeds], start, stop)
            return found._replace(labels=found.labels[: stop - start].copy())

        found = each(condense, range(len(spans)))
        centers, mass, labels, inertia = zip(*found, strict=True)
        is_used = np.concatenate(mass) > 0
        numbers = np.split(np.cumsum(is_used) - 1, np.cumsum([len(x) for x in mass[:-1]]))
        means = np.concatenate(centers)[is_used, : points.n_features]
        cell_of = np.concatenate([*map(np.take, numbers, labels)])
        return cls(Points.of(means, np.concatenate(mass)[is_used]), cell_of, sum(inertia))


def _spans(sizes: np.ndarray, marks: np.ndarray) -> list[tuple[int, int]]:
    """The clusters, and large ones in pieces: a point meets all the seeds of its span.

    `marks` are the running shares of the seeds. Outliers can leave one cluster with nearly all.
    """
    edges = {0}
    for start, stop in itertools.pairwise([0, *np.cumsum(sizes).tolist()]):
        n_pieces = math.ceil((marks[stop] - marks[start]) / _MOST_SHARE)
        edges |= {start + (stop - start) * (i + 1) // n_pieces for i in range(n_pieces)}
    return list(itertools.pairwise(sorted(edges)))


def _capped(costs: np.ndarray, n_shares: int) -> np.ndarray:
    """So that none is over an even share of their sum: a giant would leave the others nothing."""
    if costs.max() * n_shares <= costs.sum():
        return costs
    parted = np.partition(costs, -n_shares)
    top = np.sort(parted[-n_shares:])
    even = (parted[:-n_shares].sum() + np.cumsum(top)) / np.arange(1, n_shares + 1)
    return np.minimum(costs, even[top <= even][-1] or costs[costs > 0].min())
