import json
import shutil
from pathlib import Path

import example_data
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
import xarray as xr
from oracles import blobs

import dkselect

CONFIGS = Path(__file__).parents[1] / "configs"
TRUE_K = {"laptop": 6, "processes": 6, "dask-ml": 6, "raster": 5, "embeddings": 12, "table": 4}


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs")
    example_data.write_examples(folder / "data")
    for file in CONFIGS.glob("*.yaml"):
        shutil.copy(file, folder)
    return folder


# The Slurm example runs with the tests of that system.
@pytest.mark.parametrize("name", sorted({x.stem for x in CONFIGS.glob("*.yaml")} - {"slurm"}))
def test_examples(cli, configs, name):
    cli("run", "-c", configs / f"{name}.yaml")
    assert dkselect.load(configs / "results" / name).recommended == TRUE_K[name]


def test_demo_replaces_only_its_own_results(cli, store):
    for _ in range(2):
        assert "Recommended: k = 6 (confidence: clear)" in cli("demo").stdout
    cli("run", store(), "--out", "mine")
    cli("demo", "--out", "mine", status=2)


def test_results_go_to_standard_output_and_the_rest_to_standard_error(cli, store):
    result = cli("run", store(blobs(k=9, n_features=9)), "--k", "2..5", "--seed", 3)
    assert "*" in next(line for line in result.stdout.splitlines() if line.startswith("5 "))
    assert "Warning: The pick of" in result.stderr
    assert "checkpoint saved" in result.stderr
    assert "\x1b" not in result.stderr


def test_the_recorded_configuration_repeats_the_run(cli, store, monkeypatch):
    store()
    cli("run", "data.zarr", "--k", "3,5", "--seed", 4, "--set", "data.scale=standard")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    cli("run", "-c", "../results/config.yaml")
    assert Path("results/results.csv").read_text() == Path("../results/results.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "no data"),
        (["run", "data.zarr", "--k", "10"], "2..10"),
        (["run", "data.zarr", "--k", "2..2000"], "2,000 rows"),
        (["run", "data.zarr", "--set", "sead=1"], "Did you mean seed"),
        (["run", "data.zarr", "--set", "seed"], "KEY=VALUE"),
        (["run", "-c", "none.yaml"], "none.yaml"),
        (["run", "data.zarr", "--out", "data.zarr/results"], "would alter"),
        (["submit", "data.zarr"], "no queue"),
        (["predict", ".", "data.zarr", "--out", "x.zarr"], "no finished results"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_nothing(cli, store, arguments, message):
    store()
    assert message in cli(*arguments, status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["data.zarr"]


def test_predict(cli, store):
    cli("run", store(), "--set", "data.scale=standard")
    rows = blobs(300_000)
    command = "predict", "results", store(rows, "new.zarr", chunks=(7001, 4)), "--k", 3, "--out"
    cli(*command, "labels.zarr")
    expected = dkselect.load("results").predict(rows, 3)
    np.testing.assert_array_equal(xr.open_zarr("labels.zarr")["labels"], expected)
    assert "--overwrite" in cli(*command, "labels.zarr", status=2).stderr
    cli(*command, "labels.zarr", "--overwrite")
    assert "did not write" in cli(*command, "data.zarr", "--overwrite", status=2).stderr


@pytest.mark.parametrize("name", ["labels.npy", "labels.zarr", "labels.csv", "labels.parquet"])
def test_score(cli, store, name):
    rows = blobs()
    labels = (rows[:, 0] > 0) + (rows[:, 1] > 3).astype(int)
    words = pd.DataFrame({"label": np.array(["ant", "bee", "cat"])[labels]})
    np.save("labels.npy", labels)
    store(labels, "labels.zarr")
    words.to_csv("labels.csv", index=False)
    words.assign(id=range(2000)).to_parquet("labels.parquet")
    scores = json.loads(cli("score", store(), "--labels", name, "--set", "criteria=all").stdout)
    for index in ("davies_bouldin", "calinski_harabasz", "silhouette"):
        assert scores[index] == pytest.approx(
            getattr(sklearn.metrics, f"{index}_score")(rows, labels)
        )
