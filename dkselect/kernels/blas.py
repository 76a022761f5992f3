"""One BLAS thread for each task: Dask supplies the parallelism, and results repeat bit for bit."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_limit = ExitStack()
_n_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the process's, so the first task in sets it and the last one out lifts it."""
    global _n_users
    with _lock:
        if _n_users == 0:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if _n_users == 0:
                _limit.close()
