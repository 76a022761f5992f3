"""One k, and how far to trust it. docs/criteria.md explains the rule."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dkselect.criteria.base import Curve
from dkselect.evidence.separation import Separation
from dkselect.result import Confidence

_SHARP = 2.5  # Data without clusters seldom reaches this elbow ratio,
_VERY_SHARP = 3.0  # and well-separated clusters seldom stay below this one.


@dataclass(frozen=True)
class Advice:
    k: int
    confidence: Confidence
    reason: str


@dataclass(frozen=True)
class _Count:
    """A number of clusters, the fit that shows them, and what speaks for and against it."""

    n: int
    shown_at: int
    finding: str
    doubt: str | None


def recommend(curves: Mapping[str, Curve], seen: Mapping[int, Separation], top: int) -> Advice:
    """`curves` are those of the default criteria, and `top` is the end of the range."""
    elbow = curves["elbow"]
    indices = [curves[name].pick for name in ("calinski_harabasz", "davies_bouldin")]
    bend = elbow.pick or indices[0] or min(elbow.values)
    n_at_bend = seen[bend].n_clusters if bend in seen else bend
    is_sharp, is_backed = elbow.values[bend] >= _SHARP, elbow.pick in indices

    groups = {k: each.n_groups for k, each in seen.items() if each.is_telling}
    n_groups = max(groups.values(), default=1)
    if n_groups > 1 and (n_groups >= n_at_bend or not (is_sharp or is_backed)):
        shown_at = min(k for k in groups if groups[k] == n_groups)
        finding = f"{n_groups} clusters stand apart from each other"
        count = _Count(n_groups, shown_at, finding, _doubt(n_groups, shown_at, curves, seen, top))
    elif n_at_bend > 1 and (is_sharp or n_groups > 1):
        doubt = "some of them touch" if bend in seen else "they are too many to examine one by one"
        count = _Count(n_at_bend, bend, f"The inertia bends at {n_at_bend} clusters", doubt)
    else:
        return Advice(
            _nearest(n_at_bend, elbow),
            "none",
            "No k gives separate clusters or a sharp elbow: the data has no distinct clusters, or "
            f"the range ({min(elbow.values)} to {top}) is too short to reach their number.",
        )
    return _word(count, _nearest(count.n, elbow), seen.get(count.shown_at))


def _nearest(n: int, curve: Curve) -> int:
    return min(curve.values, key=lambda k: abs(k - n))


def _doubt(
    n: int, shown_at: int, curves: Mapping[str, Curve], seen: Mapping[int, Separation], top: int
) -> str | None:
    """What keeps `n` separate groups from being a clear answer."""
    ratio = curves["elbow"].values.get(shown_at, math.nan)
    if ratio == math.inf:
        return "they are simply the data's distinct rows"
    if shown_at == top:
        return "that is at the top of the range, so the range may be too short"
    if seen[shown_at].n_clusters != n:
        return f"k-means shows them all only at k = {shown_at}"
    if math.isnan(ratio):
        return "the range lacks the evenly spaced k on both sides that would confirm it"
    if ratio < _VERY_SHARP:
        is_rising = top in (curve.pick for curve in curves.values())
        return "further clusters still gain much" + ", so the range may be too short" * is_rising
    return None


def _word(count: _Count, k: int, separation: Separation | None) -> Advice:
    clauses = [f"{count.finding}, but {count.doubt}" if count.doubt else count.finding]
    if separation and separation.stray_mass:
        clauses.append(
            f"that leaves out {separation.stray_mass:,.6g} stray row(s) that draw centres to "
            f"themselves, so remove those or use the labels for k = {count.shown_at}"
        )
    if k != count.n:
        clauses.append(f"{k} is the nearest k in the range")
    if clauses == [count.finding]:
        return Advice(k, "clear", f"{count.finding}, and further clusters gain little.")
    return Advice(k, "weak", f"{'; '.join(clauses)}.")
