"""CSV and TSV files. They are parsed once, into Parquet that every pass can read in pieces."""

import csv
import io
import itertools
import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from dask.task_spec import Task

from dkselect.errors import InputError
from dkselect.sources.columns import HEAD_ROWS, MISSING_WORDS, not_a_number
from dkselect.sources.csv_dialect import find_dialect
from dkselect.sources.parquet import ParquetTable
from dkselect.sources.tables import Table
from dkselect.storage import Location

log = logging.getLogger(__name__)

_HEAD_BYTES = 2**22
_BATCH_BYTES = 2**22
_PLAIN_INTEGER = r"^(0|-?[1-9]\d*)$"


class CsvTable(Table):
    """Knows only its head, until `prepared` writes the columns that are needed to `scratch`."""

    def __init__(self, location: Location, scratch: Location) -> None:
        self.location, self.scratch, self.name = location, scratch, str(location)
        with self._text() as text:
            lines = text.readlines(_HEAD_BYTES)[:HEAD_ROWS]
        self.dialect = find_dialect(lines, self.name)
        self.head = self.dialect.head

    def piece(self, index: int, rows: slice, columns: Sequence[str]) -> Task:
        raise TypeError("A CSV file is read through the table that `prepared` returns.")

    def _open(self) -> Any:
        return self.location.fs.open(self.location.path, compression="infer")

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        with io.TextIOWrapper(self._open(), "utf-8-sig", errors="replace", newline="") as text:
            yield text

    def prepared(self, numbers: Sequence[str], verbatim: Sequence[str]) -> Table:
        if both := [name for name in verbatim if name in numbers]:
            raise InputError(f"{both[0]} is both data.id and a number to use. Choose one role.")
        log.info("Parsing %s", self.name)
        self.scratch.make_private_folder()
        copy = self.scratch / f"{uuid.uuid4().hex}.parquet"
        # An id is kept as text and as an integer, until the last row shows whether it is one.
        fields = dict.fromkeys(numbers, pa.float64())
        for name in verbatim:
            fields |= {f"{name}:text": pa.string(), f"{name}:integer": pa.int64()}
        stored_as = {name: f"{name}:integer" for name in verbatim}
        totals = _Totals()
        options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
        with (
            copy.fs.open(copy.path, "wb") as file,
            pq.ParquetWriter(file, pa.schema(fields), **options) as writer,
        ):
            for cells, records in self._batches(numbers):
                columns = [self._numbers(cells[x], x, records) for x in dict.fromkeys(numbers)]
                totals.add(columns, records)
                for name in verbatim:
                    text = self._cast(cells[name], pa.string(), name, records)
                    integers = _integers(text)
                    columns += [text, integers]
                    if integers.null_count:
                        stored_as[name] = f"{name}:text"
                writer.write_table(pa.table(columns, schema=writer.schema))
        if totals.ends_with_sums():
            raise InputError(
                f"{self.name}, {self._line(totals.record)} is a row of totals. Remove it."
            )
        table = ParquetTable(copy)
        table.name, table.files = self.name, (self.location,)
        table.stored_as = stored_as
        table.head = table.head.assign(**{x: self.head[x] for x in verbatim if x not in numbers})
        return table

    def _batches(self, numbers: Sequence[str]) -> Iterator[tuple[dict[str, Any], Any]]:
        """Cells as bytes by column, with each row's number among the records of the data."""
        names, faults = self.dialect.names, []

        def on_ragged(row: Any) -> str:
            if row.text.strip(f" \t\x1a{self.dialect.delimiter}"):
                faults.append(row)
            return "error" if faults else "skip"

        keys = [str(i) for i in range(len(names))]
        # With text beside the numbers, an empty row is a spacer. Otherwise it is a row of gaps.
        skips_empty = len(self.head.columns) > len(numbers)
        n_records = 0
        try:
            with self._open() as file:
                for batch in pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        skip_rows=self.dialect.n_lines_before,
                        column_names=keys,
                        block_size=_BATCH_BYTES,
                        use_threads=False,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.dialect.delimiter,
                        newlines_in_values=True,
                        ignore_empty_lines=len(names) > 1,
                        invalid_row_handler=on_ragged,
                    ),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.binary())),
                ):
                    records = pa.arange(n_records, n_records + len(batch))
                    n_records += len(batch)
                    if skips_empty:
                        lengths = (pc.binary_length(column) for column in batch.columns)
                        is_used = pc.greater(pc.max_element_wise(*lengths), 0)
                        if is_used.false_count:
                            batch, records = batch.filter(is_used), records.filter(is_used)
                    if len(batch):
                        yield dict(zip(names, batch.columns, strict=True)), records
        except (pa.ArrowInvalid, EOFError) as error:
            if not faults:
                raise InputError(f"{self.name} cannot be read: {error}. Check its end.") from None
            raise InputError(
                f"{self.name}, {self._line(None)}: {faults[0].text[:60]!r} has "
                f"{faults[0].actual_columns} cells, not {len(names)}. Correct or remove that line."
            ) from None

    def _numbers(self, cells: Any, name: str, records: Any) -> Any:
        if not self.dialect.has_decimal_comma:
            try:
                return cells.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        text = pc.utf8_trim_whitespace(self._cast(cells, pa.string(), name, records))
        text = pc.if_else(pc.is_in(text, pa.array(MISSING_WORDS)), None, text)
        plain = pc.replace_substring(text, "−", "-")
        if self.dialect.has_decimal_comma:  # A point then groups thousands, or is a mistake.
            plain = pc.replace_substring(pc.replace_substring(plain, ".", "?"), ",", ".")
        return self._cast(plain, pa.float64(), name, records, shown=text)

    def _cast(self, cells: Any, kind: Any, name: str, records: Any, shown: Any = None) -> Any:
        try:
            return cells.cast(kind)
        except pa.ArrowInvalid:
            pass
        start, stop = 0, len(cells)  # Arrow does not say which cell failed.
        while stop - start > 1:
            middle = (start + stop) // 2
            try:
                cells[start:middle].cast(kind)
                start = middle
            except pa.ArrowInvalid:
                stop = middle
        line = self._line(records[start].as_py())
        if shown is None:
            raise InputError(f"{self.name}, {line}: {name} is not UTF-8. Save it as 'CSV UTF-8'.")
        raise not_a_number(self.name, line, name, shown[start].as_py())

    def _line(self, wanted: int | None) -> str:
        """Where a record of the data is, or with None the first that has too few or many cells."""
        before, width = self.dialect.n_lines_before, len(self.dialect.names)
        with self._text() as text:
            lines = itertools.islice(text, before, None)
            reader = csv.reader(lines, delimiter=self.dialect.delimiter)
            n_records = 0
            for cells in reader:
                is_whole = max(len(cells), 1) == width
                if n_records == wanted if is_whole else wanted is None and "".join(cells).strip():
                    break
                n_records += is_whole
        return f"line {before + reader.line_num} (row {n_records} of the data, from 0)"


class _Totals:
    """Notices a last row that holds the sums of the others, whatever it is called."""

    def __init__(self) -> None:
        self.sums: Any = 0
        self.last, self.record = np.zeros(0), 0

    def add(self, columns: Sequence[Any], records: Any) -> None:
        values = np.array([each.to_numpy(zero_copy_only=False) for each in columns], ndmin=2)
        with np.errstate(invalid="ignore", over="ignore"):
            self.sums += np.nansum(values, axis=1)
        for row in np.flatnonzero(~np.isnan(values).all(axis=0))[-1:]:
            self.last, self.record = values[:, row], records[row].as_py()

    def ends_with_sums(self) -> bool:
        is_sum = np.isclose(2 * self.last, self.sums, rtol=1e-4, atol=0) & (self.last != 0)
        return self.record > 4 and 2 * is_sum.sum() > np.count_nonzero(~np.isnan(self.last))


def _integers(text: Any) -> Any:
    """The cells as 64-bit integers if that keeps every one as it is written; otherwise nulls."""
    try:
        if pc.all(pc.match_substring_regex(text, _PLAIN_INTEGER)).as_py():
            return text.cast(pa.int64())
    except pa.ArrowInvalid:
        pass
    return pa.nulls(len(text), pa.int64())
