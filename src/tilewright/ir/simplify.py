"""Building and rewriting nodes. Identities applied here hold for NaN, infinities and -0 too."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tilewright.ir.meaning import MEANING
from tilewright.ir.nodes import ROUNDINGS, Node, Op, constant, intern, walk

ZERO, ONE = constant(0.0), constant(1.0)
Rule = Callable[[Node, tuple[Node, ...]], Node | None]


def make(op: Op, *args: Node, value: Any = None) -> Node:
    """The node for `op(*args)`, with constants folded."""
    if op in MEANING and all(arg.op is Op.CONSTANT for arg in args):
        with np.errstate(all="ignore"):
            return constant(np.asarray(MEANING[op](*(arg.value for arg in args))).item())
    if op in (Op.ADD, Op.MUL) and args[0].op is Op.CONSTANT:
        args = args[::-1]
    return _identity(op, args, value) or intern(op, args, value)


def _identity(op: Op, args: tuple[Node, ...], value: Any) -> Node | None:
    match op, args:
        case Op.MUL | Op.DIV | Op.UNSCALE, (x, y) if y is ONE:
            return x
        case Op.SUB, (x, y) if y is ZERO:
            return x
        case Op.NEG | Op.NOT, (x,) if x.op is op:
            return x.args[0]
        case Op.NEG, (Node(op=Op.MUL, args=(x, Node(op=Op.CONSTANT, value=factor))),):
            return make(Op.MUL, x, constant(-factor))
        case Op.ABS, (Node(op=Op.ABS | Op.NEG, args=(x,)),):
            return make(Op.ABS, x)
        case _, (x,) if op in ROUNDINGS and x.op in ROUNDINGS:
            return x
        case Op.POW, (x, Node(op=Op.CONSTANT, value=exponent)):
            return _small_power(x, exponent)
        # An arm may be dropped only if that leaves the broadcast shape as it is.
        case Op.WHERE, (Node(op=Op.CONSTANT, value=holds), yes, no):
            kept, dropped = (yes, no) if holds else (no, yes)
            return kept if dropped.uniform or dropped is kept else None
        case Op.SWITCH, (Node(op=Op.CONSTANT, value=code), *arms):
            if code in value.codes:
                return arms[int(value.codes.index(code))]
            return arms[-1] if value.has_default else None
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


def rewrite(roots: Iterable[Node], rule: Rule) -> tuple[Node, ...]:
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


def assume_whole(roots: Iterable[Node]) -> tuple[Node, ...]:
    """Simplify for inputs that hold integers: rounding one changes nothing.

    A result that is always zero comes back as `x - x` (see `is_zero`), which keeps its shape.
    """

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        match node.op, args:
            case op, (x,) if op in ROUNDINGS and x.op is Op.INPUT:
                return x
            case Op.WHERE, (Node(op=Op.EQ, args=(a, b)), x, _) if a is b is x and x.op is Op.INPUT:
                return x
        return None

    return rewrite(roots, rule)


def is_zero(node: Node) -> bool:
    """Whether `node` is an input minus itself, which is zero for integers."""
    return node.op is Op.SUB and node.args[0] is node.args[1] and node.args[0].op is Op.INPUT
