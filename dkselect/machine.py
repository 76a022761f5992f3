"""How much memory this process may really use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def usable_memory() -> int:
    """The machine's memory, or the limit of a container or a batch job if that is lower."""
    return min([psutil.virtual_memory().total, *cgroup_limits()])


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The limits of this process's control group and of those above it.

    Dask reads only the topmost, and so misses the limit that Slurm or systemd sets for a job.
    """
    membership, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        names = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            for name in names:
                with suppress(OSError, ValueError):  # no such file, or the word "max"
                    yield int((mount / controllers / folder / name).read_text())
