import re

import dask.array as da
import numpy as np
import pytest
import zarr
from oracles import blobs

from dkselect import InputError, select_k
from dkselect.blocks import Blocks
from dkselect.config import Config, Data
from dkselect.machine import cgroup_limits
from dkselect.plan import Plan
from dkselect.runtime import Capacity, Threads
from dkselect.sources.opening import open_dataset
from dkselect.sweep import Sweep


def test_memory_to_stream_does_not_grow_with_the_rows():
    datasets = [
        open_dataset(da.zeros((n, 32), chunks=(2**16, 32)), Data(), None) for n in (2**24, 2**30)
    ]
    small, large = (Plan.of(each, range(2, 21)) for each in datasets)
    budget = Capacity(1, 2, 10**9, is_workers=False)
    assert small.least_memory(budget) == large.least_memory(budget) < budget.memory
    assert not small.is_cached(budget)


def test_cached_data_is_read_once_and_streamed_data_a_few_times(store):
    dataset = open_dataset(store(blobs(300_000, 8, 9, spread=3)), Data(), None)
    plan, reads, tables = Plan.of(dataset, range(2, 11)), [], []
    for memory in (10**10, 1):
        blocks = Blocks(dataset, Data(), plan, Threads(Capacity(1, 2, memory, is_workers=False)))
        tables.append(Sweep(blocks, Config()).run().table)
        reads.append(blocks.n_reads)
    assert reads[0] == 1
    assert 4 <= reads[1] <= 8
    assert tables[0].equals(tables[1])


def test_a_budget_that_cannot_work_is_refused_with_one_that_can(store, cli):
    with pytest.raises(InputError, match="too little") as error:
        select_k(store(), memory="50MB")
    enough = re.search(r"cluster.memory=(\d+MB)", str(error.value))[1]
    assert select_k(store(), memory=enough).n_rows == 2000
    for command in ("plan", "run"):
        assert enough in cli(command, store(), "--set", "cluster.memory=50MB", status=2).stderr


def test_plan_reads_no_chunk(cli):
    zarr.create_array("big.zarr", shape=(10**8, 32), chunks=(10**5, 32), dtype=np.float32)
    text = cli("plan", "big.zarr", "--set", "cluster.memory=2GB").stdout
    assert "100,000,000 rows x 32 features, 12.8 GB" in text
    assert "streamed" in text
    assert "cached" in cli("plan", "big.zarr", "--set", "cluster.memory=20GB").stdout


def test_a_jobs_own_control_group_counts(tmp_path):
    files = {
        "proc/self/cgroup": "0::/slurm/job/step\n4:cpu:/other\n3:memory:/old",
        "sys/fs/cgroup/slurm/job/memory.max": "5000\n",
        "sys/fs/cgroup/slurm/job/step/memory.max": "max\n",
        "sys/fs/cgroup/memory/old/memory.limit_in_bytes": "7000\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert sorted(cgroup_limits(tmp_path)) == [5000, 7000]
