"""Sparse matrices: SciPy's, and CSR groups in Zarr as AnnData writes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from dask.task_spec import Task

from dkselect.config import Data
from dkselect.errors import InputError
from dkselect.sources.base import Dataset, Grid, Layout, Reads, Slab, Source, float_type, regions
from dkselect.sources.zarr_array import ZarrArray


class Csr(Source):
    """`task_for` gives the task that reads a slice of the rows."""

    is_sparse = True
    units = (1,)

    def __init__(
        self, layout: Layout, dtype: Any, n_entries: int, task_for: Callable[[slice], Task]
    ) -> None:
        self.layout, self.dtype = layout, float_type(dtype, layout.name)
        self._n_entries, self._task_for = n_entries, task_for

    @property
    def values_per_row(self) -> float:
        return 1 + 2 * self._n_entries / max(self.layout.n_rows, 1)  # each entry has an index

    def reads(self, grid: Grid) -> Reads:
        return Reads([self._task_for(rows) for (rows,) in regions(grid)], {})


def _dataset(source: Csr, data: Data) -> Dataset:
    if data.features not in (None, [1], [-1]):
        raise InputError("The features of a sparse matrix are its columns. Remove data.features.")
    return Dataset(source)


def _rows(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, layout: Layout) -> Slab:
    data = data.astype(float_type(data.dtype, layout.name), copy=False)
    try:
        shape = (len(indptr) - 1, layout.n_features)
        matrix = scipy.sparse.csr_array((data, indices, indptr - indptr[0]), shape)
        matrix.check_format()  # The kernels trust the indices.
    except ValueError as error:
        raise InputError(
            f"{layout.name} is no valid CSR matrix: {error}. Write it again."
        ) from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return Slab(matrix)


def open_scipy(given: Any, data: Data) -> Dataset:
    if given.ndim != 2:
        raise InputError(f"The sparse array has the shape {given.shape}. Make it rows by features.")
    matrix, layout = given.tocsr(), Layout("The sparse matrix", given.shape[:1], given.shape[1])

    def task_for(rows: slice) -> Task:
        indptr = matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Task(None, _rows, matrix.data[entries], matrix.indices[entries], indptr, layout)

    source = Csr(layout, matrix.dtype, matrix.nnz, task_for)
    source.is_in_memory = True
    return _dataset(source, data)


def _read(
    values: ZarrArray, indices: ZarrArray, indptr: ZarrArray, rows: slice, layout: Layout
) -> Slab:
    starts = indptr[(slice(rows.start, rows.stop + 1),)].values
    entries = (slice(int(starts[0]), int(starts[-1])),)
    return _rows(values[entries].values, indices[entries].values, starts, layout)


def stored_csr(name: str, shape: Any, parts: dict[str, ZarrArray], data: Data) -> Dataset:
    values, indices, indptr = parts["data"], parts["indices"], parts["indptr"]
    layout = Layout(name, (shape[0],), shape[1])
    source = Csr(
        layout,
        values.dtype,
        values.shape[0],
        lambda rows: Task(None, _read, values, indices, indptr, rows, layout),
    )
    source.files = (values.location, indices.location, indptr.location)
    return _dataset(source, data)
