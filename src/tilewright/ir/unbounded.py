"""Integers that never wrap, as a call with a float tensor has them.

There, `x * (m * m)` with an int8 `m` of 100 is `10000 * x`, and `i + 1 == j` is exact for int64.
Such an integer has bounds, and two forms:

- an *integer form*, int32 or int64 as the bounds demand, which is right modulo 2^64;
- a *float form*, which is exact up to 2^24 and right to rounding beyond, even past int64.

The float form is computed in floats wherever that cannot cancel. So the usual uses of masks and
small integers, such as `x * mask` and `sum(x > 0)`, need no integer arithmetic at all.
"""

from collections.abc import Callable, Sequence

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.nodes import Node, Op, constant
from tilewright.ir.simplify import ZERO, convert, make
from tilewright.ir.typed_values import Bounds, TypedValue, holds

# Takes a dtype, and gives the operation computed in it.
Build = Callable[[DType], Node]

_EXACT_FLOAT = 2**24
_ENDLESS = 2**64  # any bound past int64 serves, and this keeps them from growing
_LONGEST_SUM = 2**32 - 1  # elements; so many int32 values still fit int64
# Tells why the two forms differ: by less than this if floats have rounded, and by a multiple of
# 2^64 if int64 has wrapped.
_ROUNDING_ERROR = 2.0**50


def result_bounds(op: Op, operands: Sequence[Bounds]) -> Bounds | None:
    """None for an operation that is not of this kind, but works on a word of a fixed width."""
    lows, highs = zip(*operands, strict=True)
    largest = max(-min(lows), max(highs))
    match op:
        case Op.ADD:
            low, high = sum(lows), sum(highs)
        case Op.SUB:
            low, high = lows[0] - highs[1], highs[0] - lows[1]
        case Op.NEG:
            low, high = -highs[0], -lows[0]
        case Op.MUL:
            corners = [a * b for a in operands[0] for b in operands[1]]
            low, high = min(corners), max(corners)
        case Op.SUM:
            low, high = min(lows[0], 0) * _LONGEST_SUM, max(highs[0], 0) * _LONGEST_SUM
        case Op.POW | Op.PROD:
            factors = min(highs[1], 64) if op is Op.POW else 64  # 2 ** 64 is endless already
            high = max(-lows[0], highs[0], 1) ** factors
            low = -high if lows[0] < 0 else 0
        case Op.ABS:
            low, high = 0, largest
        case Op.SIGN:
            low, high = -1, 1
        case Op.MINIMUM | Op.MAXIMUM | Op.CLAMP_MIN | Op.CLAMP_MAX | Op.MIN | Op.MAX:
            low, high = min(lows), max(highs)
        case Op.WHERE | Op.SWITCH:
            low, high = min(lows), max(highs)
        case _:
            return None
    return max(low, -_ENDLESS), min(high, _ENDLESS)


def word_for(*bounds: Bounds) -> DType:
    return dtypes.int32 if holds(dtypes.int32, *bounds) else dtypes.int64


def compute(
    op: Op, operands: Sequence[Bounds], build: Build, result: TensorType, arithmetic: DType
) -> TypedValue:
    """An operation for which `result_bounds` has an answer."""
    bounds = result_bounds(op, operands)
    assert bounds is not None
    word = word_for(bounds, *operands)
    exact, rough = build(word), build(arithmetic)
    # Numbers stay floats, or an exported kernel would have to take `alpha=1` as an integer.
    if _is_inexact_in_floats(op, operands) and not exact.uniform:
        rough = _corrected(rough, exact, holds(dtypes.int64, bounds))
    return TypedValue(result, {word: exact, arithmetic: rough}, bounds)


def _is_inexact_in_floats(op: Op, operands: Sequence[Bounds]) -> bool:
    """Whether floats may miss a small result: by the error of `pow`, or as large terms cancel."""
    has_negatives = any(low < 0 for low, _ in operands)
    has_large = not all(map(_is_small, operands))
    match op:
        case Op.POW:
            return True
        case Op.SUM:  # its partial sums may be large, even if no element is
            return has_negatives
        case Op.ADD:
            return has_negatives and has_large
        case Op.SUB:
            return has_large
    return False


def compare(op: Op, a: TypedValue, b: TypedValue, arithmetic: DType) -> Node:
    """Exact: in floats if one side is small, else in integers, else by the difference's sign."""
    assert a.bounds is not None
    assert b.bounds is not None
    if _is_small(a.bounds) or _is_small(b.bounds) or (a.is_number and b.is_number):
        return make(op, a.to(arithmetic), b.to(arithmetic))
    word = word_for(a.bounds, b.bounds)
    if a.fits_int64 and b.fits_int64:
        return make(op, a.to(word), b.to(word))
    rough, exact = (make(Op.SUB, a.to(dtype), b.to(dtype)) for dtype in (arithmetic, word))
    return make(op, _corrected(rough, exact, fits=False), ZERO)


def _is_small(bounds: Bounds) -> bool:
    return bounds[0] > -_EXACT_FLOAT and bounds[1] < _EXACT_FLOAT


def _corrected(rough: Node, exact: Node, fits: bool) -> Node:
    """The float form, taken from the integer form unless that has wrapped."""
    assert rough.dtype is not None
    converted = convert(exact, rough.dtype)
    if fits:
        return converted
    distance = make(Op.ABS, make(Op.SUB, converted, rough))
    return make(Op.WHERE, make(Op.LT, distance, constant(_ROUNDING_ERROR)), converted, rough)
