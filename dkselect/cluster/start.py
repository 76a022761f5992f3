"""Starting and stopping the cluster that a configuration asks for."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask

from dkselect.cluster.here import thread_capacity, widest
from dkselect.cluster.private import private_folder
from dkselect.cluster.queue import WorkerJobs
from dkselect.cluster.scripts import worker_processes, worker_script
from dkselect.config import Cluster
from dkselect.errors import InputError
from dkselect.machine import usable_memory
from dkselect.plan import MB, Plan
from dkselect.runtime import Capacity, Runtime, Threads, Watch, Workers

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1:0"
_CONNECT_SECONDS = 10
_MALLOC_LIMITS = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_")
# A terminal sends Ctrl-C to the workers too, but it is the driver that should stop them.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


def planned_capacity(settings: Cluster, plan: Plan) -> Capacity | None:
    """What the cluster will offer, checked against the plan; None for a running scheduler's."""

    def processes(count: int) -> Capacity:
        return Capacity(count, 1, settings.memory or usable_memory() // count, is_workers=True)

    per_job = 1
    if settings.kind == "scheduler":
        return None
    if settings.kind == "threads":
        capacity = thread_capacity(plan, settings.workers, settings.memory)
    elif settings.kind == "local":
        capacity = processes(settings.workers) if settings.workers else widest(plan, processes)
    elif settings.workers and settings.cores and settings.memory:
        per_job = worker_processes(settings)
        each = settings.cores // per_job, settings.memory // per_job
        capacity = Capacity(settings.workers * per_job, *each, is_workers=True)
    else:
        driver = settings.driver
        cores, memory = driver.cores or settings.cores, driver.memory or settings.memory
        capacity = thread_capacity(plan, cores, memory)
    plan.check(capacity, per_job)
    if settings.driver.memory and settings.driver.memory < plan.driver_bytes:
        enough = f"cluster.driver.memory={plan.driver_bytes // MB + 1}MB"
        raise InputError(f"The driver's job has too little memory. Use at least --set {enough}")
    return capacity


@contextmanager
def started(settings: Cluster, plan: Plan) -> Iterator[Runtime]:
    """A runtime with at least one worker. However this ends, no worker or job is left."""
    capacity = planned_capacity(settings, plan)
    if capacity and not capacity.is_workers:
        yield Threads(capacity)
        return
    with ExitStack() as stack:
        if capacity is None:
            runtime = Workers(_connect(settings, stack), settings.memory, _announce_wait())
        elif settings.is_batch:
            runtime = _start_batch(settings, stack)
        else:
            log.info("Starting %d worker processes", capacity.processes)
            stack.enter_context(_tuned_for_local())
            runtime = Workers(_start_scheduler(stack, capacity, host="127.0.0.1"))
        present = runtime.capacity()  # waits for the first worker
        if capacity is None:
            plan.check(present)
        yield runtime


@contextmanager
def _tuned_for_local() -> Iterator[None]:
    """Dask's defaults suit clusters that change, and tasks that leak."""
    import distributed  # noqa: F401  # It brings the defaults that are changed here.

    key = "distributed.nanny.pre-spawn-environ"
    # By default each freed buffer goes back to the system, and the next read faults it in again.
    variables = dask.config.get(key) | dict.fromkeys(_MALLOC_LIMITS, 2**25 - 1)
    before = {name: os.environ.get(name) for name in (*variables, "PYTHONHASHSEED")}
    try:
        unwanted = "distributed.scheduler.work-stealing", "distributed.worker.profile.enabled"
        with dask.config.set({key: variables} | dict.fromkeys(unwanted, False)):
            yield
    finally:  # The nannies set them in this process, for their children to inherit.
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({name: value} if value else {})


def _start_scheduler(stack: ExitStack, workers: Capacity | None = None, **options: Any) -> Any:
    """A client of a new scheduler. Whoever reached one without TLS could run code as its owner."""
    from distributed import Client, LocalCluster, Security

    cluster = LocalCluster(
        n_workers=workers.processes if workers else 0,
        threads_per_worker=1,
        memory_limit=workers.memory if workers else None,
        processes=True,
        protocol="tls://",
        security=Security.temporary(),
        scheduler_port=options.pop("port", 0),
        dashboard_address=options.pop("dashboard_address", _LOOPBACK),
        worker_dashboard_address=_LOOPBACK,
        preload=[_IGNORE_CTRL_C],
        silence_logs=logging.CRITICAL,
        host=options.pop("host", None),
        interface=options.pop("interface", None),
        scheduler_kwargs={"dashboard": False, **options},
    )
    stack.enter_context(cluster)
    return stack.enter_context(Client(cluster, set_as_default=False))


def _start_batch(settings: Cluster, stack: ExitStack) -> Workers:
    folder = stack.enter_context(private_folder(settings))
    worker_script(settings, "tls://scheduler", folder, "check")  # Bad options fail here, at once.
    options = dict(settings.options.get("scheduler_options") or {})
    if not {"host", "interface"} & options.keys():
        interface = settings.options.get("interface")
        options |= {"interface": interface} if interface else {"host": "0.0.0.0"}
    try:
        client = _start_scheduler(stack, **options)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"The scheduler cannot start: {error.__cause__ or error}. "
            "Check interface and scheduler_options in cluster.options."
        ) from None
    credentials = client.security.get_tls_config_for_role("worker")
    for name in ("ca_file", "cert", "key"):
        (folder / f"{name}.pem").write_text(credentials[name])
    address = options.get("contact_address") or client.cluster.scheduler_address
    jobs = WorkerJobs(settings, lambda name: worker_script(settings, address, folder, name))
    stack.callback(jobs.cancel_all)
    return Workers(client, watch=jobs.watch)


def _connect(settings: Cluster, stack: ExitStack) -> Any:
    from distributed import Client, Security

    tls, file, security = settings.tls, settings.scheduler_file, None
    for path in filter(None, (tls.ca, tls.cert, tls.key) if tls else ()):
        if not os.path.isfile(path):
            raise InputError(f"{path}, in cluster.tls, does not exist. Check the path.")
    if tls:
        files = {"tls_ca_file": tls.ca, "tls_client_cert": tls.cert, "tls_client_key": tls.key}
        security = Security(require_encryption=True, **files)
    deadline = time.monotonic() + _CONNECT_SECONDS
    while file and not (os.path.isfile(file) and '"address"' in Path(file).read_text("latin-1")):
        if time.monotonic() > deadline:  # The scheduler may have been started just now.
            raise InputError(f"No scheduler has written its address to {file}. Check the path.")
        time.sleep(0.2)
    try:
        options = {"security": security, "timeout": _CONNECT_SECONDS, "set_as_default": False}
        return stack.enter_context(Client(settings.address, scheduler_file=file, **options))
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot connect to the scheduler at {settings.address or file}: {error}. "
            "Check that it runs, and that cluster.tls matches it."
        ) from None


def _announce_wait() -> Watch:
    had_workers = True

    def watch(names: set[str]) -> None:
        nonlocal had_workers
        if had_workers and not names:
            log.warning("The scheduler has no workers; waiting for one")
        had_workers = bool(names)

    return watch
