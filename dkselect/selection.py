"""The result that users hold."""

import html
import os
from typing import Any

import numpy as np

from dkselect.cluster.here import blocks_here
from dkselect.config_file import data_settings
from dkselect.prediction import Labelling, open_like
from dkselect.result import Result
from dkselect.sources.opening import is_a, is_delimited
from dkselect.storage import Location, absolute, temporary_folder


class Selection(Result):
    """The scores, picks and centres for a range of k.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each k, with the columns of results.csv.
    choices : dict
        Each criterion's own pick, or None.
    recommended, confidence, reason : int, str, str
        One k of the range; "clear", "weak" or "none"; and why, in a sentence.
    warnings : list of str
    n_rows, n_dropped, n_features : int
        The rows used, the rows left out for missing values, and the features.

    Wherever a method takes `k`, it may be a number, a criterion's name, or None for `recommended`.
    """

    @classmethod
    def of(cls, result: Result) -> "Selection":
        return cls(**vars(result))

    def centers(self, k: int | str | None = None) -> np.ndarray:
        """The centres that `predict` uses, in the data's units; float64, shape (k, features)."""
        return self.model.scaling.restore(self.model.centers[self.k_for(k)])

    def sizes(self, k: int | str | None = None) -> np.ndarray:
        """Each cluster's number of rows, or their total weight."""
        return self.model.sizes[self.k_for(k)].copy()

    def predict(self, X: Any, k: int | str | None = None, **data: Any) -> Any:
        """Each row's nearest centre, or -1 for a row with missing values.

        `X` is anything that `select_k` takes, and `data` are its keys of that name. The labels are
        a Dask array for Dask, Zarr and files other than CSV; a DataArray for xarray's objects; and
        otherwise a NumPy array.
        """
        k, settings = self.k_for(k), data_settings(data)
        with temporary_folder() as scratch:
            dataset = open_like(self.model, X, settings, scratch)
            labelling = Labelling.of(
                self.model, k, blocks_here(dataset, settings, [k], caches=False)
            )
            is_eager = dataset.features.is_in_memory or is_delimited(X)
            labels = labelling.compute() if is_eager else labelling.lazy()
        if dataset.coordinates and is_a(X, "xarray", "DataArray", "Dataset"):
            frame = dataset.coordinates()
            return frame.assign(labels=(dataset.layout.dims, labels, frame.attrs))["labels"]
        return labels

    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        storage_options: dict[str, Any] | None = None,
    ) -> None:
        """Write a results folder that `dkselect.load` and `dkselect predict` read."""
        from dkselect.outputs.files import FILES, write_result
        from dkselect.outputs.folder import Folder

        folder = Folder(Location(absolute(os.fspath(path)), storage_options or {}), overwrite)
        source = self.settings["data"]["path"]
        folder.check(FILES, [Location(source)] if source else [])
        with folder.claimed():
            folder.publish(write_result(self, folder.staging))

    def plot(self) -> Any:
        """A matplotlib figure of each criterion's curve, with its pick."""
        from matplotlib import pyplot

        from dkselect.outputs.curves import draw_curves

        return draw_curves(self, pyplot.figure())

    def __str__(self) -> str:
        from dkselect.outputs.text import format_result

        return format_result(self)

    def __repr__(self) -> str:
        return f"<Selection: k = {self.recommended} ({self.confidence}); choices {self.choices}>"

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its styles out of the notebook."""
        from dkselect.outputs.curves import render_curves
        from dkselect.outputs.report import render_report

        page = html.escape(render_report(self, render_curves(self)))
        return f'<iframe srcdoc="{page}" style="width:100%;height:46rem;border:0"></iframe>'
