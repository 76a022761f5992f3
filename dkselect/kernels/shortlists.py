"""Labels for a panel of points: by all centres, or by the few that have a chance with it.

Points lie in the order of their rough clusters, so one panel can stand for a stretch of them, and
where clusters are apart its shortlist is short. A list may miss a centre; the passes over all rows
use none.
"""

from typing import Any

import numpy as np

from dkselect.kernels.jit import step, subroutine
from dkselect.kernels.lanes import EVERY_LANE, SINGLES, load, ordered, where_less
from dkselect.kernels.nearest import GROUP, Candidates, Product, fill_product, label_panel, multiply
from dkselect.kernels.points import Points

STRETCH = 8  # panels that share a list
_ROOM = 4 * GROUP
_REACH = 8  # A listed centre loses by at most so many times a point's squared distance per feature.


@subroutine
def new_shortlists(points: Points) -> np.ndarray:
    """For each stretch, the length of its list or 0 for none, and then the list."""
    return np.zeros((len(points.panels) // STRETCH + 1, 1 + _ROOM), np.uint32)


@step
def label_by_all(
    points: Points, p: Any, centers: np.ndarray, product: Product, labels: np.ndarray
) -> None:
    """Label the points of panel `p`."""
    panel, first = points.panels[p], p * np.uint64(SINGLES)
    among = Candidates(0, len(centers), None, None)
    multiply(panel, product, None, among.stop)
    label_panel(points.tile, first, panel, centers, among, product, labels, first)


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
    among = Candidates(0, np.int64(shortlist[0]), None, shortlist[1:])
    multiply(panel, product, among.centers, among.stop)
    label_panel(points.tile, first, panel, centers, among, product, labels, first)


@subroutine
def renew_shortlists(
    points: Points,
    centers: np.ndarray,
    labels: np.ndarray,
    product: Product,
    turn: int,
    shortlists: np.ndarray,
) -> bool:
    """List the centres that a stretch's points have, and those near the panel whose `turn` it is.

    Returns whether any list is short.
    """
    k, n_panels, n_features = len(centers), len(points.panels), points.panels.shape[1] - 1
    fill_product(centers, points.frame, product)
    last_user, any_short = np.zeros(k, np.uint32), False
    for stretch in range(len(shortlists)):
        first, shortlist, size = stretch * STRETCH, shortlists[stretch], 0
        stop = min((first + STRETCH) * SINGLES, len(points.weights))
        for i in range(np.uint64(first * SINGLES), np.uint64(stop)):
            last_user[labels[i]] = stretch + 1
        multiply(points.panels[min(first + turn % STRETCH, n_panels - 1)], product, None, k)
        best = load(product.scores, (0,))
        for c in range(1, k):
            best, _ = ordered(best, load(product.scores, (c * SINGLES,)))
        limits = best * (1 + _REACH / n_features)
        for c in range(k):
            is_near = where_less(limits, load(product.scores, (c * SINGLES,))) != EVERY_LANE
            shortlist[np.uint64(1 + size)] = c
            size += is_near | (last_user[c] == stretch + 1)
            if size == _ROOM:
                break
        shortlist[0] = size if size < min(_ROOM, k) else 0
        any_short |= shortlist[0] > 0
    return any_short
