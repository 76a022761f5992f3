"""Which columns of a table are the features, judged from its first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dkselect.config import Data
from dkselect.errors import InputError, listing, suggestion

HEAD_ROWS = 5_000
MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")

# Wider than what is read as a number: "1,250.00" or "12 %" must stop the run, not pass for text.
LOOKS_NUMERIC = re.compile(
    r"(?=.*\d)[-+−(]?[$€£¥]?\s?-?(\d*|\d{1,3}([,.'\s]\d{3})+)([.,]\d*)?([eE][-+]?\d+)?\s?[%$€£¥)]?"
)
_ID_NAME = re.compile(r"(?i:(^|[\W_])u?id$|^id[\W_])|[a-z]I[Dd]$")
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(idx|index|key|nr|no|number|row)$|^unnamed")


@dataclass(frozen=True)
class Columns:
    features: tuple[str, ...]
    id: str | None
    weights: str | None
    left_out: tuple[str, ...]


def is_text(column: pd.Series) -> bool:
    return column.dtype == object or pd.api.types.is_string_dtype(column.dtype)


def _words(column: pd.Series) -> pd.Series:
    """The values that are not missing, as text."""
    words = column.dropna().astype(str).str.strip()
    return words[~words.isin(MISSING_WORDS)]


def is_numeric(column: pd.Series) -> bool:
    """Whether the column is meant to hold numbers, stray words or not."""
    if not is_text(column):
        return column.dtype.kind in "iuf" or "decimal" in str(column.dtype)
    words = _words(column)
    words = words.iloc[:: len(words) // 200 + 1]
    return 2 * sum(bool(LOOKS_NUMERIC.fullmatch(word)) for word in words) >= len(words)


def _looks_like_id(name: str, column: pd.Series) -> bool:
    """Whole numbers that are named like an id, or that differ and count up or only rise."""
    column = pd.to_numeric(column.astype(object), errors="coerce").dropna()
    values = column.to_numpy(np.float64)
    if len(values) < 2 or (values != values.round()).any():
        return False
    is_distinct = column.is_unique
    if _ID_NAME.search(name) or (is_distinct and _COUNTER_NAME.search(name)):
        return True
    is_count = len(values) >= 8 and np.ptp(values) == len(values) - 1
    is_sorted = len(values) >= 20 and abs(np.sign(np.diff(values)).sum()) == len(values) - 1
    return is_distinct and (is_count or is_sorted)


def find_column(wanted: object, names: Sequence[str], setting: str, place: str) -> str:
    """The column of that name; failing that, the only one that differs from it in case alone."""
    matches = [name for name in names if name == str(wanted)] or [
        name for name in names if name.strip().casefold() == str(wanted).strip().casefold()
    ]
    if len(matches) > 1:
        raise InputError(f"{place} has {len(matches)} columns named {wanted}. Rename one.")
    if not matches:
        raise InputError(
            f"{place} has no column {wanted}, which {setting} names. {suggestion(wanted, names)}"
        )
    return matches[0]


def choose_columns(
    head: pd.DataFrame, index_names: Sequence[str], data: Data, place: str, origin: str
) -> Columns:
    """`origin` says where `data.features` came from, for messages."""
    names = list(head.columns)
    id_name = data.id and find_column(data.id, names, "data.id", place)
    weights = data.weights and find_column(data.weights, names, "data.weights", place)
    others = [name for name in names if name not in (id_name, weights)]
    if data.features is not None:
        features = [find_column(name, names, origin, place) for name in data.features]
    else:
        features = [find_column(name, names, "", place) for name in others]
        features = [name for name in features if is_numeric(head[name]) and name not in index_names]
        if ids := [name for name in features if _looks_like_id(name, head[name])]:
            carry = "" if id_name else f"Carry it to the labels with --set data.id={ids[0]}, or "
            raise InputError(
                f"{place}: the column {listing(ids)} looks like a row id, which would distort the "
                f"clusters. {carry}{'list' if carry else 'List'} the columns to cluster with "
                f"--set 'data.features=[{listing([x for x in features if x not in ids], 6)}]'"
            )
    if not features:
        raise InputError(
            f"{place} has no numeric column to cluster among {listing(names)}. "
            "Check the file, or list columns in data.features."
        )
    for name in (*features, *([weights] if weights else [])):
        if any(isinstance(value, list | np.ndarray) for value in head[name].head(20)):
            raise InputError(
                f"{place}: the column {name} holds lists. Save them as a 2-D .npy or Zarr array."
            )
        if not is_text(head[name]) and head[name].dtype.kind != "b" and not is_numeric(head[name]):
            raise InputError(
                f"{place}: the column {name} holds {head[name].dtype}, not numbers. "
                "Convert it, or leave it out."
            )
    left_out = tuple(name for name in others if name not in features)
    return Columns(tuple(dict.fromkeys(features)), id_name, weights, left_out)


def not_a_number(place: str, row: str, column: str, value: object) -> InputError:
    return InputError(
        f"{place}, {row}: the column {column} has {value!r}, which is not a plain number. Correct "
        "it (no units or thousands separators), empty the cell, or list other data.features."
    )


def as_numbers(column: pd.Series, first_row: int, place: str) -> np.ndarray:
    """A column of text or objects as floats, with NaN for what is missing."""
    words = _words(column.reset_index(drop=True))
    numbers = np.full(len(column), np.nan)
    try:
        numbers[words.index] = words.to_numpy(object).astype(np.float64)
    except ValueError:
        row = pd.to_numeric(words, errors="coerce").isna().idxmax()
        raise not_a_number(place, f"row {first_row + row}", str(column.name), words[row]) from None
    return numbers
