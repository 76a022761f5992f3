"""SIMD values for numba: 64 bytes of floats that ``+``, ``-`` and ``*`` treat as one number.

Numba vectorises simple loops by itself, but it will not keep a block of running sums in
registers, which is what makes a matrix product fast. LLVM maps these values onto whatever the
processor has: one AVX-512 register, two of AVX2, four of NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

SINGLES = 16
DOUBLES = 8
EVERY_LANE = 2**SINGLES - 1

_FUSABLE = ("contract",)  # a * b + c may become one instruction; nothing is reordered
_INDEX = ir.IntType(32)
_PROCEDURE = ir.FunctionType(ir.VoidType(), [])


class Lanes(types.Type):
    """The numba type of `SINGLES` float32 or `DOUBLES` float64 values."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = SINGLES if dtype == types.float32 else DOUBLES
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    """A pointer to `vector` at the array and index that are the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    parts = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    item = cgutils.get_item_pointer(context, builder, array_type, array, index)
    # A loop over lanes is short and wide already, and unrolling it costs more than it saves.
    # LLVM leaves a loop rolled if it has a convergent call, even one that does nothing.
    nothing = builder.module.declare_intrinsic("llvm.sideeffect", fnty=_PROCEDURE)
    builder.call(nothing, [], attrs=["convergent"])
    return builder.bitcast(item, vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: Any, second: Any = None) -> Any:
    picks = ir.Constant(ir.VectorType(_INDEX, len(order)), list(order))
    return builder.shuffle_vector(vector, second or vector, picks)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` itself if it has lanes, and otherwise a copy of it in every lane."""
    if isinstance(kind, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INDEX(0)), [0] * lanes.count)


def _lanewise(kinds: tuple[Any, ...], emit: Callable[..., Any], result: Any = None) -> Any:
    """Type an operation on lanes, in which a scalar operand stands for itself in every lane."""
    lanes = next(kind for kind in kinds if isinstance(kind, Lanes))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, kinds, strict=True)
        return emit(builder, *(_spread(context, builder, *each, lanes) for each in operands))

    return (result or lanes)(*kinds), generate


def _load(array: Any, index: Any, dtype: Any) -> Any:
    lanes = Lanes(dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_value_type(array.dtype), lanes.count)
        values = builder.load(_address(context, builder, signature, args, stored), align=1)
        widen = builder.fpext if isinstance(array.dtype, types.Float) else builder.uitofp
        return values if array.dtype == dtype else widen(values, context.get_value_type(lanes))

    return lanes(array, index), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at ``array[index]``; labels as float32. Bounds are not checked."""
    return _load(array, index, types.float64 if array.dtype == types.float64 else types.float32)


@intrinsic
def load_doubles(_: Any, array: Any, index: Any) -> Any:
    """`DOUBLES` values from ``array[index]`` on as float64, whichever floats the array has."""
    return _load(array, index, types.float64)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes from ``array[index]`` on, in the array's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(context.get_value_type(array.dtype), value.count)
        narrow = builder.fptrunc if isinstance(array.dtype, types.Float) else builder.fptoui
        stored = args[2] if array.dtype == value.dtype else narrow(args[2], vector)
        builder.store(stored, _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, value), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of ``array[index]``, which may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[_INDEX] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # to read, keep, data

    return types.none(array, index), generate


@intrinsic
def full(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    lanes = Lanes(value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, lanes)

    return lanes(value), generate


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then if a < b else otherwise``, lane by lane."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise((a, b, then, otherwise), emit)


@intrinsic
def where_less(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which ``a < b``; NaN is less than nothing."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _lanewise((a, b), emit, types.int64)


@intrinsic
def first_lane(_: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set; ``bits &= bits - 1`` moves on to the next."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.int64), generate


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(builder: Any, vector: Any) -> Any:
        while (count := vector.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            vector = builder.fadd(*(_shuffle(builder, vector, half) for half in halves))
        return builder.extract_element(vector, _INDEX(0))

    return _lanewise((value,), emit, value.dtype)


@intrinsic
def store_totals(_: Any, array: Any, index: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Write the `total` of each of four values from ``array[index]`` on, sharing the shuffles."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def fold(left: Any, right: Any, *picks: Any) -> Any:
            return builder.fadd(*(_shuffle(builder, left, each, right) for each in picks))

        fours = [fold(each, each, range(4), range(4, 8)) for each in args[2:]]
        pairs = [fold(*fours[i : i + 2], (0, 4, 2, 6), (1, 5, 3, 7)) for i in (0, 2)]
        totals = fold(*pairs, (0, 1, 4, 5), (2, 3, 6, 7))
        builder.store(totals, _address(context, builder, signature, args, totals.type), align=1)

    return types.none(array, index, a, b, c, d), generate


@intrinsic
def store_turned(_: Any, array: Any, index: Any, rows: Any, f: Any, origin: Any, unit: Any) -> Any:
    """Write the square ``(rows[:DOUBLES, f:f + DOUBLES] - origin) * unit`` into a panel, turned."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        single, square = ir.VectorType(ir.FloatType(), DOUBLES), []
        source, column = context.make_array(rows)(context, builder, args[2]), args[3]
        for i in range(DOUBLES):
            item = cgutils.get_item_pointer(
                context, builder, rows, source, [column.type(i), column]
            )
            row = builder.load(builder.bitcast(item, args[4].type.as_pointer()), align=1)
            scaled = builder.fmul(builder.fsub(row, args[4]), args[5])
            square.append(builder.fptrunc(scaled, single))
        for size in (4, 2, 1):  # Swap ever smaller corners across the diagonal.
            low = [j + (DOUBLES - size) * bool(j & size) for j in range(DOUBLES)]
            for i in (i for i in range(DOUBLES) if not i & size):
                a, b = square[i], square[i + size]
                square[i] = _shuffle(builder, a, low, b)
                square[i + size] = _shuffle(builder, a, [j + size for j in low], b)
        start = _address(context, builder, signature, args, single)
        for i, turned in enumerate(square):
            builder.store(turned, builder.gep(start, [_INDEX(i * SINGLES // DOUBLES)]), align=1)

    return types.none(array, index, rows, f, origin, unit), generate


def _define(instruction: str, *operators: Any) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(a, b, flags=_FUSABLE)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lanewise(signature.args, emit)[1](context, builder, signature, args)

    for each in operators:
        type_callable(each)(lambda _: lambda a, b: a if isinstance(a, Lanes) else None)
        lower_builtin(each, Lanes, types.Any)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
