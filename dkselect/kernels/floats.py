"""What NumPy does to floats more slowly than memory can deliver them."""

from functools import cache

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.tiles import frozen


@kernel
def _are_finite(values: np.ndarray) -> bool:
    is_finite = True
    for i in range(len(values)):
        is_finite &= values[i] - values[i] == 0
    return is_finite


def are_finite(values: np.ndarray) -> bool:
    return _are_finite(frozen(values).reshape(-1))


@kernel
def _look_up(table: np.ndarray, codes: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(codes)):
        values[i] = table[codes[i]]


@cache
def _every_half() -> np.ndarray:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def widen(halves: np.ndarray) -> np.ndarray:
    """float16 as float32."""
    singles = np.empty(halves.shape, np.float32)
    _look_up(_every_half(), frozen(halves).view(np.uint16).reshape(-1), singles.reshape(-1))
    return singles
