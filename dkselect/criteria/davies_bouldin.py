"""Davies and Bouldin (1979), with two measures of a cluster's spread."""

import numpy as np

from dkselect.criteria.base import Curve, Evidence
from dkselect.statistics.clusters import Clusters
from dkselect.statistics.pairwise import standard_error


def davies_bouldin(clusters: Clusters, spread: np.ndarray) -> float:
    """The mean over clusters of the worst ratio of two spreads to a separation; lower is better."""
    total = 0.0
    for some, separation in clusters.separations():
        ratios = np.full(separation.shape, np.inf)  # for two clusters with one mean
        np.divide(spread[some, None] + spread, separation, out=ratios, where=separation > 0)
        ratios[np.arange(len(some)), some] = 0
        total += ratios.max(axis=1).sum()
    return float(total / clusters.k)


def curve(evidence: Evidence) -> Curve:
    return Curve.lowest({k: davies_bouldin(x, x.scatter) for k, x in evidence.clusters.items()})


def pairwise_curve(evidence: Evidence) -> Curve:
    estimates = {
        k: np.array([davies_bouldin(evidence.clusters[k], spread) for spread in each.spread])
        for k, each in evidence.pairwise.items()
    }
    errors = {k: standard_error(each) for k, each in estimates.items()}
    return Curve.lowest({k: float(each[0]) for k, each in estimates.items()}, errors)
