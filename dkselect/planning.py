"""Before a run: `plan` shows what it would do, and `submit` queues it."""

import math
import os
import shutil
import time
from pathlib import Path

import yaml

from dkselect.cluster import queue
from dkselect.cluster.private import new_private_folder, private_root
from dkselect.cluster.scripts import Script, driver_script, worker_script
from dkselect.cluster.start import planned_capacity
from dkselect.config import Config, format_k
from dkselect.config_file import load_config
from dkselect.errors import InputError, listing
from dkselect.job import input_location, results_folder, run_config
from dkselect.plan import Plan, format_size
from dkselect.redaction import scrub, scrub_shell
from dkselect.runtime import Capacity
from dkselect.selection import Selection
from dkselect.sources.base import Dataset
from dkselect.sources.opening import is_delimited, open_dataset
from dkselect.storage import Location, temporary_folder
from dkselect.sweep import check_job

_SETTINGS = "settings.yaml"


def _checked_plan(config: Config) -> tuple[Dataset, Plan, Capacity | None]:
    with temporary_folder() as scratch:
        dataset = open_dataset(input_location(config), config.data, scratch)
    check_job(dataset, config)
    plan = Plan.of(dataset, config.k)
    return dataset, plan, planned_capacity(config.cluster, plan)


def describe_plan(config: Config, overwrite: bool = False) -> str:
    dataset, plan, capacity = _checked_plan(config)
    layout, cluster = dataset.layout, config.cluster
    grid = f" ({' x '.join(map(str, layout.shape))})" if len(layout.shape) > 1 else ""
    block_rows = layout.n_rows / plan.n_blocks
    facts = {
        "data": layout.name,
        "shape": f"{layout.n_rows:,} rows{grid} x {layout.n_features:,} features, "
        f"{format_size(plan.data_bytes)} as {dataset.features.dtype}",
        "features": listing(layout.feature_names or ()),
        "left out": listing(dataset.left_out),
        "k": f"{format_k(config.k)}; {listing(config.criteria)}",
        "blocks": f"{plan.n_blocks:,} of about {math.ceil(block_rows):,} rows "
        f"({format_size(plan.data_bytes / plan.n_blocks)})",
        **_describe_capacity(config, plan, capacity),
        "results": str(Location(config.output.path)),
    }
    text = "\n".join(f"{name:9} {fact}" for name, fact in facts.items() if fact)
    if cluster.is_batch:
        folder = private_root(cluster) / "job-XXXX"
        if cluster.workers:
            script = worker_script(cluster, "tls://SCHEDULER:PORT", folder, "worker-N")
            text += f"\n\nEach worker job:\n\n{scrub_shell(script.text)}"
        script = _driver(config, folder, overwrite)
        text += f"\n\nThe job that `submit` queues:\n\n{scrub_shell(script.text)}"
    return scrub(text.rstrip(), config.secrets)


def _describe_capacity(config: Config, plan: Plan, capacity: Capacity | None) -> dict[str, str]:
    if capacity is None:
        one = Capacity(1, 1, 0, is_workers=True)
        return {
            "cluster": f"scheduler: {config.cluster.address or config.cluster.scheduler_file}",
            "memory": f"at least {format_size(plan.least_memory(one))} per one-thread worker",
            "reading": "cached if the workers have room for the blocks, and otherwise streamed",
        }
    each = " per worker" if capacity.is_workers else ""
    to_cache, is_cached = format_size(plan.cached_bytes(capacity)), plan.is_cached(capacity)
    needed = to_cache if is_cached else format_size(plan.least_memory(capacity))
    workers = f"{capacity.processes} worker(s) of " if capacity.is_workers else ""
    return {
        "cluster": f"{config.cluster.kind}: {workers}{capacity.threads} thread(s)",
        "memory": f"needs {needed} of {format_size(capacity.memory)}{each}",
        "reading": "cached: the data is read once"
        if is_cached
        else f"streamed: every pass reads the data; keeping it would take {to_cache}{each}",
    }


def _driver(config: Config, folder: Path, overwrite: bool) -> Script:
    results = Location(config.output.path)
    log = Path(
        results.url if results.is_local else Path.cwd(),
        f"driver-{time.strftime('%y%m%d-%H%M%S')}-{os.getpid()}.log",
    )
    return driver_script(config.cluster, ["driver", str(folder), *["--overwrite"] * overwrite], log)


def submit(config: Config, overwrite: bool = False) -> tuple[str, Path]:
    """Queue the whole run as a job, and return the job's id and its log."""
    if not config.cluster.is_batch:
        raise InputError(
            f"cluster.kind is {config.cluster.kind}, which has no queue. "
            "Set it to slurm, pbs, sge, lsf or htcondor, or use `dkselect run`."
        )
    results_folder(config, overwrite)
    if not is_delimited(config.data.path):  # Planning would parse it, which is the job's work.
        _checked_plan(config)
    folder = new_private_folder(config.cluster)
    try:
        worker_script(config.cluster, "tls://scheduler", folder, "check")
        # The settings may hold credentials, so they go in the private folder, not in the script.
        settings = folder / _SETTINGS
        settings.touch(0o600)
        settings.write_text(yaml.safe_dump(config.model_dump(mode="json")))
        script = _driver(config, folder, overwrite)
        return queue.submit(script), script.log
    except Exception:
        shutil.rmtree(folder)
        raise


def submitted_config(folder: Path) -> Config:
    return load_config(folder / _SETTINGS)


def run_submitted(folder: Path, config: Config, overwrite: bool) -> Selection:
    """The queued job's work. After a signal the settings stay, since the job may be requeued."""
    try:
        selection = run_config(config, overwrite)
    except Exception:
        _forget(folder)
        raise
    _forget(folder)
    return selection


def _forget(folder: Path) -> None:
    (folder / _SETTINGS).unlink()
    folder.rmdir()
