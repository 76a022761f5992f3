"""Caliński and Harabasz (1974)."""

import math

from dkselect.criteria.base import Curve, Evidence
from dkselect.statistics.clusters import Clusters


def calinski_harabasz(clusters: Clusters) -> float:
    """Between-cluster over within-cluster variance; higher is better."""
    if clusters.inertia == 0:
        return math.inf if clusters.between_ss else 0.0
    between = clusters.between_ss / (clusters.k - 1)
    return between / clusters.inertia * (clusters.weight - clusters.k)


def curve(evidence: Evidence) -> Curve:
    return Curve.highest({k: calinski_harabasz(each) for k, each in evidence.clusters.items()})
