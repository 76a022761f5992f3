"""Finding the data in a Zarr store: an array, some variables of a group, or a CSR matrix."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import zarr
from zarr.storage import FsspecStore, LocalStore, ZipStore

from dkselect.config import Data
from dkselect.errors import InputError, listing, suggestion
from dkselect.sources.base import Dataset
from dkselect.sources.cube import Cube, Variable, companion, feature_axes
from dkselect.sources.labelled import feature_names, row_coordinates, split_features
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


def candidates(group: Node, weights: str | None = None) -> list[str]:
    """The members that could be the data: not coordinates, and not vectors if there is more."""
    members = group.members()
    helpers = {weights}
    for member in (group.stored, *members.values()):
        for attribute in ("coordinates", "bounds", "grid_mapping"):
            helpers.update(str(member.attrs.get(attribute, "")).split())
    ranks = {
        name: member.ndim if isinstance(member, zarr.Array) else 2
        for name, member in members.items()
        if helpers.isdisjoint((name, member.basename))
        and not (isinstance(member, zarr.Array) and dimension_names(member) == (member.basename,))
    }
    return [n for n, rank in ranks.items() if rank > 1] or [n for n, rank in ranks.items() if rank]


def only_array(group: Node, remedy: str, weights: str | None = None) -> str:
    """The name of the group's one array; `remedy` says how to choose, with {} for a name."""
    if group.stored.attrs.get("encoding-type") == "anndata" and "X" in group.stored:
        return "X"
    names = candidates(group, weights)
    if not names:
        raise InputError(f"{group.location} is a group with no array. Check the path.")
    if len(names) > 1:
        raise InputError(
            f"{group.location} is a group with {len(names)} arrays ({listing(names)}). "
            f"Choose one: {remedy.replace('{}', names[0])}"
        )
    return names[0]


def open_zarr(root: Node, data: Data) -> Dataset:
    """The dataset that `data` picks out of an array or a group."""
    names, wanted = data.array or [], data.features
    if root.is_group:
        names, wanted = split_features(data, lambda: candidates(root))
        if not names and (stray := _neither_array_nor_dimension(root, wanted)):
            raise InputError(f"data.features has {stray[0]}. {suggestion(*stray)}")
        names = names or [only_array(root, "--set data.array={}", data.weights)]
    nodes = [root / name for name in names] or [root]
    if len(nodes) == 1 and nodes[0].is_group and "shape" not in nodes[0].stored.attrs:
        return open_zarr(nodes[0], data.model_copy(update={"array": None}))
    if len(nodes) == 1 and nodes[0].is_csr:
        from dkselect.sources.sparse import stored_csr

        parts = {name: (nodes[0] / name).array(data) for name in ("data", "indices", "indptr")}
        dataset = stored_csr(str(nodes[0].location), nodes[0].stored.attrs["shape"], parts, data)
    else:
        dataset = _cube(str(root.location), nodes, wanted, data)
    if data.weights and root.is_group:
        weights = companion((root / data.weights).variable(data), dataset.layout)
        dataset = replace(dataset, weights=weights)
    return replace(dataset, reading=dataset.reading | ({"array": names} if names else {}))


def _neither_array_nor_dimension(
    group: Node, wanted: list[int | str] | None
) -> tuple[str, list[str]] | None:
    if not wanted:
        return None
    arrays = {n: m for n, m in group.members().items() if isinstance(m, zarr.Array)}
    known = [*arrays, *(dim for array in arrays.values() for dim in dimension_names(array) or ())]
    return next(((x, known) for x in wanted if isinstance(x, str) and x not in known), None)


def _cube(name: str, nodes: list[Node], wanted: list[int | str] | None, data: Data) -> Dataset:
    variables = [node.variable(data) for node in nodes]
    axes = feature_axes(variables, wanted, name)
    parent = cache(partial(_parent_group, nodes[0]))

    def labels_along(dim: str | int) -> Any:
        if isinstance(dim, str) and parent() is not None and dim in parent():
            # The same instant can be stored as different numbers, so xarray reads times.
            is_time = " since " in str(parent()[dim].attrs.get("units"))
            return _as_xarray(parent(), decoded=True)[dim].values if is_time else parent()[dim][:]
        return None

    cube = Cube(name, variables, axes, feature_names(variables, axes, labels_along))

    def coordinates() -> Any:
        if cube.layout.dims is None or parent() is None:
            return None
        return row_coordinates(_as_xarray(parent()), variables[0].name, cube.layout.dims)

    return Dataset(cube, reading={"features": axes}, coordinates=coordinates)


def _parent_group(node: Node) -> Any:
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


def _as_xarray(group: Any, decoded: bool = False) -> Any:
    import xarray

    nameless = [name for name, a in group.arrays() if a.ndim and not dimension_names(a)]
    return xarray.open_zarr(
        group.store,
        group=group.path or None,
        consolidated=False,
        chunks=None,
        decode_times=decoded,
        drop_variables=nameless,
    )
