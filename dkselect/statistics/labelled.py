"""The clusters of labels that were made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dkselect.block import Block, rows_of
from dkselect.blocks import Blocks
from dkselect.errors import InputError
from dkselect.kernels.rows import MAX_LABELS
from dkselect.kernels.stack import Stack
from dkselect.statistics.clusters import Clusters, Distances

# A code that does not occur costs the room of a mean.
_SPARE_CODES = 1024
_SPARE_VALUES = 2**20


def _number(block: Block, place: str) -> tuple[np.ndarray, np.ndarray]:
    """Codes from 0, and the labels that they stand for, not all of which need occur."""
    labels = block.given_labels
    most = min(_SPARE_VALUES // block.values.shape[1], _SPARE_CODES)
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < most:
        return labels.astype(np.uint16), np.arange(int(labels.max()) + 1).astype(labels.dtype)
    return _factorize(labels, place)


def _factorize(labels: np.ndarray, place: str) -> tuple[np.ndarray, np.ndarray]:
    """Codes in the order of first appearance."""
    hashable = labels.astype(object) if labels.dtype.kind in "SUT" else labels
    codes, names = pd.factorize(hashable, use_na_sentinel=False)
    if len(names) > MAX_LABELS:
        raise InputError(f"{place} has over {MAX_LABELS:,} distinct labels. Check the labels.")
    return codes.astype(np.uint16), names


@dataclass(frozen=True)
class Means:
    """The labels that occur, with the weight, the mean and the sum of squares of their rows."""

    place: str
    names: np.ndarray
    mass: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    n_rows: int
    n_dropped: int

    @classmethod
    def of(cls, block: Block, place: str) -> "Means":
        codes, names = _number(block, place)
        mass, means, squares = block.rows.moments(block.weights, codes, len(names))
        counts = len(block), block.gaps.n_dropped
        used = mass > 0
        return cls(place, names[used], mass[used], means[used], squares[used], *counts)

    @classmethod
    def merge(cls, parts: Sequence["Means"]) -> "Means":
        place = parts[0].place
        by_label = zip(*((p.names, p.mass, p.means, p.squares) for p in parts), strict=True)
        names, mass, means, squares = map(np.concatenate, by_label)
        codes, names = _factorize(names, place)
        found = rows_of(means).moments(mass, codes, len(names))  # Each part's mean is a row.
        squares = found.squares + np.bincount(codes, squares)
        counts = sum(p.n_rows for p in parts), sum(p.n_dropped for p in parts)
        return cls(place, names, found.mass, found.means, squares, *counts)


def given_labels(block: Block, names: np.ndarray) -> np.ndarray:
    """The block's labels as indices into `names`; one that has no weight counts as the first."""
    codes, own = _number(block, "")
    indices = _factorize(np.concatenate([names, own]), "")[0][len(names) :]
    if np.array_equal(indices, np.arange(len(own))) and len(own) <= len(names):
        return codes[None]
    return np.where(indices < len(names), indices, 0).astype(np.uint16).take(codes)[None]


def _sum_distances(block: Block, names: Any, means: Stack) -> Distances | None:
    if not len(block):
        return None
    return Distances(*block.rows.distance_sums(block.weights, given_labels(block, names), means))


def measure_labels(blocks: Blocks, with_lengths: bool) -> tuple[Clusters, Means]:
    """A pass for the means and the squares, and if need be one for the distances to the means."""
    found = blocks.reduce(Means.of, blocks.layout.name)
    if not 2 <= len(found.names) < found.mass.sum():
        raise InputError(
            f"Number of labels is {len(found.names)}, for {found.mass.sum():,.10g} rows. "
            "The indices need at least 2 labels, and fewer labels than rows."
        )
    lengths = np.full(len(found.names), np.nan)
    if with_lengths:
        lengths = blocks.reduce(_sum_distances, found.names, Stack([found.means])).lengths
    return Clusters(found.mass, found.means, Distances(lengths, found.squares)), found
