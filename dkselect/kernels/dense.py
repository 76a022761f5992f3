"""Dense rows: this file finds the kernels their scratch space."""

import numpy as np

from dkselect.kernels import residuals
from dkselect.kernels.lanes import DOUBLES, SINGLES
from dkselect.kernels.nearest import label_rows, new_panels, new_product
from dkselect.kernels.rows import Rows, Scaling
from dkselect.kernels.stack import Stack
from dkselect.kernels.tiles import (
    Dense,
    aligned_zeros,
    columns_of,
    fill_tile,
    frozen,
    gather_tile,
    new_tile,
    round_up,
)


class DenseRows(Rows):
    def __init__(self, values: np.ndarray, scaling: Scaling) -> None:
        self.values, self._scaling = values, scaling
        self.n_features = values.shape[1]
        self._rows = Dense(
            frozen(values),
            frozen(scaling.offset),
            frozen(scaling.factor),
            scaling.unit_norm,
            scaling.is_plain,
        )

    def __reduce__(self) -> tuple[object, ...]:
        return DenseRows, (self.values, self._scaling)

    def scaled(self, which: slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(*which.indices(len(self))) if isinstance(which, slice) else which
        return self.tile(numbers)[: len(numbers), : self.n_features]

    def tile(self, which: np.ndarray) -> np.ndarray:
        tile = new_tile(len(which), self.n_features)
        gather_tile(self._rows, frozen(which, np.intp), tile)
        return tile

    def nearest(self, stack: Stack) -> np.ndarray:
        labels = np.empty((len(stack), round_up(len(self), SINGLES)), np.uint16)
        # Threads share the stack's factors, but each needs room of its own for the scores.
        product = new_product(len(stack.centers), 0)._replace(
            factors=stack.product.factors, norms=stack.product.norms
        )
        tile, panels = new_tile(SINGLES, self.n_features), new_panels(SINGLES, self.n_features)
        centers, bounds = stack.padded, stack.bounds
        label_rows(self._rows, centers, bounds, stack.frame, product, tile, panels, labels)
        return labels[:, : len(self)]

    def residual_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        mass, sums = np.zeros(len(stack.centers)), aligned_zeros(stack.strips.shape)
        room = residuals.Room.of(64 if self.n_features <= 64 else 128, self.n_features, len(stack))
        arguments = frozen(weights), frozen(labels), stack.strips, stack.bounds, room
        residuals.add_residuals(self._rows, *arguments, mass, sums)
        by_center = sums.reshape(len(sums), -1, DOUBLES).swapaxes(0, 1).reshape(len(mass), -1)
        return mass, by_center[:, : self.n_features]

    def distance_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((2, len(stack.centers)))
        arguments = frozen(weights), frozen(labels), stack.padded, stack.bounds, self._room(stack)
        residuals.add_distances(self._rows, *arguments, sums)
        return sums[0], sums[1]

    def squared_distances(self, labels: np.ndarray, stack: Stack) -> np.ndarray:
        squares = np.empty((len(stack), round_up(len(self), SINGLES)))
        arguments = frozen(labels), stack.padded, stack.bounds, self._room(stack)
        residuals.measure_rows(self._rows, *arguments, squares)
        return squares[:, : len(self)]

    def _room(self, stack: Stack) -> residuals.Room:
        n_rows = 64 if self.n_features <= 32 else SINGLES  # a tile within the first-level cache
        return residuals.Room.of(n_rows, self.n_features, len(stack))

    def feature_moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        anchor = new_tile(1, self.n_features)[:1]
        fill_tile(self._rows, int(weights.argmax()), anchor)
        sums, tile = new_tile(2, self.n_features), new_tile(SINGLES, self.n_features)
        residuals.add_moments(self._rows, frozen(weights), anchor, tile, sums)
        first, second = sums[:2, : self.n_features]
        shift = first / weights.sum()
        return anchor[0, : self.n_features] + shift, np.maximum(second - shift * first, 0)

    def squares_to(self, points: np.ndarray) -> np.ndarray:
        columns = columns_of(points)
        squares = np.empty((len(self), columns.shape[1]))
        residuals.measure_squares(self._rows, columns, new_tile(SINGLES, self.n_features), squares)
        return squares[:, : len(points)]
