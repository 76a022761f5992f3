import logging
import subprocess
import sys
import time

import pytest
import zarr
from hypothesis import settings
from oracles import blobs
from typer.testing import CliRunner

from dkselect.cli import app

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.fixture
def store(tmp_path):
    """Writes an array to Zarr, and gives its path."""

    def write(values=None, name="data.zarr", **options):
        values = blobs() if values is None else values
        zarr.create_array(tmp_path / name, data=values, overwrite=True, **options)
        return str(tmp_path / name)

    return write


@pytest.fixture
def cli():
    """Runs the command line in this process, and checks its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts the command line as a process whose output goes to the file `process.log`."""
    started = []

    def start(*arguments):
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("w") as file:
            command = [sys.executable, "-m", "dkselect", *map(str, arguments)]
            started.append(subprocess.Popen(command, stdout=file, stderr=file))
        started[-1].log = log
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait(60)


@pytest.fixture
def wait_for():
    def wait(condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)
        return value

    return wait


@pytest.fixture
def on_log(caplog):
    """Calls a function, once, in the middle of a run: when the run logs some text."""
    caplog.set_level(logging.INFO, "dkselect")
    handler, pending = logging.Handler(), {}

    def emit(record):
        for text in [text for text in pending if text in record.getMessage()]:
            pending.pop(text)()

    handler.handle = emit
    logging.getLogger("dkselect").addHandler(handler)
    yield pending.__setitem__
    logging.getLogger("dkselect").removeHandler(handler)
    assert not pending, "the run never logged this"
