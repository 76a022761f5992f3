"""Wide data is searched in its leading principal components.

The means of k clusters span k - 1 dimensions, and the leading components come close to those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.nearest import middle
from dkselect.kernels.rows import Matrix, Rows

_RANKS = (40, 128)
_SPARE = 12  # components beyond k
_ROUNDS = 4
_BLOCK = 0.5  # of the rank, in each round of the iteration
_FEW_VALUES = 2**14  # too few for a projection to save time
_TILE = 2**16  # values projected at a time
_ENERGY = 1e5  # of a weighted row, in that of a short one: beyond it, rows are cut back


def rank_for(k: int, n_rows: int, n_features: int) -> int | None:
    """The components that make room for `k` clusters, or None if all features serve better."""
    rank = min(max(k + _SPARE, _RANKS[0]), _RANKS[1])
    return rank if n_features > 1.6 * rank and n_rows * n_features > _FEW_VALUES else None


@dataclass(frozen=True)
class Subspace:
    """Orthonormal `axes`, (features, rank), through `origin`."""

    origin: np.ndarray
    axes: np.ndarray

    @classmethod
    def principal(
        cls,
        rows: Rows,
        weights: np.ndarray,
        rank: int,
        rng: np.random.Generator,
        n_rounds: int = _ROUNDS,
    ) -> "Subspace":
        """By randomised block Krylov iteration (Musco and Musco, 2015)."""
        n_features = rows.values.shape[1]
        size = min(max(int(_BLOCK * rank), -(-rank // n_rounds)), n_features // n_rounds)
        with one_blas_thread():
            origin, values = _balanced(rows, weights / weights.mean())
            basis = np.empty((n_features, 0), values.dtype)
            images = [rng.standard_normal((len(rows), size), values.dtype)]
            for _ in range(n_rounds):
                block = _orthonormal(_less(values.T @ images[-1], basis))
                block = _less(block, basis)  # QR makes up columns where the data has run out.
                basis = np.hstack([basis, block])
                images.append(values @ block)
            seen = np.hstack(images[1:], dtype=np.float64)
            leading = np.linalg.eigh(seen.T @ seen).eigenvectors[:, : -rank - 1 : -1]
            return cls(origin, _orthonormal(basis @ leading))

    def place(self, centers: np.ndarray) -> np.ndarray:
        """The coordinates of a few points of the whole space."""
        with one_blas_thread():
            return (centers - self.origin) @ self.axes

    def lift(self, coordinates: np.ndarray) -> np.ndarray:
        with one_blas_thread():
            return self.origin + coordinates @ self.axes.T


@dataclass(frozen=True)
class Projection:
    """Rows in the coordinates of a subspace, or without one as they are."""

    rows: Rows
    subspace: Subspace | None = None
    lost: float = 0.0  # the inertia that the coordinates do not show

    @classmethod
    def onto(cls, subspace: Subspace, rows: Rows, weights: np.ndarray) -> "Projection":
        coordinates, lost = np.empty((len(rows), subspace.axes.shape[1])), 0.0
        with one_blas_thread():
            for some, values in _tiles(rows, subspace.origin):
                coordinates[some] = values @ subspace.axes
                lost += weights[some] @ (_squares(values) - _squares(coordinates[some]))
        return cls(rows_of(coordinates), subspace, max(float(lost), 0.0))

    @classmethod
    def for_clusters(
        cls,
        rows: Rows,
        weights: np.ndarray,
        k: int,
        rng: np.random.Generator,
        n_rounds: int = _ROUNDS,
    ) -> "Projection":
        rank = rank_for(k, *rows.values.shape)
        if rank is None:
            return cls(rows)
        return cls.onto(Subspace.principal(rows, weights, rank, rng, n_rounds), rows, weights)

    @classmethod
    def merge(cls, parts: Sequence["Projection"]) -> "Projection":
        rows = rows_of(np.concatenate([part.rows.values for part in parts]))
        return cls(rows, parts[0].subspace, sum(part.lost for part in parts))


def _tiles(rows: Rows, origin: np.ndarray) -> Iterator[tuple[slice, Matrix]]:
    """A few rows at a time, less the origin; that of sparse rows is 0."""
    size = _TILE * len(rows) // max(rows.values.size, 1) + 16
    for start in range(0, len(rows), size):
        values = rows.scaled(some := slice(start, start + size))
        yield some, np.subtract(values, origin, out=values) if origin.any() else values


def _squares(values: Matrix) -> np.ndarray:
    is_dense = isinstance(values, np.ndarray)
    return np.vecdot(values, values) if is_dense else values.power(2).sum(axis=1)


def _balanced(rows: Rows, weights: np.ndarray) -> tuple[np.ndarray, Matrix]:
    """An origin, and the weighted rows about it."""
    if not isinstance(rows.values, np.ndarray):
        weighted = rows.scaled(slice(None)).multiply(np.sqrt(weights)[:, None])
        return np.zeros(rows.values.shape[1]), weighted.tocsr()
    some = rows.dense(np.arange(0, len(rows), len(rows) // 32 + 1))
    origin, balanced = middle(some), np.empty(rows.values.shape, np.float32)
    squares = _squares(some - origin)
    short = np.quantile(squares[squares > 0], 0.25) if squares.any() else 1e-300
    for tile, values in _tiles(rows, origin):
        # In float32, far rows would drown the rest. Cut back, they keep their order and their axes.
        squares = np.maximum(_squares(values), short)
        with np.errstate(over="ignore"):
            energy = weights[tile] * (squares / short)
        cut = np.minimum(energy, _ENERGY * (1 + np.log1p(np.minimum(energy, 1e300) / _ENERGY)) ** 2)
        factors = np.sqrt(cut) / np.sqrt(squares)
        np.multiply(values, factors[:, None], out=balanced[tile], casting="same_kind")
    return origin, balanced


def _less(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return columns - basis @ (basis.T @ columns)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(columns).Q)
