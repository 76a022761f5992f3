"""Nothing is lost, mixed or half-written, whatever happens to a run."""

import errno
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from oracles import blobs

import dkselect
from dkselect import InputError
from dkselect.storage import Location


def contents(folder="results"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def interrupt():
    raise KeyboardInterrupt


def test_overwriting_touches_only_what_dkselect_wrote(cli, store):
    path, before = store(), contents("data.zarr")
    cli("run", path, "--set", "output.labels=3")
    Path("results/notes.txt").write_text("mine")
    assert "--overwrite" in cli("run", path, status=2).stderr
    cli("run", path, "--k", "2..3", "--overwrite")
    assert sorted(os.listdir("results")) == [
        *("config.yaml", "curves.png", "model.zarr", "notes.txt", "report.html"),
        *("results.csv", "selection.json"),
    ]
    assert sorted(zarr.open_group("results/model.zarr/centers", mode="r")) == ["1", "2", "3"]
    assert contents("data.zarr") == before


def test_a_users_own_file_of_the_same_name_is_never_replaced(cli, store):
    Path("config.yaml").write_text("k: 2..4")
    assert "did not write" in cli("run", store(), "--out", ".", "--overwrite", status=2).stderr


def test_a_full_disk_leaves_earlier_results_whole(cli, store, monkeypatch):
    cli("run", store())
    before, write = contents(), Location.write

    def write_until_full(location, content):
        if location.name == "report.html":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(location, content)

    monkeypatch.setattr(Location, "write", write_until_full)
    assert "No space" in cli("run", store(), "--k", "2..4", "--overwrite", status=1).stderr
    assert before.items() <= contents().items()


def test_a_run_that_dies_while_it_publishes_looks_unfinished_and_can_be_repeated(cli, store):
    cli("run", store())
    move = Location.move
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Location, "move", lambda a, b: interrupt() if "png" in b.name else move(a, b))
        cli("run", store(), "--overwrite", status=1)
    assert not Path("results/selection.json").exists()
    cli("run", store())


def test_a_second_run_on_the_same_folder_is_refused(store, on_log):
    config = {"data": {"path": store()}}

    def second_run():
        with pytest.raises(InputError, match="Another run"):
            dkselect.run(config | {"k": [7]})

    on_log("Scoring", second_run)
    dkselect.run(config)
    assert len(dkselect.load("results").table) == 9


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_resumes(cli, store, spawn, wait_for, number):
    rows = blobs(400_000, 16, spread=4).astype("f4")
    command = "run", store(rows), "--k", "2..20"
    process = spawn(*command)
    wait_for(lambda: "checkpoint saved" in process.log.read_text())
    process.send_signal(number)
    assert process.wait() != 0
    assert not Path("results/selection.json").exists()
    log = cli(*command).stderr
    assert "Resuming" in log
    assert "Searching" not in log
    assert dkselect.load("results").table.equals(dkselect.select_k(command[1], "2..20").table)
    assert not Path("results/.dkselect").exists()


@pytest.mark.parametrize("change", ["seed", "data", "damage"])
def test_a_checkpoint_is_only_for_the_same_settings_and_data(cli, store, on_log, change):
    on_log("Scoring", interrupt)
    cli("run", store(compressors=None), status=1)
    if change == "data":
        zarr.open_array("data.zarr")[0, 0] = 5
    if change == "damage":
        os.truncate("results/.dkselect/checkpoint.npz", 100)
    log = cli("run", "data.zarr", "--seed", int(change == "seed")).stderr
    assert "Discarding" in log
    assert "Searching" in log


def test_a_saved_selection_loads_whole():
    rows = np.repeat(blobs(6), 9, axis=0)
    saved = dkselect.select_k(rows, "2..8", scale="standard", criteria="all")
    saved.save("out")
    loaded = dkselect.load("out")
    pd.testing.assert_frame_equal(loaded.table, saved.table, check_exact=True)
    assert str(loaded) == str(saved)
    for k in range(1, 7):
        np.testing.assert_array_equal(loaded.predict(rows, k), saved.predict(rows, k))
        np.testing.assert_array_equal(zarr.open(f"out/model.zarr/centers/{k}")[:], saved.centers(k))
    loaded.save("out", overwrite=True)
    Path("out/model.zarr/scaled_centers/3/c/0/0").unlink()
    with pytest.raises(InputError, match="absent"):
        dkselect.load("out")
