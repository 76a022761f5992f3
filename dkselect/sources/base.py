"""What every format provides: rows at positions, and tasks that read regions of them."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dkselect.errors import InputError
from dkselect.storage import Location

Grid: TypeAlias = tuple[tuple[int, ...], ...]  # for each dimension, the lengths of its pieces
Region: TypeAlias = tuple[slice, ...]


def regions(grid: Grid) -> list[Region]:
    """The cells of a grid, in C order."""
    edges = (itertools.accumulate(lengths, initial=0) for lengths in grid)
    return list(itertools.product(*([slice(*x) for x in itertools.pairwise(e)] for e in edges)))


def region_shape(region: Region) -> tuple[int, ...]:
    return tuple(piece.stop - piece.start for piece in region)


def float_type(dtype: Any, place: str) -> np.dtype:
    """The type in which values are held: float32 where that loses nothing, otherwise float64."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        raise InputError(
            f"{place} holds complex numbers ({dtype}). "
            "Store their real and imaginary parts as separate features."
        )
    if dtype.kind not in "biuf":
        what = "text" if dtype.kind in "SUT" else "values"
        raise InputError(f"{place} holds {what} of type {dtype}. Convert it to real numbers.")
    return np.dtype(np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64)


def turn_into(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Copy values that lie by columns into `rows`, a few at a time so that they stay in cache."""
    step = max(2**15 // values.shape[1], 64)
    for start in range(0, len(values), step):
        rows[start : start + step] = values[start : start + step].copy("K")
    return rows


class Slab(NamedTuple):
    """The values of a region, and how many of its chunks were absent and so read as missing."""

    values: Any
    n_absent: int = 0


class Reads(NamedTuple):
    """For each region, a task that gives its `Slab`; and the graph that these tasks refer to."""

    tasks: list[Any]
    graph: dict[Any, Any]


@dataclass(frozen=True)
class Layout:
    """What rows and features are called: all that a worker needs to word an error."""

    name: str
    shape: tuple[int, ...]  # of the rows' positions: (n,) for a table, (y, x) for a raster
    n_features: int
    dims: tuple[str, ...] | None = None
    feature_names: tuple[str, ...] | None = None

    @property
    def n_rows(self) -> int:
        return math.prod(self.shape)

    def row(self, position: int) -> str:
        if len(self.shape) == 1:
            return f"row {position}"
        index = [int(i) for i in np.unravel_index(position, self.shape)]
        named = [f"{dim}={i}" for dim, i in zip(self.dims or (), index, strict=False)]
        return f"position ({', '.join(named or map(str, index))})"

    def feature(self, index: int) -> str:
        return self.feature_names[index] if self.feature_names else f"column {index}"


class Source(ABC):
    """A matrix of rows by features, wherever it is stored."""

    layout: Layout
    dtype: np.dtype
    # For each dimension, what is cheap to read alone: a chunk's length, or each piece's length.
    units: tuple[int | tuple[int, ...], ...]
    files: tuple[Location, ...] = ()
    is_sparse = False
    is_in_memory = False

    @property
    def values_per_row(self) -> float:
        return self.layout.n_features

    @abstractmethod
    def reads(self, grid: Grid) -> Reads:
        """Tasks whose slabs have the shape (rows of the region in C order, features)."""


@dataclass(frozen=True)
class Dataset:
    """The features, with whatever else is known of each row."""

    features: Source
    weights: Source | None = None
    ids: Source | None = None  # a table's id column
    labels: Source | None = None  # made elsewhere, to be scored
    is_table: bool = False
    left_out: tuple[str, ...] = ()  # a table's other columns
    # Settings of `data` that this input needed, and that input for `predict` may need too.
    reading: dict[str, Any] = field(default_factory=dict)
    # Gives an xarray Dataset of the rows' coordinates; a function, since few runs need them.
    coordinates: Callable[[], Any] | None = None

    @property
    def layout(self) -> Layout:
        return self.features.layout

    @property
    def files(self) -> list[Location]:
        return [*self.features.files, *(self.weights.files if self.weights else ())]
