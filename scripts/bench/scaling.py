"""More workers, more rows, more blocks, and less memory."""

import logging
import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from bench.timing import header, in_fresh_process, once, peak_mb, row
from bench.workloads import FASHION, WORKLOADS, write_overlapping

KS = range(2, 21)


def _sweep(path: Path, cluster: dict[str, Any], n_runs: int = 3) -> dict[str, Any]:
    """The median of the runs after the first, on a cluster that is already up."""
    from dkselect.blocks import Blocks
    from dkselect.cluster.start import started
    from dkselect.config import validate
    from dkselect.plan import Plan
    from dkselect.sources.opening import open_dataset
    from dkselect.storage import Location
    from dkselect.sweep import Sweep

    config = validate({"k": KS, "cluster": cluster})
    dataset = open_dataset(path, config.data, Location(""))
    plan, times = Plan.of(dataset, KS), []
    with started(config.cluster, plan) as runtime:
        for _ in range(1 + n_runs):
            blocks = Blocks(dataset, config.data, plan, runtime)
            elapsed, result = once(Sweep(blocks, config).run)
            times.append(elapsed)
        workers = runtime.client.run(os.getpid).values() if hasattr(runtime, "client") else ["self"]
        return {
            "seconds": float(np.median(times[1:] or times)),
            "peak": max(map(peak_mb, workers)),
            "reads": blocks.n_reads,
            "table": result.table,
        }


def _many_blocks(path: Path) -> None:
    from dkselect.blocks import Blocks
    from dkselect.cluster.start import started
    from dkselect.config import validate
    from dkselect.kernels.stack import Stack
    from dkselect.plan import Plan
    from dkselect.sources.opening import open_dataset
    from dkselect.statistics.clusters import sum_residuals
    from dkselect.storage import Location

    logging.getLogger("distributed").setLevel(logging.ERROR)
    config = validate({"cluster": {"kind": "local", "workers": 2}})
    dataset = open_dataset(path, config.data, Location(""))
    plan = Plan.of(dataset, KS, block_rows=dataset.layout.n_rows // 10_000)
    centers = Stack([np.random.default_rng(k).normal(size=(k, 32)) for k in KS])
    with started(config.cluster, plan) as runtime:
        blocks = Blocks(dataset, config.data, plan, runtime)
        blocks.reduce(sum_residuals, centers)
        before = _cpu_seconds()
        elapsed, sums = once(lambda: blocks.reduce(sum_residuals, centers))
        print(
            f"\nA pass over {plan.n_blocks:,} tiny blocks on two workers takes {elapsed:.1f} s, of "
            f"which the process of the scheduler and driver is busy for "
            f"{_cpu_seconds() - before:.1f} s. "
            f"{len(pickle.dumps(sums)) / 1e3:.0f} kB of results reach the driver."
        )


def _cpu_seconds() -> float:
    return sum(os.times()[:2])


def run(folder: Path) -> None:
    import zarr

    paths = {n: write_overlapping(folder / f"{n}.zarr", n) for n in (3, 8, 30, 32)}
    threads, one, two = (
        {"kind": x, "workers": n} for x, n in (("threads", 2), ("local", 1), ("local", 2))
    )
    header("rows × 32, k = 2..20", "runs on", "s", "peak MB (a worker's)", "reads of the store")
    found = {}
    for key, millions, name, cluster, n_runs in (
        ("threads", 8, "two threads", threads, 3),
        ("one", 8, "one process", one, 3),
        ("two", 8, "two processes", two, 3),
        ("short", 3, "two threads", threads, 3),
        ("long", 30, "two threads", threads, 1),
        ("cached", 32, "two threads", threads, 0),
        ("streamed", 32, "two threads in 1 GB", threads | {"memory": "1GB"}, 0),
        ("spread", 32, "two processes of 1 GB", two | {"memory": "1GB"}, 0),
    ):
        each = found[key] = in_fresh_process(_sweep, paths[millions], cluster, n_runs)
        row(f"{millions},000,000", name, each["seconds"], each["peak"], each["reads"])

    def ratio(a: str, b: str) -> str:
        return f"{found[a]['seconds'] / found[b]['seconds']:.2f}"

    is_same = all(
        found[x]["table"].equals(found["cached"]["table"]) for x in ("streamed", "spread")
    )
    print(
        f"\nTwo processes are {ratio('one', 'two')}× as fast as one, and take "
        f"{ratio('two', 'threads')}× the time of two threads. Ten times the rows take "
        f"{ratio('long', 'short')}× as long. Streamed and cached tables are "
        f"{'the same, bit for bit' if is_same else 'DIFFERENT'}."
    )
    for name in ("blobs", "pixels", *["fashion"] * FASHION.exists()):
        zarr.create_array(folder / name, data=WORKLOADS[name].make())
        print(f"Streamed, {name} takes {in_fresh_process(_passes, folder / name)} reads.")
    in_fresh_process(_many_blocks, paths[3])


def _passes(path: Path) -> int:
    from dkselect.cluster.here import blocks_here
    from dkselect.config import validate
    from dkselect.sources.opening import open_dataset
    from dkselect.storage import Location
    from dkselect.sweep import Sweep

    config = validate({"k": KS})
    blocks = blocks_here(
        open_dataset(path, config.data, Location("")), config.data, KS, caches=False
    )
    Sweep(blocks, config).run()
    return blocks.n_reads
