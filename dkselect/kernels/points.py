"""Weighted points that fit in memory, and what some centres cost them."""

from typing import NamedTuple

import numpy as np

from dkselect.kernels.dense import DenseRows
from dkselect.kernels.jit import step
from dkselect.kernels.lanes import SINGLES, load_four, store
from dkselect.kernels.nearest import Frame, fill_panels, new_panels, probes
from dkselect.kernels.parts import Each, in_turn, parts_of
from dkselect.kernels.rows import Rows, Scaling
from dkselect.kernels.tiles import four_from, measure_four, new_tile, sum_of


class Points(NamedTuple):
    """Laid out once for the many steps that a search takes."""

    tile: np.ndarray
    panels: np.ndarray
    weights: np.ndarray  # Zeros follow them in memory, as far as the tile goes.
    least_weight: float  # A cluster with far less has only the rounding of its sums left.
    frame: Frame

    @classmethod
    def of(cls, coordinates: np.ndarray, weights: np.ndarray) -> "Points":
        rows = DenseRows(coordinates, Scaling.plain(coordinates.shape[1]))
        return cls.of_rows(rows, weights, np.arange(len(weights)))

    @classmethod
    def of_rows(
        cls, rows: Rows, weights: np.ndarray, order: np.ndarray, each: Each = in_turn
    ) -> "Points":
        n_points, n_features = rows.values.shape
        some = order[probes(n_points)]
        frame = Frame.around(rows.tile(some)[: len(some)])
        tile, panels = new_tile(n_points, n_features, n_points), new_panels(n_points, n_features)

        def fill(part: slice) -> None:
            rows.gather(order[part], tile[part])
            fill_panels(tile[part], frame, panels[part.start // SINGLES : part.stop // SINGLES])

        each(fill, parts_of(n_points, tile.shape[1]))
        weights = weights.take(order, out=np.zeros(len(tile))[:n_points], mode="clip")
        return cls(tile, panels, weights, float(weights.min()), frame)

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
    n_points, n_features = len(points.weights), points.panels.shape[1] - 1
    for i in range(0, n_points, 4):
        squares = measure_four(points.tile, i, n_features, centers, four_from(labels, np.uint64(i)))
        store(costs, (i,), squares * load_four(points.weights, (i,)))
    for i in range(n_points, len(costs)):
        costs[i] = 0
    return sum_of(costs)
