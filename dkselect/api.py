"""`select_k`: the sweep as a function."""

import os
from collections.abc import Iterable
from typing import Any

from dkselect.cluster.here import blocks_here
from dkselect.config_file import load_config
from dkselect.selection import Selection
from dkselect.sources.opening import is_path, open_dataset
from dkselect.storage import Location, absolute, temporary_folder
from dkselect.sweep import Sweep, check_job


def select_k(
    X: Any,
    k: Iterable[int] | str = range(2, 11),
    *,
    seed: int = 0,
    criteria: Iterable[str] | str | None = None,
    method: str = "fused",
    memory: int | str | None = None,
    sample_weight: Any = None,
    **data: Any,
) -> Selection:
    """Fit k-means for each k, score the fits over all rows, and recommend one.

    The work runs on the current Dask client if there is one, and otherwise on threads.

    Parameters
    ----------
    X : array, DataFrame, xarray object, sparse matrix or path
        Rows by features, from NumPy, Dask, Zarr, pandas, xarray or SciPy. It is never changed.
    k : iterable of int, or str
        The numbers of clusters to try, such as ``range(2, 21)`` or ``"2..20"``.
    seed : int
        The same seed gives the same bits, on any number of workers.
    criteria : list of str, or "all"
        By default davies_bouldin, calinski_harabasz and elbow.
    method : "fused" or "dask_ml"
    memory : int or str
        The budget, such as "4GB", of this process or of each worker. Larger data is streamed.
    sample_weight : array with a value for each row
        Frequencies: a weight of 3 counts as three rows.
    **data
        The keys of the configuration's `data` section: array, features, id, weights, missing,
        scale, absent_chunks and storage_options.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(n_samples=500, centers=4, random_state=42)
    >>> select_k(X, k=range(2, 11)).choices
    {'davies_bouldin': 4, 'calinski_harabasz': 4, 'elbow': 4}
    """
    if sample_weight is None and not is_path(data.get("weights", "")):
        sample_weight = data.pop("weights")  # an array, which no configuration can hold
    settings = {"k": k, "seed": seed, "criteria": criteria, "fit.method": method}
    source = {"path": X if is_path(X) else None} | data
    config = load_config(None, settings | {"cluster.memory": memory, "data": source})
    with temporary_folder() as scratch:
        dataset = open_dataset(X, config.data, scratch, sample_weight)
        check_job(dataset, config)
        blocks = blocks_here(dataset, config.data, config.k, config.cluster.memory)
        return Selection.of(Sweep(blocks, config).run())


def load(path: str | os.PathLike[str], storage_options: dict[str, Any] | None = None) -> Selection:
    """Open a results folder."""
    from dkselect.outputs.files import read_result

    location = Location(absolute(os.fspath(path)), storage_options or {})
    return Selection.of(read_result(location))
