"""The elbow: the k after which the inertia stops falling fast."""

import itertools
import math

import numpy as np

from dkselect.criteria.base import Curve, Evidence

_FEWEST_LATER = 3  # falls to compare with; fewer may all be near 0 by chance


def curve(evidence: Evidence) -> Curve:
    """The fall in log inertia on reaching k, over the largest fall at any later k."""
    clusters = evidence.clusters
    values = dict.fromkeys(clusters, math.nan)
    steps = {b - a for a, b in itertools.pairwise(clusters)}
    if len(steps) > 1:
        return Curve(values, None)
    step, first = max(steps, default=1), clusters[min(clusters)]
    inertia = {1: first.inertia + first.between_ss} | {k: x.inertia for k, x in clusters.items()}
    with np.errstate(divide="ignore", invalid="ignore"):
        falls = {
            k: float(np.log(inertia[k - step]) - np.log(inertia[k]))
            for k in clusters
            if k - step in inertia
        }
    for k, fall in falls.items():
        later = [falls[j] for j in falls if j > k]
        if 0 < len(later) < _FEWEST_LATER:
            # Where there are no clusters, the inertia falls as k to the power of -2 / features.
            later.append(2 / first.means.shape[1] * math.log(1 + step / k))
        if fall == math.inf:
            values[k] = math.inf
        elif later and max(later) > 0:
            values[k] = fall / max(later)
    return Curve.highest(values)
