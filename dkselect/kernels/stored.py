"""Lanes of float64 from numbers as they are stored.

The type is looked at as the code runs. That costs a branch which is always predicted, and spares
users the wait for every kernel to be compiled for each type.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dkselect.kernels.lanes import DOUBLES, Lanes

KINDS = tuple(map(np.dtype, ("f4", "f8", "u1", "u2", "i2", "f2")))

_WORDS = ir.VectorType(ir.IntType(32), DOUBLES)
_SINGLES = ir.VectorType(ir.FloatType(), DOUBLES)
_DOUBLES = ir.VectorType(ir.DoubleType(), DOUBLES)
_MOST_BYTES = 8 * DOUBLES


def _widen(builder: Any, address: Any, kind: np.dtype) -> Any:
    floats = {"f": _SINGLES, "d": _DOUBLES}
    stored = floats.get(kind.char, ir.VectorType(ir.IntType(8 * kind.itemsize), DOUBLES))
    values = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
    if kind.char in floats:
        return builder.fpext(values, _DOUBLES)
    words = (builder.zext if kind.kind == "u" else builder.sext)(values, _WORDS)
    if kind.kind != "f":
        return builder.sitofp(words, _DOUBLES)
    # Not every processor reads float16. Moved up, a finite one is a float32 that is far too small.
    words = builder.and_(builder.shl(words, _WORDS(13)), _WORDS(0x8FFFE000 - 2**32))
    small = builder.fpext(builder.bitcast(words, _SINGLES), _DOUBLES)
    return builder.fmul(small, _DOUBLES(2.0**112))


@intrinsic
def load_stored(_: Any, raw: Any, at: Any, kind: Any) -> Any:
    """`DOUBLES` numbers of ``KINDS[kind]`` from the bytes ``raw[at:]``; past their end, any."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(raw)(context, builder, args[0])
        first, left = builder.gep(array.data, [args[1]]), builder.sub(array.nitems, args[1])
        address = cgutils.alloca_once_value(builder, first)
        with builder.if_then(builder.icmp_signed("<", left, left.type(_MOST_BYTES)), likely=False):
            spare = cgutils.alloca_once(builder, ir.IntType(8), _MOST_BYTES)
            cgutils.raw_memcpy(builder, spare, first, left, 1)
            builder.store(spare, address)
        lanes, done = cgutils.alloca_once(builder, _DOUBLES), builder.append_basic_block()
        for number, each in enumerate(KINDS):
            is_it = builder.icmp_signed("==", args[2], args[2].type(number))
            with builder.if_then(is_it, likely=True):
                builder.store(_widen(builder, builder.load(address), each), lanes)
                builder.branch(done)
        builder.unreachable()
        builder.position_at_end(done)
        return builder.load(lanes)

    return Lanes(types.float64)(raw, types.int64, types.int64), generate
