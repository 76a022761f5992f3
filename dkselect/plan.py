"""How the data is cut into blocks, and what memory that takes.

Blocks, batches and the merge tree follow from the data and the range of k, never from the workers
or their memory. That is what makes runs repeat bit for bit.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dkselect.errors import InputError
from dkselect.runtime import Capacity
from dkselect.sources.base import Dataset, Grid, Source

MB = 10**6

_BLOCKS = (4, 16)  # at least: as the data grows, and its blocks repay their tasks
_BLOCK_VALUES = (2**18, 2**22)
_BLOCK_PRODUCTS = 2**28  # values times centres: some ten milliseconds, far more than a task costs
_BLOCK_ROWS = 2**18
_BATCH_VALUES = 2**24  # in the centres that share a pass
_BATCH_SETS = 100
_MERGE_VALUES = 2**22  # in the partial sums that one task merges
_SAMPLE_ROWS = (2**16, 2**18)
_ROWS_PER_CENTER = 1200  # The means of fewer are too noisy for the first pass to be the last.
_SAMPLE_VALUES = (2**22, 2**24)  # usually, and at most

_PROCESS_BYTES = 300 * MB  # Python and the libraries
_WORKER_SHARE = 0.65  # of its limit that a worker can fill before it spills to disk


def format_size(n_bytes: float) -> str:
    power = min(int(math.log10(max(n_bytes, 1))) // 3, 5)
    return f"{n_bytes / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def batches(ks: Sequence[int], n_features: int) -> list[list[int]]:
    """Groups of k that are small enough to share a pass."""
    groups: list[list[int]] = []
    for k in ks:
        last = groups[-1] if groups else []
        if last and len(last) < _BATCH_SETS and (sum(last) + k) * n_features <= _BATCH_VALUES:
            last.append(k)
        else:
            groups.append([k])
    return groups


def _join(size: int, unit: int | tuple[int, ...], wanted: int) -> tuple[int, ...]:
    """Lengths of at most `wanted` that cover `size` and split no unit, however long."""
    if isinstance(unit, int):
        length = max(wanted // unit, 1) * unit
        return (length,) * (size // length) + ((size % length,) if size % length else ())
    lengths: list[int] = []
    for length in filter(None, unit):
        if lengths and lengths[-1] + length <= wanted:
            lengths[-1] += length
        else:
            lengths.append(length)
    return tuple(lengths)


def _grid(source: Source, block_rows: int) -> Grid:
    """Join the source's units, along the last dimension first, into regions of about a block."""
    shape, units = source.layout.shape, source.units
    lengths = [
        min(n, x) if isinstance(x, int) else max(x) for n, x in zip(shape, units, strict=True)
    ]
    grid: list[tuple[int, ...]] = []
    for axis in reversed(range(len(shape))):
        across = math.prod(lengths) // lengths[axis]
        grid.insert(0, _join(shape[axis], units[axis], block_rows // across))
        lengths[axis] = max(grid[0])
    return tuple(grid)


def _clip(value: float, bounds: tuple[int, int]) -> int:
    return int(min(max(value, bounds[0]), bounds[1]))


def _block_rows(source: Source, sum_values: int) -> int:
    n_rows, width = source.layout.n_rows, source.values_per_row
    n_centers = sum_values / source.layout.n_features
    most, fewest = (n_rows * width / count for count in _BLOCKS)
    values = _clip(min(max(_BLOCK_PRODUCTS / n_centers, fewest), most), _BLOCK_VALUES)
    # A block should be worth the partial sums that it returns.
    values = max(values, min(2 * sum_values, math.ceil(n_rows * width / 2)))
    n_blocks = math.ceil(n_rows / _clip(math.ceil(values / width), (1, _BLOCK_ROWS)))
    return math.ceil(n_rows / (n_blocks + n_blocks % 2 if n_blocks > 1 else 1))


def _sample_rows(source: Source, k: int) -> int:
    usual, most = (int(values / source.values_per_row) for values in _SAMPLE_VALUES)
    fewest, plenty = sorted((_SAMPLE_ROWS[0], usual))
    wanted = max(source.layout.n_rows / 32, _ROWS_PER_CENTER * k)
    return max(min(_clip(wanted, (fewest, plenty)), _SAMPLE_ROWS[1], most), 32 * k, 2048)


@dataclass(frozen=True)
class Plan:
    """A region of the `grid` is read in one go, and cut into blocks of about `block_rows`."""

    grid: Grid
    block_rows: int
    fan_in: int  # partial results that one task merges
    sample_rows: int
    data_bytes: int
    label_bytes: int  # to keep every k's labels from one pass to the next; 0 if they are not kept
    shared_bytes: int  # in each process, besides the blocks
    task_bytes: int
    driver_bytes: int

    @classmethod
    def of(cls, dataset: Dataset, ks: Sequence[int], block_rows: int | None = None) -> "Plan":
        source, layout = dataset.features, dataset.layout
        groups = batches(ks, layout.n_features)
        sum_values = max(map(sum, groups)) * layout.n_features  # in one block's partial sums
        block_rows = block_rows or _block_rows(source, sum_values)
        grid, fan_in = _grid(source, block_rows), _clip(_MERGE_VALUES / sum_values, (2, 32))
        sample_rows = _sample_rows(source, max(ks))

        row_bytes = source.values_per_row * source.dtype.itemsize + 8 * bool(dataset.weights)
        data_bytes = int(layout.n_rows * row_bytes)
        label_bytes = layout.n_rows * sum(1 if k <= 256 else 2 for k in ks)
        # A region exists three times over: as stored, as decoded and as floats.
        region_bytes = 0 if source.is_in_memory else 3 * math.prod(map(max, grid)) * row_bytes
        scratch_per_row = row_bytes + 4 * max(map(len, groups)) + 64
        sample_per_row = 3 * row_bytes + 24 * min(layout.n_features, 64)
        driver_bytes = _PROCESS_BYTES + 16 * sum(ks) * layout.n_features  # centres and means
        sample_bytes = min(sample_rows, layout.n_rows) * sample_per_row
        return cls(
            grid,
            block_rows,
            fan_in,
            sample_rows,
            data_bytes,
            label_bytes=label_bytes if label_bytes <= 0.16 * data_bytes + 48 * MB else 0,
            shared_bytes=int(driver_bytes + sample_bytes + 8 * fan_in * sum_values),
            task_bytes=int(region_bytes + block_rows * scratch_per_row + 24 * sum_values),
            driver_bytes=driver_bytes,
        )

    def cuts(self, n_rows: int) -> list[tuple[int, int]]:
        """Where the blocks of a region with `n_rows` start and stop."""
        count = max(round(n_rows / self.block_rows), 1)
        return [(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]

    @property
    def n_blocks(self) -> int:
        return sum(len(self.cuts(math.prod(shape))) for shape in itertools.product(*self.grid))

    def holding(self, n_bytes: int) -> "Plan":
        """The plan with that much more to cache."""
        return replace(self, data_bytes=self.data_bytes + n_bytes)

    def working_bytes(self, capacity: Capacity) -> int:
        """The memory that a process needs to stream the data."""
        return self.shared_bytes + capacity.threads * self.task_bytes

    def cached_bytes(self, capacity: Capacity) -> int:
        """The memory that a process needs to keep its share of the data."""
        share = 1.1 * (self.data_bytes + self.label_bytes) / capacity.processes
        needed = self.working_bytes(capacity) + share
        return int(needed / _WORKER_SHARE if capacity.is_workers else needed)

    def is_cached(self, capacity: Capacity) -> bool:
        return self.cached_bytes(capacity) <= capacity.memory

    def least_memory(self, capacity: Capacity) -> float:
        return self.working_bytes(capacity) / (0.8 if capacity.is_workers else 1)

    def check(self, capacity: Capacity, processes_per_job: int = 1) -> None:
        """Refuse a budget in which not even streaming works."""
        needed = self.least_memory(capacity)
        if needed > capacity.memory:
            enough = math.ceil(needed * processes_per_job / (50 * MB)) * 50
            is_coarse = math.prod(map(max, self.grid)) > 4 * self.block_rows
            raise InputError(
                f"cluster.memory is {format_size(capacity.memory * processes_per_job)}, too little "
                f"for this job with {capacity.threads * processes_per_job} thread(s). "
                f"Use at least --set cluster.memory={enough}MB"
                + (", or store the data in chunks of fewer rows" if is_coarse else "")
            )
