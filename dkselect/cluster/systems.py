"""What dask-jobqueue does not know of each batch system: where logs go, and how jobs are doing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class System:
    job_class: str  # in the module of dask_jobqueue that has the system's name
    log_arguments: tuple[str, ...]  # of the submit command; {} stands for the log
    status_command: tuple[str, ...]  # {user} stands for the user's name
    status_line: str  # matches a job that is queued or running; {id} stands for its id


SYSTEMS = {
    "slurm": System(
        "SLURMJob",
        ("--open-mode=append", "--output={}"),
        ("squeue", "--noheader", "--user={user}", "--format=%i %T %r"),
        r"^{id} (?!COMPLETING)(?P<state>.*)",
    ),
    "pbs": System(
        "PBSJob",
        ("-j", "oe", "-o", "/dev/null"),  # PBS would replace the log when the job ends.
        ("qstat",),
        r"^{id}\b\S*\s+\S+\s+\S+\s+\S+\s+(?P<state>[^CEFX\s])\s",
    ),
    "sge": System(
        "SGEJob",
        ("-o", "{}"),
        ("qstat", "-u", "{user}"),
        r"^\s*{id}\s+\S+\s+\S+\s+\S+\s+(?P<state>[^Ed\s]+)\s",
    ),
    "lsf": System(
        "LSFJob",
        ("-o", "{}"),
        ("bjobs", "-w"),
        r"^{id}\s+\S+\s+(?!DONE|EXIT)(?P<state>\S+)",
    ),
    "htcondor": System(
        "HTCondorJob",
        (),
        ("condor_q", "-af:j", "JobStatus"),
        r"^{id} (?P<state>[1267])\b",  # 5 is held, which a job does not leave by itself
    ),
}
