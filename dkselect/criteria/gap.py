"""Tibshirani, Walther and Hastie (2001): how far log inertia lies below that of uniform data."""

import numpy as np

from dkselect.criteria.base import Curve, Evidence

_MARGIN = 2  # standard errors within which a smaller k is as good as the best
_SURE = 4  # standard errors by which the best k must beat k = 1


def curve(evidence: Evidence) -> Curve:
    """Picks the smallest k whose gap is about the largest; or 1, unless that is clearly worse.

    Stopping at the first peak would miss many clusters, whose first splits gain nothing.
    """
    logs = evidence.log_inertia
    assert logs is not None
    with np.errstate(invalid="ignore"):  # Too few rows for a k leave nothing to compare.
        gaps = logs.references.mean(axis=0) - logs.data
        errors = logs.references.std(axis=0) * np.sqrt(1 + 1 / len(logs.references))
    best = np.where(np.isnan(gaps), -np.inf, gaps).argmax()
    pick = logs.ks[np.argmax(gaps >= gaps[best] - _MARGIN * errors[best])]
    if not gaps[best] > gaps[0] + _SURE * max(errors[0], errors[best]):
        pick = 1
    values, spreads = (dict(zip(logs.ks[1:], x[1:].tolist(), strict=True)) for x in (gaps, errors))
    return Curve(values, pick, spreads)
