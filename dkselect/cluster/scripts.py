"""Job scripts. dask-jobqueue writes them, but it quotes nothing, so that is done here."""

import importlib
import inspect
import re
import shlex
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dkselect.cluster.systems import SYSTEMS
from dkselect.config import Cluster
from dkselect.errors import InputError, require, suggestion
from dkselect.redaction import scrub

_NOT_FOR_JOBS = ("scheduler_options", "shared_temp_directory", "log_directory", "python")
_OURS = ("cores", "memory", "security", "protocol", "name", "scheduler", "n_workers")
_DIRECTIVES = ("job_name", "queue", "account", "project")
_START = "exec "  # Without it, the shell would take the batch system's SIGTERM.


@dataclass(frozen=True)
class Script:
    kind: str
    job: Any  # dask-jobqueue's, for its commands
    text: str
    log: Path


def worker_processes(settings: Cluster) -> int:
    """One by default: the kernels release the GIL, and threads share a job's memory best."""
    count = settings.options.get("processes", 1)
    if not isinstance(count, int) or not 1 <= count <= (settings.cores or 1):
        raise InputError(f"cluster.options.processes is {count}. Give from 1 to cluster.cores.")
    return count


def worker_script(settings: Cluster, address: str, folder: Path, name: str) -> Script:
    """A worker that finds its certificates in `folder`."""
    options, processes = dict(settings.options), worker_processes(settings)
    extra = options.get("worker_extra_args") or []
    arguments = [
        *("--protocol", "tls", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
        *("--tls-ca-file", folder / "ca_file.pem"),
        *("--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"),
        *(word for each in _listed(extra) for word in shlex.split(str(each))),
    ]
    options |= {"worker_extra_args": [shlex.quote(str(each)) for each in arguments]}
    for key in ("local_directory", "interface"):
        options |= {key: shlex.quote(str(options[key]))} if options.get(key) else {}
    # With no nanny, a worker that dies ends its job, and the job is replaced.
    options = {"job_name": "dkselect-worker", "nanny": processes > 1} | options
    logs = Path(settings.options.get("log_directory") or folder).expanduser().absolute()
    resources = {"cores": settings.cores, "memory": settings.memory, "processes": processes}
    fixed = {"scheduler": shlex.quote(address), "name": name, **resources}
    return _script(settings.kind, options, fixed, logs / f"{name}.log")


def driver_script(settings: Cluster, arguments: Sequence[str], log: Path) -> Script:
    """A job that runs ``dkselect *arguments``, with the workers' options unless it has its own."""
    driver, is_alone = settings.driver, settings.workers == 0
    options = {"job_name": "dkselect"} | settings.options | driver.options
    fixed = {
        "cores": driver.cores or (settings.cores if is_alone else 1),
        "memory": driver.memory or settings.memory,
        "processes": 1,
        "name": "dkselect",
    }
    return _script(settings.kind, options, fixed, log, ["-m", "dkselect", *arguments])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _job_class(kind: str) -> type:
    require("dask_jobqueue", "hpc", f"cluster.kind {kind}")
    on_interrupt = signal.getsignal(signal.SIGINT)
    module = importlib.import_module(f"dask_jobqueue.{kind}")
    # Its import makes Ctrl-C exit quietly with status 0.
    if signal.getsignal(signal.SIGINT) != on_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)
    return getattr(module, SYSTEMS[kind].job_class)


def _script(
    kind: str,
    options: dict[str, Any],
    fixed: dict[str, Any],
    log: Path,
    command: Sequence[str] = (),
) -> Script:
    job_class = _job_class(kind)
    _check_options(job_class, options)
    for text in (str(log), *command, *(str(options.get(key)) for key in _DIRECTIVES)):
        if not text.isprintable():
            raise InputError(f"{text!r} has a control character, which no job script can hold.")
    python = _START + shlex.quote(str(options.get("python") or sys.executable))
    given = {key: value for key, value in options.items() if key not in _NOT_FOR_JOBS}
    for key in _DIRECTIVES:
        if key in given and not (kind == "lsf" and key == "project"):  # That one it quotes.
            given[key] = _directive(key, str(given[key]))
    if kind == "htcondor":
        given.setdefault("disk", "1GB")
    elif "job_extra_directives" in given:
        given["job_extra_directives"] = _listed(given["job_extra_directives"])
    prologue = _listed(given.get("job_script_prologue") or [])
    given["job_script_prologue"] = [f"exec >>{shlex.quote(str(log))} 2>&1", *prologue]
    try:
        job = job_class(**given | fixed, python=python)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"cluster.options: {scrub(str(error))}. Check their values.") from None
    if command:
        before = job._command_template.rpartition(python)[0]
        job._command_template = f"{before}{python} {shlex.join(command)}"
    if kind == "htcondor":  # It expands its own macros before the shell sees any quotes.
        job._command_template = job._command_template.replace("$", "$(DOLLAR)")
    return Script(kind, job, job.job_script(), log)


def _directive(key: str, text: str) -> str:
    if re.search(r'["\\]', text):
        raise InputError(f"cluster.options.{key} is {text}. Remove its quotes and backslashes.")
    return text if re.fullmatch(r"[\w@%+=:,./-]+", text) else f'"{text}"'


def _check_options(job_class: type, options: dict[str, Any]) -> None:
    classes = job_class.__mro__[:2]
    known = {name for each in classes for name in list(inspect.signature(each).parameters)}
    known = (known | set(_NOT_FOR_JOBS)) - {"base_class_kwargs", *_OURS}
    for key in options:
        if key in _OURS:
            raise InputError(f"cluster.options.{key} is dkselect's to set. Remove it.")
        if key not in known:
            raise InputError(
                f"cluster.options.{key} is not an option. {suggestion(key, sorted(known))}"
            )
