"""NumPy's .npy files, read a region at a time."""

import math
from typing import Any

import numpy as np

from dkselect.errors import InputError
from dkselect.sources.base import Region, region_shape
from dkselect.storage import Location


class NpyArray:
    """Reads byte ranges. A memory map would count the whole file against the memory budget."""

    def __init__(self, location: Location) -> None:
        self.location = location
        formats = np.lib.format
        with location.fs.open(location.path) as file:
            try:
                is_first = formats.read_magic(file) == (1, 0)
                read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
                self.shape, self.is_fortran, self.dtype = read(file)
            except ValueError:
                raise InputError(f"{location} is no .npy file. Write it with numpy.save.") from None
            self.start = file.tell()
            size = file.seek(0, 2)
        # In Fortran order it is the first axis whose values lie side by side.
        self.chunks = tuple(
            4096 if self.is_fortran and not i else 1 for i in range(len(self.shape))
        )
        needed = self.start + math.prod(self.shape) * self.dtype.itemsize
        if size < needed and not self.dtype.hasobject:
            raise InputError(f"{location} ends after {size:,} of {needed:,} bytes. Copy it again.")

    def __getitem__(self, region: Region) -> np.ndarray:
        order = slice(None, None, -1 if self.is_fortran else 1)
        values = self.location.retry(lambda: self._read(region[order], self.shape[order]))
        return values.T if self.is_fortran else values

    def _read(self, region: Region, shape: tuple[int, ...]) -> np.ndarray:
        values = np.empty(region_shape(region), self.dtype)
        # From this axis on, the region is one run of bytes.
        axis = max((i for i, n in enumerate(values.shape) if n < shape[i]), default=0)
        first = np.array([piece.start for piece in region])
        file: Any
        with self.location.fs.open(self.location.path, cache_type="none") as file:
            for index in np.ndindex(*values.shape[:axis]):
                at = first + np.array([*index, *[0] * (len(shape) - axis)])
                file.seek(self.start + int(np.ravel_multi_index(at, shape)) * values.itemsize)
                file.readinto(values[index].reshape(-1).view(np.uint8))
        return values
