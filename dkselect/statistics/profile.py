"""How many rows there are, where they lie, and what is missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dkselect.block import Block, Gaps
from dkselect.config import Data
from dkselect.errors import InputError, listing
from dkselect.kernels.rows import Scaling
from dkselect.sources.base import Dataset, Layout

_MOST_UNEVEN = 100  # ratio of two features' standard deviations


@dataclass(frozen=True)
class Profile:
    n_rows: int
    weight: float
    mean: np.ndarray
    squares: np.ndarray  # for each feature, about its mean
    gaps: Gaps

    @classmethod
    def of(cls, block: Block) -> "Profile":
        weight, nothing = float(block.weights.sum()), np.zeros(block.values.shape[1])
        with np.errstate(over="ignore", invalid="ignore"):  # `check` reports it.
            mean, squares = block.rows.feature_moments(block.weights) if weight else (nothing,) * 2
        return cls(len(block), weight, mean, squares, block.gaps)

    @classmethod
    def merge(cls, parts: Sequence["Profile"]) -> "Profile":
        weights, means = np.array([p.weight for p in parts]), np.array([p.mean for p in parts])
        anchor, shares = means[weights.argmax()], weights[:, None] / (weights.sum() or 1)
        with np.errstate(over="ignore", invalid="ignore"):
            mean = anchor + (shares * (means - anchor)).sum(axis=0)
            between = (weights[:, None] * (means - mean) ** 2).sum(axis=0)
        gaps = Gaps(*map(sum, zip(*(vars(p.gaps).values() for p in parts), strict=True)))
        squares = between + sum(p.squares for p in parts)
        return cls(sum(p.n_rows for p in parts), float(weights.sum()), mean, squares, gaps)

    @property
    def deviations(self) -> np.ndarray:
        return np.sqrt(self.squares / self.weight)

    def standard_scaling(self, is_sparse: bool) -> Scaling:
        """Distances do not depend on the offset, so sparse rows do without one."""
        # Less spread than this is the rounding of a constant, and must not be blown up.
        varies = self.deviations > 1e-14 * np.abs(self.mean)
        factor = 1 / np.where(varies, self.deviations, 1)
        return Scaling(np.zeros_like(self.mean) if is_sparse else self.mean, factor)

    def under(self, scaling: Scaling) -> "Profile":
        mean = (self.mean - scaling.offset) * scaling.factor
        return replace(self, mean=mean, squares=self.squares * scaling.factor**2)

    def check(self, dataset: Dataset, data: Data) -> list[str]:
        """Raise where going on would give a wrong answer, and return warnings for the rest."""
        layout = dataset.layout
        self._check_gaps(layout, data)
        if not self.weight:
            raise InputError(f"The weights of {layout.name} are all 0. Give some rows a weight.")
        if not np.isfinite(self.squares.sum()):
            raise InputError(f"{layout.name} has values too large to square. Rescale it.")
        warnings = []
        if self.gaps.n_absent_chunks:
            warnings.append(
                f"{self.gaps.n_absent_chunks:,} absent chunk(s) were read as missing values. "
                "If the store should have them, write or copy it again."
            )
        is_open = data.scale is None and not dataset.features.is_sparse
        if is_open and (uneven := self._uneven_spreads(layout)):
            remedy = "Use --set data.scale=standard to weigh all alike, or none to keep the units"
            if dataset.is_table:
                raise InputError(f"{layout.name}: {uneven}. {remedy}")
            warnings.append(f"{uneven[0].upper()}{uneven[1:]}. {remedy}.")
        return warnings

    def _check_gaps(self, layout: Layout, data: Data) -> None:
        n_partial, by_feature = self.gaps.n_partial, self.gaps.by_feature
        if n_partial and not self.n_rows and (by_feature == n_partial).any():
            names = listing(map(layout.feature, np.flatnonzero(by_feature == n_partial).tolist()))
            raise InputError(
                f"{layout.name}: {names} is always missing. Remove it, or list other data.features."
            )
        if n_partial > self.n_rows and (data.missing is None or not self.n_rows):
            worst = np.argsort(-by_feature, kind="stable")[:5]
            blamed = [f"{layout.feature(i)} ({by_feature[i]:,})" for i in worst if by_feature[i]]
            raise InputError(
                f"{layout.name}: {n_partial:,} of {n_partial + self.n_rows:,} rows lack some "
                f"features, most of all {listing(blamed)}. Leave those features out"
                + (", or drop the rows with --set data.missing=drop" if self.n_rows else ".")
            )
        if not self.n_rows:
            raise InputError(f"Every row of {layout.name} is missing. Check its nodata value.")

    def _uneven_spreads(self, layout: Layout) -> str | None:
        deviations = self.deviations
        varying = np.flatnonzero(deviations > 1e-14 * np.abs(self.mean))
        if not varying.size or deviations.max() <= _MOST_UNEVEN * deviations[varying].min():
            return None
        order = varying[np.argsort(-deviations[varying], kind="stable")]
        wide = order[deviations[order] > _MOST_UNEVEN * deviations[order[-1]]]
        narrow = order[deviations[order] * _MOST_UNEVEN < deviations[order[0]]][::-1]
        wide_names, narrow_names = (
            listing((f"{layout.feature(i)} ({deviations[i]:.3g})" for i in each), 4)
            for each in (wide, narrow)
        )
        return (
            f"the spread of {wide_names} is over {_MOST_UNEVEN} times that of {narrow_names}, "
            "so the narrow features hardly count"
        )
