"""The one home of the compiler's options."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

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


def step(function: F) -> F:
    """A kernel that only compiled code calls, and takes in whole."""
    return register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function)


def subroutine(function: F) -> F:
    """A routine that only compiled code calls."""
    return register_jitable(_nrt=True, **_OPTIONS)(function)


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
