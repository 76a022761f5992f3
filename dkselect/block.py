"""A block: a run of rows, checked, and without those that have missing values."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from dkselect.errors import InputError
from dkselect.kernels.dense import DenseRows
from dkselect.kernels.floats import are_finite
from dkselect.kernels.rows import Matrix, Rows, Scaling
from dkselect.kernels.stack import Stack
from dkselect.kernels.stored import KINDS
from dkselect.kernels.tiles import frozen
from dkselect.sources.base import Layout, Region, Slab, region_shape, turn_into


def rows_of(values: Matrix, scaling: Scaling | None = None) -> Rows:
    scaling = scaling or Scaling.plain(values.shape[1])
    if isinstance(values, np.ndarray):
        return DenseRows(values, scaling)
    from dkselect.kernels.sparse import SparseRows

    return SparseRows(values, scaling)


@lru_cache(4)
def _ones(count: int) -> np.ndarray:
    return frozen(np.ones(count))


@dataclass(frozen=True)
class Span:
    """Rows `start` to `stop` of a region, which is flattened in C order."""

    shape: tuple[int, ...]
    region: Region
    start: int
    stop: int

    def positions(self) -> np.ndarray:
        """Where the rows are in the whole data, likewise flattened."""
        if len(self.shape) == 1:
            return np.arange(self.region[0].start + self.start, self.region[0].start + self.stop)
        within = np.unravel_index(np.arange(self.start, self.stop), region_shape(self.region))
        index = [i + piece.start for i, piece in zip(within, self.region, strict=True)]
        return np.ravel_multi_index(index, self.shape)


@dataclass(frozen=True)
class Gaps:
    """What was left out."""

    n_absent_chunks: int = 0
    n_empty: int = 0  # rows with no value at all
    n_partial: int = 0  # rows with some
    by_feature: Any = 0  # for each feature, the partial rows that lack it

    @property
    def n_dropped(self) -> int:
        return self.n_empty + self.n_partial


@dataclass(frozen=True)
class Block:
    values: Matrix
    span: Span
    gaps: Gaps
    valid: np.ndarray | None = None  # which rows of the span these are, if not all
    given_weights: np.ndarray | None = None
    given_labels: Any = None
    scaling: Scaling | None = None
    # Labels by k, with the digest of their centres. Losing them costs time and changes no bit.
    memo: dict[int, tuple[bytes, np.ndarray]] | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return self.values.shape[0]

    def __sizeof__(self) -> int:
        is_dense = isinstance(self.values, np.ndarray)
        size = self.values.nbytes if is_dense else 2 * self.values.data.nbytes
        return size + (0 if self.given_weights is None else self.given_weights.nbytes)

    @cached_property
    def rows(self) -> Rows:
        return rows_of(self.values, self.scaling)

    @property
    def weights(self) -> np.ndarray:
        return _ones(len(self)) if self.given_weights is None else self.given_weights

    @property
    def positions(self) -> np.ndarray:
        positions = self.span.positions()
        return positions if self.valid is None else positions[self.valid]

    def labels(self, stack: Stack) -> np.ndarray:
        """Each row's nearest centre in each set; shape (sets, rows)."""
        if self.memo is None:
            return self.rows.nearest(stack)
        ks = np.diff(stack.bounds).tolist()
        known = [self.memo[k] for k in ks if k in self.memo]
        if [digest for digest, _ in known] == stack.digests:
            return np.array([labels for _, labels in known], np.uint16)
        labels = self.rows.nearest(stack)
        for k, digest, each in zip(ks, stack.digests, labels, strict=True):
            self.memo[k] = digest, each.astype(np.min_scalar_type(k - 1))
        return labels


@dataclass(frozen=True)
class Screening:
    """Turns what was read into blocks."""

    layout: Layout
    dtype: np.dtype
    drops_missing: bool
    drops_zeros: bool  # A row of zeros cannot be scaled to unit length.
    remembers_labels: bool

    def __call__(self, span: Span, slab: Slab, weights: Slab | None, labels: Slab | None) -> Block:
        rows = slice(span.start, span.stop)
        values = self._held(
            slab.values if span.stop - span.start == slab.values.shape[0] else slab.values[rows]
        )
        valid, gaps = self._find_gaps(values, span, slab.n_absent if span.start == 0 else 0)
        keep = slice(None) if valid is None else valid
        return Block(
            values if valid is None else values[valid],
            span,
            gaps,
            valid,
            None if weights is None else self._weights(weights.values[rows, 0], keep, span),
            None if labels is None else np.asarray(labels.values).reshape(-1)[rows][keep],
            memo={} if self.remembers_labels else None,
        )

    def _held(self, values: Matrix) -> Matrix:
        """Rows in a type that the kernels read."""
        if not isinstance(values, np.ndarray):
            return values
        is_small = values.dtype in KINDS and values.itemsize <= 2
        dtype = values.dtype if is_small else self.dtype
        if not values.flags.c_contiguous:
            return turn_into(np.empty(values.shape, dtype), values)
        return values.astype(dtype, copy=False)

    def _find_gaps(self, values: Matrix, span: Span, n_absent: int) -> tuple[Any, Gaps]:
        is_dense = isinstance(values, np.ndarray)
        n_features = values.shape[1]

        def where(test: Any) -> Matrix:
            if is_dense:
                return test(values)
            return type(values)((test(values.data), values.indices, values.indptr), values.shape)

        is_finite = are_finite(values if is_dense else values.data)
        is_zero = where(lambda x: x != 0).sum(axis=1) == 0 if self.drops_zeros else np.False_
        if is_finite and not is_zero.any():
            return None, Gaps(n_absent)
        if (is_infinite := where(np.isinf)).max():
            raise self._bad_value(
                is_infinite, span, "an infinite value. Correct it, or make it NaN"
            )
        is_nan = where(np.isnan)
        n_nans = is_nan.sum(axis=1)
        if not self.drops_missing:
            remedy = "To leave such rows out, use --set data.missing=drop"
            if n_nans.any():
                raise self._bad_value(is_nan, span, f"a missing value (NaN). {remedy}")
            raise InputError(f"{self._place(span, is_zero.argmax())} is all zeros. {remedy}")
        is_partial = (n_nans > 0) & (n_nans < n_features)
        valid = (n_nans == 0) & ~is_zero
        n_partial = int(is_partial.sum())
        n_empty = len(valid) - int(valid.sum()) - n_partial
        return valid, Gaps(n_absent, n_empty, n_partial, is_nan[is_partial].sum(axis=0))

    def _weights(self, weights: np.ndarray, keep: Any, span: Span) -> np.ndarray:
        kept = np.ascontiguousarray(weights[keep], np.float64)
        if (is_bad := ~((kept >= 0) & (kept < math.inf))).any():
            row = np.arange(len(weights))[keep][is_bad.argmax()]
            raise InputError(
                f"{self._place(span, row)} has the weight {weights[row]}. "
                "Weights count rows: make each finite, and not negative."
            )
        return kept

    def _place(self, span: Span, row: Any) -> str:
        return f"{self.layout.name}, {self.layout.row(span.positions()[row])}"

    def _bad_value(self, is_bad: Matrix, span: Span, what: str) -> InputError:
        row, feature = (index[0] for index in is_bad.nonzero())
        return InputError(f"{self._place(span, row)}, {self.layout.feature(feature)} has {what}.")
