"""Random numbers that belong to a row's position, so that chunking cannot change a sample."""

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.tiles import frozen


@kernel
def _splitmix(positions: np.ndarray, key: np.uint64, draws: np.ndarray) -> None:
    for i in range(positions.shape[0]):
        z = key + np.uint64(positions[i]) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        draws[i] = (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


def uniform_at(positions: np.ndarray, key: int) -> np.ndarray:
    """The numbers in (0, 1) at these positions of the SplitMix64 sequence that starts at `key`."""
    draws = np.empty(len(positions))
    _splitmix(frozen(positions, np.int64), np.uint64(key), draws)
    return draws
