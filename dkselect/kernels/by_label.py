"""Rows by their labels."""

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


@kernel
def _find_members(labels: np.ndarray, weights: np.ndarray, members: np.ndarray) -> None:
    for i in range(len(labels)):
        if weights[i] > 0:
            members[labels[i]] = i


def some_members(labels: np.ndarray, weights: np.ndarray, n_labels: int) -> np.ndarray:
    """For each label, the index of a row that has it and has weight; 0 if there is none."""
    members = np.zeros(n_labels, np.intp)
    _find_members(frozen(labels), frozen(weights), members)
    return members
