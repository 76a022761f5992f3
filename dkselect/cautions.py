"""Warnings about a table of results."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dkselect.errors import listing
from dkselect.statistics.clusters import is_tiny


def cautions(
    table: pd.DataFrame,
    choices: Mapping[str, int | None],
    recommended: int,
    total: float,
    method: str,
) -> list[str]:
    found = []
    picks = {name: k for name, k in choices.items() if k is not None}
    if len(set(picks.values())) > 1:
        each = ", ".join(f"{name} picks {k}" for name, k in picks.items())
        found.append(f"The criteria disagree: {each}. Compare their curves.")
    top = table.index[-1]
    at_top = [name for name, k in picks.items() if k == top]
    if at_top and len(table) > 1 and table["inertia"][top] > 0:
        found.append(
            f"The pick of {' and '.join(at_top)} is at the top of the range (k = {top}), so the "
            "range may be too short. Extend it."
        )
    smallest = table["smallest_cluster"]
    picked = sorted({recommended, *picks.values()} - {1})
    if tiny := [k for k in picked if is_tiny(smallest[k], total, k)]:
        each = listing(f"{smallest[k]:,.6g} at k = {k}" for k in tiny)
        found.append(
            f"The smallest cluster is tiny (of {total:,.10g} rows, {each}). "
            "It may be a few outliers, which flatter the indices."
        )
    ks, is_scored = table.index.to_numpy(), ~np.isnan(table["inertia"].to_numpy())
    if unsettled := ks[is_scored & ~table["converged"].to_numpy()].tolist():
        found.append(
            f"The fit did not converge for k = {listing(unsettled)}. Its scores are exact for the "
            "labels that it reached, but better centres may exist."
        )
    if unscored := ks[~is_scored].tolist():
        cause = "dask-ml left a cluster empty, or " if method == "dask_ml" else ""
        found.append(
            f"No score for k = {listing(unscored)}: {cause}there are too few distinct rows."
        )
    return found
