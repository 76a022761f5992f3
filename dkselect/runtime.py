"""Where tasks run: on this process's threads, or on the workers of a Dask client."""

import os
import threading
import time
import uuid
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import dask
from dask.local import get_async
from dask.task_spec import Task

from dkselect.errors import InputError, RunError
from dkselect.kernels.parts import Each, in_turn
from dkselect.machine import reuse_freed_memory, usable_memory
from dkselect.version import __version__

T = TypeVar("T")

Graph: TypeAlias = dict[Any, Any]
Held: TypeAlias = Any  # a result that stays where it was made, to be passed to later tasks
Watch: TypeAlias = Callable[[set[str]], None]


@dataclass(frozen=True)
class Capacity:
    """The processes that hold the data, by the least of them."""

    processes: int
    threads: int
    memory: int
    is_workers: bool  # Dask's workers pause and spill well before their limit.


def unique(name: str) -> str:
    """A prefix for task keys that the dashboard shows as `name`."""
    return f"{name}-{uuid.uuid4().hex}"


class Runtime(ABC):
    @abstractmethod
    def capacity(self) -> Capacity:
        """What is there now. Workers of a batch system come and go."""

    @abstractmethod
    def hold(self, graph: Graph, keys: list[Any]) -> list[Held]:
        """Compute `keys`, and leave the results on the workers."""

    @abstractmethod
    def fetch(self, held: list[Held]) -> list[Any]:
        """Wait for results, and bring them here."""

    @abstractmethod
    def as_default(self) -> AbstractContextManager[Any]:
        """A context in which Dask collections compute here."""

    @property
    def each(self) -> Each:
        """For the driver, or the one task of a `call`: a map on threads that would else be idle."""
        return in_turn

    def _calls(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Held]:
        name = unique(function.__name__.strip("_"))
        graph = {(name, i): Task((name, i), function, *args) for i, args in enumerate(calls)}
        return self.hold(graph, list(graph))

    def fan_out(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[T]:
        """Call `function` with each tuple of arguments, as one task each."""
        return self.fetch(self._calls(function, calls))

    def call(self, function: Callable[..., T], *args: Any) -> T:
        return self.fan_out(function, [args])[0]

    def call_and_hold(self, function: Callable[..., Any], *args: Any) -> Held:
        return self._calls(function, [args])[0]


@lru_cache(8)
def _pool(threads: int, process: int, caller: int) -> ThreadPoolExecutor:
    """Threads are kept for the next run, since new ones would page in heaps of their own.

    A forked child has none of them, and a task that calls dkselect must not wait on its own pool.
    """
    return ThreadPoolExecutor(threads, "dkselect")


class Threads(Runtime):
    """Dask's threaded scheduler, which opens no port."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity, self.threads = capacity, capacity.threads
        self._pool = _pool(self.threads, os.getpid(), threading.get_ident())
        reuse_freed_memory()

    @property
    def each(self) -> Each:
        return self._on_pool

    def _on_pool(self, function: Callable[..., T], items: Iterable[Any]) -> list[T]:
        items = list(items)
        return list(self._pool.map(function, items)) if len(items) > 1 else in_turn(function, items)

    def capacity(self) -> Capacity:
        return self._capacity

    def hold(self, graph: Graph, keys: list[Any]) -> list[Held]:
        if len(graph) == 1:
            return [graph[keys[0]]({})]
        # With more tasks than threads, no thread waits for the scheduler to find it the next.
        return list(get_async(self._pool.submit, self.threads + 2, graph, keys))

    def fetch(self, held: list[Held]) -> list[Any]:
        return held

    def as_default(self) -> AbstractContextManager[Any]:
        return dask.config.set(scheduler="threads", num_workers=self.threads)


class Workers(Runtime):
    """The workers of a `distributed.Client`.

    `watch` hears the workers' names at least once a second, and raises if the cluster has failed.
    """

    def __init__(
        self, client: Any, memory: int | None = None, watch: Watch = lambda names: None
    ) -> None:
        self.client, self.memory, self.watch = client, memory, watch
        self._checked: set[str] = set()

    def _roll_call(self) -> dict[str, Any]:
        try:
            workers = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"]
        except (OSError, AttributeError):
            raise RunError("The scheduler is gone. Run the same command again to resume.") from None
        self.watch({str(worker["name"]) for worker in workers.values()})
        return workers

    def _workers(self) -> list[dict[str, Any]]:
        """The workers' descriptions, once there is one, and each runs this version of dkselect."""
        while not (workers := self._roll_call()):
            time.sleep(0.1)
        if new := sorted(workers.keys() - self._checked):
            # A lambda travels by value, so even a worker without dkselect can answer.
            ask = lambda: __import__("dkselect").__version__  # noqa: E731
            for address, version in self.client.run(ask, workers=new, on_error="return").items():
                if version != __version__ and not isinstance(version, OSError):
                    has = "no dkselect" if isinstance(version, Exception) else f"dkselect {version}"
                    raise InputError(
                        f"The worker {address} has {has}, but this is version {__version__}. "
                        "Install the same version on the workers."
                    )
            self._checked.update(new)
        return list(workers.values())

    def as_default(self) -> AbstractContextManager[Any]:
        return dask.config.set(scheduler=self.client)

    def capacity(self) -> Capacity:
        workers = self._workers()
        limits = [self.memory, *(worker["memory_limit"] for worker in workers)]
        memory = min(filter(None, limits), default=usable_memory() // len(workers))
        threads = max(worker["nthreads"] for worker in workers)
        return Capacity(len(workers), threads, memory, is_workers=True)

    def hold(self, graph: Graph, keys: list[Any]) -> list[Held]:
        with warnings.catch_warnings():
            # Its remedy, scattering, would lose the centres or the array with a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self.client.get(graph, keys, sync=False))

    def fetch(self, held: list[Held]) -> list[Any]:
        from distributed import KilledWorker

        for future in held:
            while not future.done() and not any(each.status == "error" for each in held):
                try:
                    future.exception(timeout=1)
                except TimeoutError:
                    self._roll_call()
        self._workers()
        try:
            return self.client.gather(held)
        except KilledWorker:
            raise RunError(
                "Several workers in a row ended in the middle of one task. Raise cluster.memory "
                "or the jobs' walltime, and run the same command to resume."
            ) from None
