"""One k, and how far to trust it. docs/criteria.md explains the rule."""

from collections.abc import Mapping, Sequence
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


def recommend(curves: Mapping[str, Curve], seen: Mapping[int, Separation], top: int) -> Advice:
    """`curves` are those of the default criteria, and `top` is the end of the range."""
    elbow, scored = curves["elbow"], list(curves["elbow"].values)
    indices = [curves[name].pick for name in ("calinski_harabasz", "davies_bouldin")]
    bend = elbow.pick or indices[0] or scored[0]
    is_sharp = elbow.values[bend] >= _SHARP
    is_backed = bend == elbow.pick and bend in indices
    n_at_bend = seen[bend].n_clusters if bend in seen else bend

    telling = {k: each for k, each in seen.items() if each.is_telling}
    n_groups = max((each.n_groups for each in telling.values()), default=1)
    if n_groups > 1 and (n_groups >= n_at_bend or not (is_sharp or is_backed)):
        shown_at = min(k for k, each in telling.items() if each.n_groups == n_groups)
        advice = _from_valleys(n_groups, shown_at, curves, seen, top)
    elif is_sharp and n_at_bend > 1:
        reason = f"The inertia bends sharply at {n_at_bend} clusters, but some of them touch."
        if bend not in seen:
            reason = (
                f"The inertia bends sharply at {bend} clusters, too many to examine one by one."
            )
        advice = Advice(n_at_bend, "weak", reason)
    elif n_groups > 1:
        reason = f"The elbow and an index agree on {n_at_bend} clusters, but some of them touch."
        advice = Advice(n_at_bend, "weak", reason)
    else:
        reason = (
            "No k gives separate clusters or a sharp elbow, so either the data has no distinct "
            f"clusters or the range, which ends at {top}, is too short."
        )
        advice = Advice(min(scored, key=lambda k: abs(k - n_at_bend)), "none", reason)
    return _within(advice, scored)


def _from_valleys(
    n: int, shown_at: int, curves: Mapping[str, Curve], seen: Mapping[int, Separation], top: int
) -> Advice:
    found, ratio = (
        f"{n} clusters stand apart from each other",
        curves["elbow"].values.get(n, 0),
    )
    if shown_at == top and ratio != float("inf"):
        return Advice(n, "weak", f"{found} at the top of the range, so the range may be too short.")
    if strays := seen[shown_at].stray_mass:
        return Advice(
            n,
            "weak",
            f"{found}, not counting {strays:,.6g} stray row(s) that draw centres to themselves; "
            f"remove those, or use the labels for k = {shown_at}.",
        )
    if shown_at != n:
        return Advice(n, "weak", f"{found}, though k-means shows them all only at k = {shown_at}.")
    if ratio >= _VERY_SHARP:
        return Advice(n, "clear", f"{found}, and further clusters gain little.")
    short = "; the range may be too short" if top in (each.pick for each in curves.values()) else ""
    return Advice(n, "weak", f"{found}, but further clusters still gain much{short}.")


def _within(advice: Advice, scored: Sequence[int]) -> Advice:
    if advice.k in scored:
        return advice
    nearest = min(scored, key=lambda k: abs(k - advice.k))
    reason = f"The data suggests {advice.k} clusters, and {nearest} is the nearest k in the range."
    return Advice(nearest, "weak", reason)
