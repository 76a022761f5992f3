"""Sparse rows, which are never made dense: distances come from products with their entries."""

import numpy as np
import scipy.sparse

from dkselect.kernels.jit import kernel
from dkselect.kernels.rows import Matrix, Moments, Rows, Scaling
from dkselect.kernels.stack import Stack
from dkselect.kernels.tiles import frozen

_CANCELLED = 1e-5  # Below this share of |x|² + |c|², the product form has lost too many digits.
_SAME = 1e-29  # Below this share, x and c differ only by the rounding of a mean.
_TILE = 2**19  # distances held at a time


@kernel
def _add_entries(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each weighted row to the columns of `sums`, (features, centres), that it targets."""
    for i in range(targets.shape[0]):
        for entry in range(indptr[i], indptr[i + 1]):
            value, feature = weights[i] * data[entry], sums[indices[entry]]
            for c in targets[i]:
                feature[c] += value


@kernel
def _measure_directly(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    centers: np.ndarray,
    pairs: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Squared distances of (row, centre) pairs, by direct differences."""
    for p in range(pairs.shape[0]):
        entry, stop, center = indptr[pairs[p, 0]], indptr[pairs[p, 0] + 1], centers[pairs[p, 1]]
        square = 0.0
        for f in range(center.shape[0]):
            difference = center[f]
            if entry < stop and indices[entry] == f:
                difference -= data[entry]
                entry += 1
            square += difference * difference
        squares[p] = square


def _arrays(matrix: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return frozen(matrix.data), frozen(matrix.indices, np.int32), frozen(matrix.indptr, np.int64)


class SparseRows(Rows):
    """CSR rows with sorted, distinct column indices. Their scaling has no offset."""

    def __init__(self, values: scipy.sparse.csr_array, scaling: Scaling) -> None:
        data = values.data * scaling.factor[values.indices]
        self._row_of = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
        self._norms = np.bincount(self._row_of, data * data, values.shape[0])
        if scaling.unit_norm:
            data /= np.sqrt(self._norms)[self._row_of]
            self._norms = np.ones(values.shape[0])
        self.values = scipy.sparse.csr_array((data, values.indices, values.indptr), values.shape)

    def scaled(self, which: slice | np.ndarray) -> scipy.sparse.csr_array:
        return self.values[which]

    def _squares(self, rows: slice, stack: Stack) -> np.ndarray:
        """Squared distances from some rows to every centre."""
        some = self.values[rows]
        sizes = self._norms[rows, None] + stack.norms
        squares = sizes - 2 * (some @ stack.columns)
        cancelled = squares < _CANCELLED * sizes
        if cancelled.any():
            pairs = frozen(np.argwhere(cancelled))
            exact = np.empty(len(pairs))
            _measure_directly(*_arrays(some), frozen(stack.centers), pairs, exact)
            squares[cancelled] = exact * (exact > _SAME * sizes[cancelled])
        return squares

    def _tiles(self, stack: Stack) -> list[slice]:
        size = _TILE // max(len(stack.centers), 1) + 1
        return [slice(start, start + size) for start in range(0, len(self), size)]

    def nearest(self, stack: Stack) -> np.ndarray:
        labels = np.empty((len(stack), len(self)), np.uint16)
        for rows in self._tiles(stack):
            labels[:, rows] = [s.argmin(axis=0) for s in stack.split(self._squares(rows, stack).T)]
        return labels

    def squared_distances(self, labels: np.ndarray, stack: Stack) -> np.ndarray:
        squares = np.empty(labels.shape)
        for rows in self._tiles(stack):
            own = labels[:, rows] + stack.bounds[:-1, None]
            squares[:, rows] = np.take_along_axis(self._squares(rows, stack).T, own, axis=0)
        return squares

    def moments(self, weights: np.ndarray, codes: np.ndarray, n_codes: int) -> Moments:
        members, weighted = np.zeros(n_codes, np.intp), np.flatnonzero(weights)
        members[codes[weighted]] = weighted
        anchors = Stack([self.dense(members)])
        mass, sums = self.residual_sums(weights, codes[None], anchors)
        means = anchors.centers + sums / np.where(mass > 0, mass, 1)[:, None]
        return Moments(mass, means, self.distance_sums(weights, codes[None], Stack([means]))[1])

    def residual_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        mass = _by_center(np.broadcast_to(weights, labels.shape), labels, stack)
        targets = frozen(labels.T + stack.bounds[:-1], np.uint32)
        sums = stack.columns * -mass
        _add_entries(*_arrays(self.values), frozen(weights), targets, sums)
        return mass, sums.T

    def distance_sums(
        self, weights: np.ndarray, labels: np.ndarray, stack: Stack
    ) -> tuple[np.ndarray, np.ndarray]:
        squares = self.squared_distances(labels, stack)
        distances = _by_center(weights * np.sqrt(squares), labels, stack)
        return distances, _by_center(weights * squares, labels, stack)

    def directions(self, some: slice, origin: np.ndarray) -> tuple[Matrix, np.ndarray]:
        assert not origin.any()
        lengths = np.sqrt(self._norms[some])
        units = self.values[some].multiply(1 / np.where(lengths > 0, lengths, 1)[:, None])
        return units.tocsr().astype(np.float32), lengths

    def feature_moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns, n_features = self.values.indices, self.values.shape[1]
        each = weights[self._row_of]
        # Summing about one row, as for dense rows, leaves a constant feature no spread at all.
        anchor = self.dense(np.array([weights.argmax()]))[0]
        is_full = np.bincount(columns, minlength=n_features) == len(self)
        zeros = np.where(is_full, 0, weights.sum() - np.bincount(columns, each, n_features))
        residuals = self.values.data - anchor[columns]
        first = np.bincount(columns, each * residuals, n_features) - zeros * anchor
        second = np.bincount(columns, each * residuals**2, n_features) + zeros * anchor**2
        shift = first / weights.sum()
        return anchor + shift, np.maximum(second - shift * first, 0)

    def squares_to(self, points: Matrix) -> np.ndarray:
        some = scipy.sparse.csr_array(points)
        sizes = self._norms[:, None] + some.power(2).sum(axis=1)
        squares = sizes - 2 * (self.values @ some.T).toarray()
        rows, columns = np.nonzero(squares < _CANCELLED * sizes)
        squares[rows, columns] = (self.values[rows] - some[columns]).power(2).sum(axis=1)
        return squares


def _by_center(values: np.ndarray, labels: np.ndarray, stack: Stack) -> np.ndarray:
    sizes = np.diff(stack.bounds)
    return np.concatenate([np.bincount(*each) for each in zip(labels, values, sizes, strict=True)])
