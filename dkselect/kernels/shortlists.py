"""Labels for a panel of points: by all centres, or by the few that have a chance with it.

A panel's points come from one rough cluster, so where clusters are apart its shortlist is short.
A list may miss a centre that has come far since; the passes over all rows use none.
"""

from typing import Any

import numpy as np

from dkselect.kernels.jit import step, subroutine
from dkselect.kernels.lanes import EVERY_LANE, SINGLES, load, where_less
from dkselect.kernels.nearest import GROUP, Product, label_panel, multiply
from dkselect.kernels.points import Points

_ROOM = 2 * GROUP
_REACH = 8  # A listed centre loses by at most so many times a point's squared distance per feature.


@subroutine
def new_shortlists(points: Points) -> np.ndarray:
    """For each panel, the length of its list or 0 for none, and then the list."""
    return np.zeros((len(points.panels), 1 + _ROOM), np.uint32)


@step
def label_by_all(
    points: Points, p: Any, centers: np.ndarray, product: Product, labels: np.ndarray
) -> Any:
    """Label the points of panel `p`; return what `label_panel` does."""
    panel, first, k = points.panels[p], p * np.uint64(SINGLES), len(centers)
    multiply(panel, product, None, k)
    return label_panel(points.tile, first, panel, centers, None, 0, k, product, labels, first)


@step
def label_by_shortlist(
    points: Points,
    p: Any,
    centers: np.ndarray,
    product: Product,
    shortlist: np.ndarray,
    labels: np.ndarray,
) -> None:
    panel, first = points.panels[p], p * np.uint64(SINGLES)
    size, which = np.int64(shortlist[0]), shortlist[1:]
    multiply(panel, product, which, size)
    label_panel(points.tile, first, panel, centers, which, 0, size, product, labels, first)


@step
def make_shortlist(
    panel: np.ndarray, best: Any, product: Product, k: int, shortlist: np.ndarray
) -> None:
    """From the scores that `label_by_all` has left, and the `best` that it returned."""
    n_features, size = len(panel) - 1, 0
    limits = best * (1 + _REACH / n_features)
    for c in range(k):
        shortlist[np.uint64(1 + size)] = c
        size += where_less(limits, load(product.scores, (c * SINGLES,))) != EVERY_LANE
        if size == _ROOM:
            break
    shortlist[0] = size if size < min(_ROOM, k) else 0
