"""Sums over the differences between dense rows and their centres, in float64.

Residuals, not raw sums: x² swamps the spread when the data lies far from the origin.
"""

import math
from typing import NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel, step
from dkselect.kernels.lanes import DOUBLES, full, load, store
from dkselect.kernels.tiles import Dense, fill_tile, measure_columns, measure_tile, new_tile


class Room(NamedTuple):
    """Scratch space for a tile of rows; all but the tile have the shape (sets, rows)."""

    tile: np.ndarray
    targets: np.ndarray
    squares: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, n_rows: int, n_features: int, n_sets: int) -> "Room":
        shape = (n_sets, n_rows)
        return cls(new_tile(n_rows, n_features), np.zeros(shape, np.uint32), *np.zeros((2, *shape)))


@step
def _find_targets(labels: np.ndarray, bounds: np.ndarray, start: int, targets: np.ndarray) -> None:
    """For each set, the index among all centres of each row's centre, from row `start` on."""
    for s in range(len(labels)):
        own, first = labels[s, start:], bounds[s]
        for i in range(min(len(own), targets.shape[1])):
            targets[s, i] = first + own[i]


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
        count, each = fill_tile(rows, start, tile), weights[start:]
        _find_targets(labels, bounds, start, targets)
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
    tile, targets, squares, lengths = room
    for start in range(0, len(weights), len(tile)):
        count, each = fill_tile(rows, start, tile), weights[start:]
        _find_targets(labels, bounds, start, targets)
        for s in range(len(targets)):
            measure_tile(tile, count, centers, targets[s], squares[s])
            for i in range(count):
                lengths[s, i] = math.sqrt(squares[s, i])
        for i in range(count):
            weight = each[i]
            for s in range(len(targets)):
                c, length, square = targets[s, i], lengths[s, i], squares[s, i]
                sums[0, c] += weight * length
                sums[1, c] += weight * square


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
    for start in range(0, labels.shape[1], len(room.tile)):
        count = fill_tile(rows, start, room.tile)
        _find_targets(labels, bounds, start, room.targets)
        for s in range(len(labels)):
            measure_tile(room.tile, count, centers, room.targets[s], squares[s, start:])


@kernel
def measure_squares(
    rows: Dense, columns: np.ndarray, tile: np.ndarray, squares: np.ndarray
) -> None:
    """Write the squared distance from each row to each of `columns`, which are (d, m)."""
    for start in range(0, rows.values.shape[0], tile.shape[0]):
        measure_columns(tile, fill_tile(rows, start, tile), columns, squares[start:])


@kernel
def add_moments(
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
