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
from dkselect.kernels.stack import Stack
from dkselect.statistics.clusters import Clusters
from dkselect.statistics.pairs import N_GROUPS, TILE, PairSums, Roster, sum_pairs
from dkselect.statistics.sample import Lottery, Sample

EXACT_ROWS = 20_000
_SAMPLE_ROWS = 14_000
_SUMS_PER_TASK = 2**19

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
    return lottery.draw(block, block.weights * importance, *labels)


def measure_pairs(
    blocks: Blocks,
    label: Labelling,
    sets: Sequence[Clusters],
    n_rows: int,
    rng: np.random.Generator,
) -> list[Pairwise]:
    """One pass to draw the sample, then a task for each few of its rows."""
    means = Stack([x.means for x in sets])
    rates = np.concatenate([(1 / x.weight + 1 / (x.k * x.mass)) / 2 for x in sets])
    scatter = np.concatenate([np.where(x.scatter > 0, x.scatter, 1) for x in sets])
    is_exact = n_rows <= EXACT_ROWS
    size = n_rows if is_exact else max(_SAMPLE_ROWS, 16 * max(x.k for x in sets))
    lottery = Lottery.seeded(rng, size, 0 if is_exact else 0.5 / size)
    sample = blocks.reduce_and_hold(_draw, label, means, rates, scatter, lottery)

    runtime = blocks.runtime
    size = runtime.call(len, sample)
    roster = runtime.call_and_hold(Roster.of, sample, blocks.scaling, sets)
    step = max(min(_SUMS_PER_TASK // (len(means.centers) * (N_GROUPS + 1)), 512) // TILE, 1) * TILE
    calls = [(roster, slice(start, min(start + step, size))) for start in range(0, size, step)]
    sums = PairSums.merge(runtime.fan_out(sum_pairs, calls))
    return [_finish(*each) for each in zip(sums.split(means), sets, strict=True)]


def _finish(sums: PairSums, clusters: Clusters) -> Pairwise:
    """The exact sizes and distances to the means correct most of the sample's error."""
    shares = clusters.mass[:, None] / clusters.weight
    silhouettes = sums.silhouettes / np.where(sums.mass > 0, sums.mass, 1)
    ratios = sums.distances / np.where(sums.radii > 0, sums.radii, 1)
    return Pairwise((shares * silhouettes).sum(axis=0), ratios.T * clusters.scatter)
