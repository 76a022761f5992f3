import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr
from oracles import assert_same, blobs

from dkselect import InputError, select_k
from dkselect.sources.zarr_array import ZarrArray


@pytest.mark.parametrize(
    "options",
    [
        {"zarr_format": 2, "chunks": (300, 4)},
        {"zarr_format": 2, "chunks": (700, 3), "order": "F"},
        {"chunks": (2000, 1)},
        {"chunks": (7, 4)},
        {"chunks": (100, 2), "shards": (600, 4)},
    ],
)
@pytest.mark.parametrize("dtype", [">f8", "u1"])
def test_any_layout_gives_the_arrays_result(store, options, dtype):
    rows = (blobs() * 8 + 128).astype(dtype)
    assert_same(select_k(store(rows, **options)), select_k(rows))


def test_one_huge_chunk_is_decoded_once(store, monkeypatch):
    rows, reads = blobs(300_000), []
    path, read = store(rows, chunks=rows.shape), ZarrArray.__getitem__
    monkeypatch.setattr(ZarrArray, "__getitem__", lambda *x: reads.append(x) or read(*x))
    assert_same(select_k(path, "2..5"), select_k(rows, "2..5"))
    assert len(reads) == 1


@pytest.mark.parametrize("with_folder", [False, True])
def test_zipped(store, with_folder):
    path = store()
    shutil.make_archive("data", "zip", *((".", "data.zarr") if with_folder else (path,)))
    assert_same(select_k("data.zip"), select_k(zarr.open(path, mode="r")))


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_groups(zarr_format):
    group = zarr.create_group("g.zarr", zarr_format=zarr_format)
    group.create_array("deep/x", data=blobs())
    group.create_array("w", data=np.full(2000, 2))
    assert select_k("g.zarr", weights="w").sizes(1) == [4000]
    group.create_array("y", data=blobs(50))
    with pytest.raises(InputError, match=r"2 arrays \(deep/x, y\).*data.array=deep/x"):
        select_k("g.zarr")
    with pytest.raises(InputError, match="Did you mean deep/x"):
        select_k("g.zarr", array="deep/X")
    assert select_k("g.zarr", array="y").n_rows == 50


def test_a_mistyped_path_is_not_created(store):
    store()
    with pytest.raises(InputError, match=r"does not exist. Did you mean data\.zarr"):
        select_k("dta.zarr")
    assert os.listdir() == ["data.zarr"]
    Path("empty").mkdir()
    with pytest.raises(InputError, match="not a Zarr array"):
        select_k("empty")


@pytest.mark.parametrize(
    ("options", "key"),
    [({"zarr_format": 2}, "1.0"), ({}, "c/1/0"), ({"shards": (1000, 4)}, "c/1/0")],
)
def test_absent_and_truncated_chunks_are_named(store, options, key):
    chunk = Path(store(chunks=(500, 4), **options), key)
    chunk.write_bytes(chunk.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{key} cannot be read"):
        select_k("data.zarr")
    chunk.unlink()
    with pytest.raises(InputError, match=f"{key} is absent.*absent_chunks=fill"):
        select_k("data.zarr")
    assert select_k("data.zarr", absent_chunks="fill").n_rows == 2000


def test_a_chunk_of_zeros_is_told_from_one_that_a_shard_lacks(store):
    rows = blobs()
    rows[100:200] = 0
    layout = {"chunks": (100, 4), "shards": (1000, 4)}
    assert select_k(store(rows, **layout, config={"write_empty_chunks": True})).n_rows == 2000
    with pytest.raises(InputError, match=r"chunk at \(100, 0\) of shard c/0/0 is absent"):
        select_k(store(rows, **layout))


def test_absent_chunks_are_missing_rows_where_the_fill_is_nan(store):
    Path(store(chunks=(500, 4), fill_value=np.nan), "c/2/0").unlink()
    selection = select_k("data.zarr")
    assert (selection.n_rows, selection.n_dropped) == (1500, 500)
    assert "1 absent chunk" in selection.warnings[0]


def test_a_store_that_a_worker_cannot_see_is_never_read_as_zeros(store, on_log):
    path = store()
    on_log("Reading", lambda: shutil.rmtree(path))
    with pytest.raises(InputError, match="cannot see"):
        select_k(path, absent_chunks="fill")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.full((20, 2), "a"), "holds text"),
        (np.ones((20, 2), complex), "complex"),
        (np.ones(20), r"shape \(20,\)"),
        (np.ones((20, 3, 2)), r"dimensions 0 \(20\), 1 \(3\), 2 \(2\)"),
        (np.eye(10), "has 10 rows"),
        (np.where(np.arange(60).reshape(20, 3) == 41, -np.inf, 1), "row 13, column 2 has an inf"),
        (np.eye(20) * 1e200, "too large"),
    ],
)
@pytest.mark.filterwarnings("ignore:The data type")
def test_data_that_cannot_be_clustered(store, values, message):
    with pytest.raises(InputError, match=message):
        select_k(store(values))


@pytest.mark.parametrize("order", "CF")
def test_npy(order):
    cube = np.asarray(blobs(300_000, 3).reshape(2, 150_000, 3).astype(">f4"), order=order)
    np.save("x.npy", cube)
    assert_same(select_k("x.npy", [3], features=-1), select_k(cube.reshape(-1, 3), [3]))
    os.truncate("x.npy", 1000)
    with pytest.raises(InputError, match="ends after 1,000"):
        select_k("x.npy")
