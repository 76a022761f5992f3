"""A real Slurm, as scripts/local-slurm starts it."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from oracles import blobs

import dkselect

pytestmark = pytest.mark.skipif(
    not os.environ.get("DKSELECT_TEST_SLURM"),
    reason="needs scripts/local-slurm, and DKSELECT_TEST_SLURM=1; .ci/run provides both",
)

FOLDER = "my data; $x %j"


def queued():
    return subprocess.check_output(["squeue", "-h", "-t", "PD,R", "-o", "%i"], text=True).split()


@pytest.fixture
def options(store, wait_for):
    """The example configuration, in a folder with an awkward name."""
    store(blobs(100_000), f"{FOLDER}/data/features.zarr")
    shutil.copy(Path(__file__).parents[2] / "configs/slurm.yaml", FOLDER)
    yield ["-c", f"{FOLDER}/slurm.yaml", "--set", "cluster.options.interface=lo"]
    wait_for(lambda: not queued(), 15)
    assert not list(Path("state").glob("*/*"))


def assert_results_are_those_of_threads():
    expected = dkselect.select_k(f"{FOLDER}/data/features.zarr", "2..20").table
    assert dkselect.load(f"{FOLDER}/results/slurm").table.equals(expected)


def test_run_replaces_a_lost_job(cli, options, on_log):
    on_log(
        "Refining", lambda: subprocess.run(["scancel", "-f", "-s", "KILL", *queued()], check=True)
    )
    log = cli("run", *options, "--set", "cluster.workers=1").stderr
    assert "is lost" in log
    assert_results_are_those_of_threads()


@pytest.mark.parametrize("workers", [0, 2])
def test_submit(cli, options, wait_for, workers):
    text = cli("submit", *options, "--set", f"cluster.workers={workers}").stdout
    job, log = re.match(r"Submitted job (\d+)\nLog: (.*)", text).groups()
    wait_for(lambda: job not in queued())
    assert Path(log).read_text().count("Queued worker job") == workers
    assert_results_are_those_of_threads()


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_refusal_comes_in_slurms_words(cli, options, command):
    error = cli(command, *options, "--set", "cluster.options.queue=nowhere", status=2).stderr
    assert "invalid partition specified: nowhere" in error


def test_a_worker_that_dies_at_its_start_is_an_error(cli, options):
    error = cli("run", *options, "--set", "cluster.options.python=/no/python", status=1).stderr
    assert "/no/python: No such file" in error


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_wait_is_shown_and_a_signal_cancels_the_jobs(options, spawn, wait_for, number):
    process = spawn("run", *options, "--set", "cluster.options.job_extra_directives=[--hold]")
    wait_for(lambda: "2 PENDING JobHeld" in process.log.read_text())
    process.send_signal(number)
    assert process.wait(30) == 1
    assert not queued()
