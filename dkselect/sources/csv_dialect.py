"""How a delimited file is laid out, judged from its first lines.

General-purpose sniffers take a title padded with separators for the header, and split decimal
commas. Knowing that the columns of interest hold numbers settles both.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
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


def _values(cells: Iterable[str]) -> np.ndarray:
    plain = [cell.replace(",", ".") for cell in cells]
    return np.asarray(pd.to_numeric(plain, errors="coerce"), float)


def _is_data(cells: list[str], below: pd.DataFrame) -> bool:
    """Whether a row's cells in the numeric columns are values like those `below`, or names."""
    numbers = [cell for cell in cells if LOOKS_NUMERIC.fullmatch(cell)]
    n_words = sum(cell not in MISSING_WORDS for cell in cells) - len(numbers)
    are_whole = all(cell.isdigit() for cell in numbers)
    if not numbers or n_words > len(numbers) or (n_words and are_whole):
        return False
    # Names may be numbers too, such as years or wavelengths. Those are in order, and stand out.
    values = _values(cells)
    steps = set(np.diff(values[~np.isnan(values)]))
    if {np.sign(step) for step in steps} not in ({1}, {-1}):
        return True
    others = _values(below.to_numpy().ravel()).reshape(below.shape)
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    are_far = abs(values - (low + high) / 2) > 2 * (high - low)
    are_odd = are_whole and below.map(str.isdigit).all(axis=1).mean() < 0.02
    is_count = numbers[0] == "0" and steps == {1} and are_whole
    return not (are_far.all() or are_odd or is_count)


def _rows_above_data(numbers: pd.DataFrame) -> int:
    """`numbers` are the cells of the numeric columns. Without any, the first row is the header."""
    for i in range(len(numbers) - 1 if numbers.shape[1] else 0):
        if _is_data(list(numbers.iloc[i]), numbers.iloc[i + 1 :: len(numbers) // 200 + 1]):
            return i
    return max(len(numbers) - 1, 1) if numbers.shape[1] else 1


def _find_header(
    records: dict[int, list[str]], above: pd.DataFrame, start: int, place: str
) -> tuple[list[str], int]:
    """The columns' names, and the lines before the data, from the full rows `above` it."""
    width = above.shape[1]
    if len(above):  # The header is the fullest row after any blank line; the rest are titles.
        gaps = [at for at in above.index[1:] if at - 1 not in records]
        fullness = (above.loc[max(gaps, default=0) :] != "").sum(axis=1)
        at = fullness.idxmax() if fullness.max() > 2 else fullness[::-1].idxmax()
        return records[at], min((x for x in records if x > at), default=at + 1)
    last = [[], *(cells for at, cells in records.items() if at < start)][-1]
    if len(last) == width - 1 > 1:  # R names no column of row names.
        return ["", *last], start
    if len(last) > max(2, width // 2):
        raise InputError(
            f"{place}: the line above the data has {len(last)} cells, but the rows have {width}. "
            "Check the header, and that no number has an unquoted comma."
        )
    return [""] * width, start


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
    above = rows.iloc[: _rows_above_data(rows[numeric])]
    header, n_lines_before = _find_header(records, above, rows.index[0], place)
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


def _has_decimal_comma(numbers: pd.DataFrame, delimiter: str, place: str) -> bool:
    for _, column in numbers.items() if delimiter == ";" else ():
        dotted = column[column.str.contains(".", regex=False)]
        is_grouped = len(dotted) and dotted.str.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})+").all()
        if is_grouped and column.str.fullmatch(r"-?\d{3}").any():
            raise _ambiguous(place, dotted.iloc[0], "point")
    cells = numbers.head(200_000 // (numbers.shape[1] + 1) + 1).to_numpy().ravel()
    with_comma = [cell for cell in cells if "," in cell and _COMMA_DECIMAL.fullmatch(cell)]
    if len(with_comma) <= sum("." in cell and "," not in cell for cell in cells):
        return False
    if delimiter != ";" and all(map(_GROUPED.fullmatch, with_comma)):
        raise _ambiguous(place, with_comma[0], "comma")
    return True


def _ambiguous(place: str, cell: str, mark: str) -> InputError:
    return InputError(
        f"{place}: in {cell!r} the {mark} may mark decimals or thousands. "
        "Save the file with commas between cells, decimal points and no thousands separators."
    )
