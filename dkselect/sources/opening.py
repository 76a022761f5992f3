"""From a path or an object to the reader for it. Readers are imported only when needed."""

import os
import re
import sys
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dkselect.config import Data
from dkselect.errors import InputError, RunError, require, suggestion
from dkselect.sources.base import Dataset, Source
from dkselect.sources.cube import Cube, Variable, companion, feature_axes, sized
from dkselect.sources.labelled import check_alignment, open_xarray, xarray_variable
from dkselect.sources.npy import NpyArray
from dkselect.storage import Location, absolute

if TYPE_CHECKING:
    from dkselect.sources.tables import Table

MAX_FEATURES = 2**24


@dataclass(frozen=True)
class Precedent:
    """How a model's own data was read. New data is read likewise, unless settings say otherwise."""

    reading: dict[str, Any] = field(default_factory=dict)
    feature_names: tuple[str, ...] | None = None


def is_a(given: Any, module: str, *names: str) -> bool:
    """`isinstance` that imports nothing: no object can come from a module that is not loaded."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(given, tuple(getattr(loaded, x) for x in names))


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def is_delimited(given: Any) -> bool:
    pattern = r"(?i)\.(csv|tsv|tab|txt)(\.(gz|bz2|xz))?$"
    return is_path(given) and bool(re.search(pattern, os.fspath(given)))


def locate(path: Any, data: Data) -> Location:
    """The location of an input that exists."""
    location = Location(absolute(os.fspath(path)), data.storage_options)
    try:
        if location.exists() or location.url.startswith("http"):  # Web servers hide folders.
            return location
        location.fs.info(location.path)  # `exists` is also false where access is refused.
    except FileNotFoundError:
        pass
    except (InputError, RunError):
        raise
    except Exception as error:  # Each store's client has exceptions of its own.
        remedy = "the path" if location.is_local else "the URL and data.storage_options"
        raise InputError(f"Cannot reach {location}: {error}. Check {remedy}.") from None
    is_listable = location.is_local and os.path.isdir(location.parent.url)
    hint = suggestion(location.name, os.listdir(location.parent.url)) if is_listable else ""
    raise InputError(f"{location} does not exist. {hint if '?' in hint else 'Check the path.'}")


def _as_table(given: Any, scratch: Location) -> "Table | None":
    if is_a(given, "pandas", "DataFrame") or is_a(given, "dask.dataframe", "DataFrame"):
        from dkselect.sources.tables import DaskTable, PandasTable

        return DaskTable(given) if hasattr(given, "npartitions") else PandasTable(given)
    if not isinstance(given, Location):
        return None
    if is_delimited(given.url):
        require("pyarrow", "tables", given.name)
        from dkselect.sources.csv_file import CsvTable

        return CsvTable(given, scratch)
    if given.name.lower().endswith((".parquet", ".parq", ".pq")) or _holds_parquet(given):
        require("pyarrow", "tables", given.name)
        from dkselect.sources.parquet import ParquetTable

        return ParquetTable(given)
    return None


def _holds_parquet(folder: Location) -> bool:
    if folder.name.lower().endswith((".zarr", ".zip", ".npy")):
        return False
    if any((folder / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return False
    pattern = re.compile(r"(?i)\.(parquet|parq|pq)$")
    walk = folder.fs.walk(folder.path, maxdepth=4)
    return any(pattern.search(name) for _, _, names in walk for name in names)


def _as_node(given: Any) -> Any:
    is_stored = isinstance(given, Location) and not given.name.lower().endswith(".npy")
    if not is_stored and not is_a(given, "zarr", "Array", "Group"):
        return None
    from dkselect.sources.zarr_store import Node, open_node

    return Node(open_node(given), given) if is_stored else Node.of(given)


def _as_variable(given: Any, name: str) -> Variable:
    if isinstance(given, Location):
        return Variable(str(given), NpyArray(given))
    if is_a(given, "xarray", "DataArray"):
        return xarray_variable(given, name)
    if is_a(given, "anndata", "AnnData"):
        raise InputError("Give an AnnData object's matrix, such as adata.X, or its Zarr store.")
    if is_a(given, "dask.dataframe", "Series"):
        given = given.to_dask_array(lengths=True)
    if is_a(given, "dask.array", "Array"):
        if not isinstance(given._meta, np.ndarray):
            raise InputError(f"{name} has chunks of {type(given._meta)}. Give NumPy chunks.")
        return Variable(name, sized(given))
    try:
        array = given if isinstance(given, np.ndarray) else np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name} is not rectangular ({error}). Give rows of one length.") from None
    return Variable(name, array)


def open_dataset(
    given: Any,
    data: Data,
    scratch: Location,
    sample_weight: Any = None,
    precedent: Precedent | None = None,
) -> Dataset:
    """Open a path or an object. A CSV file is converted into `scratch`."""
    if is_path(given):
        given = locate(given, data)
    if data.weights and sample_weight is not None:
        raise InputError("Both weights and sample_weight are given. Give one.")
    if data.weights and (os.path.isabs(data.weights) or "://" in data.weights):
        sample_weight, data = data.weights, data.model_copy(update={"weights": None})
    dataset = _open_features(given, data, scratch, precedent or Precedent())
    layout = dataset.layout
    if sample_weight is not None:
        weights = open_column(sample_weight, "sample_weight", dataset, data, scratch)
        dataset = replace(dataset, weights=weights)
    if data.weights and dataset.weights is None:
        raise InputError(
            f"data.weights is {data.weights}, but {layout.name} has no columns or other arrays. "
            "Give the path of a .zarr or .npy array, or in Python sample_weight."
        )
    if data.id and not dataset.is_table:
        raise InputError(f"{layout.name} is no table, so it has no id column. Remove data.id.")
    if not layout.n_rows or not 0 < layout.n_features <= MAX_FEATURES:
        raise InputError(
            f"{layout.name} has {layout.n_rows:,} rows of {layout.n_features:,} features. "
            f"Give at least one row, and from 1 to {MAX_FEATURES:,} features."
        )
    return dataset


def _open_features(given: Any, data: Data, scratch: Location, precedent: Precedent) -> Dataset:
    def filled(**defaults: Any) -> Data:
        return data.model_copy(
            update={k: v for k, v in defaults.items() if getattr(data, k) is None}
        )

    earlier = precedent.reading
    if table := _as_table(given, scratch):
        from dkselect.sources.tables import open_table

        origin = "data.features" if data.features else "the model"
        id_name = earlier.get("id") if earlier.get("id") in table.head else None
        return open_table(table, filled(features=precedent.feature_names, id=id_name), origin)
    if is_a(given, "scipy.sparse", "sparray", "spmatrix"):
        from dkselect.sources.sparse import open_scipy

        return open_scipy(given, data)
    node = _as_node(given)
    usual = {key: earlier[key] for key in ("features", "array") if key in earlier}
    while usual:
        try:
            return _open_array(given, node, filled(**usual))
        except InputError:  # This input is laid out otherwise.
            usual.popitem()
    return _open_array(given, node, data)


def _open_array(given: Any, node: Any, data: Data) -> Dataset:
    if node:
        from dkselect.sources.zarr_dataset import open_zarr

        return open_zarr(node, data)
    if is_a(given, "xarray", "DataArray", "Dataset"):
        return open_xarray(given, data)
    variable = _as_variable(given, "The array")
    if data.array:
        raise InputError(f"{variable.name} is a single array. Remove data.array.")
    if isinstance(variable.data, np.ndarray) and variable.data.dtype == object:
        variable = replace(variable, data=_unboxed(variable.data))
    axes = feature_axes([variable], data.features, variable.name)
    return Dataset(Cube(variable.name, [variable], axes), reading={"features": axes})


def _unboxed(array: np.ndarray) -> np.ndarray:
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The array holds more than numbers ({error}). Convert it.") from None


def open_column(
    given: Any, name: str, rows: Dataset, data: Data, scratch: Location, as_floats: bool = True
) -> Source:
    """A source with one value for each of `rows`: weights, or (not as floats) labels."""
    if is_path(given):
        given = locate(given, data)
    if table := _as_table(given, scratch):
        from dkselect.sources.tables import single_column

        return single_column(table, rows, as_floats)
    if node := _as_node(given):
        from dkselect.sources.zarr_dataset import stored_column, stored_coordinates

        node = stored_column(node)
        variable = node.variable(data)
        coordinates = stored_coordinates(node, variable.dims)
    else:
        variable = _as_variable(given, name)
        coordinates = given if is_a(given, "xarray", "DataArray") else None
    check_alignment(variable.name, coordinates, rows)
    return companion(variable, rows.layout, as_floats)
