"""The nearest centre of each row, exactly, for many sets of centres at once.

A float32 product ranks the centres by ``|c|² - 2 x·c``. Its rounding error has a known bound, and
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
    store,
    store_turned,
    total,
    where_less,
)
from dkselect.kernels.tiles import Dense, aligned_zeros, fill_tile, squared_distance

GROUP = 6  # centres that meet a panel together: their sums fill 12 of AVX2's 16 registers
_RUN = 64  # features summed in one run: short runs keep the error bound small on wide data
_ROUNDOFF = 2.0**-24
_UNDERFLOW = 1e-30


def middle(points: np.ndarray) -> np.ndarray:
    """A median, so that as an origin a few distant points do not cost the others their digits."""
    return np.sort(points, axis=0)[len(points) // 2]


class Frame(NamedTuple):
    """Coordinates ``(x - origin) * unit``, in which the data suits float32."""

    origin: np.ndarray
    unit: float

    @classmethod
    def around(cls, points: np.ndarray) -> "Frame":
        """`points` are padded, and so is the origin."""
        some = points[:: len(points) // 32 + 1]
        origin = middle(some)
        reach = np.abs(some - origin).max()
        return cls(origin, 1 / reach if reach > 1e-300 else 1.0)


class Product(NamedTuple):
    """Centres in a frame, ready to be multiplied with a panel of rows."""

    factors: np.ndarray  # (centres, padded d): -2 c
    norms: np.ndarray  # (centres,): |c|²
    scores: np.ndarray  # (centres × SINGLES,): the result for the current panel
    limits: np.ndarray  # (SINGLES,): the highest score that may be the nearest centre's


@routine
def new_product(n_centers: int, width: int) -> Product:
    size = -(-n_centers // GROUP) * GROUP
    lanes = np.zeros((size + 2) * SINGLES, np.float32)
    lanes = lanes[-lanes.ctypes.data % 64 // 4 :]
    factors, norms = np.zeros((size, width), np.float32), np.zeros(size, np.float32)
    return Product(factors, norms, lanes[SINGLES:], lanes[:SINGLES])


def new_panels(n_rows: int, n_features: int) -> np.ndarray:
    """Room for rows in panels: `SINGLES` rows transposed, and their squared norms below."""
    return aligned_zeros((-(-n_rows // SINGLES), n_features + 1, SINGLES), np.float32)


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
        store(panels, (p, n_features, 0), norms)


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
def _center(which: np.ndarray | None, slot: Any) -> Any:
    if which is None:  # The compiler decides this, by the type.
        return np.uint64(slot)
    return np.uint64(which[np.uint64(slot)])


@step
def _multiply_group(
    panel: np.ndarray,
    product: Product,
    which: Any,
    first: int,
    start: Any,
    stop: Any,
    is_short: bool,
) -> None:
    """Add some features' terms to the scores of `GROUP` centres, or if `is_short` of half that."""
    factors = product.factors
    c0, c1, c2 = _center(which, first), _center(which, first + 1), _center(which, first + 2)
    c3, c4, c5 = _center(which, first + 3), _center(which, first + 4), _center(which, first + 5)
    s0 = s1 = s2 = s3 = s4 = s5 = full(np.float32(0))
    for f in range(start, stop):
        x = load(panel, (f, 0))
        s0, s1, s2 = s0 + x * factors[c0, f], s1 + x * factors[c1, f], s2 + x * factors[c2, f]
        if not is_short:
            s3, s4, s5 = s3 + x * factors[c3, f], s4 + x * factors[c4, f], s5 + x * factors[c5, f]
    _add_score(product, first, c0, s0, start)
    _add_score(product, first + 1, c1, s1, start)
    _add_score(product, first + 2, c2, s2, start)
    if not is_short:
        _add_score(product, first + 3, c3, s3, start)
        _add_score(product, first + 4, c4, s4, start)
        _add_score(product, first + 5, c5, s5, start)


@step
def _add_score(product: Product, slot: int, c: Any, terms: Any, start: Any) -> None:
    at = (np.uint64(slot * SINGLES),)
    so_far = load(product.scores, at) if start else full(product.norms[c])
    store(product.scores, at, so_far + terms)


@step
def multiply(panel: np.ndarray, product: Product, which: np.ndarray | None, n_centers: Any) -> None:
    """Score the first `n_centers` centres, of all or of those in `which`, for the panel's rows."""
    n_features = np.uint64(len(panel) - 1)
    for first in range(0, n_centers, GROUP):
        for start in range(np.uint64(0), n_features, np.uint64(_RUN)):
            stop = min(start + np.uint64(_RUN), n_features)
            if n_centers - first > GROUP // 2:  # With a constant, the inner loop has no branch.
                _multiply_group(panel, product, which, first, start, stop, False)
            else:
                _multiply_group(panel, product, which, first, start, stop, True)


@step
def _settle(
    rows: np.ndarray,
    i: Any,
    lane: Any,
    centers: np.ndarray,
    which: np.ndarray | None,
    start: Any,
    stop: Any,
    product: Product,
) -> int:
    """The nearest of the centres that the product could not rule out; the first of equals."""
    nearest, least = 0, math.inf
    for c in range(start, stop):
        # Also true of NaN, where float32 overflowed.
        if not product.scores[c * SINGLES + np.int64(lane)] > product.limits[lane]:
            distance = squared_distance(rows, i, centers, _center(which, c))
            if distance < least:
                nearest, least = c - start, distance
    return nearest


@step
def label_panel(
    rows: np.ndarray,
    first: int,
    panel: np.ndarray,
    centers: np.ndarray,
    which: np.ndarray | None,
    start: Any,
    stop: Any,
    product: Product,
    labels: np.ndarray,
) -> Any:
    """Label the panel of ``rows[first:]`` by the multiplied centres from `start` to `stop`.

    Returns, for each row, the most that its nearest centre can have scored.
    """
    n_features = len(panel) - 1
    best = load(product.scores, (np.uint64(start * SINGLES),))
    second = full(np.float32(math.inf))
    nearest = index = full(np.float32(0))
    for c in range(start + 1, stop):
        score = load(product.scores, (c * SINGLES,))
        index += 1
        nearest = if_less(score, best, index, nearest)
        worse = if_less(best, score, score, best)
        second = if_less(worse, second, worse, second)
        best = if_less(score, best, score, best)
    store(labels, (0,), nearest)
    # A score is off by at most g (2|c|² + |x|²), and a centre that may be the nearest has
    # |c|² <= 2|x|² + 2|x - c|². So two scores in the wrong order differ by at most
    # 2g (5|x|² + 4|x - c|²), which is 2g (9|x|² + 4 score).
    slack = 2 * _ROUNDOFF * (min(n_features, _RUN) + n_features // _RUN + 6)
    limits = best * (1 + 4 * slack) + (load(panel, (n_features, 0)) * (9 * slack) + _UNDERFLOW)
    doubtful = EVERY_LANE ^ where_less(limits, second)
    while doubtful:
        lane = first_lane(doubtful)
        store(product.limits, (0,), limits)
        labels[lane] = _settle(
            rows, np.uint64(first) + lane, lane, centers, which, start, stop, product
        )
        doubtful &= doubtful - 1
    return limits


@kernel
def label_rows(
    rows: Dense,
    centers: np.ndarray,
    bounds: np.ndarray,
    frame: Frame,
    product: Product,
    tile: np.ndarray,
    panels: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Label all rows, for the sets ``centers[bounds[s]:bounds[s + 1]]``, one panel at a time."""
    panel = panels[0]
    for first in range(0, rows.values.shape[0], SINGLES):
        fill_tile(rows, first, tile)
        fill_panels(tile, frame, panels)
        multiply(panel, product, None, len(centers))
        for s in range(len(labels)):
            start, stop = bounds[s], bounds[s + 1]
            label_panel(tile, 0, panel, centers, None, start, stop, product, labels[s, first:])
