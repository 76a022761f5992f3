"""The elbow: the k after which the inertia stops falling fast."""

import math

import numpy as np

from dkselect.criteria.base import Curve, Evidence

_FEWEST_LATER = 2  # falls to compare with; a single one may be near 0 by chance


def curve(evidence: Evidence) -> Curve:
    """The fall in log inertia on reaching k, over the largest fall at any later k."""
    inertia = {k: each.inertia for k, each in evidence.clusters.items()}
    ks, values = list(inertia), dict.fromkeys(inertia, math.nan)
    if len(set(np.diff(ks))) > 1:
        return Curve(values, None)
    if ks[:2] == [2, 3] or ks == [2]:
        ks, inertia[1] = [1, *ks], inertia[2] + evidence.clusters[2].between_ss
    with np.errstate(divide="ignore", invalid="ignore"):
        falls = -np.diff(np.log([inertia[k] for k in ks]))
        for i, k in enumerate(ks[1:]):
            later = falls[i + 1 :]
            if falls[i] == math.inf:
                values[k] = math.inf
            elif len(later) >= _FEWEST_LATER and later.max() > 0:
                values[k] = float(falls[i] / later.max())
    return Curve.highest(values)
