from pathlib import Path

import numpy as np
import pytest

from dkselect import InputError
from dkselect.config import format_k, parse_k
from dkselect.config_file import load_config, parse_assignments


def read(text, *pairs, encoding="utf-8"):
    file = Path("sub/run.yaml")
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode(encoding))
    return load_config(file, parse_assignments(pairs))


@pytest.mark.parametrize(
    ("given", "ks"),
    [
        ("2..4", (2, 3, 4)),
        (" 10 .. 30..10", (10, 20, 30)),
        ("5, 3", (3, 5)),
        ("[7]", (7,)),
        (np.array([4, 2, 4]), (2, 4)),
    ],
)
def test_k(given, ks):
    assert parse_k(given) == ks == parse_k(format_k(ks))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k: 10", r"2\.\.10 for a range, or \[10\]"),
        ("k: 1..5", "Start at 2"),
        ("k: 9..3", "smaller end first"),
        ("k: 2..99999999999", "limit is 10,000"),
        ("k: [2.5]", "write a range"),
        ("data: {pth: x}", "data.pth is not a setting. Did you mean path"),
        ("scale: standard", "Did you mean data.scale"),
        ("criteria: [silouette]", "Did you mean silhouette"),
        ("data: x.zarr", "section, with keys below it such as data.path"),
        ("seed: 1\nSeed: 2", "line 2.*given twice"),
        ("data:\n\tpath: x", "line 2"),
        ("cluster: {memory: 8}", "such as 4GB"),
        ("cluster: {kind: slurm, workers: 2}", "needs cluster.cores, cluster.memory"),
        ("cluster: {address: x}", "no use for cluster.address"),
        ("output: {labels: gap}", "not among the criteria"),
        ("- k", "no settings"),
    ],
)
def test_bad_settings(text, message):
    with pytest.raises(InputError, match=f"run.yaml.*{message}"):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it(encoding):
    clean = read("data: {path: x, scale: unit_norm}\nseed: 10\ncriteria: [davies_bouldin]")
    typed = "---\r\nData.Path: x\r\n\r\ndata:\r\n  Scale: Unit-Norm\r\nseed: 010\r\nfit:\r\n"
    assert read(f"{typed}criteria: Davies-Bouldin\r\n", encoding=encoding) == clean


def test_paths_are_relative_to_where_they_were_given_and_flags_win():
    config = read("data: {path: x}\nseed: 1\noutput: {path: a}", "seed=2", "output.path=b")
    assert (config.data.path, config.seed) == (str(Path("sub/x").absolute()), 2)
    assert config.output.path == str(Path("b").absolute())


def test_a_walltime_is_not_a_number_in_base_sixty():
    text = "cluster: {kind: slurm, workers: 1, cores: 1, memory: 2G, options: {walltime: 1:30:00}}"
    cluster = read(text).cluster
    assert (cluster.options["walltime"], cluster.memory) == ("1:30:00", 2**31)


def test_secrets_stay_out_of_the_record_and_of_errors():
    options = "{secret: hunter2, client_kwargs: {endpoint_url: 'http://u:hunter2@h'}}"
    config = read(
        f"data: {{path: 'https://u:hunter2@h/x?sig=hunter2', storage_options: {options}}}"
    )
    assert "hunter2" not in str(config.public())
    assert config.public()["data"]["storage_options"] == {
        "client_kwargs": {"endpoint_url": "http://h"}
    }
    for text in ("data: {storage_options: hunter2}", "data: {storage_options: {secret: [hunter2}}"):
        with pytest.raises(InputError) as error:
            read(text)
        assert "hunter2" not in str(error.value)
