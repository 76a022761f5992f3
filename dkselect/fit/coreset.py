"""The sample that the search sees. A uniform one would lose a small, distant cluster."""

from dataclasses import dataclass

import numpy as np

from dkselect.block import Block
from dkselect.fit.subspace import Subspace
from dkselect.kernels.breathing import seed
from dkselect.kernels.lloyd import lloyd
from dkselect.kernels.rows import Scaling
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

    @classmethod
    def of(cls, pilot: Sample, scaling: Scaling, k: int, rng: np.random.Generator) -> "Sketch":
        rows, weights = pilot.rows(scaling), pilot.weights
        k = min(max(k, 8), _MOST_CENTERS)
        subspace = Subspace.principal(rows, weights, k, rng, n_rounds=0)
        points, _ = subspace.project(rows, weights)
        rough = lloyd(points, seed(points, k, rng), 0.0, 2)
        centers = Stack([subspace.lift(rough.centers)])
        labels = rows.nearest(centers)
        squares = rows.squared_distances(labels, centers)[0]
        mass = np.bincount(labels[0], weights, len(rough.centers))
        return cls(centers, np.maximum(mass, weights.sum() / len(pilot)), (weights * squares).sum())


def draw_all(block: Block, lottery: Lottery) -> Sample:
    return lottery.draw(block, block.weights)


def draw_coreset(block: Block, sketch: Sketch, lottery: Lottery) -> Sample | None:
    """Half of the importance goes by squared distance, and half evenly to the rough clusters.

    The sample's notes are each row's rough cluster and its squared distance from the centre.
    """
    if not len(block):
        return None
    labels = block.rows.nearest(sketch.centers)
    squares = block.rows.squared_distances(labels, sketch.centers)[0]
    # The pilot sees all but the rarest rows, so with this cap those it missed cannot crowd it out.
    cap = 2 * PILOT_ROWS / sketch.mass.sum()
    by_cost = np.minimum(squares / sketch.inertia, cap) if sketch.inertia else cap * (squares > 0)
    by_cluster = (1 / (len(sketch.mass) * sketch.mass))[labels[0]]
    importance = block.weights * (by_cost + by_cluster) / 2
    return lottery.draw(block, importance, np.array([labels[0], squares]).T)
