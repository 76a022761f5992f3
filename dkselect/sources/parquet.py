"""Parquet files and folders, read by row group."""

import re
from collections.abc import Mapping, Sequence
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


def parquet_files(location: Location) -> list[Location]:
    """The files of a data set in the order of their numbers: part.2 comes before part.10."""
    names = (path.removeprefix(location.path).lstrip("/") for path in location.files())
    found = [name for name in names if not re.search(r"(^|/)[._]", name)]
    found = [name for name in found if name.lower().endswith(_SUFFIXES)] or found
    found.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(24), name))
    return [location / below for below in found]


def _open(file: Location) -> pq.ParquetFile:
    return pq.ParquetFile(file.path, filesystem=None if file.is_local else file.fs)


def _frame(table: pa.Table) -> pd.DataFrame:
    # Through float64, pandas' default for whole numbers with gaps, 64-bit ids would be rounded.
    gappy = {c.type for c in table.columns if pa.types.is_integer(c.type) and c.null_count}
    types = {kind: pd.ArrowDtype(kind) for kind in gappy}
    return table.to_pandas(ignore_metadata=True, use_threads=False, types_mapper=types.get)


def _damaged(file: Location, error: Exception) -> InputError:
    return InputError(
        f"{file} cannot be read as Parquet ({str(error).strip()}). "
        "Check that it is whole, and that every worker can see it."
    )


def _read(
    file: Location, group: int, rows: slice, columns: Sequence[str], stored_as: Mapping[str, str]
) -> pd.DataFrame:
    def read() -> pa.Table:
        with _open(file) as parquet:
            names = [stored_as.get(name, name) for name in columns]
            return parquet.read_row_group(group, names, use_threads=False).select(names)

    try:
        return _frame(file.retry(read)[rows].rename_columns(list(columns)))
    except KeyError:
        raise InputError(
            f"{file} lacks one of the columns {listing(columns)}. Give files with the same columns."
        ) from None
    except (OSError, pa.ArrowException) as error:
        raise _damaged(file, error) from None


class ParquetTable(Table):
    def __init__(self, location: Location) -> None:
        self.name, self.files = str(location), (location,)
        self.stored_as: dict[str, str] = {}
        self._groups: list[tuple[Location, int]] = []
        lengths: list[int] = []
        heads: list[Any] = []
        for file in parquet_files(location):
            try:
                with file.retry(lambda file=file: _open(file)) as parquet:  # type: ignore[misc]
                    if sum(lengths) < HEAD_ROWS and parquet.metadata.num_rows:
                        heads.append(_head(parquet).assign(**_partition(file, location)))
                        self.index_names = [*_index_names(parquet), *_partition(file, location)]
                    for group in range(parquet.num_row_groups):
                        self._groups.append((file, group))
                        lengths.append(parquet.metadata.row_group(group).num_rows)
            except (OSError, pa.ArrowException) as error:
                raise _damaged(file, error) from None
        self.lengths = tuple(lengths)
        self.head = pd.concat(heads, ignore_index=True) if heads else pd.DataFrame()

    def piece(self, index: int, rows: slice, columns: Sequence[str]) -> Task:
        file, group = self._groups[index]
        keys = {k: v for k, v in _partition(file, self.files[0]).items() if k in columns}
        stored = [name for name in columns if name not in keys]
        read = Task(None, _read, file, group, rows, stored, self.stored_as)
        return Task(None, _with_keys, read, keys, columns) if keys else read


def _partition(file: Location, folder: Location) -> dict[str, str]:
    """The columns that Hive's layout keeps in folder names, such as year=2024."""
    pairs = re.findall(r"([^/=]+)=([^/]*)/", file.url.removeprefix(folder.url))
    return {key: unquote(value) for key, value in pairs if folder.holds(file)}


def _with_keys(frame: pd.DataFrame, keys: Mapping[str, str], columns: Sequence[str]) -> Any:
    return frame.assign(**keys)[list(columns)]


def _index_names(parquet: pq.ParquetFile) -> list[str]:
    stored = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if isinstance(name, str)]


def _head(parquet: pq.ParquetFile) -> pd.DataFrame:
    """The first rows, without the nameless index that pandas and Dask store as a column."""
    batch = next(parquet.iter_batches(HEAD_ROWS, use_threads=False))
    nameless = re.compile(r"__index_level_\d+__|__null_dask_index__")
    names = [name for name in batch.schema.names if not nameless.fullmatch(name)]
    return _frame(pa.Table.from_batches([batch]).select(names))
