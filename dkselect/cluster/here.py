"""The runtime of this process: its threads, or the Dask client that its user has made."""

import sys
from collections.abc import Callable, Sequence

import dask
from dask.system import CPU_COUNT

from dkselect.blocks import Blocks
from dkselect.config import Data
from dkselect.machine import usable_memory
from dkselect.plan import Plan
from dkselect.runtime import Capacity, Runtime, Threads, Workers
from dkselect.sources.base import Dataset


def widest(plan: Plan, capacity_of: Callable[[int], Capacity]) -> Capacity:
    """A thread or a process for each core, as far as memory allows."""
    options = map(capacity_of, range(dask.config.get("num_workers", None) or CPU_COUNT, 0, -1))
    return next((x for x in options if plan.least_memory(x) <= x.memory), capacity_of(1))


def thread_capacity(plan: Plan, threads: int | None, memory: int | None) -> Capacity:
    budget = memory or usable_memory()

    def capacity_of(count: int) -> Capacity:
        return Capacity(1, count, budget, is_workers=False)

    return capacity_of(threads) if threads else widest(plan, capacity_of)


def _current_runtime(plan: Plan, memory: int | None) -> Runtime:
    if distributed := sys.modules.get("distributed"):
        try:
            return Workers(distributed.get_client(), memory)
        except ValueError:  # There is no client.
            pass
    return Threads(thread_capacity(plan, None, memory))


def blocks_here(
    dataset: Dataset, data: Data, ks: Sequence[int], memory: int | None = None, caches: bool = True
) -> Blocks:
    """Blocks on the current Dask client if there is one, and otherwise on threads."""
    plan = Plan.of(dataset, ks)
    runtime = _current_runtime(plan, memory)
    plan.check(runtime.capacity())
    return Blocks(dataset, data, plan, runtime, caches)
