"""Opening Zarr stores, and walking their groups."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import zarr
from zarr.storage import FsspecStore, LocalStore, ZipStore

from dkselect.config import Data
from dkselect.errors import InputError, suggestion
from dkselect.sources.cube import Variable
from dkselect.sources.zarr_array import ZarrArray, dimension_names
from dkselect.storage import Location

_ROOT_FILES = ("zarr.json", ".zarray", ".zgroup")


def zarr_store(location: Location, read_only: bool = True) -> Any:
    if location.is_local:
        return LocalStore(location.url, read_only=read_only)
    location.fs  # noqa: B018  # Names a missing extra or a bad option.
    return FsspecStore.from_url(location.url, location.options, read_only=read_only)


def open_node(location: Location) -> Any:
    """The array or group at a location, which may be a zip file; for reading only."""
    store, path = None, ""
    if location.is_local and zipfile.is_zipfile(location.url):
        with zipfile.ZipFile(location.url) as archive:
            roots = [name for name in archive.namelist() if name.endswith(_ROOT_FILES)]
        # Zipping the folder, rather than its contents, puts the root one level down.
        path = os.path.dirname(min(roots, key=lambda name: name.count("/"), default=""))
        store = ZipStore(location.url, mode="r")
    elif location.name.lower().endswith(".zip") and not location.is_local:
        protocol = location.url.partition("://")[0]
        location = Location(f"zip::{location.url}", {protocol: location.options})
    try:
        # Consolidated metadata goes stale when an array is appended to.
        return location.retry(lambda: _open_as_stored(store or zarr_store(location), path))
    except (FileNotFoundError, NotADirectoryError, FileExistsError):
        raise InputError(
            f"{location} is not a Zarr array or group: it has no zarr.json, .zarray or .zgroup. "
            "Give a Zarr store, or a .npy, .parquet, .csv or .tsv file."
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{location} has damaged metadata ({error}). Copy it again.") from None


def _open_as_stored(store: Any, path: str) -> Any:
    try:
        return zarr.open_array(store, path=path, mode="r")
    except (zarr.errors.NodeNotFoundError, zarr.errors.NodeTypeValidationError):
        pass
    except zarr.errors.ContainsGroupError:
        pass
    return zarr.open_group(store, path=path, mode="r", use_consolidated=not store.supports_listing)


@dataclass(frozen=True)
class Node:
    """An array or a group, and where it is."""

    stored: Any
    location: Location

    @classmethod
    def of(cls, stored: Any) -> "Node":
        """For an object that the user has opened."""
        if isinstance(stored.store, LocalStore):  # A relative root means nothing to a worker.
            root = Location(os.path.abspath(stored.store.root))
            return cls(open_node(root / stored.path), root / stored.path)
        return cls(stored, Location(str(stored.store_path)))

    @property
    def is_csr(self) -> bool:
        return self.stored.attrs.get("encoding-type") == "csr_matrix"

    @property
    def is_group(self) -> bool:
        return isinstance(self.stored, zarr.Group) and not self.is_csr

    def __truediv__(self, name: str) -> "Node":
        if not isinstance(self.stored, zarr.Group):
            raise InputError(
                f"{self.location} is a single array, with no {name} inside. Remove that setting."
            )
        if name not in self.stored:
            raise InputError(f"{self.location} has no {name}. {suggestion(name, self.members())}")
        is_zipped = self.location.name.lower().endswith(".zip")
        return Node(self.stored[name], self.location if is_zipped else self.location / name)

    def members(self) -> dict[str, Any]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about files that are not Zarr's, such as a README
            return dict(_members(self.stored, ""))

    def array(self, data: Data) -> ZarrArray:
        if not isinstance(self.stored, zarr.Array):
            kind = self.stored.attrs.get("encoding-type", "group")
            raise InputError(f"{self.location} is a {kind}. Choose an array or a csr_matrix.")
        return ZarrArray(self.stored, self.location, data.absent_chunks)

    def variable(self, data: Data) -> Variable:
        name = self.stored.basename or self.location.name
        return Variable(name, self.array(data), dimension_names(self.stored))


def _members(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, member in sorted(group.members()):
        if isinstance(member, zarr.Group) and "shape" not in member.attrs:
            yield from _members(member, f"{prefix}{name}/")
        else:
            yield prefix + name, member


def parent_group(node: Node) -> Any:
    """The group that holds an array's coordinates, even if the path led straight to the array."""
    store, path = node.stored.store, os.path.dirname(node.stored.path)
    if not node.stored.path:
        store = zarr_store(node.location.parent) if node.location.is_local else None
    try:
        return (
            zarr.open_group(store, path=path, mode="r", use_consolidated=False) if store else None
        )
    except (FileNotFoundError, zarr.errors.BaseZarrError):
        return None


def as_xarray(group: Any, decoded: bool = False) -> Any:
    import xarray

    nameless = [name for name, a in group.arrays() if a.ndim and not dimension_names(a)]
    return xarray.open_zarr(
        group.store,
        group=group.path or None,
        consolidated=False,
        chunks=None,
        decode_times=decoded,
        decode_timedelta=decoded,
        drop_variables=nameless,
    )
