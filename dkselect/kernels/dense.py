"""Dense rows: this file finds the kernels their scratch space."""

import numpy as np

from dkselect.kernels import residuals
from dkselect.kernels.lanes import DOUBLES, SINGLES
from dkselect.kernels.nearest import label_rows, new_panels, new_product
from dkselect.kernels.patterns import find_patterns
from dkselect.kernels.rows import Moments, Rows, Scaling
from dkselect.kernels.stack import Stack
from dkselect.kernels.stored import KINDS
from dkselect.kernels.tiles import (
    Dense,
    aligned,
    aligned_zeros,
    columns_of,
    fill_tile,
    frozen,
    gather_tile,
    new_tile,
    round_up,
)

_MOST_PATTERNS = 2**14
_PATTERN_VALUES = 2**21  # in their means
_MOST_CANCELLED = 100  # times the squares that are left
_WIDE = 256  # features, from which on rows repay their sorting
_CACHE_BYTES = 2**19


class DenseRows(Rows):
    def __init__(self, values: np.ndarray, scaling: Scaling) -> None:
        self.values, self._scaling = values, scaling
        self.n_features = values.shape[1]
        self._rows = Dense(
            frozen(values).reshape(-1).view(np.uint8),
            KINDS.index(values.dtype),
            values.itemsize,
            len(values),
            self.n_features,
            frozen(scaling.padded),
            scaling.unit_norm,
            scaling.is_plain,
        )

    def __reduce__(self) -> tuple[object, ...]:
        return DenseRows, (self.values, self._scaling)

    def _new_tile(self) -> np.ndarray:
        """One that stays within the first-level cache."""
        return new_tile(64 if self.n_features <= 32 else SINGLES, self.n_features)

    def scaled(self, which: slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(*which.indices(len(self))) if isinstance(which, slice) else which
        return self.tile(numbers)[: len(numbers), : self.n_features]

    def gather(self, which: np.ndarray, tile: np.ndarray) -> None:
        gather_tile(self._rows, frozen(which, np.intp), tile)

    def nearest(self, stack: Stack) -> np.ndarray:
        labels = np.empty((len(stack), round_up(len(self), SINGLES)), np.uint16)
        # Threads share the stack's factors, but each needs room of its own for the scores.
        own = new_product(len(stack.centers), 0, 0)
        product = stack.product._replace(scores=own.scores, limits=own.limits)
        tile, panels = new_tile(SINGLES, self.n_features), new_panels(SINGLES, self.n_features)
        arguments = stack.padded, stack.bounds, stack.slots, stack.frame, product, tile, panels
        label_rows(self._rows, *arguments, labels)
        return labels[:, : len(self)]

    def moments(self, weights: np.ndarray, codes: np.ndarray, n_codes: int) -> Moments:
        (mass, means, squares), cancelled = self._padded_moments(weights, codes, n_codes)
        means = means[:, : self.n_features]
        if cancelled > _MOST_CANCELLED * squares.sum():  # A first row lies far from its fellows.
            _, squares = self.distance_sums(weights, codes[None], Stack([means]))
        return Moments(mass, means, squares)

    def _padded_moments(
        self, weights: np.ndarray, codes: np.ndarray, n_codes: int
    ) -> tuple[Moments, float]:
        means, sums = (new_tile(n_codes, self.n_features)[:n_codes] for _ in range(2))
        moments = Moments(np.zeros(n_codes), means, np.zeros(n_codes))
        arguments = frozen(weights), frozen(codes), self._new_tile(), sums, moments
        return moments, residuals.find_moments(self._rows, *arguments)

    def residual_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows with one pattern of labels are summed once, and count as one row in each set."""
        rows, most = self, min(len(self) // 3, _MOST_PATTERNS, _PATTERN_VALUES // self.n_features)
        if len(stack) > 2 and (patterns := find_patterns(labels, np.diff(stack.bounds), most)):
            codes, labels = patterns
            (weights, means, _), _ = self._padded_moments(weights, codes, labels.shape[1])
            rows = DenseRows(means, Scaling.plain(means.shape[1]))
        mass, sums = np.zeros(len(stack.centers)), aligned_zeros(stack.strips.shape)
        tile = new_tile(64 if self.n_features <= 64 else 128, self.n_features)
        room = residuals.Room.of(tile, len(stack))
        arguments = frozen(weights), frozen(labels), stack.strips, stack.bounds, room
        residuals.add_residuals(rows._rows, *arguments, mass, sums)
        by_center = sums.reshape(len(sums), -1, DOUBLES).swapaxes(0, 1).reshape(len(mass), -1)
        return mass, by_center[:, : self.n_features]

    def distance_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, sums = self, np.zeros(2 * len(stack.centers))
        if self.n_features >= _WIDE and stack.padded.nbytes > _CACHE_BYTES:
            order = np.lexsort(labels[::3])  # Neighbours then find their centres in the cache.
            rows = DenseRows(self.values.take(order, axis=0), self._scaling)
            weights, labels = weights[order], labels[:, order]
        room = residuals.Room.of(self._new_tile(), len(stack))
        arguments = frozen(weights), frozen(labels), stack.padded, stack.bounds, room
        residuals.add_distances(rows._rows, *arguments, sums)
        return sums[::2].copy(), sums[1::2].copy()

    def squared_distances(self, labels: np.ndarray, stack: Stack) -> np.ndarray:
        squares = np.empty((len(stack), round_up(len(self), SINGLES)))
        room = residuals.Room.of(self._new_tile(), len(stack))
        arguments = frozen(labels), stack.padded, stack.bounds, room
        residuals.measure_rows(self._rows, *arguments, squares)
        return squares[:, : len(self)]

    def directions(self, some: slice, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, stop, _ = some.indices(len(self))
        tile, padded = aligned_zeros((2, 1, round_up(self.n_features, DOUBLES)))
        padded[0, : self.n_features] = origin
        units, lengths = aligned((stop - start, tile.shape[1]), np.float32), np.empty(stop - start)
        residuals.find_directions(self._rows, start, padded, tile, units, lengths)
        return units[:, : self.n_features], lengths

    def feature_moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        anchor = new_tile(1, self.n_features)[:1]
        fill_tile(self._rows, int(weights.argmax()), anchor)
        sums, tile = new_tile(2, self.n_features), self._new_tile()
        residuals.add_moments(self._rows, frozen(weights), anchor, tile, sums)
        first, second = sums[:2, : self.n_features]
        shift = first / weights.sum()
        return anchor[0, : self.n_features] + shift, np.maximum(second - shift * first, 0)

    def squares_to(self, points: np.ndarray) -> np.ndarray:
        columns = columns_of(points)
        squares = np.empty((len(self), columns.shape[1]))
        residuals.measure_squares(self._rows, columns, new_tile(SINGLES, self.n_features), squares)
        return squares[:, : len(points)]
