"""Building and rewriting nodes, with constants folded and identities applied.

Only typed nodes are simplified: before typing, even `x * 1.0` may change a dtype. Each identity
holds for NaN, infinities and -0 too.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import (
    CONVERSIONS,
    MOVEMENTS,
    REDUCTIONS,
    ROUNDINGS,
    Node,
    Op,
    constant,
    intern,
    operand_places,
    walk,
)

ZERO, ONE = constant(0.0), constant(1.0)  # untyped; also the two settings of keepdim
RewriteRule = Callable[[Node, tuple[Node, ...]], Node | None]


def make(op: Op, *args: Node, value: Any = None) -> Node:
    """The node for `op(*args)`. An untyped constant takes the dtype of the operand beside it."""
    if op is Op.SWITCH and args[0].op is Op.CONSTANT:
        if args[0].value in value.codes:
            return args[1 + int(value.codes.index(args[0].value))]
        if value.has_default:
            return args[-1]
    if op in (Op.ADD, Op.MUL, Op.AND, Op.OR) and args[0].op is Op.CONSTANT:
        args = args[::-1]  # constants go right, so that 2 * x and x * 2 are one node
    places = operand_places(op, len(args))
    if op is Op.WHERE:
        places = places[1:]  # the condition has a dtype of its own
    dtype = next((args[place].dtype for place in places if args[place].dtype is not None), None)
    if dtype is None:
        return intern(op, args, value)
    args = tuple(_typed(arg, dtype) if at in places else arg for at, arg in enumerate(args))
    if op in MOVEMENTS:
        return intern(op, args, value)
    if op.row.meaning and op not in REDUCTIONS and all(arg.op is Op.CONSTANT for arg in args):
        return _fold(intern(op, args, value))
    return _identity(op, args, dtype) or intern(op, args, value)


def _typed(node: Node, dtype: DType) -> Node:
    return constant(node.value, dtype) if node.op is Op.CONSTANT and node.dtype is None else node


def convert(node: Node, dtype: DType) -> Node:
    """A typed node as `dtype`.

    Targets need few kinds of CAST: a 16-bit float converts only to and from float32, and a bool by
    a comparison or a WHERE.
    """
    if node.dtype == dtype:
        return node
    if dtypes.float32 not in (node.dtype, dtype) and (
        node.dtype in dtypes.HALVES or dtype in dtypes.HALVES
    ):
        return convert(convert(node, dtypes.float32), dtype)
    if dtype == dtypes.bool_:
        return make(Op.NOT, make(Op.EQ, node, ZERO))
    if node.is_condition:
        if dtype in dtypes.HALVES:
            return convert(convert(node, dtypes.float32), dtype)
        return make(Op.WHERE, node, constant(1, dtype), constant(0, dtype))
    return make(Op.CAST, node, value=dtype.name)


def compute(node: Node, operands: Sequence[Any]) -> Any:
    """The meaning of a typed elementwise node. Floats are float64, and only conversions round."""
    meaning = node.op.row.meaning
    assert meaning is not None
    operands = [np.asarray(operand) for operand in operands]
    if node.op is Op.REINTERPRET:
        operands = [np.asarray(operands[0], node.args[0].dtype)]
    with np.errstate(all="ignore"):
        new_dtype = [node.dtype] if node.op in CONVERSIONS else []
        return widened(meaning(*operands, *new_dtype), node.dtype)


def widened(value: Any, dtype: DType | None) -> Any:
    """`value` as an array of `dtype`, or of float64 if that is any float."""
    return np.asarray(value, np.float64 if dtypes.is_float(dtype) else dtype)


def _fold(node: Node) -> Node:
    operands = [widened(arg.value, arg.dtype) for arg in node.args]
    return constant(compute(node, operands).item(), node.dtype)


def is_constant(node: Node, number: float) -> bool:
    """Compared as text, so that -0 differs from 0."""
    return node.op is Op.CONSTANT and repr(float(node.value)) == repr(float(number))


def _identity(op: Op, args: tuple[Node, ...], dtype: DType) -> Node | None:
    """A simpler node with the same value, if an algebraic identity gives one."""
    match op, args:
        case Op.MUL | Op.DIV | Op.UNSCALE, (x, y) if is_constant(y, 1):
            return x
        case Op.SUB, (x, y) if is_constant(y, 0):
            return x
        case Op.AND, (x, y) if x.is_condition and is_constant(y, True):
            return x
        case Op.OR, (x, y) if x.is_condition and is_constant(y, False):
            return x
        case Op.NEG | Op.NOT, (x,) if x.op is op:
            return x.args[0]
        case Op.NEG, (Node(op=Op.MUL, args=(x, Node(op=Op.CONSTANT) as factor)),):
            return make(Op.MUL, x, make(Op.NEG, factor))
        case Op.ABS, (Node(op=Op.ABS | Op.NEG, args=(x,)),) if dtype.kind != "u":
            return make(Op.ABS, x)
        case _, (x,) if op in ROUNDINGS and x.op in ROUNDINGS:
            return x
        case Op.POW, (x, Node(op=Op.CONSTANT, value=exponent)):
            return _small_power(x, exponent) if exponent > 0 or dtypes.is_float(dtype) else None
        # An arm may be dropped only if that leaves the broadcast shape as it is.
        case Op.WHERE, (Node(op=Op.CONSTANT, value=holds), yes, no):
            kept, dropped = (yes, no) if holds else (no, yes)
            return kept if dropped.uniform or dropped is kept else None
    return None


def _small_power(x: Node, exponent: float) -> Node | None:
    """Powers that NumPy and PyTorch also compute without `pow`."""
    match exponent:
        case 1:
            return x
        case 2:
            return make(Op.MUL, x, x)
        case 3:
            return make(Op.MUL, make(Op.MUL, x, x), x)
        case 4:
            return make(Op.POW, make(Op.MUL, x, x), constant(2.0))
        case 0.5:
            return make(Op.SQRT, x)
        case -0.5 | -1:
            return make(Op.DIV, ONE, make(Op.POW, x, constant(-exponent)))
        case -2:
            return make(Op.POW, make(Op.DIV, ONE, x), constant(2.0))
    return None


def rewrite(roots: Iterable[Node], rule: RewriteRule) -> tuple[Node, ...]:
    """Rebuild bottom-up. `rule(old node, new arguments)` gives a replacement, or None."""
    roots = tuple(roots)
    new: dict[Node, Node] = {}
    for node in walk(roots):
        args = tuple(new[arg] for arg in node.args)
        replacement = rule(node, args)
        if replacement is None:
            replacement = node if args == node.args else make(node.op, *args, value=node.value)
        new[node] = replacement
    return tuple(new[root] for root in roots)


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> tuple[Node, ...]:
    return rewrite(roots, lambda node, _: replacements.get(node))
