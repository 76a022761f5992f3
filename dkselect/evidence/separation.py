"""Whether a fit's clusters are really separate: is there a valley in the density between them?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from dkselect.fit.space import Space
from dkselect.kernels.valleys import count_groups
from dkselect.statistics.clusters import is_tiny
from dkselect.statistics.sample import Sample

MOST_K = 200  # Beyond it, the sample has too few rows for each cluster.

_ROWS = 6000
_ROWS_PER_CLUSTER = 100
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


def look(
    coreset: Sample,
    space: Space,
    fits: Mapping[int, tuple[np.ndarray, np.ndarray]],
    starts: Iterable[int],
) -> dict[int, Separation]:
    """Examine the `fits` (centres and sizes) upward from each start, while they are telling."""
    ks = list(fits)
    which, lottery = coreset.thinning(max(_ROWS, _ROWS_PER_CLUSTER * max(ks, default=0)))
    which = which[np.argsort(space.point_of[which])]  # Neighbours fill the same histograms.
    chances, own = lottery.chances(coreset.importance[which]), coreset.own_weights[which]
    counts = own / chances
    # A count varies as a Poisson count does, and further by the luck of the draw.
    weights = np.column_stack([counts, counts * (np.minimum(own, 1) + counts * (1 - chances))])
    tile = space.points.tile.take(space.point_of[which], axis=0)

    def examine(centers: np.ndarray, mass: np.ndarray) -> Separation:
        kept = ~is_tiny(mass, mass.sum(), len(mass))
        n_groups = count_groups(tile, weights, space.place(centers), mass, kept)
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
