"""Parquet files and folders, read by row group."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.task_spec import Task

from dkselect.errors import InputError, listing
from dkselect.sources.columns import HEAD_ROWS
from dkselect.sources.tables import Table
from dkselect.storage import Location

_SUFFIXES = (".parquet", ".parq", ".pq")
_BATCH_VALUES = 2**20


def parquet_files(location: Location) -> list[Location]:
    """The files of a data set in the order of their numbers: part.2 comes before part.10."""
    names = (path.removeprefix(location.path).lstrip("/") for path in location.files())
    found = [name for name in names if not re.search(r"(^|/)[._]", name)]
    found = [name for name in found if name.lower().endswith(_SUFFIXES)] or found
    found.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(24), name))
    return [location / below for below in found]


def _open(file: Location) -> pq.ParquetFile:
    """A remote file fetches a row group's columns in few requests; a local one, page by page."""
    if file.is_local:
        return pq.ParquetFile(file.path, buffer_size=2**16, pre_buffer=False)
    return file.retry(lambda: pq.ParquetFile(file.path, filesystem=file.fs, pre_buffer=True))


def _frame(table: pa.RecordBatch) -> pd.DataFrame:
    # Through float64, pandas' default for whole numbers with gaps, 64-bit ids would be rounded.
    gappy = {c.type for c in table.columns if pa.types.is_integer(c.type) and c.null_count}
    types = {kind: pd.ArrowDtype(kind) for kind in gappy}
    return table.to_pandas(ignore_metadata=True, use_threads=False, types_mapper=types.get)


def _damaged(file: Location, error: Exception) -> InputError:
    return InputError(
        f"{file} cannot be read as Parquet ({str(error).strip()}). "
        "Check that it is whole, and that every worker can see it."
    )


@dataclass(frozen=True)
class _RowGroup:
    file: Location
    number: int
    keys: Mapping[str, str]  # the columns that are in the file's path


def _read(
    group: _RowGroup, rows: slice, columns: Sequence[str], stored_as: Mapping[str, str]
) -> Iterator[pd.DataFrame]:
    """In batches: whole, a row group would be in memory as Arrow's, pandas' and our own."""
    names = {stored_as.get(name, name): name for name in columns if name not in group.keys}
    size, start = _BATCH_VALUES // len(columns) + 1, 0
    try:
        with _open(group.file) as parquet:
            for batch in parquet.iter_batches(size, [group.number], list(names), use_threads=False):
                wanted = batch.select(list(names))[
                    max(rows.start - start, 0) : max(rows.stop - start, 0)
                ]
                frame = _frame(wanted.rename_columns(list(names.values())))
                yield (
                    frame
                    if len(names) == len(columns)
                    else frame.assign(**group.keys)[list(columns)]
                )
                start += len(batch)
    except KeyError:
        raise InputError(
            f"{group.file} lacks one of the columns {listing(columns)}. "
            "Give files with the same columns."
        ) from None
    except (OSError, pa.ArrowException) as error:
        raise _damaged(group.file, error) from None


class ParquetTable(Table):
    def __init__(self, location: Location) -> None:
        self.name, self.files = str(location), (location,)
        self.stored_as: dict[str, str] = {}
        self._groups: list[_RowGroup] = []
        lengths: list[int] = []
        heads: list[Any] = []
        for file in parquet_files(location):
            keys = _partition(file, location)
            try:
                with _open(file) as parquet:
                    if sum(lengths) < HEAD_ROWS and parquet.metadata.num_rows:
                        heads.append(_head(parquet).assign(**keys))
                        self.index_names = [*_index_names(parquet), *keys]
                    for group in range(parquet.num_row_groups):
                        self._groups.append(_RowGroup(file, group, keys))
                        lengths.append(parquet.metadata.row_group(group).num_rows)
            except (OSError, pa.ArrowException) as error:
                raise _damaged(file, error) from None
        self.lengths = tuple(lengths)
        self.head = pd.concat(heads, ignore_index=True) if heads else pd.DataFrame()

    def piece(self, index: int, rows: slice, columns: Sequence[str]) -> Task:
        return Task(None, _read, self._groups[index], rows, columns, self.stored_as)


def _partition(file: Location, folder: Location) -> dict[str, str]:
    """The columns that Hive's layout keeps in folder names, such as year=2024."""
    pairs = re.findall(r"([^/=]+)=([^/]*)/", file.url.removeprefix(folder.url))
    return {key: unquote(value) for key, value in pairs}


def _index_names(parquet: pq.ParquetFile) -> list[str]:
    stored = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str)]


def _head(parquet: pq.ParquetFile) -> pd.DataFrame:
    """The first rows, without the nameless index that pandas and Dask store as a column."""
    batch = next(parquet.iter_batches(HEAD_ROWS, use_threads=False))
    nameless = re.compile(r"__index_level_\d+__|__null_dask_index__")
    names = [name for name in batch.schema.names if not nameless.fullmatch(name)]
    return _frame(batch.select(names))
