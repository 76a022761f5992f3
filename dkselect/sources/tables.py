"""Tables as rows: what Parquet, CSV and DataFrames share, and the DataFrames themselves."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import Task, TaskRef

from dkselect.config import Data
from dkselect.errors import InputError
from dkselect.sources.base import (
    Dataset,
    Grid,
    Layout,
    Reads,
    Slab,
    Source,
    float_type,
    regions,
    turn_into,
)
from dkselect.sources.columns import HEAD_ROWS, as_numbers, choose_columns, find_column, is_text
from dkselect.storage import Location


class Table(ABC):
    """Pieces of rows, each of which a task can give as DataFrames with text for column names."""

    name: str
    head: pd.DataFrame
    lengths: tuple[int, ...]
    files: tuple[Location, ...] = ()
    index_names: Sequence[str] = ()  # columns that were an index, and so are no features
    is_in_memory = False

    @abstractmethod
    def piece(self, index: int, rows: slice, columns: Sequence[str]) -> Task:
        """The task for some rows and columns of one piece; it gives an iterable of frames."""

    def graph(self) -> dict[Any, Any]:
        return {}

    def prepared(self, numbers: Sequence[str], verbatim: Sequence[str]) -> "Table":
        """A table from which these columns can be read in pieces."""
        return self


class TableColumns(Source):
    """Some columns of a table as floats; or one `verbatim`, as a Series."""

    def __init__(self, table: Table, columns: Sequence[str], verbatim: bool = False) -> None:
        self.table, self.columns, self.verbatim = table, tuple(columns), verbatim
        self.layout = Layout(table.name, (sum(table.lengths),), len(columns), None, self.columns)
        kinds = [table.head[name].dtype for name in columns]
        kinds = [getattr(kind, "numpy_dtype", getattr(kind, "subtype", kind)) for kind in kinds]
        self.dtype = np.result_type(
            *{float_type(kind if kind.kind in "biuf" else float, table.name) for kind in kinds}
        )
        self.units = (1 if table.is_in_memory else table.lengths,)
        self.files, self.is_in_memory = table.files, table.is_in_memory

    def reads(self, grid: Grid) -> Reads:
        starts = np.cumsum([0, *self.table.lengths]).tolist()
        tasks = []
        for (rows,) in regions(grid):
            first, last = np.searchsorted(starts, [rows.start, rows.stop - 1], "right") - 1
            pieces = [
                self.table.piece(
                    i, slice(max(rows.start - starts[i], 0), rows.stop - starts[i]), self.columns
                )
                for i in range(first, last + 1)
                if self.table.lengths[i]
            ]
            if self.verbatim:
                tasks.append(Task(None, _series, *pieces))
            else:
                tasks.append(Task(None, _floats, self.layout, rows, self.dtype, *pieces))
        return Reads(tasks, self.table.graph())


def _series(*pieces: Iterable[pd.DataFrame]) -> Slab:
    columns = [frame.iloc[:, 0] for frame in itertools.chain(*pieces)]
    return Slab(pd.concat(columns, ignore_index=True))


def _floats(layout: Layout, rows: slice, dtype: np.dtype, *pieces: Iterable[pd.DataFrame]) -> Slab:
    values, n_filled = np.empty((rows.stop - rows.start, layout.n_features), dtype), 0
    for frame in itertools.chain(*pieces):
        some = _frame_values(frame, layout.name, rows.start + n_filled, dtype)
        if len(some) == len(values):
            return Slab(some)
        turn_into(values[n_filled : n_filled + len(some)], some)
        n_filled += len(some)
    return Slab(values)


def _frame_values(frame: pd.DataFrame, place: str, first_row: int, dtype: np.dtype) -> np.ndarray:
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes):
        return frame.to_numpy(dtype)
    columns = [
        as_numbers(column, first_row, place)
        if is_text(column)
        else column.to_numpy(dtype, na_value=np.nan)
        for _, column in frame.items()
    ]
    return np.array(columns, dtype).T


def _index_names(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """With text for column names, and with a named index among the columns."""
    if names := _index_names(frame):
        frame = frame.reset_index(names)
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def _cut(frame: pd.DataFrame, rows: slice, columns: Sequence[str]) -> list[pd.DataFrame]:
    is_as_it_is = list(frame.columns) == list(columns)
    return [frame.iloc[rows] if is_as_it_is else _plain(frame.iloc[rows])[list(columns)]]


class PandasTable(Table):
    name = "The DataFrame"
    is_in_memory = True

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.lengths = frame, (len(frame),)
        self.head, self.index_names = _plain(frame.head(HEAD_ROWS)), _index_names(frame)

    def piece(self, index: int, rows: slice, columns: Sequence[str]) -> Task:
        return Task(None, _cut, self.frame.iloc[rows], slice(None), columns)


class DaskTable(Table):
    name = "The DataFrame"

    def __init__(self, frame: Any) -> None:
        self.lengths = tuple(int(n) for n in frame.map_partitions(len).compute())
        self.partitions = frame.to_delayed()
        ends = itertools.accumulate(self.lengths)
        enough = next((i + 1 for i, end in enumerate(ends) if end >= HEAD_ROWS), len(self.lengths))
        head = frame.head(min(HEAD_ROWS, sum(self.lengths)), enough)
        self.head, self.index_names = _plain(head), _index_names(head)

    def piece(self, index: int, rows: slice, columns: Sequence[str]) -> Task:
        return Task(None, _cut, TaskRef(self.partitions[index].key), rows, columns)

    def graph(self) -> dict[Any, Any]:
        return dict(self.partitions[0].dask)


def open_table(table: Table, data: Data, origin: str = "data.features") -> Dataset:
    if data.array:
        raise InputError(f"{table.name} is a table, which has no arrays. Remove data.array.")
    if table.head.empty:
        raise InputError(f"{table.name} has no rows. Check the file.")
    columns = choose_columns(table.head, table.index_names, data, table.name, origin)
    weights, ids = ([name] if name else [] for name in (columns.weights, columns.id))
    table = table.prepared([*columns.features, *weights], ids)
    return Dataset(
        TableColumns(table, columns.features),
        weights=TableColumns(table, weights) if weights else None,
        ids=TableColumns(table, ids, verbatim=True) if ids else None,
        is_table=True,
        left_out=columns.left_out,
        reading={"id": columns.id} if ids else {},
    )


def single_column(table: Table, rows: Dataset, as_floats: bool) -> Source:
    """A table's only column, or the one named `label`, with a value for each of `rows`."""
    names, layout = list(table.head.columns), rows.layout
    name = names[0] if len(names) == 1 else find_column("label", names, "--labels", table.name)
    if table.name == layout.name and name in (layout.feature_names or ()):
        raise InputError(f"{name} would be a feature too. List the others in data.features.")
    if isinstance(rows.ids, TableColumns) and (id_name := rows.ids.columns[0]) in names:
        pairs = zip(table.head[id_name], rows.ids.table.head[id_name], strict=False)
        if (
            row := next((i for i, (a, b) in enumerate(pairs) if str(a) != str(b)), None)
        ) is not None:
            raise InputError(
                f"{table.name} and {layout.name} have a different {id_name} in row {row}. "
                "Sort the two alike: rows are matched by position."
            )
    table = table.prepared(*(([name], []) if as_floats else ([], [name])))
    source = TableColumns(table, [name], verbatim=not as_floats)
    if source.layout.shape != layout.shape:
        raise InputError(
            f"{table.name} has {source.layout.n_rows:,} rows, but the rows of {layout.name} have "
            f"the shape {layout.shape}. Give one value for each row, under a header."
        )
    return source
