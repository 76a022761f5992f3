"""Wide data is searched in its leading principal components.

The means of k clusters span k - 1 dimensions, and the leading components come close to those.
"""

from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.nearest import middle, probes
from dkselect.kernels.parts import Each, in_turn, parts_of
from dkselect.kernels.rows import Rows

_RANKS = (40, 128)
_SPARE = 12  # components beyond k
_ROUNDS = 4
_BLOCK = 0.5  # of the rank, in each round of the iteration
_FEW_VALUES = 2**14  # too few for a projection to save time
_ROUNDOFF = 1e-6  # of a coordinate in float32, as a share of its row's distance from the origin
_AXIS_ERROR = 1e-8  # squared
_TILE = 2**17  # values projected at a time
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
        each: Each = in_turn,
        n_rounds: int = _ROUNDS,
    ) -> "Subspace":
        """By randomised block Krylov iteration (Musco and Musco, 2015)."""
        n_features = rows.values.shape[1]
        size = min(max(int(_BLOCK * rank), -(-rank // n_rounds)), n_features // n_rounds)
        is_dense, parts = isinstance(rows.values, np.ndarray), _parts(rows)
        origin = middle(rows.dense(probes(len(rows)))) if is_dense else np.zeros(n_features)
        units, lengths = zip(*each(lambda part: rows.directions(part, origin), parts), strict=True)
        heft = _heft(np.concatenate(lengths), weights)[:, None]

        def back(image: np.ndarray) -> np.ndarray:
            weighted = image * heft
            return np.sum(each(lambda i: units[i].T @ weighted[parts[i]], range(len(parts))), 0)

        def forth(block: np.ndarray) -> np.ndarray:
            return np.concatenate(each(lambda part: part @ block, units)) * heft

        basis = np.empty((n_features, 0), np.float32)
        images = [rng.random((len(rows), size), np.float32) - 0.5]
        with one_blas_thread():
            for _ in range(n_rounds):
                block = _orthonormal(_less(back(images[-1]), basis))
                block = _less(block, basis)  # QR makes up columns where the data has run out.
                basis = np.hstack([basis, block])
                images.append(forth(block))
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
    def onto(
        cls, subspace: Subspace, rows: Rows, weights: np.ndarray, each: Each, detail: float = 0.0
    ) -> "Projection":
        """Where distances under `detail` do not matter, float32 often suffices."""
        origin, axes, rough_axes = subspace.origin, subspace.axes, subspace.axes.astype(np.float32)
        coordinates, lengths = np.empty((len(rows), axes.shape[1])), np.empty(len(rows))
        size = _TILE * len(rows) // max(rows.values.size, 1) + 16

        def project(part: slice) -> None:
            for start in range(part.start, min(part.stop, len(rows)), size):
                some = slice(start, min(start + size, part.stop))
                units, lengths[some] = rows.directions(some, origin)
                if lengths[some].max() * _ROUNDOFF < detail:
                    np.multiply(units @ rough_axes, lengths[some, None], out=coordinates[some])
                else:
                    values = rows.scaled(some)
                    coordinates[some] = (values - origin if origin.any() else values) @ axes

        with one_blas_thread():
            each(project, _parts(rows))
            unseen = lengths**2 - np.vecdot(coordinates, coordinates)
            # What is left of a far row is the error of its axis, and would swamp all that is real.
            lost = weights @ np.where(unseen > _AXIS_ERROR * lengths**2, unseen, 0)
        return cls(rows_of(coordinates), subspace, float(lost))

    @classmethod
    def for_clusters(
        cls,
        rows: Rows,
        weights: np.ndarray,
        k: int,
        rng: np.random.Generator,
        each: Each = in_turn,
        n_rounds: int = _ROUNDS,
    ) -> "Projection":
        rank = rank_for(k, *rows.values.shape)
        if rank is None:
            return cls(rows)
        subspace = Subspace.principal(rows, weights, rank, rng, each, n_rounds)
        return cls.onto(subspace, rows, weights, each)


def _parts(rows: Rows) -> list[slice]:
    return parts_of(len(rows), rows.values.size / len(rows))


def _heft(lengths: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How much the direction of each row counts toward the axes.

    In float32, far rows would drown the rest. Cut back, they keep their order and their axes.
    """
    some = np.sort(lengths[lengths > 0])
    short = some[len(some) // 4] if len(some) else 1.0
    energy = weights / weights.mean() * (np.minimum(lengths, 1e100 * short) / short) ** 2
    limit = _ENERGY * (1 + np.log1p(energy / _ENERGY)) ** 2
    return np.sqrt(np.minimum(energy, limit)).astype(np.float32)


def _less(columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return columns - basis @ (basis.T @ columns)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(columns).Q)
