"""Sums over the differences between dense rows and their centres, in float64.

Residuals, not raw sums: x² swamps the spread when the data lies far from the origin.
"""

import math

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.lanes import DOUBLES, full, load, store
from dkselect.kernels.tiles import Dense, fill_tile, squared_distance


@kernel
def add_residuals(
    rows: Dense,
    weights: np.ndarray,
    labels: np.ndarray,
    strips: np.ndarray,
    bounds: np.ndarray,
    tile: np.ndarray,
    mass: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row's weight to `mass`, and its weighted residual to `sums`, for every set.

    The centres, `strips`, and `sums` have the shape (strips, centres, DOUBLES). One strip of
    features stays in the first-level cache while the rows of a tile go by, however wide they are.
    """
    n_sets = labels.shape[0]
    for start in range(0, rows.values.shape[0], tile.shape[0]):
        count = fill_tile(rows, start, tile)
        for strip in range(strips.shape[0]):
            for i in range(count):
                row = np.uint64(start + i)
                x, weight = load(tile, (i, strip * DOUBLES)), weights[row]
                for s in range(n_sets):
                    c = np.uint64(bounds[s] + labels[s, row])
                    at = (strip, c, 0)
                    store(sums, at, load(sums, at) + (x - load(strips, at)) * weight)
                    if strip == 0:
                        mass[c] += weight


@kernel
def add_distances(
    rows: Dense,
    weights: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    bounds: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row's weighted distance and its square to its centre's two `sums`."""
    for start in range(0, rows.values.shape[0], tile.shape[0]):
        for i in range(fill_tile(rows, start, tile)):
            row = np.uint64(start + i)
            weight = weights[row]
            for s in range(labels.shape[0]):
                c = np.uint64(bounds[s] + labels[s, row])
                square = squared_distance(tile, i, centers, c)
                sums[c, 0] += weight * math.sqrt(square)
                sums[c, 1] += weight * square


@kernel
def measure_rows(
    rows: Dense,
    labels: np.ndarray,
    centers: np.ndarray,
    bounds: np.ndarray,
    tile: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Write each row's squared distance to its centre, for every set."""
    for start in range(0, rows.values.shape[0], tile.shape[0]):
        for i in range(fill_tile(rows, start, tile)):
            row = np.uint64(start + i)
            for s in range(labels.shape[0]):
                squares[s, row] = squared_distance(tile, i, centers, bounds[s] + labels[s, row])


@kernel
def measure_pairs(rows: Dense, columns: np.ndarray, tile: np.ndarray, squares: np.ndarray) -> None:
    """Write the squared distance from each row to each of `columns`, which are (d, m)."""
    for start in range(0, rows.values.shape[0], tile.shape[0]):
        count = fill_tile(rows, start, tile)
        for j in range(0, columns.shape[1], 2 * DOUBLES):
            for i in range(count):
                left = right = full(0.0)
                for f in range(columns.shape[0]):
                    a = load(columns, (f, j)) - tile[i, f]
                    b = load(columns, (f, j + DOUBLES)) - tile[i, f]
                    left += a * a
                    right += b * b
                store(squares, (start + i, j), left)
                store(squares, (start + i, j + DOUBLES), right)


@kernel
def add_powers(
    rows: Dense, weights: np.ndarray, anchor: np.ndarray, tile: np.ndarray, sums: np.ndarray
) -> None:
    """Add each feature's weighted residual about `anchor`, and its square, to two rows of sums."""
    for start in range(0, rows.values.shape[0], tile.shape[0]):
        count = fill_tile(rows, start, tile)
        for f in range(0, tile.shape[1], DOUBLES):
            first = second = full(0.0)
            for i in range(count):
                residual = load(tile, (i, f)) - load(anchor, (0, f))
                weighted = residual * weights[np.uint64(start + i)]
                first += weighted
                second += weighted * residual
            store(sums, (0, f), load(sums, (0, f)) + first)
            store(sums, (1, f), load(sums, (1, f)) + second)
