"""Rows by their labels."""

import math

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.tiles import frozen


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
def _add_powers(
    squares: np.ndarray, weights: np.ndarray, ends: np.ndarray, sums: np.ndarray
) -> None:
    start = 0
    for run in range(len(ends)):
        first, last = sums[run, 0], sums[run, -1]
        for i in range(start, ends[run]):
            row, weight = squares[i], weights[i]
            for j in range(len(row)):
                first[j] += weight * math.sqrt(row[j])
            for j in range(len(row) if sums.shape[1] > 1 else 0):
                last[j] += weight * row[j]
        start = ends[run]


def sum_powers(
    squares: np.ndarray, weights: np.ndarray, ends: np.ndarray, n_powers: int
) -> np.ndarray:
    """For each run of rows, the weighted sums of the roots and, with two powers, the squares."""
    sums = np.zeros((len(ends), n_powers, squares.shape[1]))
    _add_powers(frozen(squares), frozen(weights), frozen(ends), sums)
    return sums
