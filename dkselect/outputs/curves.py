"""Each criterion's curve over k, drawn once for curves.png, the report and `Selection.plot`."""

import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dkselect.criteria import CRITERIA
from dkselect.result import Result

_PANEL_INCHES = (3.6, 2.6)
_DPI = 160
_LINE, _PICK, _BAND = "#2b5c8a", "#d1495b", "#e3eee3"


def _shape(n_panels: int) -> tuple[int, int]:
    n_columns = n_panels if n_panels < 4 else math.ceil(n_panels / 2)
    return math.ceil(n_panels / n_columns), n_columns


def panel_names(result: Result) -> list[str]:
    return [*result.choices, "inertia"]


def draw_curves(result: Result, figure: Any) -> Any:
    """Fill a matplotlib figure with equal panels, so that the report can cut it apart."""
    names = panel_names(result)
    n_rows, n_columns = _shape(len(names))
    figure.set_size_inches(_PANEL_INCHES[0] * n_columns, _PANEL_INCHES[1] * n_rows)
    for i, name in enumerate(names):
        row, column = divmod(i, n_columns)
        left, bottom = (column + 0.17) / n_columns, (n_rows - row - 0.83) / n_rows
        axes = figure.add_axes((left, bottom, 0.79 / n_columns, 0.66 / n_rows))
        _draw_panel(result, name, axes)
    return figure


def _draw_panel(result: Result, name: str, axes: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    table, pick = result.table, result.choices.get(name)
    ks, values = table.index.to_numpy(), table[name].to_numpy()
    is_finite = np.isfinite(values)
    axes.axvline(result.recommended, color=_BAND, linewidth=9, zorder=0)
    axes.plot(ks, np.where(is_finite, values, np.nan), ".-" if len(ks) < 60 else "-", color=_LINE)
    if f"{name}_se" in table:
        errors = table[f"{name}_se"].to_numpy()
        axes.vlines(ks, values - errors, values + errors, color=_LINE, linewidth=1)
    for k in ks[np.isinf(values)]:
        axes.text(k, 0.9, "∞", transform=axes.get_xaxis_transform(), ha="center", color=_PICK)
    if pick in ks[is_finite]:
        axes.plot(pick, table[name][pick], "o", color=_PICK, markersize=9, fillstyle="none", mew=2)
    title, note = "Inertia", f"the band marks the recommended k = {result.recommended}"
    if name in CRITERIA:
        title = f"{CRITERIA[name].title}: {f'k = {pick}' if pick else 'no pick'}"
        note = f"{CRITERIA[name].better} is better"
    # Fixed positions spare matplotlib the measuring of text, which is most of its time.
    axes.text(0, 1.13, title, transform=axes.transAxes, fontsize=10, fontweight="bold")
    axes.text(0, 1.04, note, transform=axes.transAxes, fontsize=8, color="#555555")
    axes.set_xlabel("k", fontsize=9)
    axes.xaxis.set_label_coords(0.5, -0.15)
    axes.yaxis.set_label_coords(0, 0)
    axes.set_title("", y=1)
    margin = max(0.5, 0.04 * (ks[-1] - ks[0]))
    axes.set_xlim(ks[0] - margin, ks[-1] + margin)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(lambda value, _: _tick(value))
    axes.tick_params(labelsize=8, color="#999999")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#999999")


def _tick(value: float) -> str:
    for limit, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if limit <= abs(value) < 1000 * limit:
            return f"{value / limit:.5g}{prefix}"
    return f"{value:.4g}"


def _png(pixels: np.ndarray) -> bytes:
    from PIL import Image

    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=3)
    return content.getvalue()


@dataclass(frozen=True)
class Curves:
    pixels: np.ndarray
    names: list[str]

    def png(self) -> bytes:
        return _png(self.pixels)

    def panels(self) -> dict[str, bytes]:
        """A picture for each curve, so that a page can stack them on a phone."""
        n_rows, n_columns = _shape(len(self.names))
        rows = np.array_split(self.pixels, n_rows)
        cells = [cell for row in rows for cell in np.array_split(row, n_columns, axis=1)]
        return {name: _png(cell) for name, cell in zip(self.names, cells, strict=False)}


def render_curves(result: Result) -> Curves:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(draw_curves(result, Figure(dpi=_DPI)))
    canvas.draw()
    return Curves(np.asarray(canvas.buffer_rgba())[..., :3], panel_names(result))
