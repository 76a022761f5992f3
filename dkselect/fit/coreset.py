"""The sample that the search sees. A uniform one would lose a small, distant cluster."""

import math
from dataclasses import dataclass

import numpy as np

from dkselect.block import Block
from dkselect.fit.subspace import Projection
from dkselect.kernels.lloyd import lloyd
from dkselect.kernels.points import Points
from dkselect.kernels.rows import Scaling
from dkselect.kernels.seeding import seed
from dkselect.kernels.stack import Stack
from dkselect.statistics.sample import Lottery, Sample
from dkselect.statistics.survey import PILOT_ROWS

_MOST_CENTERS = 128


@dataclass(frozen=True)
class Sketch:
    """Rough clusters of a small uniform sample, the pilot: they tell which rows matter."""

    centers: Stack
    mass: np.ndarray
    inertia: float
    mean_weight: float

    @classmethod
    def of(
        cls, pilot: Sample, n_rows: int, scaling: Scaling, k: int, rng: np.random.Generator
    ) -> "Sketch":
        rows, weights = pilot.rows(scaling), pilot.weights
        k = min(max(k, 8), _MOST_CENTERS)
        projection = Projection.for_clusters(rows, weights, k, rng, n_rounds=1)
        points = Points.of(projection.rows.dense(slice(None)), weights)
        rough = lloyd(points, seed(points, k, rng), math.inf)
        found = rough.centers[:, : points.n_features]
        centers = Stack([projection.subspace.lift(found) if projection.subspace else found])
        labels = rows.nearest(centers)
        squares = rows.squared_distances(labels, centers)[0]
        mass = np.bincount(labels[0], weights, len(rough.centers))
        mass, inertia = np.maximum(mass, weights.sum() / len(pilot)), (weights * squares).sum()
        return cls(centers, mass, inertia, weights.sum() / n_rows)


def draw_coreset(block: Block, sketch: Sketch, lottery: Lottery) -> Sample | None:
    """Half of the importance goes by squared distance, and half evenly to the rough clusters.

    The sample's notes are each row's rough cluster and its squared distance from the centre.
    """
    if not len(block):
        return None
    labels = block.rows.nearest(sketch.centers)
    squares = block.rows.squared_distances(labels, sketch.centers)[0]
    # The pilot sees all but the rarest rows, so with this cap those it missed cannot crowd it out.
    weights = block.weights
    cap = 2 * PILOT_ROWS / sketch.mass.sum() * np.maximum(weights, sketch.mean_weight)
    costs = weights * squares
    by_cost = np.minimum(costs / sketch.inertia, cap) if sketch.inertia else cap * (costs > 0)
    by_cluster = (1 / (len(sketch.mass) * sketch.mass)).take(labels[0])
    importance = (by_cost + weights * by_cluster) / 2
    return lottery.draw(block, importance, np.column_stack([labels[0], squares]))
