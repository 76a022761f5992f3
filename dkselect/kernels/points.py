"""Weighted points that fit in memory, and what some centres cost them."""

from typing import NamedTuple

import numpy as np

from dkselect.kernels.jit import step
from dkselect.kernels.nearest import Frame, fill_panels, new_panels
from dkselect.kernels.rows import Rows
from dkselect.kernels.tiles import measure_tile, sum_of, tile_of


class Points(NamedTuple):
    """Laid out once for the many steps that a search takes."""

    tile: np.ndarray
    panels: np.ndarray
    weights: np.ndarray
    frame: Frame

    @classmethod
    def of(cls, coordinates: np.ndarray, weights: np.ndarray) -> "Points":
        return cls.in_tile(tile_of(coordinates), coordinates.shape[1], weights)

    @classmethod
    def of_rows(cls, rows: Rows, weights: np.ndarray, order: np.ndarray) -> "Points":
        return cls.in_tile(rows.tile(order), rows.values.shape[1], weights.take(order))

    @classmethod
    def in_tile(cls, tile: np.ndarray, n_features: int, weights: np.ndarray) -> "Points":
        frame, panels = Frame.around(tile[: len(weights)]), new_panels(len(weights), n_features)
        fill_panels(tile, frame, panels)
        return cls(tile, panels, np.array(weights, np.float64), frame)

    def __reduce__(self) -> tuple[object, ...]:
        return Points.of, (self.coordinates, self.weights)

    @property
    def n_features(self) -> int:
        return self.panels.shape[1] - 1

    @property
    def coordinates(self) -> np.ndarray:
        return self.tile[: len(self.weights), : self.n_features]


class Solution(NamedTuple):
    """Labels for some points, and their means."""

    centers: np.ndarray  # (k, padded d); one without mass may be anywhere
    mass: np.ndarray  # (k,)
    labels: np.ndarray  # one for each row of the tile
    inertia: float


@step
def write_costs(
    points: Points, centers: np.ndarray, labels: np.ndarray, costs: np.ndarray
) -> float:
    """Write each point's weighted squared distance to its centre, then 0s; return their sum."""
    n_points = len(points.weights)
    measure_tile(points.tile, n_points, centers, labels, costs)
    for i in range(n_points):
        costs[i] *= points.weights[i]
    for i in range(n_points, len(costs)):
        costs[i] = 0
    return sum_of(costs)
