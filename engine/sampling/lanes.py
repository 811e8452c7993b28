"""A numba type that holds one number for each of 32 chains, in vector registers.

Arithmetic, bit operations and `<` act lane by lane, and a plain number on either side is repeated in every
lane. A kernel is then written as for one chain, and LLVM maps the lanes onto the machine's vector units.
The primitives here exist only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from engine.runtime.arrays import Singles

LANES = 32
MIRROR = np.resize(np.array([1, -1], np.float32), LANES)
"""Multiplying by it flips every other lane."""
_CACHE_LINE = 64

Lanes: TypeAlias = Any


def rows_of_lanes(*shape: int) -> Singles:
    """Zeros with a last axis of LANES, placed so that no vector straddles two cache lines."""
    size = math.prod(shape) * LANES
    room = np.zeros(size + _CACHE_LINE, np.float32)
    start = -room.ctypes.data % _CACHE_LINE // room.itemsize
    return room[start : start + size].reshape(*shape, LANES)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), LANES))


register_model(LanesType)(_LanesModel)


def _primitive(typed: Callable[..., Any]) -> Callable[..., Lanes]:
    function: Callable[..., Lanes] = intrinsic(typed)
    return function


def _cast(context: Any, builder: Any, value: Any, source: Any, target: LanesType) -> Any:
    """A number as lanes of any type, or lanes as lanes of floats. Integer lanes are read as signed."""
    vector = context.get_value_type(target)
    if not isinstance(source, LanesType):
        number = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
    if source == target:
        return value
    if isinstance(source.dtype, types.Integer):
        return builder.sitofp(value, vector)
    return (builder.fpext if target.dtype == types.float64 else builder.fptrunc)(value, vector)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    vector = context.get_value_type(LanesType(signature.args[0].dtype))
    return builder.bitcast(
        builder.gep(rows.data, [builder.mul(index, index.type(LANES))]), vector.as_pointer()
    )


@_primitive
def load(_context: Any, rows: Any, index: Any) -> Any:
    """The numbers from `index * LANES` on in a C-ordered array: `rows[index]`, if rows are LANES long."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=1)

    return (LanesType(rows.dtype)(rows, index), emit) if rows.layout == "C" else None


@_primitive
def store(_context: Any, rows: Any, index: Any, value: Any) -> Any:
    """The reverse of `load`. The value is converted to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _cast(context, builder, arguments[2], value, LanesType(rows.dtype))
        builder.store(lanes, _row(context, builder, signature, arguments), align=1)

    return (types.none(rows, index, value), emit) if rows.layout == "C" else None


@_primitive
def convert(_context: Any, value: Any, kind: Any) -> Any:
    """A number as lanes, or lanes as lanes of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _cast(context, builder, arguments[0], value, signature.return_type)

    return LanesType(kind.dtype)(value, kind), emit


@_primitive
def reinterpret(_context: Any, lanes: Any, kind: Any) -> Any:
    """The same bits, as another type of the same width."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return LanesType(kind.dtype)(lanes, kind), emit


@_primitive
def where(_context: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`yes`, which must be lanes, where the mask holds, and `no` elsewhere."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], arguments[1], _cast(context, builder, arguments[2], no, yes))

    return yes(mask, yes, no), emit


@_primitive
def total(_context: Any, lanes: Any) -> Any:
    """The sum over lanes of floats."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        numbers = (builder.extract_element(arguments[0], ir.IntType(32)(lane)) for lane in range(LANES))
        return reduce(builder.fadd, numbers)

    return lanes.dtype(lanes), emit


@_primitive
def gather(_context: Any, rows: Any, indices: Any) -> Any:
    """`rows[indices[lane], lane]` in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(rows)(context, builder, arguments[0]).data
        lanes = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in range(LANES):
            row = builder.zext(builder.extract_element(arguments[1], ir.IntType(32)(lane)), ir.IntType(64))
            place = builder.add(builder.mul(row, row.type(LANES)), row.type(lane))
            number = builder.load(builder.gep(data, [place]))
            lanes = builder.insert_element(lanes, number, ir.IntType(32)(lane))
        return lanes

    return (LanesType(rows.dtype)(rows, indices), emit) if rows.layout == "C" else None


def _shuffled(lanes: Any, source: Callable[[int], int]) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        order = ir.VectorType(ir.IntType(32), LANES)([source(lane) for lane in range(LANES)])
        return builder.shuffle_vector(arguments[0], arguments[0], order)

    return lanes(lanes), emit


@_primitive
def first_quarter(_context: Any, lanes: Any) -> Any:
    """The first quarter of the lanes, four times over. What only the others need is then never computed."""
    return _shuffled(lanes, lambda lane: lane % (LANES // 4))


@_primitive
def partners(_context: Any, lanes: Any) -> Any:
    """Lanes 0 and 1 exchanged, 2 and 3, and so on."""
    return _shuffled(lanes, lambda lane: lane ^ 1)


@_primitive
def evens(_context: Any, lanes: Any) -> Any:
    """Lanes 0, 2, 4 and so on, twice over."""
    return _shuffled(lanes, lambda lane: 2 * lane % LANES)


@_primitive
def bits(_context: Any, mask: Any) -> Any:
    """A mask as an integer, whose lowest bit is lane 0."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


def _define(operation: Any, on_floats: str | None, on_integers: str | None) -> None:
    """Give lanes a binary operator. Both sides take the type of the first that is lanes."""

    def common(*sides: Any) -> LanesType | None:
        return next((side for side in sides if isinstance(side, LanesType)), None)

    def result(left: Any, right: Any) -> LanesType | None:
        lanes = common(left, right)
        return LanesType(types.boolean) if lanes and operation is operator.lt else lanes

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = common(*signature.args)
        assert lanes is not None
        sides = [
            _cast(context, builder, *side, lanes) for side in zip(arguments, signature.args, strict=True)
        ]
        instruction = getattr(
            builder, str(on_floats if isinstance(lanes.dtype, types.Float) else on_integers)
        )
        return instruction("<", *sides) if operation is operator.lt else instruction(*sides)

    type_callable(operation)(lambda _context: result)
    for sides in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(operation, *sides)(emit)


_define(operator.add, "fadd", "add")
_define(operator.iadd, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", None)
_define(operator.lt, "fcmp_ordered", "icmp_signed")
_define(operator.and_, None, "and_")
_define(operator.or_, None, "or_")
_define(operator.xor, None, "xor")
_define(operator.lshift, None, "shl")
_define(operator.rshift, None, "lshr")  # fills with zeros, whatever the sign
