"""Lloyd passes over all rows, for every k at once, and the sums that score the result."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from dkselect.block import Block
from dkselect.blocks import Blocks
from dkselect.kernels.stack import Stack
from dkselect.statistics.clusters import (
    Clusters,
    Residuals,
    Sums,
    for_each_k,
    sum_distances,
    sum_residuals,
)

log = logging.getLogger(__name__)

MOST_PASSES = 50
_TOLERANCE = 1e-3  # A fit has converged when a pass gains less than this share of its inertia.


@dataclass(frozen=True)
class Fit:
    """The centres for one k. Once it has `means`, it has stopped, and they are final."""

    centers: np.ndarray
    inertia: float  # an estimate, against which gains are measured
    n_iter: int = 0
    converged: bool = False
    mass: np.ndarray | None = None
    means: np.ndarray | None = None

    def stopped(self, residuals: Residuals) -> "Fit":
        return replace(self, mass=residuals.mass, means=self.centers + residuals.shifts)

    def advanced(self, k: int, residuals: Residuals) -> "Fit":
        """The fit after a pass: stopped, or with its centres at their means, less unused ones."""
        is_used = residuals.mass > 0
        shifts = residuals.shifts
        gain = np.einsum("cf,cf->", shifts, residuals.sums)
        fit = replace(
            self,
            n_iter=self.n_iter + 1,
            converged=bool(gain <= _TOLERANCE * self.inertia),
        )
        if is_used.sum() == k and (fit.converged or fit.n_iter >= MOST_PASSES):
            return fit.stopped(residuals)
        return replace(fit, centers=(self.centers + shifts)[is_used])


Fits: TypeAlias = dict[int, Fit]  # without any k that exceeds the number of distinct rows


@dataclass(frozen=True)
class Extremes(Sums):
    """For each centre: the cost of its rows, and the farthest of them."""

    costs: np.ndarray
    reach: np.ndarray
    farthest: np.ndarray

    @classmethod
    def merge(cls, parts: Sequence["Extremes"]) -> "Extremes":
        best = np.argmax([part.reach for part in parts], axis=0), np.arange(len(parts[0].reach))
        return cls(
            np.sum([part.costs for part in parts], axis=0),
            np.array([part.reach for part in parts])[best],
            np.array([part.farthest for part in parts])[best],
        )


def _find_extremes(block: Block, centers: Stack) -> Extremes | None:
    if not len(block):
        return None
    labels = block.labels(centers)
    squares = block.rows.squared_distances(labels, centers) * (block.weights > 0)
    size = len(centers.centers)
    costs, reach, farthest = np.zeros(size), np.zeros(size), np.zeros(size, np.intp)
    for first, own, square in zip(centers.bounds, labels, squares, strict=False):
        own = own + first
        np.add.at(costs, own, block.weights * square)
        np.maximum.at(reach, own, square)
        rows = np.flatnonzero(square == reach[own])[::-1]
        farthest[own[rows]] = rows
    return Extremes(costs, reach, block.rows.dense(farthest))


def _split(blocks: Blocks, short: Fits) -> Fits:
    """Give the costliest clusters of fits with too few centres a twin, toward their farthest row.

    A fit whose clusters have no spread left cannot reach its k, and is not returned.
    """
    extremes = for_each_k(blocks, _find_extremes, {k: fit.centers for k, fit in short.items()})
    grown = {}
    for k, fit in short.items():
        found = extremes[k]
        worst = np.argsort(-found.costs, kind="stable")[: k - len(fit.centers)]
        worst = worst[found.costs[worst] > 0]
        if len(worst) and fit.n_iter < 2 * MOST_PASSES:
            near, far = fit.centers[worst], found.farthest[worst]
            twins = near + 0.01 * (far - near)
            twins = np.where((twins == near).all(axis=1, keepdims=True), far, twins)
            grown[k] = replace(fit, centers=np.concatenate([fit.centers, twins]))
    return grown


def refine(blocks: Blocks, fits: Fits, after_pass: Callable[[Fits], None]) -> Fits:
    """Run passes until every fit has stopped."""
    while moving := {k: fit for k, fit in fits.items() if fit.means is None}:
        if short := {k: fit for k, fit in moving.items() if len(fit.centers) < k}:
            grown = _split(blocks, short)
            fits = {k: grown.get(k, fit) for k, fit in fits.items() if k in grown or k not in short}
            moving = {k: fits[k] for k in moving if k in fits}
        if moving:
            number = 1 + max(fit.n_iter for fit in moving.values())
            log.info(
                "Refining on all rows: pass %d, for %d of %d k", number, len(moving), len(fits)
            )
            sums = for_each_k(blocks, sum_residuals, {k: fit.centers for k, fit in moving.items()})
            fits = fits | {k: fit.advanced(k, sums[k]) for k, fit in moving.items()}
        after_pass(fits)
    return fits


def measure(blocks: Blocks, fits: Mapping[int, Fit]) -> dict[int, Clusters]:
    """One more pass over the same labels, for the distances from the rows to their means."""
    log.info("Scoring %d k", len(fits))
    stopped = {
        k: (f.mass, f.means) for k, f in fits.items() if f.mass is not None and f.means is not None
    }
    centers, means = {k: fits[k].centers for k in stopped}, {k: x for k, (_, x) in stopped.items()}
    distances = for_each_k(blocks, sum_distances, centers, means)
    return {k: Clusters(*stopped[k], distances[k]) for k in stopped}


def converge(
    blocks: Blocks, fits: Fits, after_pass: Callable[[Fits], None]
) -> tuple[Fits, dict[int, Clusters]]:
    """Refine and measure, and again for each k that the measurements fault."""
    clusters: dict[int, Clusters] = {}
    for rounds_left in reversed(range(len(fits) + 1)):
        fits = refine(blocks, fits, after_pass)
        clusters |= measure(blocks, {k: fit for k, fit in fits.items() if k not in clusters})
        if not (rounds_left and (restarts := _restarts(fits, clusters))):
            break
        fits = fits | restarts
        clusters = {k: each for k, each in clusters.items() if k not in restarts}
    return fits, {k: clusters[k] for k in fits}


def _restarts(fits: Fits, clusters: Mapping[int, Clusters]) -> Fits:
    """A k that ends worse than a smaller one starts from that one.

    One that stopped only because its inertia was much overestimated goes on.
    """
    best, restarts = None, {}
    for k, fit in fits.items():
        found = clusters[k]
        if best and found.inertia > best.inertia:
            restarts[k] = Fit(best.means, best.inertia)
            continue
        best = found
        if 0 < 2 * found.inertia < fit.inertia:
            gain = found.mass @ np.square(found.means - fit.centers).sum(axis=1)
            if gain > _TOLERANCE * found.inertia:
                restarts[k] = Fit(found.means, found.inertia, fit.n_iter)
    return restarts
