"""How many clusters? k-means for a range of k, scored exactly, on data of any size."""

import importlib
from typing import TYPE_CHECKING, Any

from dkselect.errors import InputError, RunError
from dkselect.version import __version__

if TYPE_CHECKING:
    from dkselect import metrics
    from dkselect.api import load, select_k
    from dkselect.estimator import KMeansSelector
    from dkselect.job import run
    from dkselect.selection import Selection

__all__ = [
    "InputError",
    "KMeansSelector",
    "RunError",
    "Selection",
    "__version__",
    "load",
    "metrics",
    "run",
    "select_k",
]

# Imported on first use, so that `import dkselect` and `dkselect --help` are instant.
_HOMES = {
    "KMeansSelector": "estimator",
    "Selection": "selection",
    "load": "api",
    "run": "job",
    "select_k": "api",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return importlib.import_module("dkselect.metrics")
    if name in _HOMES:
        return getattr(importlib.import_module(f"dkselect.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dkselect' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
