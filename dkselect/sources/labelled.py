"""Cubes whose dimensions have names and coordinates: xarray's objects, and what it stores."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dkselect.config import Data
from dkselect.errors import InputError, listing, suggestion
from dkselect.sources.base import Dataset
from dkselect.sources.cube import Cube, Variable, companion, feature_axes, sized

_GEOREFERENCE = ("crs", "crs_wkt", "transform", "_CRS", "GeoTransform")


def declared_nodata(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The CF attribute for the nodata value that raster tools declare in their own way."""
    nodata = attributes.get("nodata", next(iter(np.ravel(attributes.get("nodatavals", []))), None))
    is_new = isinstance(nodata, numbers.Real) and not math.isnan(nodata)
    return {"missing_value": nodata} if is_new and "missing_value" not in attributes else {}


def split_features(
    data: Data, variables: Callable[[], Iterable[str]]
) -> tuple[list[str], list[int | str] | None]:
    """The variables and the dimensions that the settings name; `features` may list both."""
    if not data.features:
        return data.array or [], data.features
    known = set(variables())
    names = [*(data.array or []), *(str(x) for x in data.features if x in known)]
    dims = [x for x in data.features if x not in known]
    return list(dict.fromkeys(names)), dims if dims or len(names) == 1 else None


def feature_names(
    variables: Sequence[Variable],
    axes: Sequence[str | int],
    labels_along: Callable[[str | int], Any],
) -> tuple[str, ...] | None:
    """Names such as ``red`` or ``ndvi/2024-06-01``, unless the data gives features none."""
    labels = {axis: labels_along(axis) for axis in axes}
    if len(variables) == 1 and all(each is None for each in labels.values()):
        is_the_feature = not axes and variables[0].dims and variables[0].name
        return (variables[0].name,) if is_the_feature else None
    names: list[str] = []
    for variable in variables:
        parts = [[variable.name]] if len(variables) > 1 else []
        for axis in filter(variable.axes.__contains__, labels):
            along = range(variable.sizes[axis]) if labels[axis] is None else labels[axis]
            parts.append([_label(each) for each in along])
        names += map("/".join, itertools.product(*parts))
    return tuple(names) if len(set(names)) == len(names) else None


def _label(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's'):g}s"
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def row_coordinates(whole: Any, name: str, dims: Sequence[str]) -> Any:
    """An xarray Dataset of the coordinates and georeferencing of a variable's rows.

    Its `grid_mapping` attribute, if any, belongs on whatever is stored beside them.
    """
    variable = whole[name]
    mapping = variable.attrs.get("grid_mapping") or variable.encoding.get("grid_mapping")
    bounds = [coordinate.attrs.get("bounds") for coordinate in variable.coords.values()]
    whole = whole.set_coords([x for x in (mapping, "spatial_ref", *bounds) if x in whole.variables])
    on_rows = [key for key, coordinate in whole.coords.items() if set(coordinate.dims) <= set(dims)]
    on_rows += [x for key in on_rows if (x := whole[key].attrs.get("bounds")) in whole.coords]
    frame = whole.coords.to_dataset()
    frame = frame.drop_vars([key for key in frame.coords if key not in on_rows or key == "labels"])
    attributes = (whole.attrs | variable.attrs).items()
    frame.attrs = {k: v for k, v in attributes if k in _GEOREFERENCE or k.startswith("proj:")}
    return frame.assign_attrs({"grid_mapping": mapping} if mapping in frame.coords else {})


def xarray_variable(array: Any, name: str) -> Variable:
    if array.chunks:
        data = sized(array.data)
    else:  # What a file still holds is read region by region.
        data = array.values if array.variable._in_memory else _Lazy(array.variable)
    return Variable(name, data, tuple(map(str, array.dims)))


class _Lazy:
    def __init__(self, variable: Any) -> None:
        self.variable, self.shape, self.dtype = variable, variable.shape, variable.dtype
        stored = variable.encoding.get("preferred_chunks", {})
        self.chunks = tuple(stored.get(dim, 1) for dim in variable.dims)

    def __getitem__(self, region: Any) -> np.ndarray:
        return self.variable[region].values


def open_xarray(given: Any, data: Data) -> Dataset:
    """The dataset that `data` picks out of a DataArray or an xarray Dataset."""
    import xarray

    name = f"The {type(given).__name__}"
    if isinstance(given, xarray.DataArray):
        given = given.to_dataset(name=given.name if given.name not in (None, *given.coords) else "")
    given = given.copy()
    for each in given.data_vars.values():
        each.attrs.update(declared_nodata(each.attrs))
    whole = xarray.decode_cf(given, decode_times=False, decode_coords=False, decode_timedelta=False)
    helpers = {data.weights, *(each.attrs.get("bounds") for each in whole.coords.values())}
    usable: list[Any] = [
        key for key, each in whole.data_vars.items() if each.ndim and key not in helpers
    ]
    names, wanted = split_features(data, lambda: usable)
    if not names and len(usable) != 1:
        raise InputError(
            f"{name} has {len(usable)} variables ({listing(usable)}). "
            "Choose one with array=, or several with features=[...]."
        )
    names = names or usable
    for key in (*names, data.weights):
        if key is not None and key not in whole.variables:
            raise InputError(f"{name} has no {key}. {suggestion(key, whole.variables)}")
    packed = {"_FillValue", "missing_value", "scale_factor", "add_offset"}
    arrays = {key: (given if packed.isdisjoint(given[key].attrs) else whole)[key] for key in names}
    variables = [xarray_variable(array, str(key)) for key, array in arrays.items()]
    axes = feature_axes(variables, wanted, name)
    labels = feature_names(
        variables, axes, lambda x: whole[x].values if x in whole.coords else None
    )
    cube = Cube(name, variables, axes, labels)
    weights = data.weights and xarray_variable(whole[data.weights], data.weights)
    return Dataset(
        cube,
        weights=companion(weights, cube.layout) if weights else None,
        reading={"features": axes} | ({"array": names} if len(usable) > 1 else {}),
        coordinates=lambda: row_coordinates(given, names[0], cube.layout.dims or ()),
    )


def check_alignment(name: str, column: Any, rows: Dataset) -> None:
    """Values go with rows by position, so where both have coordinates, those must agree."""
    frame = rows.coordinates() if rows.coordinates and column is not None else None
    if frame is None:
        return
    for dim in frame.indexes.keys() & column.indexes.keys():
        ours, theirs = frame.indexes[dim], column.indexes[dim]
        if ours.dtype.kind == theirs.dtype.kind and not ours.equals(theirs):
            raise InputError(
                f"{name} and {rows.layout.name} have different {dim} coordinates, or another "
                "order of them. Align the two first, say with reindex_like."
            )
