"""Is there a valley in the density of points along the line from one centre to another?"""

import math
from typing import NamedTuple

import numpy as np

from dkselect.kernels.jit import routine, step
from dkselect.kernels.lanes import DOUBLES, SINGLES, full, if_less, load, store
from dkselect.kernels.tiles import columns_of, measure_columns, tile_of

_BINS = 24  # They span -0.5 to 1.5, where the centres are at 0 and 1.
_WINDOW = 5  # bins: about 0.4 of the distance between the centres
_INNER = 0.3  # A valley's middle is at most this far from halfway.
_DEPTH = 0.62  # A valley holds less than this share of what the lower peak holds,
_SURE = 2.7  # and falls short by this many standard errors.


class _Lines(NamedTuple):
    """From each centre to each other one."""

    zooms: np.ndarray  # from a difference of squared distances to bins
    pulls: np.ndarray  # A row draws its centre near, which in many dimensions would fake a valley.
    histograms: np.ndarray  # (k, k, bins, count and variance); the first bin takes all beyond
    bins: np.ndarray  # those of one point


@step
def _add_point(squares: np.ndarray, weights: np.ndarray, lines: _Lines) -> None:
    """Count a point on the line from its nearest centre to each other one."""
    a, own = np.uint64(0), math.inf
    for c in range(len(lines.pulls)):
        if squares[c] < own:
            a, own = np.uint64(c), squares[c]
    own *= lines.pulls[a]
    zooms, histograms = lines.zooms[a], lines.histograms[a]
    for b in range(0, len(lines.pulls), DOUBLES):
        at = (full(own) - load(squares, (b,))) * load(zooms, (b,)) + (_BINS / 2 + 1)
        at = if_less(0, at, at, 0)
        store(lines.bins, (b,), if_less(at, _BINS + 1, at, 0))
    count, variance = weights[0], weights[1]
    for b in range(len(lines.pulls)):
        pair = histograms[b, lines.bins[b]]
        pair[0], pair[1] = pair[0] + count, pair[1] + variance


@step
def _has_valley(there: np.ndarray, back: np.ndarray, windows: np.ndarray) -> bool:
    for w in range(len(windows)):
        for part in range(2):
            windows[w, part] = 0
            for j in range(w, w + _WINDOW):
                windows[w, part] += there[1 + j, part] + back[_BINS - j, part]
    for w in range(len(windows)):
        is_inner = abs((2 * w + _WINDOW) / _BINS - 1) < _INNER
        if is_inner and _is_below(windows, w, 0, w) and _is_below(windows, w, w, len(windows)):
            return True
    return False


@step
def _is_below(windows: np.ndarray, w: int, start: int, stop: int) -> bool:
    """Whether window `w` falls well short of the peak among some others."""
    floor, noise = windows[w, 0], windows[w, 1]
    peak, most_noise = floor, noise
    for other in range(start, stop):
        peak, most_noise = max(peak, windows[other, 0]), max(most_noise, windows[other, 1])
    return floor < _DEPTH * peak and peak - floor > _SURE * math.sqrt(most_noise + noise)


@routine
def _find_groups(
    tile: np.ndarray, weights: np.ndarray, columns: np.ndarray, lines: _Lines, is_kept: np.ndarray
) -> np.ndarray:
    squares = np.empty((SINGLES, columns.shape[1]))
    for start in range(0, len(weights), SINGLES):
        count = min(len(weights) - start, SINGLES)
        measure_columns(tile[start:], count, columns, squares)
        for i in range(count):
            _add_point(squares[i], weights[start + i], lines)
    groups, windows = np.arange(len(is_kept)), np.empty((_BINS - _WINDOW + 1, 2))
    histograms = lines.histograms
    for b in range(len(groups)):
        for a in range(b):
            keep, drop = groups[a], groups[b]
            is_open = is_kept[a] and is_kept[b] and keep != drop
            if is_open and not _has_valley(histograms[a, b], histograms[b, a], windows):
                for c in range(len(groups)):
                    groups[c] = keep if groups[c] == drop else groups[c]
    return groups


def count_groups(
    tile: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    mass: np.ndarray,
    is_kept: np.ndarray,
) -> int:
    """The groups that the kept clusters form, if those with no valley between them are one.

    Each of the tile's points has two `weights`: what it counts for, and the variance of that.
    """
    k, columns = len(centers), columns_of(centers)
    gaps = np.empty((k, columns.shape[1]))
    measure_columns(tile_of(centers), k, columns, gaps)
    lines = _Lines(
        np.divide(_BINS / 4, gaps, out=np.zeros(gaps.shape), where=gaps > 1e-300),
        1 + 2 / np.maximum(mass - 1, 1),
        np.zeros((k, k, 1 + _BINS, 2)),
        np.empty(columns.shape[1], np.uint16),
    )
    return len(set(_find_groups(tile, weights, columns, lines, is_kept)[is_kept]))
