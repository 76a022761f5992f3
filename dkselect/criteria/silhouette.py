"""Rousseeuw (1987): the mean over rows of (b - a) / max(a, b), with Euclidean distances.

a is a row's mean distance to the other rows of its cluster, and b to those of the nearest other.
"""

from dkselect.criteria.base import Curve, Evidence
from dkselect.statistics.pairwise import standard_error


def curve(evidence: Evidence) -> Curve:
    estimates = {k: each.silhouette for k, each in evidence.pairwise.items()}
    errors = {k: standard_error(each) for k, each in estimates.items()}
    return Curve.highest({k: float(each[0]) for k, each in estimates.items()}, errors)
