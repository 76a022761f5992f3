"""Labels as files, written by the workers: a map for an array, a table for a table.

Each chunk or file is one region of the plan, and so has exactly one writer.
"""

import socket
import uuid
import warnings
from typing import Any

import zarr

from dkselect.block import Block
from dkselect.errors import InputError
from dkselect.kernels.stack import Stack
from dkselect.prediction import DROPPED, LABEL_TYPE, Labelling, label_region
from dkselect.sources.base import Dataset, Region
from dkselect.sources.zarr_store import zarr_store
from dkselect.storage import Location

_TABLE_MARK = "_dkselect"  # Readers of Parquet folders pass over names with an underscore.


def labels_name(dataset: Dataset) -> str:
    return "labels.parquet" if dataset.is_table else "labels.zarr"


def write_labels(labelling: Labelling, target: Location) -> None:
    (_write_table if labelling.blocks.dataset.is_table else _write_map)(labelling, target)


def check_target(target: Location, dataset: Dataset, overwrite: bool) -> None:
    """Refuse a place where labels would have the wrong suffix, or replace what they must not."""
    target.check_writable()
    suffix = labels_name(dataset).removeprefix("labels")
    if "." in target.name and not target.name.endswith(suffix):
        raise InputError(f"The labels of this input are a {suffix} folder. Name --out accordingly.")
    if any(source.holds(target) or target.holds(source) for source in dataset.files):
        raise InputError(f"Labels in {target} would alter the input. Choose another --out.")
    if target.exists() and not _holds_labels(target):
        raise InputError(f"{target} exists, and dkselect did not write it. Choose another --out.")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists. Replace it with --overwrite, or choose another --out.")


def replace_labels(labelling: Labelling, target: Location) -> None:
    """Write beside the target, so that a failure leaves it as it was."""
    staging = target.parent / f".{target.name}.{uuid.uuid4().hex}"
    try:
        write_labels(labelling, staging)
        target.remove()
        staging.move(target)
    finally:
        staging.remove()


def _holds_labels(target: Location) -> bool:
    if (target / _TABLE_MARK).exists():
        return True
    try:
        group = zarr.open_group(zarr_store(target), mode="r", use_consolidated=False)
    except (OSError, ValueError):
        return False
    return set(group) == set(group.attrs.get("dkselect_arrays", [None]))  # type: ignore[arg-type]


def _check_visible(mark: Location) -> None:
    """Without this, a worker would write to a folder of the same name on its own disk."""
    if not mark.exists():
        raise InputError(
            f"A worker on {socket.gethostname()} cannot see {mark.parent}. "
            "Choose an output path that every worker can reach."
        )


def _write_map(labelling: Labelling, target: Location) -> None:
    blocks = labelling.blocks
    layout, store = blocks.layout, zarr_store(target, read_only=False)
    coordinates = blocks.dataset.coordinates and blocks.dataset.coordinates()
    attributes: dict[str, Any] = {
        "k": len(labelling.centers.centers),
        "comment": f"{DROPPED} marks a dropped row",
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about parts of Zarr 3 that only Python reads so far
        if coordinates is not None:
            attributes |= coordinates.attrs
            if others := [str(x) for x in coordinates.coords if x not in coordinates.dims]:
                attributes["coordinates"] = " ".join(others)
            for variable in coordinates.variables.values():  # The input's codecs may be Zarr 2's.
                kept = ("units", "calendar", "dtype", "_FillValue", "scale_factor", "add_offset")
                variable.encoding = {k: v for k, v in variable.encoding.items() if k in kept}
            coordinates.to_zarr(store, mode="w", zarr_format=3, consolidated=False)
        group = zarr.open_group(store, mode="a", zarr_format=3)
        plain = (
            ["row"] if len(layout.shape) == 1 else [f"dim_{i}" for i in range(len(layout.shape))]
        )
        labels = group.create_array(
            "labels",
            shape=layout.shape,
            chunks=tuple(lengths[0] for lengths in blocks.plan.grid),
            dtype=LABEL_TYPE,
            fill_value=DROPPED,
            dimension_names=layout.dims or plain,
            attributes=attributes,
            config={"write_empty_chunks": True},
        )
        group.attrs["dkselect_arrays"] = sorted(group)
        zarr.consolidate_metadata(store)
    blocks.map_regions(_write_chunk, labelling.centers, labels, target)


def _write_chunk(
    region: Region, blocks: list[Block], centers: Stack, array: Any, target: Location
) -> None:
    _check_visible(target / "zarr.json")
    labels = label_region(region, blocks, centers)
    target.retry(lambda: array.set_basic_selection(region, labels))


def _write_table(labelling: Labelling, target: Location) -> None:
    (target / _TABLE_MARK).write(b"")
    ids = labelling.blocks.dataset.ids
    labelling.blocks.map_regions(_write_part, labelling.centers, target, beside=ids)


def _write_part(
    region: Region, blocks: list[Block], centers: Stack, target: Location, ids: Any = None
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    _check_visible(target / _TABLE_MARK)
    columns = (
        {}
        if ids is None
        else {"id" if ids.values.name == "label" else ids.values.name: pa.array(ids.values)}
    )
    table = pa.table(columns | {"label": label_region(region, blocks, centers)})
    content = pa.BufferOutputStream()
    pq.write_table(table, content, use_dictionary=["label"])
    (target / f"part-{region[0].start:015d}.parquet").write(content.getvalue().to_pybytes())
