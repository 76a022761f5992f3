"""Wide data is searched in its leading principal components.

The means of k clusters span k - 1 dimensions, and the leading components come close to those.
"""

from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.lloyd import Points
from dkselect.kernels.rows import Rows
from dkselect.kernels.tiles import new_tile

_RANKS = (32, 128)
_SPARE = 8  # components beyond k
_FEW_VALUES = 2**14  # too few for a projection to save time
_TILE = 2**17  # values projected at a time


@dataclass(frozen=True)
class Subspace:
    """Orthonormal `axes`, (features, rank), through `origin`; or with None, the whole space."""

    origin: np.ndarray
    axes: np.ndarray | None

    @classmethod
    def principal(
        cls, rows: Rows, weights: np.ndarray, k: int, rng: np.random.Generator, n_rounds: int = 2
    ) -> "Subspace":
        """Room for `k` clusters, by randomised subspace iteration (Halko and others, 2011)."""
        n_features = rows.values.shape[1]
        rank = min(max(k + _SPARE, _RANKS[0]), _RANKS[1])
        if n_features <= 2 * rank or len(rows) * n_features <= _FEW_VALUES:
            return cls(np.zeros(n_features), None)
        values, shares = rows.scaled(slice(None)), weights / weights.sum()
        with one_blas_thread():
            origin = shares @ values
            if isinstance(values, np.ndarray):
                values -= origin
            # Sparse rows cannot be centred, but their products can.
            mean = shares @ values
            mixes = (
                rng.standard_normal((len(rows), min(rank, len(rows)))) * np.sqrt(shares)[:, None]
            )
            for round_ in range(n_rounds + 1):
                axes = _orthonormal(values.T @ mixes - np.outer(mean, mixes.sum(axis=0)))
                if round_ < n_rounds:
                    mixes = shares[:, None] * (values @ axes - mean @ axes)
        return cls(origin, axes)

    def project(self, rows: Rows, weights: np.ndarray) -> tuple[Points, float]:
        """The rows' coordinates, and the inertia that is lost by the projection."""
        rank = len(self.origin) if self.axes is None else self.axes.shape[1]
        tile, size = new_tile(len(rows), rank), _TILE * len(rows) // max(rows.values.size, 1) + 1
        with one_blas_thread():
            shift = 0 if self.axes is None else self.origin @ self.axes
            for start in range(0, len(rows), size):
                some = slice(start, min(start + size, len(rows)))
                is_whole = self.axes is None
                tile[some, :rank] = (
                    rows.dense(some) if is_whole else rows.scaled(some) @ self.axes - shift
                )
        points = Points.in_tile(tile, rank, weights)
        if self.axes is None:
            return points, 0.0
        both = rows, rows_of(tile[: len(rows)])
        whole, kept = (each.feature_moments(weights)[1].sum() for each in both)
        return points, max(float(whole - kept), 0.0)

    def place(self, centers: np.ndarray) -> np.ndarray:
        """The coordinates of a few points of the whole space."""
        with one_blas_thread():
            return centers if self.axes is None else (centers - self.origin) @ self.axes

    def lift(self, centers: np.ndarray) -> np.ndarray:
        """Points of the whole space from their coordinates, which may be padded."""
        if self.axes is None:
            return centers[:, : len(self.origin)].copy()
        with one_blas_thread():
            return self.origin + centers[:, : self.axes.shape[1]] @ self.axes.T


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(columns).Q)
