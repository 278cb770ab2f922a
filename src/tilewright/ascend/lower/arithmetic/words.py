"""Words: int32 values, in which every narrower integer and each half of an int64 is computed.

A term from `word` legalises each operation as it is written. The vector unit has no Abs for words,
and cannot order them, so those are composed. Operations that `bounds` shows to do nothing vanish,
which is what makes int64 cheap where its upper half is known.
"""

import operator

from tilewright.ascend.lower.arithmetic.bounds import bounds, fits, integer_in, is_small
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, bool_, float32, int32
from tilewright.ir.nodes import Node, Op, constant
from tilewright.ir.simplify import convert, is_constant, make
from tilewright.ir.symbols import Symbol, node_of
from tilewright.ir.term import Term

WORD_BITS = 32
SIGN_BIT = -(2**31)
COMPARISONS = {Op.LT: operator.lt, Op.LE: operator.le, Op.EQ: operator.eq}

_uint32 = dtypes.parse_dtype("uint32")


def word(node: Node) -> Symbol:
    """A legal node as a term. It may be a float or a condition too."""
    return Symbol(node, legal)


def cast(x: Term, dtype: DType) -> Term:
    return x if x.dtype == dtype else x.convert("cast", dtype)


def reinterpret(x: Term, dtype: DType) -> Term:
    return x if x.dtype == dtype else x.convert("reinterpret", dtype)


def unsigned_shift(x: Term, count: int) -> Term:
    """To the right, with zeros coming in."""
    if bounds(node_of(x))[0] >= 0:
        return x.shr(count)
    return reinterpret(reinterpret(x, _uint32).shr(count), int32)


def wrap(x: Term, dtype: DType) -> Term:
    """The value that the word's lowest bits have as a narrow `dtype`."""
    if fits(node_of(x), dtype):
        return x
    spare = WORD_BITS - 8 * dtype.itemsize
    return x & dtypes.limits(dtype)[1] if dtype.kind == "u" else x.shl(spare).shr(spare)


def legal(node: Node) -> Node:
    """A node whose operands are legal, in terms of what the vector unit has."""
    if node.uniform or not node.args:
        return node
    if node.dtype == int32:
        return _legal_word(node)
    first, last = node.args[0], node.args[-1]
    if node.op in COMPARISONS and first.dtype == int32:
        return _compare(node.op, first, last)
    if node.op in (Op.AND, Op.OR) and node.is_condition and is_constant(last, node.op is Op.OR):
        return last
    # A narrow integer is loaded through a float, so it need not come back from its word.
    is_round_trip = node.op is first.op is Op.CAST and (first.dtype, node.dtype) == (int32, float32)
    if is_round_trip and integer_in(first.args[0]):
        return convert(first.args[0], float32)
    return node


def _legal_word(node: Node) -> Node:
    low, high = bounds(node)
    if low == high:
        return constant(low, int32)
    match node.op, node.args:
        case Op.ADD | Op.OR | Op.SHL | Op.SHR, (x, y) if is_constant(y, 0):
            return x
        case Op.SUB, (x, y) if x is y:
            return constant(0, int32)
        case Op.SUB, (x, y) if is_constant(x, 0):
            return make(Op.NEG, y)
        case Op.AND, (x, Node(op=Op.CONSTANT, value=mask)) if _keeps_every_bit(mask, x):
            return x
        case Op.MINIMUM, (x, y) if bounds(x)[1] <= bounds(y)[0]:
            return x
        case Op.MAXIMUM, (x, y) if bounds(x)[0] >= bounds(y)[1]:
            return x
        case Op.ABS, (x,):
            return x if bounds(x)[0] >= 0 else make(Op.MAXIMUM, x, make(Op.NEG, x))
        case Op.WHERE, (condition, yes, no) if condition.op is Op.CONSTANT or yes is no:
            return yes if condition.value else no
    return node


def _keeps_every_bit(mask: int, x: Node) -> bool:
    low, high = bounds(x)
    return mask == -1 or (mask & (mask + 1) == 0 and 0 <= low <= high <= mask)


def _compare(op: Op, first: Node, second: Node) -> Node:
    if op is not Op.EQ:
        outcomes = {COMPARISONS[op](x, y) for x in bounds(first) for y in bounds(second)}
        if len(outcomes) == 1:
            return constant(outcomes.pop(), bool_)
    a, b = word(first), word(second)
    if is_small(first) or is_small(second):
        return node_of(a.apply(op.name, cast(a, float32), cast(b, float32)))
    # A difference may wrap and be rounded, but it is zero only if it should be.
    if op is Op.LT:
        return node_of(a.maximum(b) - a != 0)
    return node_of((a if op is Op.EQ else a.maximum(b)) - b == 0)
