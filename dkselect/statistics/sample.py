"""Weighted samples, by priority sampling (Duffield, Lund and Thorup, 2007).

A row's priority is its importance over a random number that belongs to its position. The rows of
highest priority are the sample, however the data is chunked and in whatever order blocks merge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dkselect.block import Block, rows_of
from dkselect.kernels.lottery import uniform_at
from dkselect.kernels.rows import Matrix, Rows, Scaling

_BY_ROW = ("values", "own_weights", "positions", "importance", "priority", "notes")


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
        lottery = self
        if np.count_nonzero(priority > self.threshold) > self.size:
            threshold = np.partition(priority, -self.size - 1)[-self.size - 1]
            lottery = replace(self, threshold=float(threshold))
        return np.flatnonzero(priority > lottery.threshold), lottery

    def draw(
        self, block: Block, importance: np.ndarray, notes: np.ndarray | None = None
    ) -> "Sample":
        """Sample a block. `notes` has a row for each of the block's, and goes with it."""
        positions = block.positions
        priority = importance / uniform_at(positions, self.key)
        notes = np.empty((len(block), 0)) if notes is None else notes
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
    notes: np.ndarray  # (rows, any): what the pass that drew them had found out
    lottery: Lottery

    def __len__(self) -> int:
        return len(self.positions)

    def __sizeof__(self) -> int:
        return 8 * self.values.size

    @property
    def chances(self) -> np.ndarray:
        """How likely each row was to be drawn."""
        return self.lottery.chances(self.importance)

    @property
    def weights(self) -> np.ndarray:
        """The weight of all the rows that each stands for."""
        return self.own_weights / self.chances

    def rows(self, scaling: Scaling) -> Rows:
        return rows_of(self.values, scaling)

    def take(self, which: np.ndarray, lottery: Lottery) -> "Sample":
        is_all = len(which) == len(self) and (which[1:] > which[:-1]).all()
        names = () if is_all else _BY_ROW
        taken = {name: _gather([getattr(self, name)], [which]) for name in names}
        return replace(self, lottery=lottery, **taken)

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
        fields = {name: _gather([getattr(x, name) for x in parts], picks) for name in _BY_ROW}
        joined = cls(lottery=lottery, **fields)
        return joined.take(np.argsort(joined.positions, kind="stable"), lottery)


def draw_evenly(block: Block, lottery: Lottery) -> Sample:
    return lottery.draw(block, block.weights)


def _gather(parts: Sequence[Matrix], picks: Sequence[np.ndarray]) -> Matrix:
    """Some rows of each part, one below the other."""
    if not isinstance(parts[0], np.ndarray):
        import scipy.sparse

        return scipy.sparse.vstack([x[i] for x, i in zip(parts, picks, strict=True)], format="csr")
    rows, start = np.empty((sum(map(len, picks)), *parts[0].shape[1:]), parts[0].dtype), 0
    for part, which in zip(parts, picks, strict=True):
        part.take(which, axis=0, out=rows[start : start + len(which)], mode="clip")
        start += len(which)
    return rows


def systematic(shares: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` indices, each as often as its share says, give or take one."""
    ends = np.cumsum(shares)
    marks = (np.arange(count) + rng.uniform(0.01, 0.99)) * (ends[-1] / count)
    return np.searchsorted(ends, marks)
