"""Reading one Zarr array: chunks that are absent or damaged are noticed, and packing is undone."""

import dataclasses
import itertools
import math
import socket
from collections.abc import Iterator
from typing import Any

import numpy as np
import zarr

from dkselect.errors import InputError, RunError
from dkselect.sources.base import Region, Slab, float_type
from dkselect.sources.labelled import declared_nodata
from dkselect.storage import Location

_LARGEST_SHARD = 2**26  # bytes; a larger one is read by its inner chunks
_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")


def dimension_names(array: Any) -> tuple[str, ...] | None:
    names = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
    return tuple(names) if names and None not in names and len(set(names)) == array.ndim else None


def _packing(array: Any) -> dict[str, Any]:
    """The CF attributes that change the stored values, as xarray would find them."""
    found = {name: array.attrs[name] for name in _PACKING if array.attrs.get(name) is not None}
    found |= declared_nodata(array.attrs)
    if array.metadata.zarr_format == 2 and dimension_names(array) and array.fill_value is not None:
        found["_FillValue"] = array.fill_value
    elif isinstance(text := found.get("_FillValue"), str):
        from xarray.backends.zarr import FillValueCoder

        is_word = text.lower() == "nan"
        found["_FillValue"] = math.nan if is_word else FillValueCoder.decode(text, array.dtype)
    return {k: v for k, v in found.items() if not (isinstance(v, float | np.floating) and v != v)}


class ZarrArray:
    """Slices to a `Slab` of decoded values."""

    def __init__(self, array: Any, location: Location, absent_chunks: str = "error") -> None:
        self.array, self.location, self.absent_chunks = array, location, absent_chunks
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks
        if array.shards and math.prod(array.shards) * array.dtype.itemsize <= _LARGEST_SHARD:
            self.chunks = array.shards  # one request instead of one for each inner chunk
        self.packing = _packing(array) if array.dtype.kind in "iuf" else {}
        if self.packing:
            self.dtype = float_type(array.dtype, str(location))
            # float32 keeps 16-bit steps apart unless the offset is far larger than their range.
            scale, offset = self.packing.get("scale_factor", 1), self.packing.get("add_offset", 0)
            if abs(offset) > 2**16 * abs(scale):
                self.dtype = np.dtype(np.float64)

    def __getitem__(self, region: Region) -> Slab:
        try:
            stored = self.location.retry(lambda: self.array[region])
        except MemoryError:
            raise
        except Exception as error:  # Each codec has exceptions of its own.
            raise self._unreadable(region, error) from None
        absent = [corner for corner in self._all_fill(stored, region) if self._is_absent(corner)]
        is_missing = bool(absent) and self._accept_absence(absent[0])
        return Slab(self._decode(stored), len(absent) * is_missing)

    def read(self) -> np.ndarray:
        return self[tuple(slice(0, size) for size in self.shape)].values

    def _decode(self, stored: np.ndarray) -> np.ndarray:
        if not self.packing:
            return stored
        import xarray

        variable = xarray.Variable("value", stored.ravel(), self.packing)
        decoded = xarray.conventions.decode_cf_variable("", variable, decode_times=False)
        return decoded.values.astype(self.dtype, copy=False).reshape(stored.shape)

    def _corners(self, region: Region) -> Iterator[tuple[int, ...]]:
        """The first position within `region` of each chunk that it touches."""
        return itertools.product(
            *(
                [piece.start, *range((piece.start // size + 1) * size, piece.stop, size)]
                for piece, size in zip(region, self.array.chunks, strict=True)
                if piece.stop > piece.start
            )
        )

    def _all_fill(self, stored: np.ndarray, region: Region) -> Iterator[tuple[int, ...]]:
        """The corners of the chunks that read as nothing but the fill value, as absent ones do."""
        fill = self._fill()
        is_fill = np.isnan if fill != fill else lambda values: values == fill
        for corner in self._corners(region) if stored.size else ():
            within = tuple(
                slice(at - piece.start, (at // size + 1) * size - piece.start)
                for at, piece, size in zip(corner, region, self.array.chunks, strict=True)
            )
            if is_fill(stored[within].flat[0]) and is_fill(stored[within]).all():
                yield corner

    def _fill(self) -> Any:
        return 0 if self.array.fill_value is None else self.array.fill_value

    def _is_absent(self, corner: tuple[int, ...]) -> bool:
        """Whether the value follows a change of the fill value. This sees inside shards too."""
        other = self.array.dtype.type(self._fill() == 0)
        metadata = dataclasses.replace(self.array.metadata, fill_value=other)
        twin = zarr.Array(zarr.AsyncArray(metadata, self.array.store_path))
        return bool(self.location.retry(lambda: twin[corner]) == other)

    def _accept_absence(self, corner: tuple[int, ...]) -> bool:
        """Raise unless absent chunks are acceptable; return whether they deserve a warning."""
        try:
            self.location.retry(lambda: zarr.open_array(self.array.store_path, mode="r"))
        except (FileNotFoundError, zarr.errors.NodeNotFoundError):
            raise self._unseen() from None
        if self.absent_chunks == "fill":
            return False
        fill = np.array([self._fill()], self.array.dtype)
        if fill.dtype.kind in "iuf" and np.isnan(self._decode(fill)[0]):
            return True
        raise InputError(
            f"{self.location}: {self._chunk(corner)} is absent. Write or copy the array again; or, "
            f"if that chunk holds only the fill value {fill[0]}, use --set data.absent_chunks=fill"
        )

    def _unseen(self) -> InputError:
        return InputError(
            f"A worker on {socket.gethostname()} cannot see {self.location}. "
            "Put the data where every worker can read it under that path."
        )

    def _unreadable(self, region: Region, error: Exception) -> Exception:
        try:
            zarr.open_array(self.array.store_path, mode="r")
        except FileNotFoundError:
            return self._unseen()
        except Exception:
            return RunError(f"{self.location} is out of reach ({error}). Run again to resume.")
        what = "a chunk"
        for corner in self._corners(region):
            try:
                self.array[corner]
            except Exception:
                what = self._chunk(corner)
                break
        return InputError(
            f"{self.location}: {what} cannot be read ({type(error).__name__}: {error}). "
            "It is truncated or corrupt: write or copy it again."
        )

    def _chunk(self, corner: tuple[int, ...]) -> str:
        sizes = self.array.shards or self.array.chunks
        index = tuple(at // size for at, size in zip(corner, sizes, strict=True))
        key = self.array.metadata.encode_chunk_key(index)
        return f"the chunk at {corner} of shard {key}" if self.array.shards else f"chunk {key}"
