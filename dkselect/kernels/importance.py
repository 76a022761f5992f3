"""How much each row matters to a sample for clustering."""

from typing import NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.tiles import frozen


class Rates(NamedTuple):
    """Half of the importance goes by squared distance, and half evenly to some rough clusters."""

    per_cost: float
    cap: float  # on the part by cost, for each unit of a row's weight
    least_weight: float  # A lighter row has the cap of this weight.
    per_weight: np.ndarray  # in each cluster


@kernel
def _rate(
    rates: Rates, weights: np.ndarray, labels: np.ndarray, squares: np.ndarray, found: np.ndarray
) -> None:
    for i in range(len(weights)):
        cost, cap = weights[i] * squares[i], rates.cap * max(weights[i], rates.least_weight)
        by_cost = min(cost * rates.per_cost, cap) if cost else 0.0
        found[i] = (by_cost + weights[i] * rates.per_weight[labels[i]]) / 2


def rate(rates: Rates, weights: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The importance of rows with these labels, and these squared distances from their centres."""
    importance = np.empty(len(weights))
    frozen_rates = rates._replace(per_weight=frozen(rates.per_weight))
    _rate(frozen_rates, frozen(weights), frozen(labels), frozen(squares), importance)
    return importance
