"""Talking to the batch system.

dask-jobqueue's own clusters only log a refusal and cannot tell a dead job from a waiting one, so
its scripts are submitted and watched from here.
"""

import getpass
import itertools
import logging
import re
import shlex
import subprocess
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from dkselect.cluster.scripts import Script
from dkselect.cluster.systems import SYSTEMS
from dkselect.config import Cluster
from dkselect.errors import InputError, RunError

log = logging.getLogger(__name__)

_POLL_SECONDS = (1.5, 20.0)  # Queries slow down with the time since the last change.
_HUNG_SECONDS = 60  # for a job to run on without its worker; a nanny restarts one sooner
_MOST_FAILED_STARTS = 3
_LOG_LINES = 12


def _call(command: Sequence[str], text: str = "") -> subprocess.CompletedProcess[str]:
    try:
        # In a session of its own, Ctrl-C cannot cut it off between queueing a job and naming it.
        return subprocess.run(
            command, input=text, capture_output=True, text=True, start_new_session=True
        )
    except FileNotFoundError:
        raise InputError(
            f"There is no {command[0]} command here. "
            "Run this on the cluster's login node, or change cluster.kind."
        ) from None


def submit(script: Script) -> str:
    """Queue a job, and return its id."""
    script.log.parent.mkdir(parents=True, exist_ok=True)
    path = str(script.log)
    if script.kind == "slurm":  # It reads % as a pattern, unless the name has a backslash.
        path = path.replace("\\", "\\\\") if "\\" in path else path.replace("%", "%%")
    command = shlex.split(script.job.submit_command)
    command += [each.replace("{}", path) for each in SYSTEMS[script.kind].log_arguments]
    with tempfile.NamedTemporaryFile("w", suffix=".sh") as file:
        file.write(script.text)
        file.flush()
        uses_stdin = getattr(script.job, "use_stdin", False)
        answer = _call(command, script.text) if uses_stdin else _call([*command, file.name])
    try:
        answer.check_returncode()
        return script.job._job_id_from_submit_output(answer.stdout)
    except (subprocess.CalledProcessError, ValueError):
        raise InputError(
            f"{command[0]} refused the job:\n{(answer.stderr + answer.stdout).strip()}\n"
            "Check cluster.cores, memory and options; `dkselect plan` shows the script."
        ) from None


def job_states(kind: str, ids: Iterable[str]) -> dict[str, str] | None:
    """The states of those jobs that are queued or running; None if the system does not answer."""
    system = SYSTEMS[kind]
    try:
        answer = _call(
            [each.replace("{user}", getpass.getuser()) for each in system.status_command]
        )
    except InputError:
        return None
    if answer.returncode and "No unfinished job" not in answer.stderr:
        return None
    patterns = {each: system.status_line.replace("{id}", re.escape(each)) for each in ids}
    found = {each: re.search(pattern, answer.stdout, re.M) for each, pattern in patterns.items()}
    return {each: match["state"].removesuffix(" None") for each, match in found.items() if match}


@dataclass
class _Job:
    id: str
    script: Script
    last_seen: float | None = None  # when its worker was last connected


class WorkerJobs:
    """Keeps `settings.workers` jobs in the queue, from the first `watch` until `cancel_all`."""

    def __init__(self, settings: Cluster, script_for: Callable[[str], Script]) -> None:
        self.kind, self.wanted, self.script_for = settings.kind, settings.workers or 0, script_for
        prefix = f"worker-{uuid.uuid4().hex[:8]}"
        self._names = (f"{prefix}.{number}" for number in itertools.count())
        self._jobs: dict[str, _Job] = {}
        # Signals interrupt only the main thread, so in this one no job's id can be lost.
        self._clerk = ThreadPoolExecutor(1)
        self._starts_left = 0  # One failure is enough until some worker has connected.
        self._last_change = self._last_poll = time.monotonic()
        self._last_report = ""

    def watch(self, connected: set[str]) -> None:
        """Replace lost jobs, and raise if they die at their start."""
        # A job with several processes numbers them after its name.
        present = connected | {name.rpartition("-")[0] for name in connected}
        now, (least, most) = time.monotonic(), _POLL_SECONDS
        for job in (self._jobs[name] for name in present & self._jobs.keys()):
            if job.last_seen is None:
                self._starts_left = _MOST_FAILED_STARTS
                log.info("Worker job %s has started", job.id)
            job.last_seen = now
        is_due = now - self._last_poll > min(max((now - self._last_change) / 10, least), most)
        if is_due and (absent := {x: job for x, job in self._jobs.items() if x not in present}):
            self._last_poll = now
            self._ask_after(absent, is_idle=not connected)
        while len(self._jobs) < self.wanted:
            self._clerk.submit(self._submit_one).result()
            self._last_change = self._last_poll = time.monotonic()

    def _submit_one(self) -> None:
        name = next(self._names)
        script = self.script_for(name)
        self._jobs[name] = _Job(submit(script), script)
        log.info("Queued worker job %s", self._jobs[name].id)

    def _ask_after(self, absent: dict[str, _Job], is_idle: bool) -> None:
        states = job_states(self.kind, [job.id for job in absent.values()])
        if states is None:
            return
        for name, job in absent.items():
            is_hung = job.last_seen and time.monotonic() - job.last_seen > _HUNG_SECONDS
            if job.id in states and not is_hung:
                continue
            if job.last_seen is None:
                self._starts_left -= 1
                if self._starts_left <= 0:
                    raise RunError(_obituary(job))
            log.warning("Worker job %s is lost; queueing another", job.id)
            self._cancel([self._jobs.pop(name)])  # It may be held, or stuck in an error state.
        report = ", ".join(f"{n} {state}" for state, n in Counter(states.values()).items())
        if is_idle and report and report != self._last_report:
            log.info("Waiting for a worker; jobs in the queue: %s", report)
        self._last_report = report

    def _cancel(self, jobs: Sequence[_Job]) -> None:
        if jobs:
            _call([*shlex.split(jobs[0].script.job.cancel_command), *(job.id for job in jobs)])

    def cancel_all(self) -> None:
        self._clerk.submit(lambda: self._cancel(list(self._jobs.values())))
        self._clerk.shutdown()


def _obituary(job: _Job) -> str:
    ended = f"Worker job {job.id} ended before its worker connected."
    if not job.script.log.exists():
        return (
            f"{ended} It wrote no log: it was cancelled, or its node cannot see "
            f"{job.script.log.parent}. If so, set cluster.options.shared_temp_directory."
        )
    lines = job.script.log.read_text(errors="replace").strip().splitlines()[-_LOG_LINES:]
    advice = "Check python, interface and job_script_prologue in cluster.options."
    return "\n".join([f"{ended} Its log ends:", *(f"  {line}" for line in lines), advice])
