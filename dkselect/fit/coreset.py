"""The sample that the search sees. A uniform one would lose a small, distant cluster."""

import math
from dataclasses import dataclass

import numpy as np

from dkselect.block import Block
from dkselect.fit.subspace import Projection
from dkselect.kernels.importance import Rates, rate
from dkselect.kernels.lloyd import lloyd
from dkselect.kernels.parts import Each
from dkselect.kernels.points import Points
from dkselect.kernels.rows import Rows, Scaling
from dkselect.kernels.seeding import seed
from dkselect.kernels.stack import Stack
from dkselect.statistics.sample import Lottery, Sample
from dkselect.statistics.survey import PILOT_ROWS

_MOST_CENTERS = 128


@dataclass(frozen=True)
class Sketch:
    """Rough clusters of a small uniform sample, the pilot: they tell which rows matter."""

    centers: Stack
    rates: Rates

    @classmethod
    def of(
        cls,
        pilot: Sample,
        n_rows: int,
        scaling: Scaling,
        k: int,
        rng: np.random.Generator,
        each: Each,
    ) -> "Sketch":
        rows, weights = pilot.rows(scaling), pilot.weights
        k, total = min(max(k, 8), _MOST_CENTERS), float(weights.sum())
        projection = Projection.for_clusters(rows, weights, k, rng, each, n_rounds=1)
        points = Points.of_rows(projection.rows, weights, np.arange(len(weights)))
        rough = lloyd(points, seed(points, k, rng), math.inf)
        found = rough.centers[:, : points.n_features]
        centers = Stack([projection.subspace.lift(found) if projection.subspace else found])
        labels, squares = _locate(rows, centers)
        mass = np.maximum(np.bincount(labels, weights, len(found)), total / len(pilot))
        inertia = float((weights * squares).sum())
        # The pilot sees all but the rarest rows. With this cap, those do not crowd the others out.
        cap, per_cost = 2 * PILOT_ROWS / float(mass.sum()), 1 / inertia if inertia else math.inf
        return cls(centers, Rates(per_cost, cap, total / n_rows, 1 / (len(mass) * mass)))


def _locate(rows: Rows, centers: Stack) -> tuple[np.ndarray, np.ndarray]:
    labels = rows.nearest(centers)
    return labels[0], rows.squared_distances(labels, centers)[0]


def draw_coreset(block: Block, sketch: Sketch, lottery: Lottery) -> Sample | None:
    """The sample's notes are each row's rough cluster and its squared distance from the centre."""
    if not len(block):
        return None
    labels, squares = _locate(block.rows, sketch.centers)
    return lottery.draw(block, rate(sketch.rates, block.weights, labels, squares), labels, squares)
