"""Whether a fit's clusters are really separate: is there a valley in the density between them?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from dkselect.fit.space import Space
from dkselect.kernels.valleys import line_histograms
from dkselect.statistics.clusters import is_tiny
from dkselect.statistics.sample import Sample

MOST_K = 200  # Beyond it, the sample has too few rows for each cluster.

_ROWS = 6000
_ROWS_PER_CLUSTER = 100
_BINS, _WINDOW = 24, 5  # A window is about 0.4 of the distance between two centres.
_DEPTH = 0.62  # A valley holds less than this share of what the lower peak holds,
_SURE = 2.7  # and falls short by this many standard errors.
# The many wedges of one cluster are thin where any two touch, and so can pass for separate.
_MOST_SURPLUS = 2


@dataclass(frozen=True)
class Separation:
    """Of one fit's clusters: those that are not a few stray rows, and the groups that they form."""

    n_clusters: int
    n_groups: int
    stray_mass: float

    @property
    def is_telling(self) -> bool:
        return self.n_clusters - self.n_groups <= _MOST_SURPLUS


def _has_valley(histograms: np.ndarray) -> np.ndarray:
    running = np.pad(histograms.cumsum(axis=2), [(0, 0), (0, 0), (1, 0), (0, 0)])
    counts, variances = np.moveaxis(running[:, :, _WINDOW:] - running[:, :, :-_WINDOW], 3, 0)
    middles = (np.arange(counts.shape[2]) + _WINDOW / 2) * 2 / _BINS - 0.5
    is_inner = abs(middles - 0.5) < 0.3
    floor, noise = counts[..., is_inner], variances[..., is_inner]
    is_valley = np.ones(floor.shape, bool)
    for order in (slice(None), slice(None, None, -1)):  # the peak on one side, then on the other
        peak, peak_noise = (
            np.maximum.accumulate(x[..., order], axis=2)[..., order][..., is_inner]
            for x in (counts, variances)
        )
        is_valley &= (floor < _DEPTH * peak) & (
            peak - floor > _SURE * np.sqrt(abs(peak_noise + noise))
        )
    return np.any(is_valley, axis=2)


def _count_groups(is_joined: np.ndarray) -> int:
    groups = np.arange(len(is_joined))
    for a, b in np.argwhere(np.triu(is_joined, 1)):
        groups[groups == groups[b]] = groups[a]
    return len(set(groups))


def look(
    coreset: Sample,
    space: Space,
    fits: Mapping[int, tuple[np.ndarray, np.ndarray]],
    starts: Iterable[int],
) -> dict[int, Separation]:
    """Examine the `fits` (centres and sizes) upward from each start, while they are telling."""
    ks = list(fits)
    which, lottery = coreset.thinning(max(_ROWS, _ROWS_PER_CLUSTER * max(ks, default=0)))
    chances, own = lottery.chances(coreset.importance[which]), coreset.own_weights[which]
    counts = own / chances
    # A count varies as a Poisson count does, and further by the luck of the draw.
    weights = np.column_stack([counts, counts * (np.minimum(own, 1) + counts * (1 - chances))])
    points = space.points.tile[which]

    def examine(centers: np.ndarray, mass: np.ndarray) -> Separation:
        histograms = line_histograms(points, weights, space.subspace.place(centers), mass, _BINS)
        kept = ~is_tiny(mass, mass.sum(), len(mass))
        n_groups = _count_groups(~_has_valley(histograms[kept][:, kept]))
        return Separation(int(kept.sum()), n_groups, float(mass[~kept].sum()))

    found: dict[int, Separation] = {}
    most = 0  # groups so far; a fit with fewer clusters cannot show as many
    for start in starts:
        for k in (k for k in ks if k == start or k >= max(start - 1, most)):
            if k not in found:
                found[k] = examine(*fits[k])
            if found[k].is_telling:
                most = max(most, found[k].n_groups)
            elif k > start:
                break
    return dict(sorted(found.items()))
