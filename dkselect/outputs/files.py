"""A result as files, and back. docs/results.md describes the format."""

import csv
import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import yaml
import zarr

from dkselect.errors import InputError
from dkselect.kernels.rows import Scaling
from dkselect.outputs.curves import render_curves
from dkselect.outputs.folder import SUMMARY
from dkselect.outputs.report import render_report
from dkselect.result import Model, Preview, Result
from dkselect.sources.zarr_array import ZarrArray
from dkselect.sources.zarr_store import zarr_store
from dkselect.storage import Location
from dkselect.version import __version__

FORMAT_VERSION = 1
FILES = ("results.csv", "model.zarr", "config.yaml", "curves.png", "report.html", SUMMARY)

_SUMMARISED = (
    "choices",
    "recommended",
    "confidence",
    "reason",
    "warnings",
    "n_rows",
    "n_dropped",
    "columns_left_out",
    "timings",
)
_LIBRARIES = ("dask", "numba", "numpy", "zarr")


def write_result(result: Result, folder: Location, beside: Sequence[str] = ()) -> list[str]:
    """Write `FILES`; return their names, after those of the files already `beside` them."""
    names = [*beside, *FILES]
    (folder / "results.csv").write(result.table.to_csv().encode())
    _write_model(result, folder / "model.zarr")
    settings = yaml.safe_dump(result.settings, sort_keys=False, allow_unicode=True)
    (folder / "config.yaml").write(settings.encode())
    curves = render_curves(result)
    (folder / "curves.png").write(curves.png())
    (folder / "report.html").write(render_report(result, curves).encode())
    summary = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(result, name) for name in (*_SUMMARISED, "n_features", "feature_names")},
        "versions": {"dkselect": __version__} | {name: version(name) for name in _LIBRARIES},
        "files": names,
    }
    (folder / SUMMARY).write(f"{json.dumps(summary, indent=2, allow_nan=False)}\n".encode())
    return names


def _write_model(result: Result, location: Location) -> None:
    model, scaling = result.model, result.model.scaling
    is_shifted = scaling.offset.any() or (scaling.factor != 1).any()
    arrays = {
        "offset": scaling.offset,
        "factor": scaling.factor,
        "deviations": model.deviations,
        **{f"preview/{name}": array for name, array in vars(result.preview).items()},
    }
    for k, centers in model.centers.items():
        arrays |= {f"centers/{k}": scaling.restore(centers), f"sizes/{k}": model.sizes[k]}
        if is_shifted:  # Scaling the restored centres again would not give the same bits.
            arrays[f"scaled_centers/{k}"] = centers
    attributes = {
        "k": list(model.centers),
        "unit_norm": scaling.unit_norm,
        "feature_names": model.feature_names,
        "reading": model.reading,
    }
    group = zarr.create_group(zarr_store(location, read_only=False), attributes=attributes)
    for name, array in arrays.items():
        group.create_array(
            name, data=array, chunks=array.shape, config={"write_empty_chunks": True}
        )


def _read_model(location: Location) -> tuple[Model, Preview]:
    group: Any = zarr.open_group(zarr_store(location), mode="r", use_consolidated=False)

    def read(name: str) -> np.ndarray:
        return ZarrArray(group[name], location / name).read()

    centers = "scaled_centers" if "scaled_centers" in group else "centers"
    names = group.attrs["feature_names"]
    model = Model(
        {k: read(f"{centers}/{k}") for k in group.attrs["k"]},
        {k: read(f"sizes/{k}") for k in group.attrs["k"]},
        Scaling(read("offset"), read("factor"), group.attrs["unit_norm"]),
        read("deviations"),
        tuple(names) if names else None,
        group.attrs["reading"],
    )
    return model, Preview(*(read(f"preview/{name}") for name in ("points", "labels", "shares")))


def _read_table(location: Location) -> pd.DataFrame:
    """With Python's own `float`, which reads back every bit; pandas' parser need not."""

    def parse(cell: str) -> Any:
        if cell in ("True", "False"):
            return cell == "True"
        return int(cell) if cell.isdigit() else float(cell or "nan")

    names, *rows = csv.reader(location.read().decode().splitlines())
    return pd.DataFrame([list(map(parse, row)) for row in rows], columns=names).set_index("k")


def read_result(folder: Location) -> Result:
    if not (folder / SUMMARY).exists():
        raise InputError(
            f"{folder} holds no finished results: there is no {SUMMARY}. "
            "Give the --out folder of a run that has ended."
        )
    try:
        summary = json.loads((folder / SUMMARY).read())
        if summary["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format {summary['format_version']}, and this dkselect reads up to "
                f"{FORMAT_VERSION}. Upgrade dkselect."
            )
        model, preview = _read_model(folder / "model.zarr")
        return Result(
            table=_read_table(folder / "results.csv"),
            model=model,
            preview=preview,
            settings=yaml.safe_load((folder / "config.yaml").read()),
            **{name: summary[name] for name in _SUMMARISED},
        )
    except InputError:
        raise
    except (FileNotFoundError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise InputError(
            f"The results in {folder} are damaged ({type(error).__name__}: {error}). "
            "Restore the folder, or run again with --overwrite."
        ) from None
