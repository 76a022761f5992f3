"""A few very wide rows, in coordinates of the space that they span.

There the centres of all k would outweigh the data many times. A rotation keeps every distance, so
the sweep can run on as many features as there are rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.kernels.blas import one_blas_thread
from dkselect.kernels.by_label import sum_by_target
from dkselect.kernels.rows import Rows
from dkselect.kernels.stack import Stack
from dkselect.sources.base import Dataset
from dkselect.statistics.survey import FEWEST_PILOT_ROWS

_TIE = 1e-9


def is_worth_rotating(dataset: Dataset, n_rows: int, ks: Sequence[int]) -> bool:
    is_short = n_rows <= min(sum(ks), FEWEST_PILOT_ROWS) and dataset.layout.n_features >= 8 * n_rows
    return is_short and not dataset.features.is_sparse


@dataclass(frozen=True)
class RowSpan:
    values: np.ndarray
    weights: np.ndarray
    coordinates: np.ndarray

    @classmethod
    def of(cls, rows: Rows, weights: np.ndarray) -> "RowSpan":
        from scipy.linalg import lapack

        values = rows.dense(slice(None))
        # Equal rows must stay exactly equal, so each takes the coordinates of the first like it.
        firsts: dict[bytes, int] = {}
        like = [firsts.setdefault(row.tobytes(), i) for i, row in enumerate(values)]
        with one_blas_thread():  # This QR is several times as fast as NumPy's on a tall matrix.
            factors, _, _ = lapack.dgeqrt(min(len(values), 32), (values - values[0]).T, True)
        return cls(values, weights, np.triu(factors[: len(values)]).T[like])

    def restore(
        self, centers: Mapping[int, np.ndarray], means: Mapping[int, np.ndarray]
    ) -> dict[int, np.ndarray] | None:
        """The clusters' means in the data's features; None if they might label a row otherwise."""
        rows, stack = rows_of(self.coordinates), Stack(list(centers.values()))
        labels = rows.nearest(stack)
        for own, each in zip(labels, means.values(), strict=True):
            distances = rows.distances(each)
            limits = distances[np.arange(len(own)), own, None] * (1 + _TIE)
            if np.count_nonzero(distances <= limits) > len(own):
                return None
        targets = labels.T + stack.bounds[:-1]
        sums = sum_by_target(self.values, self.weights, targets, len(stack.centers))
        sums /= sum_by_target(np.ones((len(rows), 1)), self.weights, targets, len(sums))
        return dict(zip(centers, stack.split(sums), strict=True))
