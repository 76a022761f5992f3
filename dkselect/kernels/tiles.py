"""How kernels see dense rows: a few at a time, scaled, in float64, padded to whole lanes."""

import math
from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel, step
from dkselect.kernels.lanes import (
    DOUBLES,
    SINGLES,
    full,
    load,
    load_doubles,
    prefetch,
    store,
    store_totals,
    total,
)

_AHEAD = 8  # rows


class Dense(NamedTuple):
    """Rows as they are stored, with the scaling to apply on the way into a tile."""

    values: np.ndarray  # (n, d), float32 or float64, C order
    offset: np.ndarray  # (d,)
    factor: np.ndarray  # (d,)
    unit_norm: bool
    is_plain: bool  # The offset is 0, and the factor 1.


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A read-only view in C order. Numba would compile anew for each other kind of array."""
    view = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    buffer: np.ndarray = np.zeros(math.prod(shape) + SINGLES, dtype)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def new_tile(n_rows: int, n_features: int) -> np.ndarray:
    return aligned_zeros((round_up(n_rows, SINGLES), round_up(n_features, DOUBLES)))


def tile_of(matrix: np.ndarray) -> np.ndarray:
    tile = new_tile(*matrix.shape)
    tile[: len(matrix), : matrix.shape[1]] = matrix
    return tile


def columns_of(points: np.ndarray) -> np.ndarray:
    """A column for each point, and more of zeros."""
    columns = aligned_zeros((points.shape[1], round_up(len(points), 2 * DOUBLES)))
    columns[:, : len(points)] = points.T
    return columns


@step
def copy_row(source: np.ndarray, i: Any, target: np.ndarray, j: Any) -> None:
    for f in range(0, source.shape[1], DOUBLES):
        store(target, (j, f), load(source, (i, f)))


@step
def sum_of(values: np.ndarray) -> float:
    """Of padded values."""
    sums = full(0.0)
    for i in range(0, len(values), DOUBLES):
        sums += load(values, (i,))
    return total(sums)


@step
def squared_distance(a: np.ndarray, i: Any, b: np.ndarray, j: Any) -> float:
    """``|a[i] - b[j]|²`` of padded rows, by direct differences."""
    squares = full(0.0)
    for f in range(0, a.shape[1], DOUBLES):
        difference = load(a, (i, f)) - load(b, (j, f))
        squares += difference * difference
    return total(squares)


@step
def measure_tile(
    tile: np.ndarray, count: int, centers: np.ndarray, targets: np.ndarray, squares: np.ndarray
) -> None:
    """``squares[i] = |tile[i] - centers[targets[i]]|²``; all are padded to whole fours of rows."""
    for i in range(0, count, 4):  # The sums of four rows do not wait on one another.
        row = np.uint64(i)
        c0, c1 = targets[row], targets[row + np.uint64(1)]
        c2, c3 = targets[row + np.uint64(2)], targets[row + np.uint64(3)]
        s0 = s1 = s2 = s3 = full(0.0)
        for f in range(0, tile.shape[1], DOUBLES):
            r0 = load(tile, (i, f)) - load(centers, (c0, f))
            r1 = load(tile, (i + 1, f)) - load(centers, (c1, f))
            r2 = load(tile, (i + 2, f)) - load(centers, (c2, f))
            r3 = load(tile, (i + 3, f)) - load(centers, (c3, f))
            s0, s1, s2, s3 = s0 + r0 * r0, s1 + r1 * r1, s2 + r2 * r2, s3 + r3 * r3
        store_totals(squares, (i,), s0, s1, s2, s3)


@kernel
def measure_columns(tile: np.ndarray, count: int, columns: np.ndarray, squares: np.ndarray) -> None:
    """``squares[i, j] = |tile[i] - columns[:, j]|²``."""
    for j in range(0, columns.shape[1], 2 * DOUBLES):
        for i in range(count):
            left = right = full(0.0)
            for f in range(columns.shape[0]):
                a = load(columns, (f, j)) - tile[i, f]
                b = load(columns, (f, j + DOUBLES)) - tile[i, f]
                left += a * a
                right += b * b
            store(squares, (i, j), left)
            store(squares, (i, j + DOUBLES), right)


@kernel
def fill_tile(rows: Dense, start: int, tile: np.ndarray) -> int:
    """Copy the rows from `start` on into `tile`, and return how many there were."""
    values, offset, factor, unit_norm, is_plain = rows
    count = min(tile.shape[0], values.shape[0] - start)
    last = values.shape[1] - DOUBLES  # The last lanes may overlap those before.
    if last < 0:
        first = np.uint64(start)  # An unsigned index needs no test for counting from the end.
        for f in range(values.shape[1]):
            shift, stretch = offset[f], factor[f]
            for i in range(count):
                tile[i, f] = (values[first + np.uint64(i), f] - shift) * stretch
    elif is_plain:
        for i in range(count):
            prefetch(values, (start + count + i, last))
            for f in range(0, last, DOUBLES):
                prefetch(values, (start + count + i, f))
                store(tile, (i, f), load_doubles(values, (start + i, f)))
            store(tile, (i, last), load_doubles(values, (start + i, last)))
    else:
        for i in range(count):
            for f in range(0, values.shape[1], DOUBLES):
                at = min(f, last)
                x = load_doubles(values, (start + i, at))
                store(tile, (i, at), (x - load(offset, (at,))) * load(factor, (at,)))
    if unit_norm:
        for i in range(count):
            squares = full(0.0)
            for f in range(0, tile.shape[1], DOUBLES):
                squares += load(tile, (i, f)) * load(tile, (i, f))
            inverse = 1 / math.sqrt(total(squares))
            for f in range(0, tile.shape[1], DOUBLES):
                store(tile, (i, f), load(tile, (i, f)) * inverse)
    return count


@kernel
def gather_tile(rows: Dense, which: np.ndarray, tile: np.ndarray) -> None:
    """Copy any rows into `tile`; those that follow each other in one go."""
    start = 0
    for stop in range(1, len(which) + 1):
        prefetch(rows.values, (which[min(stop + _AHEAD, len(which) - 1)], 0))
        if stop == len(which) or which[stop] != which[stop - 1] + 1:
            fill_tile(rows, which[start], tile[start:stop])
            start = stop
