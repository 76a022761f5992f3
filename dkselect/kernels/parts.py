"""Work within one task, in parts that idle threads may share."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from dkselect.kernels.lanes import SINGLES

Each: TypeAlias = Callable[[Callable[..., Any], Iterable[Any]], list[Any]]  # an eager `map`

_PARTS = 4  # whatever the threads, so that sums repeat bit for bit
_FEWEST_VALUES = 2**16  # that repay the waking of a thread


def in_turn(function: Callable[..., Any], items: Iterable[Any]) -> list[Any]:
    return [function(item) for item in items]


def parts_of(n_rows: int, width: float) -> list[slice]:
    """A few runs of rows. Each starts a panel, and the last fills its own."""
    n_panels = -(-n_rows // SINGLES)
    count = min(_PARTS if n_rows * width >= _PARTS * _FEWEST_VALUES else 1, n_panels)
    edges = (n_panels * part // count * SINGLES for part in range(count + 1))
    return [slice(*ends) for ends in itertools.pairwise(edges)]
