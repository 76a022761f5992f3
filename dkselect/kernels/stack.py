"""The centres of several k in one array, so that a row meets them all while it is in cache."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dkselect.kernels import tiles
from dkselect.kernels.lanes import DOUBLES
from dkselect.kernels.nearest import Frame, Product, fill_product, new_product, probes
from dkselect.kernels.twins import find_twins


class Stack:
    """Sets of centres, end to end. Each layout that a kernel needs is made on first use."""

    def __init__(self, sets: Sequence[np.ndarray]) -> None:
        self.centers = np.ascontiguousarray(np.concatenate(sets, dtype=np.float64))
        self.bounds = np.cumsum([0, *map(len, sets)])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getstate__(self) -> dict[str, Any]:
        return {"centers": self.centers, "bounds": self.bounds}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.centers, self.bounds = state["centers"], state["bounds"].copy()

    def split(self, by_center: np.ndarray) -> list[np.ndarray]:
        """Cut an array that has an entry for each centre into one piece for each set."""
        return np.split(by_center, self.bounds[1:-1])

    @cached_property
    def digests(self) -> list[bytes]:
        """For each set, a name that only the same centres share."""
        return [hashlib.sha256(each.data).digest() for each in self.split(self.centers)]

    @cached_property
    def padded(self) -> np.ndarray:
        return tiles.tile_of(self.centers)[: len(self.centers)]

    @cached_property
    def strips(self) -> np.ndarray:
        """Shape (strips, centres × DOUBLES)."""
        turned = self.padded.reshape(len(self.centers), -1, DOUBLES).swapaxes(0, 1)
        strips = tiles.aligned(turned.shape)
        strips[:] = turned
        return strips.reshape(len(strips), -1)

    @cached_property
    def columns(self) -> np.ndarray:
        """Shape (features, centres)."""
        return np.array(self.centers.T, order="C")

    @cached_property
    def norms(self) -> np.ndarray:
        """Squared."""
        return np.einsum("cf,cf->c", self.centers, self.centers)

    @cached_property
    def frame(self) -> Frame:
        return Frame.around(self.padded[probes(len(self.padded))])

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        twins = find_twins(self.padded, self.bounds, np.zeros(len(self)))
        is_first = twins == np.arange(len(twins))
        return np.flatnonzero(is_first), (np.cumsum(is_first) - 1).astype(np.uint32)[twins]

    @property
    def slots(self) -> np.ndarray:
        """Each centre's place in the `product`, which has those that sets share only once."""
        return self._distinct[1]

    @cached_property
    def product(self) -> Product:
        distinct = self.padded[self._distinct[0]]
        product = new_product(len(distinct), distinct.shape[1], np.diff(self.bounds).max())
        fill_product(distinct, self.frame, product)
        return product
