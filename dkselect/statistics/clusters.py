"""The sums from which the means, the inertia and the centroid-based indices follow exactly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from dkselect.block import Block, rows_of
from dkselect.blocks import Blocks
from dkselect.kernels.stack import Stack
from dkselect.plan import batches

_TILE = 2**20  # distances between means that are held at a time


@dataclass(frozen=True)
class Sums:
    """A record of arrays with an entry for each centre, which merge by addition."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(sum(rest, first) for first, *rest in fields))

    def split(self, stack: Stack) -> list[Self]:
        """One record for each set of the stack."""
        fields = (stack.split(values) for values in vars(self).values())
        return [type(self)(*each) for each in zip(*fields, strict=True)]


@dataclass(frozen=True)
class Residuals(Sums):
    mass: np.ndarray  # Σ w
    sums: np.ndarray  # Σ w (x - centre)

    @property
    def shifts(self) -> np.ndarray:
        """From each centre to the mean of its rows."""
        return self.sums / np.where(self.mass > 0, self.mass, 1)[:, None]


@dataclass(frozen=True)
class Distances(Sums):
    lengths: np.ndarray  # Σ w |x - mean|
    squares: np.ndarray  # Σ w |x - mean|²


def sum_residuals(block: Block, centers: Stack) -> Residuals | None:
    if not len(block):
        return None
    return Residuals(*block.rows.residual_sums(block.weights, block.labels(centers), centers))


def sum_distances(block: Block, centers: Stack, means: Stack) -> Distances | None:
    if not len(block):
        return None
    return Distances(*block.rows.distance_sums(block.weights, block.labels(centers), means))


def for_each_k(blocks: Blocks, step: Any, *sets: Mapping[int, np.ndarray]) -> dict[int, Any]:
    """Reduce `step` with stacks of the `sets`, in as few passes as memory allows."""
    results: dict[int, Any] = {}
    for ks in batches(list(sets[0]), blocks.layout.n_features):
        stacks = [Stack([each[k] for k in ks]) for each in sets]
        results |= zip(ks, blocks.reduce(step, *stacks).split(stacks[0]), strict=True)
    return results


def is_tiny(mass: Any, total: float, k: int) -> Any:
    """Whether clusters of this `mass` are a few stray rows: few, and far below an even share."""
    even = total / max(k, 8)  # What counts as stray should not change between nearby k.
    return mass < min(max(20, even / 500), even / 4)


@dataclass(frozen=True)
class Clusters:
    """One labelling of all rows."""

    mass: np.ndarray
    means: np.ndarray
    distances: Distances

    @property
    def k(self) -> int:
        return len(self.mass)

    @property
    def weight(self) -> float:
        """The number of rows, where each counts as often as its weight."""
        return float(self.mass.sum())

    @property
    def inertia(self) -> float:
        return float(self.distances.squares.sum())

    @cached_property
    def between_ss(self) -> float:
        nearby = self.means - self.means[self.mass.argmax()]
        nearby -= np.einsum("c,cf->f", self.mass / self.weight, nearby)
        return float(np.einsum("c,cf,cf->", self.mass, nearby, nearby))

    @property
    def scatter(self) -> np.ndarray:
        """Each cluster's mean distance from its rows to its mean."""
        return self.distances.lengths / self.mass

    def separations(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some clusters' numbers and their distances to all means, until each has had its turn."""
        means, size = rows_of(self.means), _TILE // self.k + 1
        for start in range(0, self.k, size):
            some = slice(start, start + size)
            yield np.arange(self.k)[some], means.distances(self.means[some]).T
