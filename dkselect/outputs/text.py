"""A result in words and figures, for the terminal and the report."""

import math

from dkselect.errors import listing
from dkselect.result import Result


def format_number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e10 else f"{value:#.4g}".rstrip(".")


def format_count(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else format_number(value)


def describe_data(result: Result) -> list[str]:
    """What was clustered, and what was left out."""
    lines = [f"{result.n_rows:,} rows of {result.n_features:,} features"]
    if (scale := result.settings["data"]["scale"]) not in (None, "none"):
        lines[0] += f", scaled ({scale})"
    if result.n_dropped:
        lines[0] += f"; {result.n_dropped:,} rows with missing values left out"
    if result.feature_names:
        lines.append(f"Features: {listing(result.feature_names, 20)}")
    if result.columns_left_out:
        lines.append(f"Columns left out: {listing(result.columns_left_out, 20)}")
    return lines


def table_cells(result: Result) -> dict[str, list[str]]:
    """The columns that people read, as text."""
    table = result.table
    cells = {"k": [str(k) for k in table.index]}
    for name in ("inertia", *result.choices):
        errors = table.get(f"{name}_se", [0] * len(table))
        cells[name] = [
            format_number(value) + (f" ±{error:.3f}" if error > 0 else "")
            for value, error in zip(table[name], errors, strict=True)
        ]
    return cells | {"smallest_cluster": [format_count(x) for x in table["smallest_cluster"]]}


def format_result(result: Result) -> str:
    columns = []
    for name, cells in table_cells(result).items():
        marks = [" *" if k == result.choices.get(name) else "  " for k in result.table.index]
        texts = [f"{name}  ", *map(str.__add__, cells, marks)]
        columns.append([text.rjust(max(map(len, texts))) for text in texts])
    picks = ", ".join(f"{name} {k or 'none'}" for name, k in result.choices.items())
    return "\n".join(
        [
            *describe_data(result),
            "",
            *(" ".join(row).rstrip() for row in zip(*columns, strict=True)),
            "",
            f"Picks (*): {picks}",
            f"Recommended: k = {result.recommended} (confidence: {result.confidence})",
            result.reason,
        ]
    )
