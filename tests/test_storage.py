"""An S3 server on loopback."""

import itertools
import logging
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
import zarr
from moto.server import ThreadedMotoServer
from oracles import blobs

import dkselect
from dkselect import InputError, RunError, storage

SECRET = "dummy-secret-hunter2"
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def options():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    yield {"key": "dummy-key", "secret": SECRET, "endpoint_url": endpoint}
    server.stop()


@pytest.fixture
def s3(options):
    return fsspec.filesystem("s3", use_listings_cache=False, **options)


@pytest.fixture
def config(s3, options):
    bucket = f"s3://bucket-{next(NUMBERS)}"
    s3.mkdir(bucket)
    zarr.create_array(f"{bucket}/x.zarr", data=blobs(), chunks=(500, 4), storage_options=options)
    return {
        "data": {"path": f"{bucket}/x.zarr", "storage_options": options},
        "k": "3..4",
        "output": {"path": f"{bucket}/out", "storage_options": options, "labels": 4},
    }


def test_input_and_results_on_s3_without_a_leak(cli, config, s3, options):
    Path("s3.yaml").write_text(yaml.safe_dump(config))
    out = config["output"]["path"]
    said = [cli(*x, "-c", "s3.yaml").output for x in (["plan"], ["run"], ["run", "--overwrite"])]
    selection = dkselect.load(out, options)
    assert selection.table.equals(dkselect.select_k(blobs(), "3..4").table)
    labels = xr.open_zarr(f"{out}/labels.zarr", storage_options=options)["labels"]
    np.testing.assert_array_equal(labels, selection.predict(blobs(), 4))
    files = s3.cat(s3.find(out))
    assert not any(".dkselect" in name for name in files)
    assert SECRET not in str([*said, *files.values()])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npy", "zip"])
def test_other_formats_on_s3(config, s3, suffix):
    rows, path = blobs(), config["data"]["path"].replace("zarr", suffix)
    np.save("x.npy", rows)
    pd.DataFrame(rows).rename(columns=str).to_parquet("x.parquet")
    pd.DataFrame(rows).to_csv("x.csv", index=False)
    with zarr.storage.ZipStore("x.zip", mode="w") as archive:
        zarr.create_array(archive, data=rows)
    s3.put(f"x.{suffix}", path)
    config["data"]["path"] = path
    assert dkselect.run(config).table.equals(dkselect.select_k(rows, "3..4").table)


def test_passing_faults_are_retried(config, monkeypatch):
    faults, get = [ConnectionError("reset")] * 2, zarr.storage.FsspecStore.get

    async def flaky(store, key, *args, **kwargs):
        if key == "c/2/0" and faults:
            raise faults.pop()
        return await get(store, key, *args, **kwargs)

    monkeypatch.setattr(zarr.storage.FsspecStore, "get", flaky)
    monkeypatch.setattr(storage, "_PAUSES", (0, 0))
    assert dkselect.run(config).n_rows == 2000
    assert not faults


def test_absent_things_on_s3(config, s3):
    s3.rm(config["data"]["path"] + "/c/1/0")
    with pytest.raises(InputError, match="c/1/0 is absent"):
        dkselect.run(config)
    config["data"]["path"] += "x"
    with pytest.raises(InputError, match="does not exist"):
        dkselect.run(config)


def test_of_two_runs_the_later_one_takes_over(config, options, on_log):
    on_log("Scoring", lambda: dkselect.run(config | {"k": [4]}, overwrite=True))
    with pytest.raises(RunError, match="taken over"):
        dkselect.run(config, overwrite=True)
    assert list(dkselect.load(config["output"]["path"], options).table.index) == [4]
