"""How kernels see dense rows: a few at a time, scaled, in float64, padded to whole lanes."""

import math
from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel, step
from dkselect.kernels.lanes import DOUBLES, SINGLES, full, load, load_doubles, store, total


class Dense(NamedTuple):
    """Rows as they are stored, with the scaling to apply on the way into a tile."""

    values: np.ndarray  # (n, d), float32 or float64, C order
    offset: np.ndarray  # (d,)
    factor: np.ndarray  # (d,)
    unit_norm: bool


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    buffer: np.ndarray = np.zeros(math.prod(shape) + SINGLES, dtype)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def new_tile(n_rows: int, n_features: int) -> np.ndarray:
    return aligned_zeros((round_up(n_rows, SINGLES), round_up(n_features, DOUBLES)))


def padded(matrix: np.ndarray) -> np.ndarray:
    """A float64 copy whose rows are filled up with zeros to whole lanes."""
    n_rows, n_features = matrix.shape
    result = aligned_zeros((n_rows, round_up(n_features, DOUBLES)))
    result[:, :n_features] = matrix
    return result


@step
def squared_distance(a: np.ndarray, i: Any, b: np.ndarray, j: Any) -> float:
    """``|a[i] - b[j]|²`` of padded rows, by direct differences."""
    squares = full(0.0)
    for f in range(0, a.shape[1], DOUBLES):
        difference = load(a, (i, f)) - load(b, (j, f))
        squares += difference * difference
    return total(squares)


@kernel
def fill_tile(rows: Dense, start: int, tile: np.ndarray) -> int:
    """Copy the rows from `start` on into `tile`, and return how many there were."""
    values, offset, factor, unit_norm = rows
    count = min(tile.shape[0], values.shape[0] - start)
    first = np.uint64(start)  # An unsigned index needs no test for counting from the end.
    n_whole = values.shape[1] // DOUBLES * DOUBLES
    for i in range(count if n_whole else 0):
        for f in range(0, n_whole, DOUBLES):
            x = load_doubles(values, (start + i, f))
            store(tile, (i, f), (x - load(offset, (f,))) * load(factor, (f,)))
    for f in range(n_whole, values.shape[1]):
        shift, stretch = offset[f], factor[f]
        for i in range(count):
            tile[i, f] = (values[first + np.uint64(i), f] - shift) * stretch
    if unit_norm:
        for i in range(count):
            squares = full(0.0)
            for f in range(0, tile.shape[1], DOUBLES):
                squares += load(tile, (i, f)) * load(tile, (i, f))
            inverse = 1 / math.sqrt(total(squares))
            for f in range(0, tile.shape[1], DOUBLES):
                store(tile, (i, f), load(tile, (i, f)) * inverse)
    return count
