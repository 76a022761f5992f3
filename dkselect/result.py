"""What a run finds, as plain records."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from dkselect.config import format_k
from dkselect.errors import InputError
from dkselect.kernels.rows import Scaling

Confidence = Literal["clear", "weak", "none"]


@dataclass(frozen=True, eq=False)
class Preview:
    """Some rows in two principal components, with their labels at the recommended k."""

    points: np.ndarray  # (rows, 2)
    labels: np.ndarray
    shares: np.ndarray  # of the variance, for each component


@dataclass(frozen=True, eq=False)
class Model:
    """All that labelling new data takes. Every k with a score is here, and k = 1."""

    centers: dict[int, np.ndarray]  # in the scaled space
    sizes: dict[int, np.ndarray]
    scaling: Scaling
    deviations: np.ndarray  # each feature's standard deviation in the scaled space
    feature_names: tuple[str, ...] | None
    reading: dict[str, Any]  # as in `Dataset`

    def check_k(self, k: Any) -> int:
        if k not in self.centers:
            scored = format_k(tuple(k for k in self.centers if k > 1))
            raise InputError(f"There are no centres for k = {k}. Choose 1 or one of {scored}.")
        return int(k)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    table: pd.DataFrame
    choices: dict[str, int | None]
    recommended: int
    confidence: Confidence
    reason: str
    warnings: list[str]
    n_rows: int
    n_dropped: int
    model: Model
    preview: Preview
    settings: dict[str, Any]
    columns_left_out: list[str] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def n_features(self) -> int:
        return len(self.model.deviations)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.model.feature_names

    def k_for(self, wanted: int | str | None) -> int:
        """The k that a number, a criterion's name or "recommended" (the default) stands for."""
        if wanted in (None, "recommended"):
            return self.recommended
        if wanted in self.choices and self.choices[wanted] is None:
            raise InputError(f"{wanted} has no pick for this data. Give a k, or recommended.")
        return self.model.check_k(self.choices.get(wanted, wanted))  # type: ignore[arg-type]
