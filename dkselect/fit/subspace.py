"""Wide data is searched in its leading principal components.

The means of k clusters span k - 1 dimensions, and the leading components come close to those.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dkselect.block import rows_of
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.nearest import middle, probes
from dkselect.kernels.parts import Each, in_turn, parts_of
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
        each: Each = in_turn,
    ) -> "Subspace":
        """By randomised block Krylov iteration (Musco and Musco, 2015)."""
        n_features = rows.values.shape[1]
        size = min(max(int(_BLOCK * rank), -(-rank // n_rounds)), n_features // n_rounds)
        with one_blas_thread():
            origin, values = _balanced(rows, weights / weights.mean(), each)
            parts = [values[part] for part in _parts(rows)]
            noise = rng.standard_normal((len(rows), size), values.dtype)
            images = [[noise[part] for part in _parts(rows)]]
            basis = np.empty((n_features, 0), values.dtype)
            for _ in range(n_rounds):
                spread = sum(each(_back, zip(parts, images[-1], strict=True)))
                # Where the data has run out, rounding is all that is left, and must go too.
                block = _less(_orthonormal(_less(spread, basis)), basis)
                basis = np.hstack([basis, block])
                images.append(each(partial(_forth, block), parts))
            seen = np.block([list(x) for x in zip(*images[1:], strict=True)]).astype(np.float64)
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
    def onto(cls, subspace: Subspace, rows: Rows, weights: np.ndarray, each: Each) -> "Projection":
        coordinates = np.empty((len(rows), subspace.axes.shape[1]))

        def project(part: slice) -> float:
            lost = 0.0
            for some, values in _tiles(rows, part, subspace.origin):
                coordinates[some] = values @ subspace.axes
                lost += weights[some] @ (_squares(values) - _squares(coordinates[some]))
            return lost

        with one_blas_thread():
            lost = sum(each(project, _parts(rows)))
        return cls(rows_of(coordinates), subspace, max(float(lost), 0.0))

    @classmethod
    def for_clusters(
        cls,
        rows: Rows,
        weights: np.ndarray,
        k: int,
        rng: np.random.Generator,
        n_rounds: int = _ROUNDS,
        each: Each = in_turn,
    ) -> "Projection":
        rank = rank_for(k, *rows.values.shape)
        if rank is None:
            return cls(rows)
        subspace = Subspace.principal(rows, weights, rank, rng, n_rounds, each)
        return cls.onto(subspace, rows, weights, each)


def _parts(rows: Rows) -> list[slice]:
    return parts_of(len(rows), rows.values.size / len(rows))


def _tiles(rows: Rows, part: slice, origin: np.ndarray) -> Iterator[tuple[slice, Matrix]]:
    """A few rows at a time, less the origin; that of sparse rows is 0."""
    size, stop = _TILE * len(rows) // max(rows.values.size, 1) + 16, min(part.stop, len(rows))
    for start in range(part.start, stop, size):
        values = rows.scaled(some := slice(start, min(start + size, stop)))
        is_dense = isinstance(values, np.ndarray)
        yield some, np.subtract(values, origin, out=values) if is_dense else values


def _forth(block: np.ndarray, values: Matrix) -> np.ndarray:
    return values @ block


def _back(pair: tuple[Matrix, np.ndarray]) -> np.ndarray:
    values, image = pair
    return values.T @ image


def _squares(values: Matrix) -> np.ndarray:
    is_dense = isinstance(values, np.ndarray)
    return np.vecdot(values, values) if is_dense else values.power(2).sum(axis=1)


def _balanced(rows: Rows, weights: np.ndarray, each: Each) -> tuple[np.ndarray, Matrix]:
    """An origin, and the weighted rows about it."""
    if not isinstance(rows.values, np.ndarray):
        weighted = rows.scaled(slice(None)).multiply(np.sqrt(weights)[:, None])
        return np.zeros(rows.values.shape[1]), weighted.tocsr()
    some = rows.dense(probes(len(rows)))
    origin, balanced = middle(some), np.empty(rows.values.shape, np.float32)
    squares = _squares(some - origin)
    short = np.quantile(squares[squares > 0], 0.25) if squares.any() else 1e-300

    def balance(part: slice) -> None:
        for tile, values in _tiles(rows, part, origin):
            # In float32, far rows would drown the rest. Cut back, they keep their order and axes.
            squares = np.maximum(_squares(values), short)
            with np.errstate(over="ignore"):
                energy = weights[tile] * (squares / short)
            limit = _ENERGY * (1 + np.log1p(np.minimum(energy, 1e300) / _ENERGY)) ** 2
            factors = np.sqrt(np.minimum(energy, limit)) / np.sqrt(squares)
            np.multiply(values, factors[:, None], out=balanced[tile], casting="same_kind")

    each(balance, _parts(rows))
    return origin, balanced


def _less(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return columns - basis @ (basis.T @ columns)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(columns).Q)
