"""report.html: one page with no scripts and no outside files. The template escapes all names."""

import base64
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import yaml

from dkselect.outputs.curves import Curves
from dkselect.outputs.text import describe_data, format_count, format_number, table_cells
from dkselect.result import Preview, Result
from dkselect.version import __version__

_MOST_FEATURES = 30
_MOST_CLUSTERS = 30
_SCATTER_SIZE = (640, 420)
_PALETTE = [
    "#2b6cb0",
    "#e8830c",
    "#2f9e63",
    "#d1495b",
    "#8a63c4",
    "#8c5a3c",
    "#e377b8",
    "#6b7280",
    "#a8a51c",
    "#17a5b8",
]
_MEANINGS = {
    "clear": "",
    "weak": "Treat this as a starting point, and look at the curves.",
    "none": "The data does not settle on a number of clusters in this range.",
}


def _colour(label: int) -> str:
    if label < len(_PALETTE):
        return _PALETTE[label]
    return f"hsl({label * 137.5 % 360:.0f} 60% {(32, 62, 46)[label % 3]}%)"


@dataclass(frozen=True)
class _Cell:
    text: str
    tint: str


def _dots(preview: Preview) -> list[dict[str, Any]]:
    """For each cluster: an SVG path of its dots, and where to write its number."""
    size, low = np.array(_SCATTER_SIZE), preview.points.min(axis=0)
    extent = np.ptp(preview.points, axis=0)
    zoom = 1 / (extent / (size - 40)).max() if extent.any() else 0
    pixels = size / 2 + (preview.points - low - extent / 2) * zoom * (1, -1)
    return [
        {
            "label": label,
            "path": "".join(f"M{x:.1f} {y:.1f}h0" for x, y in pixels[preview.labels == label]),
            "middle": np.median(pixels[preview.labels == label], axis=0).round(),
        }
        for label in np.unique(preview.labels).tolist()
    ]


def _profiles(result: Result) -> dict[str, Any]:
    """The largest clusters' centres, on the features in which they differ most."""
    model, k = result.model, result.recommended
    sizes = model.sizes[k]
    clusters = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS])
    offsets = model.centers[k] - model.centers[1]
    between = np.average(offsets**2, axis=0, weights=sizes)
    features = np.sort(np.argsort(-between, kind="stable")[:_MOST_FEATURES])
    scores = offsets / np.where(model.deviations > 0, model.deviations, 1)
    centers = model.scaling.restore(model.centers[k])

    def cell(cluster: int, feature: int) -> _Cell:
        score = scores[cluster, feature]
        rgb = "209 73 91" if score > 0 else "43 108 176"
        tint = f"rgb({rgb} / {min(abs(score) / 3.5, 0.6):.2f})"
        return _Cell(format_number(centers[cluster, feature]), tint)

    names = model.feature_names
    return {
        "clusters": {int(c): format_count(sizes[c]) for c in clusters},
        "rows": [
            (names[f] if names else f"column {f}", [cell(c, f) for c in clusters]) for f in features
        ],
    }


def _shares(sizes: np.ndarray) -> list[tuple[int, float, str]]:
    """The largest clusters first, each with its label and its percentage of the rows."""
    order = np.argsort(-sizes, kind="stable")[: 2 * _MOST_CLUSTERS]
    return [(int(c), 100 * sizes[c] / sizes.sum(), format_count(sizes[c])) for c in order]


def _given(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {key: _given(value) for key, value in settings.items() if value not in (None, {})}


def render_report(result: Result, curves: Curves) -> str:
    from jinja2 import Environment

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    cells = table_cells(result)
    return environment.from_string(template).render(
        result=result,
        name=(result.settings["data"]["path"] or "").rpartition("/")[2],
        meaning=_MEANINGS[result.confidence],
        facts=describe_data(result),
        panels={name: base64.b64encode(png).decode() for name, png in curves.panels().items()},
        columns=list(cells),
        rows=zip(result.table.index, zip(*cells.values(), strict=True), strict=True),
        sizes={k: _shares(sizes) for k, sizes in result.model.sizes.items() if k > 1},
        dots=_dots(result.preview),
        scatter_size=_SCATTER_SIZE,
        profiles=_profiles(result),
        settings=yaml.safe_dump(_given(result.settings), sort_keys=False, allow_unicode=True),
        colour=_colour,
        version=__version__,
    )
