"""How kernels see dense rows: a few at a time, scaled, in float64, padded to whole lanes."""

import math
from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel, step
from dkselect.kernels.lanes import (
    DOUBLES,
    SINGLES,
    full,
    if_less,
    load,
    load_four,
    prefetch,
    store,
    total,
    totals,
)
from dkselect.kernels.stored import load_stored

_AHEAD = 8  # rows


class Dense(NamedTuple):
    """Rows as they are stored, with the scaling to apply on the way into a tile."""

    raw: np.ndarray  # the bytes of the rows, in C order
    kind: int  # among `stored.KINDS`
    itemsize: int
    n_rows: int
    n_features: int
    scaling: np.ndarray  # (3, padded d): the offset, the factor, and 1 for each feature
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


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Room that starts on a cache line, so that no load of lanes straddles two."""
    buffer: np.ndarray = np.empty(math.prod(shape) + SINGLES, dtype)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % 64)


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    zeros = aligned(shape)
    zeros.fill(0)
    return zeros


def new_tile(n_rows: int, n_features: int, n_filled: int = 0) -> np.ndarray:
    """Zeros, but for the first `n_filled` rows, which the caller has to write whole."""
    tile = aligned((round_up(n_rows, SINGLES), round_up(n_features, DOUBLES)))
    tile[n_filled:] = 0
    return tile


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
def four_from(values: np.ndarray, i: Any) -> tuple[Any, Any, Any, Any]:
    a, b = values[i], values[i + np.uint64(1)]
    c, d = values[i + np.uint64(2)], values[i + np.uint64(3)]
    return np.uint64(a), np.uint64(b), np.uint64(c), np.uint64(d)


@step
def measure_four(tile: np.ndarray, i: Any, n_features: int, centers: np.ndarray, own: Any) -> Any:
    """The squared distances of ``tile[i:i + 4]`` from their `own` four centres."""
    c0, c1, c2, c3 = own
    if n_features <= 4:
        n0 = load_four(tile, (i, 0)) - load_four(centers, (c0, 0))
        n1 = load_four(tile, (i + 1, 0)) - load_four(centers, (c1, 0))
        n2 = load_four(tile, (i + 2, 0)) - load_four(centers, (c2, 0))
        n3 = load_four(tile, (i + 3, 0)) - load_four(centers, (c3, 0))
        return totals(n0 * n0, n1 * n1, n2 * n2, n3 * n3)
    s0 = s1 = s2 = s3 = full(0.0)
    for f in range(0, n_features, DOUBLES):
        r0 = load(tile, (i, f)) - load(centers, (c0, f))
        r1 = load(tile, (i + 1, f)) - load(centers, (c1, f))
        r2 = load(tile, (i + 2, f)) - load(centers, (c2, f))
        r3 = load(tile, (i + 3, f)) - load(centers, (c3, f))
        s0, s1, s2, s3 = s0 + r0 * r0, s1 + r1 * r1, s2 + r2 * r2, s3 + r3 * r3
    return totals(s0, s1, s2, s3)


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
    raw, kind, itemsize, n_rows, n_features, scaling, unit_norm, is_plain = rows
    count, row_bytes = min(len(tile), n_rows - start), n_features * itemsize
    last = tile.shape[1] - DOUBLES
    is_feature = load(scaling, (2, last))
    for i in range(count):
        at = (start + i) * row_bytes
        for f in range(0, last, DOUBLES):
            prefetch(raw, (at + count * row_bytes,))
            store(tile, (i, f), load_stored(raw, at, kind))
            at += DOUBLES * itemsize
        prefetch(raw, (at + count * row_bytes,))
        store(tile, (i, last), if_less(0, is_feature, load_stored(raw, at, kind), 0))
    if not is_plain:
        for i in range(count):
            for f in range(0, tile.shape[1], DOUBLES):
                shifted = load(tile, (i, f)) - load(scaling, (0, f))
                store(tile, (i, f), shifted * load(scaling, (1, f)))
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
        later = which[min(stop + _AHEAD, len(which) - 1)]
        prefetch(rows.raw, (later * rows.n_features * rows.itemsize,))
        if stop == len(which) or which[stop] != which[stop - 1] + 1:
            fill_tile(rows, which[start], tile[start:stop])
            start = stop
