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
_WORDS = ir.VectorType(_INDEX, SINGLES)
_PROCEDURE = ir.FunctionType(ir.VoidType(), [])


class Lanes(types.Type):
    """The numba type of `SINGLES` float32 or `DOUBLES` float64 values, or of fewer."""

    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or (SINGLES if dtype == types.float32 else DOUBLES)
        super().__init__(f"Lanes({dtype}, {self.count})")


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


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INDEX(0)), [0] * count)


def _as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """`value` itself if it has lanes, and otherwise a copy of it in every lane."""
    if isinstance(kind, Lanes):
        return value
    return _broadcast(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)


def _lanewise(kinds: tuple[Any, ...], emit: Callable[..., Any], result: Any = None) -> Any:
    """Type an operation on lanes, in which a scalar operand stands for itself in every lane."""
    lanes = next(kind for kind in kinds if isinstance(kind, Lanes))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, kinds, strict=True)
        return emit(builder, *(_spread(context, builder, *each, lanes) for each in operands))

    return (result or lanes)(*kinds), generate


def _load(array: Any, index: Any, lanes: Lanes) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(lanes)
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return lanes(array, index), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes that start at ``array[index]``. Bounds are not checked."""
    return _load(array, index, Lanes(array.dtype))


@intrinsic
def load_four(_: Any, array: Any, index: Any) -> Any:
    return _load(array, index, Lanes(array.dtype, 4))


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
        return _as_bits(builder, builder.fcmp_ordered("<", a, b))

    return _lanewise((a, b), emit, types.int64)


@intrinsic
def where_unequal(_: Any, array: Any, index: Any, other: Any) -> Any:
    """A bit for each of the `SINGLES` labels from `index` on in which two arrays differ."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(array.dtype), SINGLES)
        places = (_address(context, builder, signature, (x, args[1]), vector) for x in args[::2])
        flags = builder.icmp_unsigned("!=", *(builder.load(each, align=1) for each in places))
        return _as_bits(builder, flags)

    return types.int64(array, index, array), generate


@intrinsic
def first_lane(_: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set; ``bits &= bits - 1`` moves on to the next."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.int64), generate


def _as_words(builder: Any, value: Any) -> Any:
    """The bits of float32 lanes, or an integer in every lane."""
    if isinstance(value.type, ir.VectorType):
        return builder.bitcast(value, _WORDS)
    return _broadcast(builder, builder.trunc(value, _INDEX), SINGLES)


@intrinsic
def tagged(_: Any, value: Any, tag: Any, mask: Any) -> Any:
    """float32 lanes with an integer in their last bits, which follows them through `ordered`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words, tags, masks = (_as_words(builder, each) for each in args)
        words = builder.or_(builder.and_(words, builder.not_(masks)), tags)
        return builder.bitcast(words, args[0].type)

    return value(value, types.int64, types.int64), generate


@intrinsic
def ordered(_: Any, a: Any, b: Any) -> Any:
    """The lower and the higher float32 of each lane, if at most one is negative.

    They are compared as integers, for which processors have more and quicker units.
    """
    pair = types.UniTuple(a, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, y = (_as_words(builder, each) for each in args)
        ends = (builder.select(builder.icmp_signed(test, x, y), x, y) for test in "<>")
        return context.make_tuple(builder, pair, [builder.bitcast(x, args[0].type) for x in ends])

    return pair(a, b), generate


@intrinsic
def store_tags(_: Any, array: Any, index: Any, value: Any, mask: Any) -> Any:
    """Write the tags of `tagged` lanes from ``array[index]`` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(context.get_value_type(array.dtype), SINGLES)
        tags = builder.trunc(builder.and_(*(_as_words(builder, x) for x in args[2:])), vector)
        builder.store(tags, _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, value, types.int64), generate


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
def totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The `total` of each of four values, as four lanes; they share the shuffles."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def fold(left: Any, right: Any, *picks: Any) -> Any:
            return builder.fadd(*(_shuffle(builder, left, each, right) for each in picks))

        fours = args if a.count == 4 else [fold(x, x, range(4), range(4, 8)) for x in args]
        pairs = [fold(*fours[i : i + 2], (0, 4, 2, 6), (1, 5, 3, 7)) for i in (0, 2)]
        return fold(*pairs, (0, 1, 4, 5), (2, 3, 6, 7))

    return Lanes(a.dtype, 4)(a, b, c, d), generate


@intrinsic
def root(_: Any, value: Any) -> Any:
    """Of float64 lanes."""

    def emit(builder: Any, vector: Any) -> Any:
        kind, name = ir.FunctionType(vector.type, [vector.type]), f"llvm.sqrt.v{value.count}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])

    return _lanewise((value,), emit)


@intrinsic
def add_pair(_: Any, array: Any, index: Any, a: Any, b: Any, lane: Any) -> Any:
    """Add one `lane` of `a` to ``array[index]``, and that of `b` to the next value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair = ir.Constant(ir.VectorType(args[2].type.element, 2), ir.Undefined)
        for i, each in enumerate(args[2:4]):
            pair = builder.insert_element(pair, builder.extract_element(each, args[4]), _INDEX(i))
        place = _address(context, builder, signature, args, pair.type)
        builder.store(builder.fadd(builder.load(place, align=1), pair), place, align=1)

    return types.none(array, index, a, b, types.int64), generate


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
