"""How a delimited file is laid out, judged from its first lines.

General-purpose sniffers take a title padded with separators for the header, and split decimal
commas. Knowing that the columns of interest hold numbers settles both.
"""

import csv
import itertools
import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from dkselect.errors import InputError
from dkselect.sources.columns import LOOKS_NUMERIC, MISSING_WORDS, is_numeric

_DELIMITERS = "\t;|,"  # A comma may be part of a number, so it loses a tie.
_COMMA_DECIMAL = re.compile(r"[-+]?[\d.]*,\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    has_decimal_comma: bool
    n_lines_before: int  # lines above the first row of data
    names: tuple[str, ...]
    head: pd.DataFrame  # the first rows as text; without nameless empty columns


def _records(lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """The records that are not blank, by the number of lines above them."""
    reader = csv.reader(lines, delimiter=delimiter)
    records, above = {}, 0
    for record in reader:
        if any(cells := [cell.strip() for cell in record]):
            records[above] = cells
        above = reader.line_num
    return records


def _usual_width(records: dict[int, list[str]]) -> tuple[int, int]:
    """The commonest number of cells, and how many records have it."""
    return Counter(map(len, reversed(records.values()))).most_common(1)[0]


def _delimiter(lines: list[str]) -> str:
    def agreement(delimiter: str) -> float:
        records = _records(lines[:200], delimiter)
        width, count = _usual_width(records) if records else (0, 0)
        return min(count / len(records), 0.8) if width > 1 else 0

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else ","


def _is_header(cells: list[str]) -> bool:
    """Whether a row's cells in the numeric columns are names: words, or a run such as years."""
    numbers = [cell for cell in cells if LOOKS_NUMERIC.fullmatch(cell)]
    if len(numbers) > 1 and all(cell.isdigit() for cell in numbers):
        steps = {int(b) - int(a) for a, b in itertools.pairwise(numbers)}
        if numbers[0] == "0" and steps == {1}:
            return True
        if len(numbers) > 2 and len(steps) == 1 and steps.pop() > 0 and int(numbers[0]) > 99:
            return True
    n_words = sum(cell not in MISSING_WORDS for cell in cells) - len(numbers)
    return n_words > 0 and (n_words > len(numbers) or all(cell.isdigit() for cell in numbers))


def find_dialect(lines: list[str], place: str) -> Dialect:
    if any("\0" in line for line in lines[:5]):
        raise InputError(f"{place} is not text in UTF-8; it may be UTF-16. Save it as 'CSV UTF-8'.")
    try:
        delimiter = _delimiter(lines)
        records = _records(lines, delimiter)
    except csv.Error as error:
        raise InputError(f"{place} cannot be read: {error}. Look for a stray quote.") from None
    if not records:
        raise InputError(f"{place} has no rows. Check the file.")
    width, _ = _usual_width(records)
    rows = pd.DataFrame.from_dict(
        {above: cells for above, cells in records.items() if len(cells) == width}, orient="index"
    )
    lower = rows.iloc[len(rows) // 2 :]
    numeric = [i for i in rows if (lower[i] != "").any() and is_numeric(lower[i])]

    # Above the data, the header is the fullest row; the others are titles and notes.
    first = 0
    while first < len(rows) - 1 and not _is_data(list(rows.iloc[first][numeric])):
        first += 1
    if not numeric:
        first = 1
    header = [""] * width
    if first:
        fullness = (rows.iloc[:first] != "").sum(axis=1)
        at = fullness.idxmax() if fullness.max() > 2 else fullness[::-1].idxmax()
        header, n_lines_before = records[at], min([x for x in records if x > at], default=at + 1)
    else:
        n_lines_before = rows.index[0]
        above = [cells for at, cells in records.items() if at < n_lines_before]
        if above and len(above[-1]) == width - 1 > 1:  # R names no column of row names.
            header = ["", *above[-1]]
        elif above and len(above[-1]) > max(2, width // 2):
            raise InputError(
                f"{place}: the line above the data has {len(above[-1])} cells, but the rows have "
                f"{width}. Check the header, and that no number has an unquoted comma."
            )
    prefix = "Unnamed: " if any(header) else "column_"
    names = tuple(name or f"{prefix}{i}" for i, name in enumerate(header))
    body = rows[rows.index >= n_lines_before]
    used = [i for i in body if header[i] or (body[i] != "").any()]
    return Dialect(
        delimiter,
        _has_decimal_comma(body[numeric], delimiter, place),
        int(n_lines_before),
        names,
        body[used].set_axis([names[i] for i in used], axis=1),
    )


def _is_data(cells: list[str]) -> bool:
    has_number = any(LOOKS_NUMERIC.fullmatch(cell) for cell in cells)
    return has_number and not _is_header(cells)


def _has_decimal_comma(numbers: pd.DataFrame, delimiter: str, place: str) -> bool:
    cells = numbers.head(200_000 // (numbers.shape[1] + 1) + 1).to_numpy().ravel()
    with_comma = [cell for cell in cells if "," in cell and _COMMA_DECIMAL.fullmatch(cell)]
    if len(with_comma) <= sum("." in cell and "," not in cell for cell in cells):
        return False
    if delimiter != ";" and all(map(_GROUPED.fullmatch, with_comma)):
        raise InputError(
            f"{place}: in {with_comma[0]!r} the comma may mark decimals or thousands. "
            "Save the file with decimal points and without thousands separators."
        )
    return True
