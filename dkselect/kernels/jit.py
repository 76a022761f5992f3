"""The one home of the compiler's options."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.types.misc import unliteral

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

# Dask supplies the parallelism, so the compiled code only has to let go of the GIL.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cached(function: F, **options: Any) -> F:
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # Neither the install nor the home folder can be written.
        return numba.njit(**_OPTIONS, **options)(function)


def routine(function: F) -> F:
    """Compile a function that makes arrays, and keep the machine code for later runs."""
    return _cached(function, _nrt=True)


def kernel(function: F) -> F:
    """Likewise for one that makes none, and so can do without numba's reference counts.

    Their atomic updates would cost more than a narrow row's arithmetic.
    """
    return _cached(function, _nrt=False)


def _inner(function: F, **options: Any) -> F:
    """Left to itself, numba would compile it anew for each constant that it is called with."""
    compiled: Any = numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve([*map(unliteral, args)], keywords)
    return compiled


def step(function: F) -> F:
    """A kernel that only compiled code calls, and takes in whole."""
    return _inner(function, forceinline=True, _nrt=False)


def subroutine(function: F) -> F:
    """A routine that only compiled code calls."""
    return _inner(function, _nrt=True)


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and str(event.data["dispatcher"].__module__).startswith(__package__):
            self.given = True
            log.warning("Compiling kernels for this processor: up to 20 s, on first use only")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
