"""One BLAS thread for each task: Dask supplies the parallelism, and results repeat bit for bit."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_n_users = 0


def _set_limit() -> None:
    """On a thread of its own, since only the thread that has set a limit can lift it."""
    keeper = _limit.enter_context(ThreadPoolExecutor(1))
    limit = keeper.submit(_controller().limit, limits=1, user_api="blas").result()
    _limit.callback(lambda: keeper.submit(limit.restore_original_limits).result())


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the process's, so the first task in sets it and the last one out lifts it."""
    global _n_users
    with _lock:
        if _n_users == 0:
            _set_limit()
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if _n_users == 0:
                _limit.close()
