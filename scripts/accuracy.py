"""How often each criterion, and the recommendation, finds the true number of clusters.

The rule was developed on seed 7, so report on any other:  python scripts/accuracy.py --seed 2027
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from families import FAMILIES
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, davies_bouldin_score

import dkselect

KS = range(2, 31)


def loop_picks(rows: np.ndarray) -> dict[str, int]:
    labels = {k: KMeans(k, random_state=42).fit_predict(rows) for k in KS}
    return {
        "loop DB": min(KS, key=lambda k: davies_bouldin_score(rows, labels[k])),
        "loop CH": max(KS, key=lambda k: calinski_harabasz_score(rows, labels[k])),
    }


def trial(rows: np.ndarray, k: int, options: argparse.Namespace) -> dict[str, Any]:
    selection = dkselect.select_k(rows, KS, criteria="all" if options.all else None)
    picks = (loop_picks(rows) if options.loop else {}) | selection.choices
    is_right = selection.recommended == k if k > 1 else selection.confidence == "none"
    is_clear = selection.confidence == "clear"
    outcome = {name: pick == k for name, pick in picks.items()} | {
        "recommended": is_right,
        "clear": is_clear,
        "right when clear": is_right if is_clear else np.nan,
    }
    if k >= 6:
        short = dkselect.select_k(rows, range(2, 2 * k // 3 + 1))
        is_said = "too short" in " ".join([short.reason, *short.warnings])
        outcome["short range seen"] = is_said and short.confidence != "clear"
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"of: {', '.join(FAMILIES)}")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--cases", type=int, default=10, help="a family; 10 times for mixtures")
    parser.add_argument("--all", action="store_true", help="every criterion, not the default ones")
    parser.add_argument("--no-loop", dest="loop", action="store_false", help="skip scikit-learn")
    options = parser.parse_args()
    outcomes = [
        {"family": name} | trial(*FAMILIES[name](np.random.default_rng([options.seed, i])), options)
        for name in options.families or FAMILIES
        for i in range(options.cases * (10 if name == "mixtures" else 1))
    ]
    table = pd.DataFrame(outcomes).set_index("family").astype(float)
    shares = table.groupby("family", sort=False).mean()
    shares.loc["all"] = table.mean()
    print("Percent of cases; with no clusters, right means k = 1 or no confidence.\n")
    print((100 * shares).to_string(float_format="{:.0f}".format, na_rep="-"))


if __name__ == "__main__":
    main()
