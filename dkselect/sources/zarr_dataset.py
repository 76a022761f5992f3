"""Finding the data in a Zarr store: an array, some variables of a group, or a CSR matrix."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import zarr

from dkselect.config import Data
from dkselect.errors import InputError, listing, suggestion
from dkselect.sources.base import Dataset
from dkselect.sources.cube import Cube, companion, feature_axes
from dkselect.sources.labelled import feature_names, row_coordinates, split_features
from dkselect.sources.zarr_array import dimension_names
from dkselect.sources.zarr_store import Node, as_xarray, parent_group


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
        names = names or [
            only_array(root, "--set data.array={} (or list several in data.features)", data.weights)
        ]
    nodes = [root / name for name in names] or [root]
    if len(nodes) == 1 and nodes[0].is_group and "shape" not in nodes[0].stored.attrs:
        return open_zarr(nodes[0], data.model_copy(update={"array": None}))
    if len(nodes) == 1 and nodes[0].is_csr:
        from dkselect.sources.sparse import stored_csr

        parts = {name: (nodes[0] / name).array(data) for name in ("data", "indices", "indptr")}
        dataset = stored_csr(str(nodes[0].location), nodes[0].stored.attrs["shape"], parts, data)
    else:
        dataset = _cube(str(root.location), nodes, wanted, data)
    if (nodes[0].stored.basename or nodes[0].location.name) == "X":
        dataset.features.layout = replace(
            dataset.layout, feature_names=dataset.layout.feature_names or _gene_names(nodes[0])
        )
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
    parent = cache(partial(parent_group, nodes[0]))

    def labels_along(dim: str | int) -> Any:
        if not isinstance(dim, str) or parent() is None or dim not in parent():
            return None
        if "units" in parent()[dim].attrs:  # One instant can be stored as different numbers.
            with suppress(ValueError):
                return as_xarray(parent(), decoded=True)[dim].values
        return parent()[dim][:]

    cube = Cube(name, variables, axes, feature_names(variables, axes, labels_along))

    coordinates = partial(stored_coordinates, nodes[0], cube.layout.dims)

    return Dataset(cube, reading={"features": axes}, coordinates=coordinates)


def stored_coordinates(node: Node, dims: tuple[str, ...] | None) -> Any:
    group = parent_group(node) if dims else None
    if group is None or dims is None:
        return None
    return row_coordinates(as_xarray(group), node.stored.basename or node.location.name, dims)


def _gene_names(node: Node) -> tuple[str, ...] | None:
    """AnnData's `var_names`, if the node is the X of such a store."""
    group = parent_group(node)
    if group is None or group.attrs.get("encoding-type") != "anndata" or "var" not in group:
        return None
    index = group["var"][group["var"].attrs["_index"]]
    values: Any = index["values"] if isinstance(index, zarr.Group) else index
    names = tuple(map(str, values[:]))
    return names if len(set(names)) == len(names) else None


def stored_column(node: Node) -> Node:
    """The array with a value for each row: the node, its only array, or its categories' codes."""
    if node.stored.attrs.get("encoding-type") == "categorical":
        return node / "codes"
    return node / only_array(node, f"{node.location}/{{}}") if node.is_group else node
