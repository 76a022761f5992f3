"""Weighted samples, by priority sampling (Duffield, Lund and Thorup, 2007).

A row's priority is its importance over a random number that belongs to its position. The rows of
highest priority are the sample, however the data is chunked and in whatever order blocks merge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dkselect.block import Block, rows_of
from dkselect.kernels.lottery import uniform_at
from dkselect.kernels.rows import Matrix, Rows, Scaling


@dataclass(frozen=True)
class Lottery:
    """Takes at most `size` rows, and none whose priority is at or below `threshold`."""

    key: int
    size: int
    threshold: float = 0.0

    @classmethod
    def seeded(cls, rng: np.random.Generator, size: int, threshold: float = 0.0) -> "Lottery":
        return cls(int(rng.integers(2**63)), size, threshold)

    def chances(self, importance: np.ndarray) -> np.ndarray:
        return importance / np.maximum(importance, self.threshold)

    def winners(self, priority: np.ndarray) -> tuple[np.ndarray, "Lottery"]:
        """Which rows are taken, and the lottery with the threshold that lets just those in."""
        which = np.flatnonzero(priority > self.threshold)
        if len(which) <= self.size:
            return which, self
        threshold = float(np.partition(priority, -self.size - 1)[-self.size - 1])
        return np.flatnonzero(priority > threshold), replace(self, threshold=threshold)

    def draw(self, block: Block, importance: np.ndarray, *notes: np.ndarray) -> "Sample":
        """Sample a block. Each of the `notes` has a value for each row, which goes with it."""
        positions = block.positions
        draws = uniform_at(positions, self.key)
        priority = np.divide(importance, draws, out=draws)
        everyone = Sample(block.values, block.weights, positions, importance, priority, notes, self)
        return everyone.take(*self.winners(priority))


@dataclass(frozen=True)
class Sample:
    """Rows as they are stored. A pass gives them in the order of their positions."""

    values: Matrix
    own_weights: np.ndarray
    positions: np.ndarray
    importance: np.ndarray
    priority: np.ndarray
    notes: tuple[np.ndarray, ...]  # what the pass that drew them had found out
    lottery: Lottery

    def __len__(self) -> int:
        return len(self.positions)

    def __sizeof__(self) -> int:
        return 8 * self.values.size

    @property
    def chances(self) -> np.ndarray:
        """How likely each row was to be drawn."""
        return self.lottery.chances(self.importance)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weight of all the rows that each stands for."""
        return self.own_weights / self.chances

    def rows(self, scaling: Scaling) -> Rows:
        return rows_of(self.values, scaling)

    def take(self, which: np.ndarray, lottery: Lottery) -> "Sample":
        if len(which) == len(self) and (which[1:] > which[:-1]).all():
            return replace(self, lottery=lottery)
        return self._joined([self], [which], lottery)

    def thinning(self, size: int) -> tuple[np.ndarray, Lottery]:
        """The rows that a smaller lottery would have drawn, and that lottery."""
        return replace(self.lottery, size=size).winners(self.priority)

    def thinned(self, size: int) -> "Sample":
        return self.take(*self.thinning(size))

    @classmethod
    def merge(cls, parts: Sequence["Sample"]) -> "Sample":
        lottery = max((part.lottery for part in parts), key=lambda each: each.threshold)
        _, lottery = lottery.winners(np.concatenate([part.priority for part in parts]))
        picks = [lottery.winners(part.priority)[0] for part in parts]
        joined = cls._joined(parts, picks, lottery)
        return joined.take(np.argsort(joined.positions, kind="stable"), lottery)

    @classmethod
    def _joined(
        cls, parts: Sequence["Sample"], picks: Sequence[np.ndarray], lottery: Lottery
    ) -> "Sample":
        by_row = (
            (x.values, x.own_weights, x.positions, x.importance, x.priority, *x.notes)
            for x in parts
        )
        values, weights, positions, importance, priority, *notes = (
            _gather(each, picks) for each in zip(*by_row, strict=True)
        )
        return cls(values, weights, positions, importance, priority, tuple(notes), lottery)


def draw_evenly(block: Block, lottery: Lottery) -> Sample:
    return lottery.draw(block, block.weights)


def _gather(parts: Sequence[Matrix], picks: Sequence[np.ndarray]) -> Matrix:
    """Some rows of each part, one below the other."""
    if not isinstance(parts[0], np.ndarray):
        import scipy.sparse

        return scipy.sparse.vstack([x[i] for x, i in zip(parts, picks, strict=True)], format="csr")
    # A chunk of small integers that has a mask is held as floats, beside others that are not.
    dtype = np.result_type(*(part.dtype for part in parts))
    rows, start = np.empty((sum(map(len, picks)), *parts[0].shape[1:]), dtype), 0
    for part, which in zip(parts, picks, strict=True):
        out = rows[start : start + len(which)]
        part.astype(dtype, copy=False).take(which, axis=0, out=out, mode="clip")
        start += len(which)
    return rows
