"""Interval analysis: the least and the greatest value that an integer node can have.

A leaf can be anything that its dtype holds. Each operation's bounds follow from its operands'.
"""

from weakref import WeakKeyDictionary

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, float32
from tilewright.ir.nodes import Node, Op, walk
from tilewright.ir.typed_values import Bounds, holds

_EXACT_FLOAT = 2**24
_known: WeakKeyDictionary[Node, Bounds] = WeakKeyDictionary()


def is_integer(node: Node) -> bool:
    return node.dtype is not None and node.dtype.kind in "iu"


def bounds(root: Node) -> Bounds:
    if root not in _known:
        for node in walk([root], stop=lambda node: node in _known or not is_integer(node)):
            if is_integer(node) and node not in _known:
                assert node.dtype is not None
                found = _unwrapped(node)
                # A result that may wrap can be anything.
                is_valid = found is not None and holds(node.dtype, found)
                _known[node] = found if found and is_valid else dtypes.limits(node.dtype)
    return _known[root]


def fits(node: Node, dtype: DType) -> bool:
    return holds(dtype, bounds(node))


def magnitude(node: Node) -> int:
    low, high = bounds(node)
    return max(-low, high)


def is_small(node: Node) -> bool:
    """Whether it is exact in float32, and no other integer is rounded to it."""
    return magnitude(node) < _EXACT_FLOAT


def integer_in(node: Node) -> Node | None:
    """The integer of which a float node is the exact conversion, if it is one."""
    if node.op is not Op.CAST or is_integer(node) or not is_integer(source := node.args[0]):
        return None
    # bfloat16 holds every integer up to 256, and float16 more.
    is_exact = is_small(source) if node.dtype == float32 else magnitude(source) <= 256
    return source if is_exact else None


def _unwrapped(node: Node) -> Bounds | None:
    """The bounds of a node if its dtype were wide enough. None where nothing is known."""
    op = node.op
    operands = node.operands[1:] if op is Op.WHERE else node.operands
    if op is Op.CONSTANT:
        return node.value, node.value
    if op is Op.CAST and (source := integer_in(operands[0])):
        return bounds(source)
    if not operands or not all(map(is_integer, operands)):
        return None
    lows, highs = zip(*map(_known.__getitem__, operands), strict=True)
    a, b = (lows[0], highs[0]), (lows[-1], highs[-1])
    match op:
        case Op.CAST | Op.REINTERPRET | Op.MIN | Op.MAX | Op.WHERE | Op.SWITCH:
            return min(lows), max(highs)
        case Op.ADD:
            return sum(lows), sum(highs)
        case Op.SUB:
            return a[0] - b[1], a[1] - b[0]
        case Op.NEG:
            return -a[1], -a[0]
        case Op.NOT:
            return ~a[1], ~a[0]
        case Op.MINIMUM:
            return min(lows), min(highs)
        case Op.MAXIMUM:
            return max(lows), max(highs)
        case Op.ABS | Op.GCD:
            return 0, max(-min(lows), max(highs))
        case Op.QUOTIENT:  # never by -1
            return min(a[0], -a[1], 0), max(a[1], -a[0] // 2, 0)
        case Op.MUL:
            return _span([x * y for x in a for y in b])
        case Op.SHL | Op.SHR:
            counts = [min(max(count, 0), 64) for count in b]
            return _span([x << n if op is Op.SHL else x >> n for x in a for n in counts])
        case Op.AND if max(lows) >= 0:
            return 0, min(high for low, high in (a, b) if low >= 0)
        case Op.AND | Op.OR:
            limit = 1 << max(~min(lows), max(highs)).bit_length()
            return -limit if min(lows) < 0 else 0, limit - 1
    return None


def _span(corners: list[int]) -> Bounds:
    return min(corners), max(corners)
