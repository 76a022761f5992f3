"""Labels for new data from a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dkselect.block import Block
from dkselect.blocks import Blocks
from dkselect.config import Data
from dkselect.errors import InputError, listing
from dkselect.kernels.rows import Scaling
from dkselect.kernels.stack import Stack
from dkselect.result import Model
from dkselect.sources.base import Dataset, Layout, Region, region_shape, regions
from dkselect.sources.opening import Precedent, open_dataset
from dkselect.storage import Location

LABEL_TYPE = np.int32
DROPPED = -1


def _fill(
    whole: np.ndarray, blocks: list[Block], values: Callable[[Block], np.ndarray]
) -> np.ndarray:
    for block in filter(len, blocks):
        span = whole[block.span.start : block.span.stop]
        span[slice(None) if block.valid is None else block.valid] = values(block)
    return whole


def label_region(region: Region, blocks: list[Block], centers: Stack) -> np.ndarray:
    """The labels of a region's rows, in its shape."""
    labels = np.full(blocks[-1].span.stop, DROPPED, LABEL_TYPE)
    return _fill(labels, blocks, lambda x: x.labels(centers)[0]).reshape(region_shape(region))


def _measure_region(region: Region, blocks: list[Block], centers: Stack) -> np.ndarray:
    distances = np.full((blocks[-1].span.stop, len(centers.centers)), np.nan)
    _fill(distances, blocks, lambda block: block.rows.distances(centers.centers))
    return distances.reshape(*region_shape(region), -1)


@dataclass(frozen=True)
class Labelling:
    """Blocks, and the centres that label them."""

    blocks: Blocks
    centers: Stack

    @classmethod
    def of(cls, model: Model, k: int, blocks: Blocks) -> "Labelling":
        """Gives the blocks the model's scaling, in the order of their own features."""
        order = _match_features(model, blocks.layout)
        offset, factor, unit_norm = (
            model.scaling.offset,
            model.scaling.factor,
            model.scaling.unit_norm,
        )
        centers = model.centers[k]
        if blocks.dataset.features.is_sparse:  # Sparse rows cannot be shifted, so the centres are.
            centers, offset = centers + offset * factor, np.zeros_like(offset)
        blocks.scaling = Scaling(offset[order], factor[order], unit_norm)
        return cls(blocks, Stack([centers[:, order]]))

    def lazy(self) -> Any:
        return self.blocks.as_grid(label_region, self.centers, dtype=LABEL_TYPE)

    def compute(self) -> np.ndarray:
        return self._gather(label_region, np.empty(self.blocks.layout.shape, LABEL_TYPE))

    def distances(self) -> np.ndarray:
        """From each row to each centre."""
        shape = (*self.blocks.layout.shape, len(self.centers.centers))
        return self._gather(_measure_region, np.empty(shape))

    def _gather(self, step: Callable[..., np.ndarray], whole: np.ndarray) -> np.ndarray:
        pieces = self.blocks.map_regions(step, self.centers)
        for region, piece in zip(regions(self.blocks.plan.grid), pieces, strict=True):
            whole[region] = piece
        return whole


def open_like(model: Model, given: Any, data: Data, scratch: Location) -> Dataset:
    """Open new data as the model's own was opened."""
    if data.scale or data.weights:
        raise InputError(
            "The model brings its own scaling, and labels need no weights. Remove them."
        )
    return open_dataset(given, data, scratch, None, Precedent(model.reading, model.feature_names))


def _match_features(model: Model, layout: Layout) -> np.ndarray:
    """For each feature of the data, its place among the model's."""
    known, names, n_known = model.feature_names, layout.feature_names, len(model.deviations)
    if known and names and set(known) != set(names):
        absent, extra = sorted(set(known) - set(names)), sorted(set(names) - set(known))
        raise InputError(
            f"The features of {layout.name} are not the model's: it lacks [{listing(absent)}] and "
            f"adds [{listing(extra)}]. Give data with the same features."
        )
    if layout.n_features != n_known:
        raise InputError(
            f"{layout.name} has {layout.n_features:,} features, but the model has {n_known:,}. "
            "Give data with the same features."
        )
    if not (known and names):
        return np.arange(n_known)
    places = {name: i for i, name in enumerate(known)}
    return np.array([places[name] for name in names])
