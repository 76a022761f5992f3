"""A few very wide rows, in coordinates of the space that they span.

There the centres of all k would outweigh the data many times. A rotation keeps every distance, so
the sweep can run on as many features as there are rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.fit.subspace import Subspace
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.rows import Rows
from dkselect.sources.base import Dataset

_MOST_ROWS = 256
_TIE = 1e-9


def is_worth_rotating(dataset: Dataset, n_rows: int, ks: Sequence[int]) -> bool:
    is_short = n_rows <= min(sum(ks), _MOST_ROWS) and dataset.layout.n_features >= 8 * n_rows
    return is_short and not dataset.features.is_sparse


@dataclass(frozen=True)
class RowSpan:
    subspace: Subspace
    coordinates: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> "RowSpan":
        from scipy.linalg import lapack

        values = rows.dense(slice(None))
        # Equal rows must stay exactly equal, so each takes the coordinates of the first like it.
        firsts: dict[bytes, int] = {}
        like = [firsts.setdefault(row.tobytes(), i) for i, row in enumerate(values)]
        origin, n_rows = values[0].copy(), len(values)
        with one_blas_thread():  # This QR is several times as fast as NumPy's on a tall matrix.
            factors, blocks, _ = lapack.dgeqrt(min(n_rows, 32), (values - origin).T, True)
            axes, _ = lapack.dgemqrt(factors, blocks, np.eye(n_rows, len(factors)).T)
        return cls(Subspace(origin, axes), np.triu(factors[:n_rows]).T[like])

    def has_tie(self, sets: Iterable[np.ndarray]) -> bool:
        """Whether rotating these centres back could change a label."""
        rows = rows_of(self.coordinates)
        ranked = (np.sort(rows.distances(centers)) for centers in sets if len(centers) > 1)
        return any((each[:, 1] <= each[:, 0] * (1 + _TIE)).any() for each in ranked)
