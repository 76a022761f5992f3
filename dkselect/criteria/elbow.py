"""The elbow: the k after which the inertia stops falling fast."""

import math

import numpy as np

from dkselect.criteria.base import Curve, Evidence

_FEWEST_LATER = 3  # falls to compare with; fewer may all be near 0 by chance


def curve(evidence: Evidence) -> Curve:
    """The fall in log inertia on reaching k, over the largest fall at any later k."""
    inertia = {k: each.inertia for k, each in evidence.clusters.items()}
    ks, values = list(inertia), dict.fromkeys(inertia, math.nan)
    if len(set(np.diff(ks))) > 1:
        return Curve(values, None)
    if ks[:2] == [2, 3] or ks == [2]:
        ks, inertia[1] = [1, *ks], inertia[2] + evidence.clusters[2].between_ss
    n_features = next(iter(evidence.clusters.values())).means.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        falls = -np.diff(np.log([inertia[k] for k in ks]))
        for i, k in enumerate(ks[1:]):
            later = list(falls[i + 1 :])
            if 0 < len(later) < _FEWEST_LATER:
                # Where there are no clusters, the inertia falls as k to the power of -2 / d.
                later.append(2 / n_features * math.log(ks[i + 2] / k))
            if falls[i] == math.inf:
                values[k] = math.inf
            elif later and max(later) > 0:
                values[k] = float(falls[i] / max(later))
    return Curve.highest(values)
