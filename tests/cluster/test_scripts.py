"""Every batch system, by the scripts that it would get and the answers that it would give."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from dkselect import InputError
from dkselect.cluster import queue
from dkselect.cluster.scripts import driver_script, worker_script
from dkselect.config import validate

AWKWARD = "a b; touch $HOME`x` 'q' %j"


def settings(kind, **options):
    cluster = {"kind": kind, "workers": 2, "cores": 4, "memory": "8GiB", "options": options}
    return validate({"cluster": cluster}).cluster


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("slurm", "#SBATCH --mem=8G"),
        ("pbs", "#PBS -l select=1:ncpus=4"),
        ("sge", "#$ -N dkselect-worker"),
        ("lsf", "#BSUB -n 4"),
        ("htcondor", "MY.DaskWorkerCores = 4"),
    ],
)
def test_plan_shows_safe_scripts(cli, store, kind, line):
    cluster = f"cluster={{kind: {kind}, workers: 2, cores: 4, memory: 8GiB}}"
    secret = "cluster.options.job_script_prologue=[export MY_API_KEY=hunter2]"
    text = cli("plan", store(), "--set", cluster, "--set", secret).stdout
    for expected in (line, "--tls-key", "--dashboard-address 127.0.0.1:0", "-m dkselect driver"):
        assert expected in text
    assert "hunter2" not in text
    assert not Path("state").exists()


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "lsf"])
def test_paths_reach_the_program_as_text(tmp_path, kind):
    folder = tmp_path / AWKWARD
    folder.mkdir()
    python = folder / "python"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    python.chmod(0o700)
    cluster = settings(kind, python=str(python), local_directory=AWKWARD, job_name="my job")
    for script, word in (
        (worker_script(cluster, "tls://host:1", folder, "w"), str(folder / "key.pem")),
        (driver_script(cluster, ["driver", AWKWARD], folder / "log"), AWKWARD),
    ):
        subprocess.run(["bash", "-c", script.text], check=True)
        assert word in script.log.read_text().splitlines()
        assert '"my job"' in script.text


def test_htcondor_does_not_expand_a_path():
    text = driver_script(settings("htcondor"), ["driver", "$(Cluster)"], Path("log")).text
    assert f"exec {shlex.quote(sys.executable)} -m dkselect driver ''$(DOLLAR)(Cluster)''" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"qeue": "x"}, "Did you mean queue"),
        ({"queue": "x\nrm y"}, "control character"),
        ({"security": False}, "dkselect's to set"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        worker_script(settings("slurm", **options), "tls://host:1", Path(), "w")


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("slurm", "71 PENDING Resources\n7 COMPLETING None"),
        (
            "pbs",
            "71.head  dkselect-worker me 0 Q batch\n7.head  dkselect-worker me 00:00:01 C batch",
        ),
        ("sge", "  71 0.5 dkselect-w me qw 01/02/2027\n   7 0.5 dkselect-w me Eqw 01/02/2027"),
        ("lsf", "71 me PEND normal login\n7 me EXIT normal login"),
        ("htcondor", "71 1\n7 5"),
    ],
)
def test_only_jobs_that_wait_or_run_are_alive(monkeypatch, kind, answer):
    monkeypatch.setattr(queue, "_call", lambda _: subprocess.CompletedProcess([], 0, answer, ""))
    assert list(queue.job_states(kind, ["7", "71", "8"])) == ["71"]
