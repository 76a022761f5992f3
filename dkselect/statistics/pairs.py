"""Sums over the pairs of a sample's rows, for every labelling from one tile of distances.

Everything is computed for several estimates at once: from the whole sample, and then, unless that
is all the data, with each of `N_GROUPS` parts of it left out (the jackknife).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkselect.block import rows_of
from dkselect.kernels.by_label import sum_by_target, sum_powers
from dkselect.kernels.lottery import uniform_at
from dkselect.kernels.rows import Rows, Scaling
from dkselect.kernels.stack import Stack
from dkselect.statistics.clusters import Clusters, Sums
from dkselect.statistics.sample import Sample

N_GROUPS = 8
TILE = 32  # rows whose distances to all others are held at a time


@dataclass(frozen=True)
class Roster:
    """A sample whose notes are its labels, ready for its pairs."""

    rows: Rows
    weights: np.ndarray  # of all the rows that each stands for
    own_weights: np.ndarray
    centers: np.ndarray  # (rows, sets): the index of each row's cluster among all clusters
    radii: np.ndarray  # (rows, sets): the distance to that cluster's mean
    groups: np.ndarray  # (rows,)
    ends: np.ndarray  # of the runs of rows that have the same group and labels
    factors: np.ndarray  # (groups, estimates): how much each group counts in each estimate
    means: Stack
    mass: np.ndarray  # (centres,), over all rows
    variance: np.ndarray  # (centres,), over all rows
    sampled_mass: np.ndarray  # (centres, estimates)

    @classmethod
    def of(cls, sample: Sample, scaling: Scaling, sets: Sequence[Clusters]) -> "Roster":
        groups, factors = np.zeros(len(sample), np.intp), np.ones((1, 1))
        if sample.lottery.threshold:
            draws = uniform_at(sample.positions, sample.lottery.key + 1)
            groups = np.where(sample.chances < 1, 1 + (draws * N_GROUPS).astype(np.intp), 0)
            factors = np.ones((N_GROUPS + 1, N_GROUPS + 1))  # Group 0 was drawn for certain.
            factors[1:, 1:] = (1 - np.eye(N_GROUPS)) * N_GROUPS / (N_GROUPS - 1)
        # One group's sums then stay in cache, and rows that share all their labels come together.
        order = np.lexsort([*sample.notes, groups])
        sample, groups = sample.take(order, sample.lottery), groups[order]
        rows, means = sample.rows(scaling), Stack([each.means for each in sets])
        labels = np.array(sample.notes)
        centers, mass = labels.T + means.bounds[:-1], np.concatenate([x.mass for x in sets])
        is_last = np.diff(np.column_stack([centers, groups]), axis=0, append=-1).any(axis=1)
        return cls(
            rows,
            sample.weights,
            sample.own_weights,
            centers,
            np.sqrt(rows.squared_distances(labels, means)).T,
            groups,
            np.flatnonzero(is_last) + 1,
            factors,
            means,
            mass,
            np.concatenate([each.distances.squares for each in sets]) / mass,
            sum_by_target(factors[groups], sample.weights, centers, len(mass)),
        )

    @property
    def is_exact(self) -> bool:
        return len(self.factors) == 1


@dataclass(frozen=True)
class PairSums(Sums):
    """For each centre and estimate, weighted sums over some of the cluster's rows."""

    silhouettes: np.ndarray
    distances: np.ndarray  # to the cluster's other rows
    radii: np.ndarray  # the same, with the distance to the mean in place of each
    mass: np.ndarray


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, or 0 where there is nothing to divide by."""
    return np.divide(a, b, out=np.zeros(np.broadcast_shapes(a.shape, b.shape)), where=b > 0)


def _sum_distances(roster: Roster, some: slice) -> np.ndarray:
    """From some rows to each cluster's sample; shape (powers, rows, centres, estimates).

    The second power is there only if the sample is not all the data.
    """
    n_centers, n_groups = len(roster.mass), len(roster.factors)
    n_powers = 1 if roster.is_exact else 2
    last, ones, tiles = roster.ends - 1, np.ones(len(roster.ends)), []
    targets = roster.groups[last, None] * n_centers + roster.centers[last]
    for first in range(some.start, some.stop, TILE):
        points = roster.rows.scaled(slice(first, min(first + TILE, some.stop)))
        runs = sum_powers(roster.rows.squares_to(points), roster.weights, roster.ends, n_powers)
        sums = sum_by_target(runs.reshape(len(runs), -1), ones, targets, n_groups * n_centers)
        tiles.append(sums.reshape(n_groups, n_centers, n_powers, -1))
    by_estimate = np.einsum("gcpi,ge->ecpi", np.concatenate(tiles, axis=3), roster.factors)
    return by_estimate.transpose(2, 3, 1, 0)


def sum_pairs(roster: Roster, some: slice) -> PairSums:
    """Arrays here have the shape (rows, centres, estimates), or with `own` (rows, sets, ...)."""
    sums = _sum_distances(roster, some)
    own = np.arange(some.stop - some.start)[:, None], roster.centers[some]
    weights = (roster.factors[roster.groups[some]] * roster.weights[some, None])[:, None]
    own_weights, mass = roster.own_weights[some, None, None], roster.mass[:, None]
    sampled_others = roster.sampled_mass[own[1]] - weights
    totals = sums[0]
    if not roster.is_exact:
        # The sum of squared distances to a cluster is known exactly. Scaling by it removes most
        # of the sample's noise, which would otherwise bias the least of the mean distances.
        to_means = rows_of(roster.rows.scaled(some)).distances(roster.means.centers)
        squares = mass * (to_means**2 + roster.variance)[..., None]
        growth = np.broadcast_to(_divide(mass, roster.sampled_mass), totals.shape).copy()
        growth[own] = _divide(mass[own[1]] - own_weights, sampled_others)
        totals = totals * np.sqrt(_divide(squares, sums[1]) * growth)

    # A row is not its own neighbour, though the copies that a weight above 1 stands for are.
    neighbours = mass[own[1]] - np.minimum(own_weights, 1)
    a = _divide(totals[own], neighbours)
    to_others = np.where(roster.sampled_mass > 0, totals / mass, np.inf)
    to_others[own] = np.inf
    b = np.minimum.reduceat(to_others, roster.means.bounds[:-1], axis=1)
    b = np.where(np.isfinite(b) & (neighbours > 0), b, a)
    radii = roster.radii[some, :, None] * (sampled_others + own_weights)

    def by_center(values: np.ndarray) -> np.ndarray:
        flat = np.broadcast_to(values * weights, a.shape).reshape(own[1].size, -1)
        return sum_by_target(flat, np.ones(len(flat)), own[1].reshape(-1, 1), len(mass))

    silhouettes = _divide(b - a, np.maximum(a, b))
    return PairSums(*map(by_center, (silhouettes, sums[0][own], radii, np.ones(1))))
