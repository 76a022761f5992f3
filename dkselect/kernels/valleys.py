"""Histograms of points along the lines between centres."""

import math

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.tiles import padded, squared_distance


@kernel
def _add_positions(
    points: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    mass: np.ndarray,
    squares: np.ndarray,
    zooms: np.ndarray,
    counts: np.ndarray,
) -> None:
    k, n_bins = len(centers), counts.shape[2]
    for a in range(k):
        for b in range(k):
            zooms[a, b] = n_bins / 4 / squared_distance(centers, a, centers, b)
    for i in range(len(points)):
        a, own = 0, math.inf
        for c in range(k):
            squares[c] = squared_distance(points, i, centers, c)
            if squares[c] < own:
                a, own = c, squares[c]
        # A row pulls its centre toward itself, which in many dimensions would fake a valley.
        own *= 1 + 2 / max(mass[a] - 1, 1)
        for b in range(k):
            at = (own - squares[b]) * zooms[a, b] + n_bins / 2
            if 0 <= at < n_bins:
                counts[a, b, int(at), 0] += weights[i, 0]
                counts[a, b, int(at), 1] += weights[i, 1]


def line_histograms(
    points: np.ndarray, weights: np.ndarray, centers: np.ndarray, mass: np.ndarray, n_bins: int
) -> np.ndarray:
    """For each two clusters, their points by position on the line from one centre to the other.

    The centres are at 0 and 1, and the bins span -0.5 to 1.5. `points` are padded, and have two
    `weights` each. The result has the shape (k, k, bins, 2).
    """
    k = len(centers)
    counts = np.zeros((k, k, n_bins, 2))
    _add_positions(
        points, weights, padded(centers), mass.copy(), np.empty(k), np.empty((k, k)), counts
    )
    return counts + counts.swapaxes(0, 1)[:, :, ::-1]
