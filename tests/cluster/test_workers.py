"""Real worker processes, on loopback."""

import os
import signal
import threading
import time
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Security, get_task_stream
from oracles import blobs

import dkselect
from dkselect import InputError, metrics, select_k

ROWS = blobs(300_000, 16, 7, spread=4).astype("f4")


@pytest.fixture(scope="module")
def expected():
    return select_k(da.from_array(ROWS, (20_000, 16)), "2..20").table


@pytest.fixture(scope="module")
def cluster(expected):
    ports = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    security = {"security": Security.temporary(), "protocol": "tls://"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", **ports, **security
    ) as it:
        yield it


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture
def path(store):
    return store(ROWS, chunks=(20_000, 16))


def listening():
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {x.laddr for each in family for x in each.net_connections() if x.status == "LISTEN"}


def test_fits_and_blocks_run_on_both_workers_and_give_the_same_bits(client, path, expected):
    with get_task_stream(client) as stream:
        assert select_k(path, "2..20").table.equals(expected)
    for step in ("search_run", "sum_residuals"):
        assert len({task["worker"] for task in stream.data if step in str(task["key"])}) == 2


def test_everything_else_works_on_workers_too(client):
    rows = ROWS[:3000]
    lazy = da.from_array(rows, (1000, 16)).persist()
    selection = select_k(lazy, "2..4", criteria="all", sample_weight=np.full(3000, 2))
    labels = selection.predict(lazy, 3)
    score = metrics.silhouette_score(lazy, labels, sample_weight=np.full(3000, 2))
    assert score == pytest.approx(selection.table["silhouette"][3])
    assert select_k(rows, [3], method="dask_ml").table["smallest_cluster"][3] > 0


def test_a_worker_killed_in_mid_pass_changes_no_bit(client, path, expected, on_log):
    victim = min(client.run(os.getpid).values())
    on_log("Refining", threading.Timer(0.02, os.kill, (victim, signal.SIGKILL)).start)
    assert select_k(path, "2..20").table.equals(expected)
    time.sleep(0.1)
    assert victim not in client.run(os.getpid).values()


def test_a_worker_with_another_version_is_an_error(client, path):
    client.run(lambda: setattr(__import__("dkselect"), "__version__", "0.0.0"))
    try:
        with pytest.raises(InputError, match=r"has dkselect 0\.0\.0"):
            select_k(path)
    finally:
        client.run(
            lambda v: setattr(__import__("dkselect"), "__version__", v), dkselect.__version__
        )


def test_a_running_scheduler_with_the_users_certificates(cluster, path, expected):
    for name, text in cluster.security.get_tls_config_for_role("client").items():
        Path(name).write_text(text or "")
    Path("scheduler.json").write_text(f'{{"address": "{cluster.scheduler_address}"}}')
    tls = {"ca": "ca_file", "cert": "cert", "key": "key"}
    for way in ({"address": cluster.scheduler_address}, {"scheduler_file": "scheduler.json"}):
        config = {
            "data.path": path,
            "k": "2..20",
            "cluster": {"kind": "scheduler", "tls": tls} | way,
        }
        assert dkselect.run(config, overwrite=True).table.equals(expected)
    with pytest.raises(InputError, match="Cannot connect"):
        dkselect.run(config | {"cluster": {"kind": "scheduler"} | way}, overwrite=True)


@pytest.mark.parametrize("kind", ["threads", "local"])
def test_threads_open_no_port_and_local_only_loopback(path, expected, on_log, kind):
    before, during = listening(), set()
    on_log("Refining", lambda: during.update(listening() - before))
    config = {"data.path": path, "k": "2..20", "cluster": {"kind": kind, "workers": 2}}
    assert dkselect.run(config | {"output.labels": 4}).table.equals(expected)
    assert {address.ip for address in during} == ({"127.0.0.1"} if kind == "local" else set())
    assert listening() <= before
