"""Sums over the differences between dense rows and their centres, in float64.

Residuals, not raw sums: x² swamps the spread when the data lies far from the origin.
"""

import math
from typing import NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel, step
from dkselect.kernels.lanes import DOUBLES, add_pair, full, load, load_four, root, store, total
from dkselect.kernels.rows import Moments
from dkselect.kernels.tiles import (
    Dense,
    copy_row,
    fill_tile,
    four_from,
    measure_columns,
    measure_four,
    squared_distance,
)


class Room(NamedTuple):
    """Scratch space for a tile of rows."""

    tile: np.ndarray
    targets: np.ndarray  # (sets, rows): the index among all centres of each row's centre
    squares: np.ndarray  # (sets, rows)
    weights: np.ndarray

    @classmethod
    def of(cls, tile: np.ndarray, n_sets: int) -> "Room":
        shape = n_sets, len(tile)
        return cls(tile, np.zeros(shape, np.uint32), np.zeros(shape), np.zeros(len(tile)))


@kernel
def _fill_room(rows: Dense, labels: np.ndarray, bounds: np.ndarray, start: int, room: Room) -> int:
    """Return the count of rows. The last is repeated to make whole fours."""
    count, first = fill_tile(rows, start, room.tile), np.uint64(start)
    for s in range(len(labels)):
        bound = np.uint32(bounds[s])
        for i in range(np.uint64(count)):
            room.targets[s, i] = bound + labels[s, first + i]
    for spare in range(count, count + -count % 4):
        copy_row(room.tile, count - 1, room.tile, spare)
        for s in range(len(labels)):
            room.targets[s, spare] = room.targets[s, count - 1]
    return count


@step
def _measure_room(
    room: Room, count: int, n_features: int, centers: np.ndarray, squares: np.ndarray, start: int
) -> None:
    """Write the rows' squared distances to their centres into ``squares[:, start:]``."""
    for i in range(0, count, 4):
        for s in range(len(squares)):
            own = four_from(room.targets[s], np.uint64(i))
            store(squares, (s, start + i), measure_four(room.tile, i, n_features, centers, own))


@kernel
def find_moments(
    rows: Dense,
    weights: np.ndarray,
    codes: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
    moments: Moments,
) -> float:
    """Sum about each code's first row. Return the squares that cancel in moving to the means."""
    mass, means, squares = moments
    for start in range(0, len(weights), len(tile)):
        for i in range(np.uint64(fill_tile(rows, start, tile))):
            c, weight = np.uint64(codes[np.uint64(start) + i]), weights[np.uint64(start) + i]
            if mass[c] == 0:
                copy_row(tile, i, means, c)
            square = full(0.0)
            for f in range(0, tile.shape[1], DOUBLES):
                residual = load(tile, (i, f)) - load(means, (c, f))
                store(sums, (c, f), load(sums, (c, f)) + residual * weight)
                square += residual * residual
            mass[c] += weight
            squares[c] += total(square) * weight
    cancelled = 0.0
    for code in range(len(mass)):
        share, surplus = 1 / mass[code] if mass[code] else 0.0, full(0.0)
        for f in range(0, tile.shape[1], DOUBLES):
            shift = load(sums, (code, f)) * share
            store(means, (code, f), load(means, (code, f)) + shift)
            surplus += shift * load(sums, (code, f))
        squares[code] = max(squares[code] - total(surplus), 0.0)
        cancelled += total(surplus)
    return cancelled


@kernel
def add_residuals(
    rows: Dense,
    weights: np.ndarray,
    labels: np.ndarray,
    strips: np.ndarray,
    bounds: np.ndarray,
    room: Room,
    mass: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row's weight to `mass`, and its weighted residual to `sums`, for every set.

    The centres, `strips`, and `sums` have the shape (strips, centres × DOUBLES). One strip of
    features stays in the first-level cache while the rows of a tile go by, however wide they are.
    """
    tile, targets = room.tile, room.targets
    for start in range(0, len(weights), len(tile)):
        count, each = _fill_room(rows, labels, bounds, start, room), weights[start:]
        for i in range(count):
            for s in range(len(targets)):
                mass[targets[s, i]] += each[i]
        for strip in range(len(strips)):
            for i in range(count):
                x, weight = load(tile, (i, strip * DOUBLES)), each[i]
                for s in range(len(targets)):
                    at = (strip, targets[s, i] * DOUBLES)
                    store(sums, at, load(sums, at) + (x - load(strips, at)) * weight)


@kernel
def add_distances(
    rows: Dense,
    weights: np.ndarray,
    labels: np.ndarray,
    centers: np.ndarray,
    bounds: np.ndarray,
    room: Room,
    sums: np.ndarray,
) -> None:
    """Add each row's weighted distance and its square to its centre's two `sums`."""
    for start in range(0, len(weights), len(room.tile)):
        count = _fill_room(rows, labels, bounds, start, room)
        _measure_room(room, count, rows.n_features, centers, room.squares, 0)
        store(room.weights, ((count - 1) // DOUBLES * DOUBLES,), full(0.0))
        for i in range(count):
            room.weights[i] = weights[np.uint64(start + i)]
        # In one loop, the processor would run out of room for the work that waits on each root.
        for i in range(0, count, 4):
            four_weights = load_four(room.weights, (i,))
            for s in range(len(labels)):
                c0, c1, c2, c3 = four_from(room.targets[s], np.uint64(i))
                squares = load_four(room.squares, (s, i))
                lengths, squares = root(squares) * four_weights, squares * four_weights
                add_pair(sums, (c0 + c0,), lengths, squares, 0)
                add_pair(sums, (c1 + c1,), lengths, squares, 1)
                add_pair(sums, (c2 + c2,), lengths, squares, 2)
                add_pair(sums, (c3 + c3,), lengths, squares, 3)


@kernel
def measure_rows(
    rows: Dense,
    labels: np.ndarray,
    centers: np.ndarray,
    bounds: np.ndarray,
    room: Room,
    squares: np.ndarray,
) -> None:
    """Write each row's squared distance to its centre, for every set; `squares` is padded."""
    for start in range(0, rows.n_rows, len(room.tile)):
        count = _fill_room(rows, labels, bounds, start, room)
        _measure_room(room, count, rows.n_features, centers, squares, start)


@kernel
def measure_squares(
    rows: Dense, columns: np.ndarray, tile: np.ndarray, squares: np.ndarray
) -> None:
    """Write the squared distance from each row to each of `columns`, which are (d, m)."""
    for start in range(0, rows.n_rows, tile.shape[0]):
        measure_columns(tile, fill_tile(rows, start, tile), columns, squares[start:])


@kernel
def find_directions(
    rows: Dense,
    start: int,
    origin: np.ndarray,
    tile: np.ndarray,
    units: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """For some rows from `start` on, write the distance and the unit vector from `origin`."""
    for i in range(len(lengths)):
        fill_tile(rows, start + i, tile)
        lengths[i] = math.sqrt(squared_distance(tile, 0, origin, 0))
        inverse = 1 / lengths[i] if lengths[i] else 0.0
        for f in range(0, tile.shape[1], DOUBLES):
            store(units, (i, f), (load(tile, (0, f)) - load(origin, (0, f))) * inverse)


@kernel
def add_moments(
    rows: Dense, weights: np.ndarray, anchor: np.ndarray, tile: np.ndarray, sums: np.ndarray
) -> None:
    """Add each feature's weighted residual about `anchor`, and its square, to two rows of sums."""
    for start in range(0, rows.n_rows, tile.shape[0]):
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
