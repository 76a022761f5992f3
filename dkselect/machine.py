"""This process's memory."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil


@cache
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


def reuse_freed_memory() -> None:
    """Let temporary arrays of a few megabytes be recycled, rather than paged in again and again.

    glibc hands freed blocks back to the system until it has seen a larger one freed.
    """
    np.empty(30 * 2**20, np.uint8)
