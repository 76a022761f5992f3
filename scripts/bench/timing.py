"""Measuring, in fresh processes so that contestants share no memory, threads or patches."""

import multiprocessing
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_ENOUGH_SECONDS = 3
_MOST_RUNS = 5


def in_fresh_process(function: Callable[..., T], *args: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def peak_mb(process: int | str = "self") -> float:
    """The most resident memory so far. Unlike `ru_maxrss`, it owes nothing to the parent."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def once(function: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def repeated(function: Callable[[], T], enough: float = _ENOUGH_SECONDS) -> tuple[float, T]:
    """The median run, with its result, of up to five that start within `enough` seconds."""
    runs = [once(function)]
    while len(runs) < _MOST_RUNS and sum(seconds for seconds, _ in runs) < enough:
        runs.append(once(function))
    middle = statistics.median_low(seconds for seconds, _ in runs)
    return next(run for run in runs if run[0] == middle)


def seconds(function: Callable[[], Any]) -> float:
    """Warm: after one call that is not timed."""
    function()
    return repeated(function)[0]


def process_seconds(
    *arguments: Any, env: dict[str, str] | None = None, enough: float = 12
) -> float:
    command = [sys.executable, *map(str, arguments)]
    return repeated(
        lambda: subprocess.run(command, check=True, capture_output=True, env=env), enough
    )[0]


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def row(*cells: Any) -> None:
    texts = [f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in cells if isinstance(x, float)]
    numbers = iter(texts)
    print("|", " | ".join(next(numbers) if isinstance(x, float) else str(x) for x in cells), "|")
    sys.stdout.flush()
