"""Passes over the data, as Dask graphs: a task for each block, and a fixed tree of merges."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from dask.task_spec import Alias, DataNode, Task, TaskRef

from dkselect.block import Block, Screening, Span
from dkselect.config import Data
from dkselect.kernels.rows import Scaling
from dkselect.plan import Plan
from dkselect.runtime import Graph, Held, Runtime, unique
from dkselect.sources.base import Dataset, Region, Slab, Source, region_shape, regions

T = TypeVar("T")


def merge(*parts: Any) -> Any:
    """Partial results know how to `merge`; those of empty blocks are None, and tuples pair up."""
    found = [part for part in parts if part is not None]
    if len(found) < 2:
        return found[0] if found else None
    if type(found[0]) is tuple:
        return tuple(merge(*each) for each in zip(*found, strict=True))
    return type(found[0]).merge(found)


class _Step:
    """A function of a block with its other arguments, which travel to each worker once."""

    def __init__(self, function: Callable[..., Any], scaling: Scaling, args: tuple[Any, ...]):
        self.function, self.scaling, self.args = function, scaling, args

    def on(self, block: Block) -> Any:
        return self.function(replace(block, scaling=self.scaling), *self.args)

    def on_region(self, region: Region, slab: Slab | None, *blocks: Block) -> Any:
        scaled = [replace(block, scaling=self.scaling) for block in blocks]
        return self.function(region, scaled, *self.args, *([] if slab is None else [slab]))


class Blocks:
    """A dataset in blocks, which are cached while they fit in memory and otherwise read anew.

    With `caches` false they are always read anew, which suits a single pass.
    """

    def __init__(
        self, dataset: Dataset, data: Data, plan: Plan, runtime: Runtime, caches: bool = True
    ) -> None:
        self.dataset, self.plan, self.runtime, self.caches = dataset, plan, runtime, caches
        self.layout = dataset.layout
        self.scaling = Scaling.plain(self.layout.n_features, data.scale == "unit_norm")
        self.n_reads = 0
        self._drops_missing = data.missing != "error"
        self._cache: list[list[Held]] | None = None

    def reduce(self, step: Callable[..., T | None], *args: Any) -> T:
        """Merge ``step(block, *args)`` over all blocks."""
        return self.runtime.fetch([self.reduce_and_hold(step, *args)])[0]

    def reduce_and_hold(self, step: Callable[..., Any], *args: Any) -> Held:
        graph: Graph = {}
        name, shared = self._share(graph, step, args)
        by_region, to_cache = self._blocks(graph)
        level = _add(graph, name, [(_Step.on, shared, x) for each in by_region for x in each])
        while len(level) > 1:
            starts = range(0, len(level), self.plan.fan_in)
            calls = [(merge, *level[i : i + self.plan.fan_in]) for i in starts]
            level = _add(graph, unique("merge"), calls)
        result, *held = self.runtime.hold(graph, [ref.key for ref in (*level, *to_cache)])
        if held:
            rest = iter(held)
            self._cache = [list(itertools.islice(rest, len(each))) for each in by_region]
        return result

    def map_regions(
        self, step: Callable[..., T], *args: Any, beside: Source | None = None
    ) -> list[T]:
        """``step(region, its blocks, *args)`` for each region; lastly with its slab of `beside`."""
        return self.runtime.fetch(self.runtime.hold(*self._by_region(step, args, beside)))

    def as_grid(self, step: Callable[..., Any], *args: Any, dtype: Any) -> Any:
        """A Dask array in the shape of the rows, whose chunks are the steps' results."""
        return _array(*self._by_region(step, args), self.plan.grid, dtype)

    def as_rows(self, step: Callable[..., Any], *args: Any, n_columns: int) -> Any:
        """A Dask array of the matrices that the steps give, one below the other."""
        graph, keys = self._by_region(step, args)
        return _array(graph, keys, ((math.nan,) * len(keys), (n_columns,)), float)

    def _by_region(
        self, step: Callable[..., Any], args: Any, beside: Source | None = None
    ) -> tuple[Graph, list[Any]]:
        graph: Graph = {}
        name, shared = self._share(graph, step, args)
        slabs, by_region = self._slabs(graph, beside), self._blocks(graph)[0]
        cells = zip(regions(self.plan.grid), slabs, by_region, strict=True)
        refs = _add(graph, name, [(_Step.on_region, shared, at, slab, *x) for at, slab, x in cells])
        return graph, [ref.key for ref in refs]

    def _share(self, graph: Graph, step: Callable[..., Any], args: Any) -> tuple[str, TaskRef]:
        key = unique("arguments")
        graph[key] = DataNode(key, _Step(step, self.scaling, args))
        return unique(step.__name__.strip("_")), TaskRef(key)

    def _blocks(self, graph: Graph) -> tuple[list[list[Any]], list[TaskRef]]:
        """What gives each block of each region, and which of these are to be cached."""
        # Asked before every pass, since a batch system's workers come and go.
        is_cached = self.caches and self.plan.is_cached(self.runtime.capacity())
        if is_cached and self._cache:
            return self._cache, []
        self._cache = None
        self.n_reads += 1
        by_region = list(self._read(graph, is_cached))
        if not is_cached:
            return by_region, []
        refs = _add(graph, unique("block"), [(_same, x) for each in by_region for x in each])
        rest = iter(refs)
        return [list(itertools.islice(rest, len(each))) for each in by_region], refs

    def _slabs(self, graph: Graph, source: Source | None) -> list[Any]:
        if source is None:
            return [None] * math.prod(map(len, self.plan.grid))
        reads = source.reads(self.plan.grid)
        graph |= reads.graph
        return reads.tasks

    def _read(self, graph: Graph, is_cached: bool) -> Iterator[list[Task]]:
        screen = Screening(
            self.layout,
            self.dataset.features.dtype,
            self._drops_missing,
            drops_zeros=self.scaling.unit_norm,
            remembers_labels=is_cached and self.plan.label_bytes > 0,
        )
        sources = (self.dataset.features, self.dataset.weights, self.dataset.labels)
        columns = [self._slabs(graph, source) for source in sources]
        for region, *slabs in zip(regions(self.plan.grid), *columns, strict=True):
            cuts = self.plan.cuts(math.prod(region_shape(region)))
            # A region's only block reads it within its own task, so that no slab waits in memory.
            if len(cuts) > 1:
                slabs = [x and _add(graph, unique("read"), [(_same, x)])[0] for x in slabs]
            spans = (Span(self.layout.shape, region, *cut) for cut in cuts)
            yield [Task(None, screen, span, *slabs) for span in spans]


def _array(graph: Graph, keys: list[Any], chunks: Any, dtype: Any) -> Any:
    import dask.array

    name = unique("array")
    for index, key in zip(np.ndindex(*map(len, chunks)), keys, strict=True):
        graph[name, *index] = Alias((name, *index), key)
    return dask.array.Array(graph, name, chunks, dtype)


def _same(value: T) -> T:
    return value


def _add(graph: Graph, name: str, calls: Sequence[tuple[Any, ...]]) -> list[TaskRef]:
    for i, call in enumerate(calls):
        graph[name, i] = Task((name, i), *call)
    return [TaskRef((name, i)) for i in range(len(calls))]
