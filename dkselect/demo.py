"""The example that `dkselect demo` runs."""

from pathlib import Path

import numpy as np
import zarr

from dkselect.config import Config
from dkselect.config_file import load_config
from dkselect.errors import InputError
from dkselect.outputs.folder import SUMMARY

N_CLUSTERS = 6
_SHAPE = (200_000, 8)
_MARK = "dkselect_demo"


def prepare_demo(folder: Path) -> Config:
    """Write the example array into `folder`, and return the run whose results go beside it."""
    path = folder.absolute() / "example.zarr"
    is_earlier_demo = (path / "zarr.json").is_file() and _MARK in zarr.open(path, mode="r").attrs
    if not is_earlier_demo and (path.exists() or (folder / SUMMARY).exists() or folder.is_file()):
        raise InputError(f"{folder} holds files that the demo did not write. Choose another --out.")
    rng = np.random.default_rng(7)
    centers = rng.normal(scale=4, size=(N_CLUSTERS, _SHAPE[1]))
    rows = centers[rng.integers(N_CLUSTERS, size=_SHAPE[0])] + rng.normal(size=_SHAPE)
    options = {"chunks": (25_000, _SHAPE[1]), "attributes": {_MARK: True}, "overwrite": True}
    zarr.create_array(path, data=rows.astype(np.float32), **options)  # type: ignore[arg-type]
    return load_config(None, {"data.path": path, "k": "2..12", "output.path": folder})
