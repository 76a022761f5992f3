"""Rows that share their label in every set. There are usually few such patterns of labels."""

from typing import Any, NamedTuple

import numpy as np

from dkselect.kernels.jit import kernel
from dkselect.kernels.tiles import frozen

_CHUNK = 512  # rows
_MOST_KEYS = 2.0**63
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Patterns(NamedTuple):
    codes: np.ndarray  # for each row, the number of its pattern
    labels: np.ndarray  # (sets, patterns)


class _Table(NamedTuple):
    """A hash table from keys to their numbers."""

    slots: np.ndarray  # a number, counted from 1; or 0
    shift: np.uint64  # from a hash to a slot
    keys: np.ndarray  # by number
    members: np.ndarray  # a row for each number
    chunk: np.ndarray  # the keys of some rows


@kernel
def _renumber(labels: np.ndarray, sizes: np.ndarray, table: _Table, codes: np.ndarray) -> Any:
    """Tell the rows of each code apart by more labels. Return the count of codes, or 0 if full."""
    slots, shift, keys, members, chunk = table
    count, last = np.uint64(0), np.uint64(len(slots) - 1)
    for start in range(np.uint64(0), np.uint64(len(codes)), np.uint64(_CHUNK)):
        size = min(np.uint64(len(codes)) - start, np.uint64(_CHUNK))
        for i in range(size):
            chunk[i] = codes[start + i]
        for s in range(len(labels)):
            radix = np.uint64(np.uint32(sizes[s]))
            for i in range(size):
                chunk[i] = chunk[i] * radix + labels[s, start + i]
        for i in range(size):
            key = chunk[i]
            slot = key * _GOLDEN >> shift
            while slots[slot] and keys[slots[slot]] != key:
                slot = slot + np.uint64(1) & last
            if not slots[slot]:
                count += np.uint64(1)
                if count == len(keys):
                    return 0
                slots[slot], keys[count], members[count] = count, key, start + i
            codes[start + i] = slots[slot] - 1
    return np.int64(count)


def find_patterns(labels: np.ndarray, sizes: np.ndarray, most: int) -> Patterns | None:
    """For sets of these `sizes`; None if there are over `most` patterns, which is under 2**16."""
    n_bits, labels, sizes = (4 * most + 1).bit_length(), frozen(labels), frozen(sizes)
    keys, members = np.empty(most + 1, np.uint64), np.empty(most + 1, np.intp)
    codes, count, done = np.zeros(labels.shape[1], np.uint16), 1, 0
    while done < len(labels):  # as many sets at a time as fit into one key
        fitting = np.cumsum(np.log2(sizes[done:])) < np.log2(_MOST_KEYS / count)
        some = slice(done, done + int(fitting.sum()))
        slots, chunk = np.zeros(2**n_bits, np.uint16), np.empty(_CHUNK, np.uint64)
        table = _Table(slots, np.uint64(64 - n_bits), keys, members, chunk)
        if not (count := _renumber(labels[some], sizes[some], table, codes)):
            return None
        done = some.stop
    return Patterns(codes, labels.take(members[1 : count + 1], axis=1))
