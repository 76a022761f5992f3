"""What a criterion is given, and what it gives back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dkselect.statistics.clusters import Clusters
from dkselect.statistics.pairwise import Pairwise


@dataclass(frozen=True)
class LogInertia:
    ks: tuple[int, ...]  # from 1
    data: np.ndarray  # (ks,)
    references: np.ndarray  # (references, ks)


@dataclass(frozen=True)
class Evidence:
    """Measurements by k. The last two are taken only if a criterion needs them."""

    clusters: Mapping[int, Clusters]
    pairwise: Mapping[int, Pairwise]
    log_inertia: LogInertia | None = None


@dataclass(frozen=True)
class Curve:
    values: dict[int, float]
    pick: int | None
    errors: dict[int, float] | None = None  # standard errors

    @classmethod
    def highest(cls, values: dict[int, float], errors: dict[int, float] | None = None) -> "Curve":
        """The pick is the argmax, and the smaller k in a tie."""
        scored = [k for k, value in values.items() if not math.isnan(value)]
        return cls(values, max(scored, key=values.__getitem__, default=None), errors)

    @classmethod
    def lowest(cls, values: dict[int, float], errors: dict[int, float] | None = None) -> "Curve":
        return cls(values, cls.highest({k: -value for k, value in values.items()}).pick, errors)


@dataclass(frozen=True)
class Criterion:
    title: str
    better: Literal["higher", "lower"]
    curve: Callable[[Evidence], Curve]
    needs: Literal["squares", "lengths", "pairwise", "log_inertia"]
