"""The nearest centre of each row, exactly, for many sets of centres at once.

A float32 product ranks the centres by ``|x|² + |c|² - 2 x·c``. Its rounding has a known bound, and
a row whose best two centres are within that bound is settled by direct differences in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel, routine, step
from dkselect.kernels.lanes import (
    DOUBLES,
    EVERY_LANE,
    SINGLES,
    first_lane,
    full,
    if_less,
    load,
    ordered,
    store,
    store_tags,
    store_turned,
    tagged,
    total,
    where_less,
)
from dkselect.kernels.tiles import Dense, aligned, fill_tile, squared_distance

GROUP = 6  # centres that meet a panel together: their sums fill 12 of AVX2's 16 registers
_SHORT = 4  # likewise for the last few: fewer sums would wait on one another
_RUN = 64  # features summed in one run: short runs keep the error bound small on wide data
_ROUNDOFF = 2.0**-24
_UNDERFLOW = 1e-30
_OVERFLOW = 1e30  # A row with a larger square counts as infinite, and so is always settled.


def probes(n_points: int) -> np.ndarray:
    """The indices of a few points, which are enough to tell roughly where all lie."""
    return np.arange(0, n_points, n_points // 32 + 1)


def middle(points: np.ndarray) -> np.ndarray:
    """A median, so that as an origin a few distant points do not cost the others their digits."""
    return np.sort(points, axis=0)[len(points) // 2]


class Frame(NamedTuple):
    """Coordinates ``(x - origin) * unit``, in which the data suits float32."""

    origin: np.ndarray
    unit: float

    @classmethod
    def around(cls, some: np.ndarray) -> "Frame":
        """A few points, which are padded; so is the origin."""
        origin = middle(some)
        reach = np.abs(some - origin).max()
        return cls(origin, 1 / reach if reach > 1e-300 else 1.0)


class Product(NamedTuple):
    """Centres in a frame, ready to be multiplied with a panel of rows."""

    factors: np.ndarray  # (centres + GROUP, padded d): -2 c
    norms: np.ndarray  # (centres + GROUP,): |c|²
    scores: np.ndarray  # (centres × SINGLES,): the result for the current panel
    limits: np.ndarray  # (SINGLES,): the highest score that may be the nearest centre's
    mask: int  # the last bits of a score, which can hold any label


class Candidates(NamedTuple):
    """Those that compete for a panel's rows: the entries from `start` to `stop` of two tables.

    A table that is None counts from 0, which the compiler then knows. With `centers`, `start` is 0.
    """

    start: Any
    stop: Any
    slots: np.ndarray | None  # in the product's scores
    centers: np.ndarray | None


@routine
def new_product(n_centers: int, width: int, n_labels: int) -> Product:
    size, mask = n_centers + GROUP, 1
    while mask < n_labels - 1:
        mask += mask + 1
    lanes = np.zeros((size + 2) * SINGLES, np.float32)
    lanes = lanes[-lanes.ctypes.data % 64 // 4 :]
    factors, norms = np.zeros((size, width), np.float32), np.zeros(size, np.float32)
    return Product(factors, norms, lanes[SINGLES:], lanes[:SINGLES], mask)


def new_panels(n_rows: int, n_features: int) -> np.ndarray:
    """Room for rows in panels: `SINGLES` rows transposed, and their squared norms below."""
    return aligned((-(-n_rows // SINGLES), n_features + 1, SINGLES), np.float32)


@kernel
def fill_panels(tile: np.ndarray, frame: Frame, panels: np.ndarray) -> None:
    origin, unit = frame
    n_features = panels.shape[1] - 1
    for p in range(panels.shape[0]):
        rows = tile[p * SINGLES :]
        if n_features < DOUBLES:
            for f in range(n_features):
                for lane in range(SINGLES):
                    panels[p, f, lane] = (rows[lane, f] - origin[f]) * unit
        else:
            for lane in range(0, SINGLES, DOUBLES):
                for f in range(0, n_features, DOUBLES):
                    at = min(f, n_features - DOUBLES)  # The last square may overlap the one before.
                    store_turned(
                        panels, (p, at, lane), rows[lane:], at, load(origin, (at,)), full(unit)
                    )
        norms = full(np.float32(0))
        for f in range(n_features):
            norms += load(panels, (p, f, 0)) * load(panels, (p, f, 0))
        store(panels, (p, n_features, 0), if_less(norms, _OVERFLOW, norms, math.inf))


@kernel
def fill_product(centers: np.ndarray, frame: Frame, product: Product) -> None:
    for c in range(centers.shape[0]):
        squares = full(0.0)
        for f in range(0, centers.shape[1], DOUBLES):
            coordinates = (load(centers, (c, f)) - load(frame.origin, (f,))) * frame.unit
            store(product.factors, (c, f), coordinates * -2)
            squares += coordinates * coordinates
        product.norms[c] = total(squares)


@step
def _entry(table: np.ndarray | None, index: Any) -> Any:
    if table is None:
        return np.uint64(index)
    return np.uint64(table[np.uint64(index)])


@step
def _multiply_run(
    panel: np.ndarray, product: Product, which: Any, first: int, start: Any, is_short: bool
) -> None:
    """Add some features' terms to the scores of `GROUP` centres, or if `is_short` of `_SHORT`."""
    factors, norms, n_features = product.factors, product.norms, np.uint64(len(panel) - 1)
    c0, c1, c2 = _entry(which, first), _entry(which, first + 1), _entry(which, first + 2)
    c3, c4, c5 = _entry(which, first + 3), _entry(which, first + 4), _entry(which, first + 5)
    s0 = s1 = s2 = s3 = s4 = s5 = full(np.float32(0))
    if start == 0:
        own = load(panel, (n_features, 0))
        s0, s1, s2 = own + norms[c0], own + norms[c1], own + norms[c2]
        s3, s4, s5 = own + norms[c3], own + norms[c4], own + norms[c5]
    for f in range(start, min(start + np.uint64(_RUN), n_features)):
        x = load(panel, (f, 0))
        s0, s1 = s0 + x * factors[c0, f], s1 + x * factors[c1, f]
        s2, s3 = s2 + x * factors[c2, f], s3 + x * factors[c3, f]
        if not is_short:
            s4, s5 = s4 + x * factors[c4, f], s5 + x * factors[c5, f]
    _write_scores(product.scores, first, s0, s1, start > 0)
    _write_scores(product.scores, first + 2, s2, s3, start > 0)
    if not is_short:
        _write_scores(product.scores, first + 4, s4, s5, start > 0)


@step
def _write_scores(scores: np.ndarray, slot: int, a: Any, b: Any, adds: bool) -> None:
    here, there = (np.uint64(slot * SINGLES),), (np.uint64((slot + 1) * SINGLES),)
    if adds:
        a, b = a + load(scores, here), b + load(scores, there)
    store(scores, here, a)
    store(scores, there, b)


@step
def multiply(panel: np.ndarray, product: Product, which: np.ndarray | None, n_centers: Any) -> None:
    """Score the first `n_centers` centres, of all or of those in `which`, for the panel's rows."""
    for start in range(np.uint64(0), np.uint64(len(panel) - 1), np.uint64(_RUN)):
        first = 0
        while first < n_centers:
            left = n_centers - first
            # With a constant, the inner loop has no branch.
            if left > 2 * _SHORT or _SHORT < left <= GROUP:
                _multiply_run(panel, product, which, first, start, False)
                first += GROUP
            else:
                _multiply_run(panel, product, which, first, start, True)
                first += _SHORT


@step
def _settle(
    rows: np.ndarray, i: Any, lane: Any, centers: np.ndarray, among: Candidates, product: Product
) -> Any:
    """The nearest of the centres that the product could not rule out; the first of equals."""
    nearest, least = among.start, math.inf
    for entry in range(among.start, among.stop):
        score = product.scores[_entry(among.slots, entry) * np.uint64(SINGLES) + lane]
        if not score > product.limits[lane]:  # Also true of NaN, where float32 overflowed.
            distance = squared_distance(rows, i, centers, _entry(among.centers, entry))
            if distance < least:
                nearest, least = entry, distance
    return _entry(among.centers, nearest - among.start)


@step
def _tagged_score(product: Product, among: Candidates, number: int) -> Any:
    at = _entry(among.slots, among.start + number) * np.uint64(SINGLES)
    return tagged(load(product.scores, (at,)), _entry(among.centers, number), product.mask)


@step
def label_panel(
    rows: np.ndarray,
    first: Any,
    panel: np.ndarray,
    centers: np.ndarray,
    among: Candidates,
    product: Product,
    labels: np.ndarray,
    at: Any,
) -> None:
    """Write into ``labels[at:]`` those of ``rows[first:]``, whose panel has been multiplied."""
    n_features, mask = len(panel) - 1, product.mask
    best, second = _tagged_score(product, among, 0), full(np.float32(math.inf))
    for number in range(1, among.stop - among.start):
        best, worse = ordered(best, _tagged_score(product, among, number))
        second, _ = ordered(second, worse)
    store_tags(labels, (at,), best, mask)
    # A score is off by at most 2g (|c|² + |x|²), and a centre that may be the nearest has
    # |c|² <= 2|x|² + 2|x - c|². So two scores in the wrong order differ by at most
    # 2g (6|x|² + 4|x - c|²), and by what their tags have changed.
    slack = 2 * _ROUNDOFF * (min(n_features, _RUN) + n_features // _RUN + 6)
    limits = if_less(best, _UNDERFLOW, _UNDERFLOW, best) * (1 + 4 * slack + 6 * _ROUNDOFF * mask)
    limits += load(panel, (n_features, 0)) * (7 * slack) + _UNDERFLOW
    doubtful = EVERY_LANE ^ where_less(limits, second)
    while doubtful:
        lane = first_lane(doubtful)
        store(product.limits, (0,), limits)
        labels[at + lane] = _settle(rows, first + lane, lane, centers, among, product)
        doubtful &= doubtful - 1


@kernel
def label_rows(
    rows: Dense,
    centers: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    frame: Frame,
    product: Product,
    tile: np.ndarray,
    panels: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Label all rows, for the sets ``centers[bounds[s]:bounds[s + 1]]``, one panel at a time."""
    panel = panels[0]
    for first in range(0, rows.n_rows, SINGLES):
        fill_tile(rows, first, tile)
        fill_panels(tile, frame, panels)
        multiply(panel, product, None, len(product.norms) - GROUP)
        at = np.uint64(first)
        for s in range(len(labels)):
            among = Candidates(bounds[s], bounds[np.uint64(s + 1)], slots, None)
            label_panel(tile, np.uint64(0), panel, centers, among, product, labels[s], at)
