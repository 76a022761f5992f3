"""What can be asked of a block's rows, whether they are dense or sparse."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dkselect.kernels.lanes import DOUBLES
from dkselect.kernels.stack import Stack
from dkselect.kernels.tiles import aligned_zeros, frozen, new_tile, round_up, tile_of

Matrix: TypeAlias = Any  # a 2-D NumPy array, or a SciPy CSR array

MAX_LABELS = 2**16  # in one set: labels are uint16


@dataclass(frozen=True)
class Scaling:
    """The map into the space that is clustered: ``(x - offset) * factor``, then to unit length."""

    offset: np.ndarray
    factor: np.ndarray
    unit_norm: bool = False

    @classmethod
    @lru_cache(4)
    def plain(cls, n_features: int, unit_norm: bool = False) -> "Scaling":
        return cls(frozen(np.zeros(n_features)), frozen(np.ones(n_features)), unit_norm)

    @cached_property
    def is_plain(self) -> bool:
        return not self.offset.any() and bool((self.factor == 1).all())

    @cached_property
    def padded(self) -> np.ndarray:
        """As `Dense` has it."""
        padded = aligned_zeros((3, round_up(len(self.offset), DOUBLES)))
        padded[:, : len(self.offset)] = self.offset, self.factor, np.ones_like(self.offset)
        return padded

    def restore(self, centers: np.ndarray) -> np.ndarray:
        """Centres in the data's units. Unit length has no inverse, and stays."""
        return centers / self.factor + self.offset


class Moments(NamedTuple):
    """For each code, the weight of its rows, their mean, and their sum of squares about that."""

    mass: np.ndarray
    means: np.ndarray
    squares: np.ndarray


class Rows(ABC):
    """Rows seen through a scaling. Every result is in the scaled space, in float64.

    `labels` has the shape (sets, rows), and counts from 0 within each set of a `Stack`.
    """

    values: Matrix

    def __len__(self) -> int:
        return self.values.shape[0]

    @abstractmethod
    def scaled(self, which: slice | np.ndarray) -> Matrix:
        """A copy of some rows, sparse if these are."""

    def dense(self, which: slice | np.ndarray) -> np.ndarray:
        """A dense copy of a few rows."""
        some = self.scaled(which)
        return some if isinstance(some, np.ndarray) else some.toarray()

    def gather(self, which: np.ndarray, tile: np.ndarray) -> None:
        """Copy some rows into the first of a tile's."""
        tile[: len(which)] = tile_of(self.dense(which))[: len(which)]

    def tile(self, which: np.ndarray) -> np.ndarray:
        """A dense, padded copy of some rows."""
        tile = new_tile(len(which), self.values.shape[1], len(which))
        self.gather(which, tile)
        return tile

    @abstractmethod
    def nearest(self, stack: Stack) -> np.ndarray:
        """Labels: the nearest centre of each set, the first of equals."""

    @abstractmethod
    def moments(self, weights: np.ndarray, codes: np.ndarray, n_codes: int) -> Moments:
        """Equal rows have exactly that row for their mean, and no squares."""

    @abstractmethod
    def residual_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each centre c, the sums of w and of w (x - c) over its rows."""

    @abstractmethod
    def distance_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each centre c, the sums of w |x - c| and of w |x - c|² over its rows."""

    @abstractmethod
    def squared_distances(self, labels: np.ndarray, stack: Stack) -> np.ndarray:
        """|x - c|² for each set and row."""

    @abstractmethod
    def directions(self, some: slice, origin: np.ndarray) -> tuple[Matrix, np.ndarray]:
        """Some rows as float32 unit vectors from `origin`, and their distances from it."""

    @abstractmethod
    def feature_moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each feature's weighted mean, and its sum of squares about that mean."""

    @abstractmethod
    def squares_to(self, points: Matrix) -> np.ndarray:
        """Squared distances from every row (first axis) to a few points of the scaled space."""

    def distances(self, points: Matrix) -> np.ndarray:
        squares = self.squares_to(points)
        return np.sqrt(squares, out=squares)
