"""Mean distances between rows, from which the silhouette and pairwise Davies-Bouldin follow.

Up to `EXACT_ROWS`, every pair counts. Above that, the pairs are those of one weighted sample that
has rows from every cluster of every k. Leaving out each eighth of it in turn (the jackknife) gives
the standard errors.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dkselect.block import Block
from dkselect.blocks import Blocks
from dkselect.kernels.lottery import uniform_at
from dkselect.kernels.pairs import sum_by_target
from dkselect.kernels.rows import Rows, Scaling
from dkselect.kernels.stack import Stack
from dkselect.statistics.clusters import Clusters, Sums
from dkselect.statistics.sample import Lottery, Sample

EXACT_ROWS = 20_000
_SAMPLE_ROWS = 20_000
_GROUPS = 8
_TILE = 64  # rows whose distances to all others are held at a time
_SUMS_PER_TASK = 2**21

Labelling = Callable[[Block], np.ndarray]  # to labels of shape (sets, rows)


@dataclass(frozen=True)
class Pairwise:
    """One labelling's estimates: first from the whole sample, then from each part of it."""

    silhouette: np.ndarray  # (estimates,)
    spread: np.ndarray  # (estimates, k): the mean of the distances within each cluster


def standard_error(estimates: np.ndarray) -> float:
    """The jackknife's, from estimates ordered as in `Pairwise`; 0 if the first is exact."""
    parts = estimates[1:]
    with np.errstate(invalid="ignore"):
        return float(np.sqrt((len(parts) - 1) * parts.var())) if len(parts) else 0.0


def _draw(
    block: Block,
    label: Labelling,
    means: Stack,
    rates: np.ndarray,
    scatter: np.ndarray,
    lottery: Lottery,
) -> Sample | None:
    """Rows of small clusters, and rows far from their mean, are the likeliest to be drawn."""
    if not len(block):
        return None
    labels, importance = label(block), np.zeros(len(block))
    squares = block.rows.squared_distances(labels, means)
    for own, square, rate, mean in zip(
        labels, squares, *map(means.split, (rates, scatter)), strict=True
    ):
        np.maximum(importance, rate[own] * (1 + np.sqrt(square) / mean[own]) / 2, out=importance)
    return lottery.draw(block, block.weights * importance, labels.T)


@dataclass(frozen=True)
class _Panel:
    """The sample, ready for its pairs. Arrays by centre have the estimates as their last axis."""

    rows: Rows
    centers: np.ndarray  # (rows, sets): the index of each row's cluster among all clusters
    groups: np.ndarray  # (rows,)
    factors: np.ndarray  # (groups, estimates): how much each group counts in each estimate
    weights: np.ndarray
    own_weights: np.ndarray
    radii: np.ndarray  # (rows, sets): to the cluster's mean
    bounds: np.ndarray
    mass: np.ndarray  # (centres,): exact
    sampled_mass: np.ndarray  # (centres, estimates)

    @classmethod
    def of(cls, sample: Sample, scaling: Scaling, means: Stack, mass: np.ndarray) -> "_Panel":
        rows, labels = sample.rows(scaling), sample.notes
        groups, factors = np.zeros(len(sample), np.intp), np.ones((1, 1))
        if sample.lottery.threshold:
            draws = uniform_at(sample.positions, sample.lottery.key + 1)
            groups = np.where(sample.chances < 1, 1 + (draws * _GROUPS).astype(np.intp), 0)
            factors = np.ones((_GROUPS + 1, _GROUPS + 1))  # Group 0 was drawn for certain.
            factors[1:, 1:] = (1 - np.eye(_GROUPS)) * _GROUPS / (_GROUPS - 1)
        centers = labels + means.bounds[:-1]
        sampled_mass = sum_by_target(factors[groups], sample.weights, centers, len(mass))
        radii = np.sqrt(rows.squared_distances(labels.T, means)).T
        weights = sample.weights, sample.own_weights
        return cls(
            rows, centers, groups, factors, *weights, radii, means.bounds, mass, sampled_mass
        )


@dataclass(frozen=True)
class _PairSums(Sums):
    """For each centre and estimate, weighted sums over some of the cluster's rows."""

    silhouettes: np.ndarray
    distances: np.ndarray  # to the cluster's other rows
    radii: np.ndarray  # the same, with the distance to the mean in place of each
    mass: np.ndarray


def _sum_pairs(panel: _Panel, start: int, stop: int) -> _PairSums:
    n_centers, n_groups = len(panel.mass), len(panel.factors)
    targets = panel.centers * n_groups + panel.groups[:, None]
    tiles = [
        sum_by_target(
            panel.rows.distances(panel.rows.scaled(slice(first, min(first + _TILE, stop)))),
            panel.weights,
            targets,
            n_centers * n_groups,
        )
        for first in range(start, stop, _TILE)
    ]
    by_group = np.concatenate(tiles, axis=1).reshape(n_centers, n_groups, -1)
    totals = np.einsum("cgi,ge->cei", by_group, panel.factors)  # to each cluster, from each row

    some, each = slice(start, stop), np.arange(stop - start)
    own, own_weights = panel.centers[some], panel.own_weights[some, None, None]
    weights = (panel.factors[panel.groups[some]] * panel.weights[some, None])[:, None]
    within = totals[own, :, each[:, None]]  # (rows, sets, estimates), as are the rest
    mass, others = panel.mass[own][..., None], panel.sampled_mass[own] - weights
    with np.errstate(divide="ignore", invalid="ignore"):
        # A row of weight w has w - 1 copies at distance 0, and is not its own neighbour.
        a = np.where(within > 0, within / others * (mass - own_weights) / (mass - 1), 0)
        totals /= panel.sampled_mass[..., None]
        totals[own, :, each[:, None]] = np.inf
        b = np.fmin.reduceat(totals, panel.bounds[:-1]).transpose(2, 0, 1)
        silhouettes = np.nan_to_num((b - a) / np.maximum(a, b)) * (mass > 1)

    def by_center(values: np.ndarray) -> np.ndarray:
        flat = np.broadcast_to(values * weights, within.shape).reshape(own.size, -1)
        return sum_by_target(flat, np.ones(own.size), own.reshape(-1, 1), n_centers)

    radii = panel.radii[some, :, None] * (others + own_weights)
    return _PairSums(*map(by_center, (silhouettes, within, radii, np.ones(1))))


def measure_pairs(
    blocks: Blocks,
    label: Labelling,
    sets: Sequence[Clusters],
    n_rows: int,
    rng: np.random.Generator,
) -> list[Pairwise]:
    """One pass to draw the sample, then a task for each few of its rows."""
    means, mass = Stack([x.means for x in sets]), np.concatenate([x.mass for x in sets])
    rates = np.concatenate([(1 / x.weight + 1 / (x.k * x.mass)) / 2 for x in sets])
    scatter = np.concatenate([np.where(x.scatter > 0, x.scatter, 1) for x in sets])
    is_exact = n_rows <= EXACT_ROWS
    size = n_rows if is_exact else max(_SAMPLE_ROWS, 16 * max(x.k for x in sets))
    lottery = Lottery.seeded(rng, size, 0 if is_exact else 0.5 / size)
    sample = blocks.reduce_and_hold(_draw, label, means, rates, scatter, lottery)

    runtime = blocks.runtime
    size = runtime.call(len, sample)
    panel = runtime.call_and_hold(_Panel.of, sample, blocks.scaling, means, mass)
    step = max(min(_SUMS_PER_TASK // (len(mass) * (_GROUPS + 1)), 1024) // _TILE, 1) * _TILE
    calls = [(panel, start, min(start + step, size)) for start in range(0, size, step)]
    sums = _PairSums.merge(runtime.fan_out(_sum_pairs, calls))
    return [_finish(*each) for each in zip(sums.split(means), sets, strict=True)]


def _finish(sums: _PairSums, clusters: Clusters) -> Pairwise:
    """The exact sizes and distances to the means correct most of the sample's error."""
    shares = clusters.mass[:, None] / clusters.weight
    silhouettes = sums.silhouettes / np.where(sums.mass > 0, sums.mass, 1)
    ratios = sums.distances / np.where(sums.radii > 0, sums.radii, 1)
    return Pairwise((shares * silhouettes).sum(axis=0), ratios.T * clusters.scatter)
