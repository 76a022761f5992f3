"""A test that NumPy makes more slowly than memory can deliver the values."""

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
    if values.dtype == np.float16:  # Of either sign, infinity and NaN have the highest bits.
        signed, unsigned = values.view(np.int16), values.view(np.uint16)
        return bool(signed.max(initial=0) < 0x7C00 and unsigned.max(initial=0) < 0xFC00)
    return values.dtype.kind != "f" or _are_finite(frozen(values).reshape(-1))
