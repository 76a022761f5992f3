"""Arrays of any number of dimensions as rows: some axes hold the features, the others positions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.task_spec import Task, TaskRef

from dkselect.errors import InputError, listing, suggestion
from dkselect.sources.base import Dataset, Grid, Layout, Reads, Slab, Source, float_type, regions

_RASTER_DIMS = ({"x", "y"}, {"lat", "lon"}, {"latitude", "longitude"})


@dataclass(frozen=True)
class Variable:
    """One array of a cube."""

    name: str
    data: Any  # a Dask array, or anything with `shape` and `dtype` that can be sliced
    dims: tuple[str, ...] | None = None

    @property
    def axes(self) -> tuple[str | int, ...]:
        """The dimensions' names, or for want of names their numbers."""
        return self.dims or tuple(range(len(self.data.shape)))

    @property
    def sizes(self) -> dict[str | int, int]:
        return dict(zip(self.axes, self.data.shape, strict=True))

    @property
    def units(self) -> dict[str | int, Any]:
        chunks = getattr(self.data, "chunks", None) or (1,) * len(self.axes)
        return dict(zip(self.axes, chunks, strict=True))

    def describe(self) -> str:
        return listing(f"{axis} ({size:,})" for axis, size in self.sizes.items())

    def pieces(self, grid: dict[str | int, tuple[int, ...]]) -> Reads:
        """Each cell of `grid`, whole along the other axes; in the order of this variable's axes."""
        chunks = tuple(grid.get(axis, (size,)) for axis, size in self.sizes.items())
        if is_dask_collection(self.data):
            cells = self.data.rechunk(chunks, method="tasks")
            graph = cells.__dask_optimize__(cells.__dask_graph__(), cells.__dask_keys__())
            indices = np.ndindex(*cells.numblocks)
            return Reads([TaskRef((cells.name, *index)) for index in indices], dict(graph))
        if isinstance(self.data, np.ndarray):  # A task then carries its own view, not the whole.
            return Reads([self.data[region] for region in regions(chunks)], {})
        return Reads([Task(None, self.data.__getitem__, region) for region in regions(chunks)], {})


def sized(array: Any) -> Any:
    """A Dask array whose chunks' lengths are known."""
    return array.copy().compute_chunk_sizes() if math.isnan(sum(array.shape)) else array


def feature_axes(
    variables: Sequence[Variable], wanted: Sequence[int | str] | None, place: str
) -> list[str | int]:
    """The axes that `data.features` names, or the last one where that is plain."""
    first = max(variables, key=lambda variable: len(variable.axes))
    if wanted is None:
        if len(variables) > 1:
            return [axis for axis in first.axes if any(axis not in v.axes for v in variables)]
        if len(first.axes) == 2 and {str(axis).lower() for axis in first.axes} not in _RASTER_DIMS:
            return [first.axes[1]]
        if len(first.axes) < 2:
            raise InputError(
                f"{place} has the shape {first.data.shape}, not rows by features. "
                "If each value is a row, reshape it to (-1, 1) or use --set data.features=[]"
            )
        raise InputError(
            f"{place} has the dimensions {first.describe()}. Say which hold the features, as in "
            f"--set data.features={min(first.sizes, key=first.sizes.__getitem__)} "
            "(or [] if each value is a row)"
        )
    known = list(dict.fromkeys(axis for variable in variables for axis in variable.axes))
    numbered = dict(enumerate(first.axes)) | dict(enumerate(first.axes, -len(first.axes)))
    axes = [numbered.get(axis, axis) if isinstance(axis, int) else axis for axis in wanted]
    for axis in axes:
        if axis not in known:
            raise InputError(
                f"data.features has {axis!r}, but the dimensions of {place} are "
                f"{first.describe()}. {suggestion(axis, known)}"
            )
    return axes


class Cube(Source):
    """Variables side by side. With `as_floats` false, the values keep their type."""

    def __init__(
        self,
        name: str,
        variables: Sequence[Variable],
        features: Sequence[str | int],
        feature_names: tuple[str, ...] | None = None,
        as_floats: bool = True,
    ) -> None:
        self.variables = variables
        first = variables[0]
        self.sizes = {axis: n for axis, n in first.sizes.items() if axis not in features}
        for variable in variables:
            if {a: n for a, n in variable.sizes.items() if a not in features} != self.sizes:
                raise InputError(
                    f"{name}: {first.name} has the dimensions {first.describe()}, but "
                    f"{variable.name} has {variable.describe()}. Choose variables on one grid."
                )
        if not self.sizes:
            raise InputError(f"data.features leaves {name} no dimension for the rows. Name fewer.")
        self.features = list(dict.fromkeys(features))
        widths = [math.prod(v.sizes.get(axis, 1) for axis in self.features) for v in variables]
        dims = tuple(map(str, self.sizes)) if first.dims else None
        self.layout = Layout(name, tuple(self.sizes.values()), sum(widths), dims, feature_names)
        dtypes = [float_type(v.data.dtype, name) if as_floats else v.data.dtype for v in variables]
        self.dtype = np.result_type(*dtypes)
        self.units = tuple(first.units[axis] for axis in self.sizes)
        self.files = tuple(v.data.location for v in variables if hasattr(v.data, "location"))
        self.is_in_memory = all(isinstance(variable.data, np.ndarray) for variable in variables)

    def reads(self, grid: Grid) -> Reads:
        columns, orders = [], []
        graph: dict[Any, Any] = {}
        for variable in self.variables:
            pieces = variable.pieces(dict(zip(self.sizes, grid, strict=True)))
            # Number the variable's cells in the order of the cube's axes, which may be another.
            own = [axis for axis in variable.axes if axis in self.sizes]
            counts = dict(zip(self.sizes, map(len, grid), strict=True))
            numbers = np.arange(len(pieces.tasks)).reshape([counts[axis] for axis in own])
            numbers = numbers.transpose([own.index(axis) for axis in self.sizes])
            columns.append([pieces.tasks[number] for number in numbers.flat])
            axes = [axis for axis in (*self.sizes, *self.features) if axis in variable.axes]
            orders.append([variable.axes.index(axis) for axis in axes])
            graph |= pieces.graph
        cells = zip(*columns, strict=True)
        return Reads([Task(None, _flatten, orders, len(grid), *cell) for cell in cells], graph)


def _flatten(orders: list[list[int]], n_row_axes: int, *pieces: Any) -> Slab:
    """Rows from one cell of each variable. Done to whole arrays, this would make huge chunks."""
    slabs = [piece if isinstance(piece, Slab) else Slab(piece) for piece in pieces]
    matrices = []
    for (values, _), order in zip(slabs, orders, strict=True):
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float_type(values.dtype, "The array")), np.nan)
        turned = np.asarray(values).transpose(order)
        matrices.append(turned.reshape(math.prod(turned.shape[:n_row_axes]), -1))
    # Joining whole columns is quick, and a block turns its own rows while they are in cache.
    joined = matrices[0] if len(matrices) == 1 else np.concatenate([m.T for m in matrices]).T
    return Slab(joined, sum(slab.n_absent for slab in slabs))


def companion(variable: Variable, rows: Layout, as_floats: bool = True) -> Cube:
    """A source with one value for each of `rows`, such as weights."""
    if variable.dims and rows.dims and set(variable.dims) == set(rows.dims):
        cube = Cube(variable.name, [variable], [], as_floats=as_floats)
        cube.sizes = {dim: cube.sizes[dim] for dim in rows.dims}
    else:
        extra = [axis for axis in variable.axes[len(rows.shape) :] if variable.sizes[axis] == 1]
        cube = Cube(variable.name, [variable], extra, as_floats=as_floats)
    if tuple(cube.sizes.values()) != rows.shape:
        raise InputError(
            f"{variable.name} has the shape {variable.data.shape}, but the rows of {rows.name} "
            f"have {rows.shape}. Give one value for each row."
        )
    return cube


def in_memory(rows: np.ndarray, weights: np.ndarray) -> Dataset:
    features = Cube("The array", [Variable("rows", rows)], [1])
    return Dataset(features, companion(Variable("weights", weights), features.layout))
