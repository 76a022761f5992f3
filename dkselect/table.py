"""The table of results: a row for each k."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dkselect.criteria.base import Curve
from dkselect.fit.refine import Fits
from dkselect.statistics.clusters import Clusters


def tabulate(
    ks: Sequence[int], fits: Fits, clusters: Mapping[int, Clusters], curves: Mapping[str, Curve]
) -> pd.DataFrame:
    """A k that has no score keeps its row, with NaN."""

    def column(values: Mapping[int, float], absent: float = np.nan) -> np.ndarray:
        return np.array([values.get(k, absent) for k in ks])

    columns = {
        "inertia": column({k: each.inertia for k, each in clusters.items()}),
        "between_ss": column({k: each.between_ss for k, each in clusters.items()}),
    }
    for name, curve in curves.items():
        columns[name] = column(curve.values)
        if curve.errors is not None:
            columns[f"{name}_se"] = column(curve.errors)
    smallest = column({k: each.mass.min() for k, each in clusters.items()}, 0)
    is_count = (smallest == smallest.round()).all() and smallest.max() < 2**53
    columns["smallest_cluster"] = smallest.astype(np.int64) if is_count else smallest
    columns["n_iter"] = column({k: fit.n_iter for k, fit in fits.items()}, 0)
    columns["converged"] = column({k: fit.converged for k, fit in fits.items()}, False)
    return pd.DataFrame(columns, pd.Index(np.array(ks), name="k"), copy=False)
