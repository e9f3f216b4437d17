"""Operations on array[row, start : start + length] as one vector, for a `length` known when compiling.

Left to itself, LLVM unrolls so short a loop and then fails to vectorise it.
"""

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

FLOAT, INT, FLAGS = ir.FloatType(), ir.IntType(32), ("reassoc", "contract")


def _address(context, builder, kind, array, row, start):
    parts = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, parts, [row, start])


def _load(context, builder, kind, array, row, start, length):
    """As float32. A uint16 array holds bfloat16."""
    address, floats = _address(context, builder, kind, array, row, start), ir.VectorType(FLOAT, length)
    if kind.dtype != numba.uint16:
        return builder.load(builder.bitcast(address, floats.as_pointer()), align=4)
    halves = builder.load(
        builder.bitcast(address, ir.VectorType(ir.IntType(16), length).as_pointer()), align=2
    )
    words = ir.VectorType(INT, length)
    return builder.bitcast(builder.shl(builder.zext(halves, words), words([16] * length)), floats)


@intrinsic(prefer_literal=True)
def add_scaled(typing, total, factor, x, row, start, length):
    """total[0, part] += factor · x[row, part]"""
    count = length.literal_value

    def generate(context, builder, signature, values):
        totals, factor, xs, row, start, _ = values
        single = builder.insert_element(ir.VectorType(FLOAT, 1)(None), factor, INT(0))
        factors = builder.shuffle_vector(single, single, ir.VectorType(INT, count)(None))
        product = builder.fmul(factors, _load(context, builder, x, xs, row, start, count), flags=FLAGS)
        place = context, builder, total, totals, row.type(0), start
        result = builder.fadd(_load(*place, count), product, flags=FLAGS)
        builder.store(result, builder.bitcast(_address(*place), result.type.as_pointer()), align=4)
        return context.get_dummy_value()

    return numba.void(total, numba.float32, x, numba.intp, numba.intp, length), generate


@intrinsic(prefer_literal=True)
def dot(typing, left, row, right, col, start, length):
    """⟨left[row, part], right[col, part]⟩"""
    count = length.literal_value

    def generate(context, builder, signature, values):
        lefts, row, rights, col, start, _ = values
        product = builder.fmul(
            _load(context, builder, left, lefts, row, start, count),
            _load(context, builder, right, rights, col, start, count),
            flags=FLAGS,
        )
        total = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(FLOAT, [FLOAT, product.type]),
            f"llvm.vector.reduce.fadd.v{count}f32",
        )
        return builder.call(total, [FLOAT(-0.0), product], fastmath=FLAGS)

    return numba.float32(left, numba.intp, right, numba.intp, numba.intp, length), generate


@intrinsic
def prefetch(typing, x, row, start):
    """Start to fetch the cache line of x[row, start]."""

    def generate(context, builder, signature, values):
        address = builder.bitcast(_address(context, builder, x, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, INT(0), INT(3), INT(1)],
        )
        return context.get_dummy_value()

    return numba.void(x, numba.intp, numba.intp), generate
