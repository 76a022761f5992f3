"""Sums of a matrix's rows by cluster, for many labellings at once."""

import numpy as np

from dkselect.kernels.dense import frozen
from dkselect.kernels.jit import kernel


@kernel
def _add_rows(rows: np.ndarray, weights: np.ndarray, targets: np.ndarray, sums: np.ndarray) -> None:
    for i in range(rows.shape[0]):
        row, weight = rows[i], weights[i]
        for target in targets[i]:
            total = sums[target]
            for j in range(len(row)):
                total[j] += weight * row[j]


def sum_by_target(
    rows: np.ndarray, weights: np.ndarray, targets: np.ndarray, n_targets: int
) -> np.ndarray:
    """Add each weighted row to every one of its `targets`, which have the shape (rows, sets)."""
    sums = np.zeros((n_targets, rows.shape[1]))
    _add_rows(frozen(rows), frozen(weights), frozen(targets, np.int64), sums)
    return sums
