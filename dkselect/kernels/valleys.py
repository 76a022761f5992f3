"""Is there a valley in the density of points along the line from one centre to another?"""

import math

import numpy as np

from dkselect.kernels.jit import kernel, routine, step

_BINS = 24  # They span -0.5 to 1.5, where the centres are at 0 and 1.
_WINDOW = 5  # bins: about 0.4 of the distance between the centres
_INNER = 0.3  # A valley's middle is at most this far from halfway.
_DEPTH = 0.62  # A valley holds less than this share of what the lower peak holds,
_SURE = 2.7  # and falls short by this many standard errors.


def new_histograms(k: int) -> np.ndarray:
    """For the points of each cluster, and the line to each other: bins of count and variance."""
    return np.zeros((k, k, _BINS + 1, 2))  # The first bin takes those beyond.


@kernel
def add_positions(
    squares: np.ndarray,
    weights: np.ndarray,
    inverse_squares: np.ndarray,
    mass: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """`squares` are from points to centres, and `inverse_squares` of those between centres."""
    for i in range(len(weights)):
        a, own = np.uint64(0), math.inf
        for c in range(len(mass)):
            if squares[i, c] < own:
                a, own = np.uint64(c), squares[i, c]
        # A row pulls its centre toward itself, which in many dimensions would fake a valley.
        own *= 1 + 2 / max(mass[a] - 1, 1)
        count, variance = weights[i, 0], weights[i, 1]
        for b in range(len(mass)):
            at = (own - squares[i, b]) * inverse_squares[a, b] * (_BINS / 4) + _BINS / 2 + 1
            which = np.uint32(at if 1 <= at < _BINS + 1 else 0.0)
            histograms[a, b, which, 0] += count
            histograms[a, b, which, 1] += variance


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
    peak, variance = floor, noise = windows[w, 0], windows[w, 1]
    for other in range(start, stop):
        peak, variance = max(peak, windows[other, 0]), max(variance, windows[other, 1])
    return floor < _DEPTH * peak and peak - floor > _SURE * math.sqrt(variance + noise)


@routine
def find_groups(histograms: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """A number for each cluster, shared by those that are kept and that no valleys part."""
    groups, windows = np.arange(len(is_kept)), np.empty((_BINS - _WINDOW + 1, 2))
    for b in range(len(groups)):
        for a in range(b):
            keep, drop = groups[a], groups[b]
            is_open = is_kept[a] and is_kept[b] and keep != drop
            if is_open and not _has_valley(histograms[a, b], histograms[b, a], windows):
                for c in range(len(groups)):
                    groups[c] = keep if groups[c] == drop else groups[c]
    return groups
