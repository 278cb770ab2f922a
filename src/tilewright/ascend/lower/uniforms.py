"""The parts of a formula that depend on no tensor. The host computes them, once per call.

Host code has float32, int64 and bool. A narrower integer is an int64 that is wrapped after each
operation, and a 16-bit float is a float32 that has been rounded. Nothing here is undefined in C++:
the op table has guarded the divisors and the shifts, and sums and products wrap as unsigned.
"""

import math
from collections.abc import Iterator

import ml_dtypes

from tilewright import kernel as k
from tilewright.ascend.program.scalars import apply, as_scalar, convert
from tilewright.ir import dtypes
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, walk

_COMPARISONS = {Op.LT: "lt", Op.LE: "le", Op.EQ: "eq"}
_LOGIC = {Op.AND: "and", Op.OR: "or", Op.NOT: "not"}
_FLOAT_NAMES = {Op.ABS: "fabs", Op.ROUND_AWAY: "round"}  # the others are called as in the op table
_INTEGER_NAMES = {
    Op.ADD: "wrapping_add",
    Op.SUB: "wrapping_sub",
    Op.MUL: "wrapping_mul",
    Op.QUOTIENT: "quotient",
    Op.MINIMUM: "min",
    Op.MAXIMUM: "max",
    Op.AND: "bit_and",
    Op.OR: "bit_or",
    Op.SHL: "shift_left",
    Op.SHR: "shift_right",
}
_IN_THE_LIBRARY = frozenset({Op.EXPM1, Op.LOG1P, Op.TANH, Op.ERF, Op.POW})
_FLOAT_EXPONENT_BITS = 0xFF << 23
_DEEPEST_INLINE = 3  # a deeper expression gets a variable, so that the C++ stays readable


def is_library_call(node: Node) -> bool:
    """Whether the host takes a composite from the C++ library, so that it needs no decomposing."""
    return node.uniform and node.op in _IN_THE_LIBRARY and dtypes.is_float(node.dtype)


class HostValues:
    """Turns such nodes into host scalars. `known` has those that are no attribute of the call."""

    def __init__(self, host: k.Host, known: dict[Node, k.Scalar] | None = None) -> None:
        self._host, self._known = host, known or {}

    def of(self, root: Node) -> k.Scalar:
        """Temporaries are declared in the current block, so nothing is kept for the next call."""
        if root.dtype is not None:
            (root,) = decompose([root], is_library_call)
        values: dict[Node, k.Scalar] = {}
        depths: dict[Node, int] = {}
        for node in walk([root]):
            value = self._compute(node, [values[arg] for arg in node.args])
            depths[node] = 1 + max((depths[arg] for arg in node.args), default=-1)
            if depths[node] > _DEEPEST_INLINE and node is not root:
                value, depths[node] = k.let("term", value), 0
            values[node] = value
        return convert(values[root], float) if dtypes.is_float(root.dtype) else values[root]

    def arms(self, switch: Node) -> Iterator[tuple[Node, k.Scalar]]:
        """Each arm, with the condition under which it is taken."""
        selector, others = self.of(switch.args[0]), as_scalar(True)
        for code, arm in zip(switch.value.codes, switch.args[1:], strict=False):
            yield arm, selector == code
            others = others & (selector != code)
        if switch.value.has_default:
            yield switch.args[-1], others

    def _compute(self, node: Node, args: list[k.Scalar]) -> k.Scalar:
        if node in self._known:
            return self._known[node]
        if node.op is not Op.ATTRIBUTE:
            return compute(node, args)
        value = self._host.attribute(node.value)
        is_integer = node.dtype is not None and node.dtype.kind in "iu"
        return _cast(value, dtypes.int64) if is_integer else value


def compute(node: Node, args: list[k.Scalar]) -> k.Scalar:
    """A constant, or an operation on the values of its arguments."""
    is_integer = node.dtype is not None and node.dtype.kind in "iu"
    match node.op:
        case Op.CONSTANT:
            return as_scalar(node.value)
        case Op.SWITCH:
            result = args[-1]
            for code, arm in zip(node.value.codes, args[1:-1], strict=False):
                result = k.choose(args[0] == code, arm, result)
            return result
        case Op.WHERE:
            return k.choose(*args)
        case Op.CAST | Op.REINTERPRET:
            return _conversion(node, args[0])
        case op if op in _COMPARISONS:
            if any(arg.kind is not float for arg in args):  # integers compare exactly
                args = [_whole(source, arg) for source, arg in zip(node.args, args, strict=True)]
            return apply(_COMPARISONS[op], *args)
        case op if is_integer:
            return _wrap(_on_integers(op, *args), node.dtype)
        case op if op in _LOGIC:
            return apply(_LOGIC[op], *args)
    floats = [convert(arg, float) for arg in args]
    if node.op in (Op.MINIMUM, Op.MAXIMUM):
        a, b = floats
        return k.choose((a < b if node.op is Op.MINIMUM else a > b) | (a != a), a, b)
    return apply(_FLOAT_NAMES.get(node.op, node.op.name.lower()), *floats)


def _whole(node: Node, value: k.Scalar) -> k.Scalar:
    """A constant such as 3.0 as an integer, lest it turn the other side into a float."""
    if node.op is Op.CONSTANT and float(node.value).is_integer() and abs(node.value) < 2**63:
        return as_scalar(int(node.value))
    return value


def _on_integers(op: Op, *args: k.Scalar) -> k.Scalar:
    match op, args:
        case Op.NEG, (x,):
            return apply("wrapping_sub", 0, x)
        case Op.NOT, (x,):
            return apply("wrapping_sub", -1, x)
        case Op.ABS, (x,):
            return k.max(x, _on_integers(Op.NEG, x))
        case Op.GCD, (first, second):
            a, b = k.var("dividend", first), k.var("divisor", second)
            with k.loop_while(b != 0):
                rest = k.let("rest", k.choose(b == -1, 0, a % b))  # the least int64 % -1 traps
                a.set(b)
                b.set(rest)
            return _on_integers(Op.ABS, a)
    return apply(_INTEGER_NAMES[op], *args)


def _wrap(value: k.Scalar, dtype: DType | None) -> k.Scalar:
    assert dtype is not None
    return value if dtype.itemsize == 8 else apply(f"wrap_{dtype}", value)


def _conversion(node: Node, value: k.Scalar) -> k.Scalar:
    source, dtype = node.args[0].dtype, node.dtype
    assert dtype is not None
    if dtypes.is_float(source):
        value = convert(value, float)
    if node.op is Op.REINTERPRET and dtypes.is_float(source) != dtypes.is_float(dtype):
        return apply("bits_of" if dtypes.is_float(source) else "float_from_bits", value)
    return _cast(value, dtype)


def _cast(value: k.Scalar, dtype: DType) -> k.Scalar:
    """As `meanings.cast`."""
    if dtypes.is_float(dtype):
        value = convert(value, float)
        return _round(k.let("unrounded", value), dtype) if dtype in dtypes.HALVES else value
    if value.kind is not float:
        return _wrap(convert(value, int), dtype)
    x, (low, high) = k.let("real", value), dtypes.limits(dtype)
    inside = k.choose(x == x, k.to_int(x), 0)
    return k.choose(x >= high + 1.0, high, k.choose(x <= float(low), low, inside))


def _round(x: k.Scalar, dtype: DType) -> k.Scalar:
    """To a multiple of the 16-bit float's last place. Scaling by a power of two is exact."""
    layout = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    exponent_bits = apply("bit_and", apply("bits_of", x), _FLOAT_EXPONENT_BITS)
    binade = k.max(apply("float_from_bits", exponent_bits), float(layout.smallest_normal))
    unit = k.let("lastPlace", k.min(binade, 2.0**127) * float(layout.eps))
    rounded = k.let("rounded", apply("rint", x / unit) * unit)
    return k.choose(apply("fabs", rounded) > float(layout.max), rounded * math.inf, rounded)
