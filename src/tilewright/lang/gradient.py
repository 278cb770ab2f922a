"""Reverse-mode differentiation of a graph. At kinks it follows PyTorch."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from tilewright.ir.graph import Graph
from tilewright.ir.marks import apply_rule, strip
from tilewright.ir.nodes import CONDITIONS, REDUCTIONS, ROUNDINGS, Node, Op, constant, intern, walk
from tilewright.ir.norms import INFINITE_P
from tilewright.ir.simplify import ONE, ZERO, make
from tilewright.lang import elementwise as f
from tilewright.lang.expr import Expr

INCOMING = "incoming"  # the value of the FIT that takes in a result's gradient

_ALWAYS = constant(True)


class _Part(NamedTuple):
    """A contribution to a node's gradient, in the node's shape.

    It counts only where `taken`, a condition on attributes, holds. Sending zeros down the other
    arms instead would let their infinities through as 0 * inf.
    """

    value: Node
    taken: Node

    def or_zero(self) -> Node:
        return make(Op.WHERE, self.taken, self.value, ZERO)


def _both(first: Node, second: Node) -> Node:
    return (
        second if first is _ALWAYS else first if second is _ALWAYS else make(Op.AND, first, second)
    )


def _add_up(parts: Sequence[_Part]) -> _Part:
    conditions = dict.fromkeys(part.taken for part in parts)
    values = [part.value if len(conditions) == 1 else part.or_zero() for part in parts]
    taken = _ALWAYS if _ALWAYS in conditions else reduce(partial(make, Op.OR), conditions)
    return _Part(reduce(partial(make, Op.ADD), values), taken)


def incoming_names(graph: Graph) -> tuple[str, ...]:
    taken = {*graph.inputs, *(attribute.name for attribute in graph.attributes)}
    names = [f"dy{i}" for i in range(len(graph.outputs))] if graph.returns_tuple else ["dy"]
    while taken.intersection(names):
        names = [f"d{name}" for name in names]
    return tuple(names)


def gradient(graph: Graph, wanted: Sequence[int]) -> Graph:
    """Takes a gradient for each result, then the inputs. Gives the `wanted` inputs' gradients."""
    names, roots = incoming_names(graph), graph.marked or graph.outputs
    targets = [graph.input_nodes[index] for index in wanted]
    order, active = walk(roots), set(targets)
    for node in order:
        if node.op not in CONDITIONS | ROUNDINGS and active.intersection(node.args):
            active.add(node)

    parts: dict[Node, list[_Part]] = defaultdict(list)
    for name, root in zip(names, roots, strict=True):
        incoming = make(Op.FIT, intern(Op.INPUT, value=name), root, value=INCOMING)
        parts[root].append(_Part(incoming, _ALWAYS))
    for node in reversed(order):
        if node in parts and node in active:
            total = _add_up(parts[node])
            for arg, part, taken in _each_argument(node, Expr(total.value)):
                if arg in active:
                    fitted = make(Op.FIT, part.node, arg)
                    parts[arg].append(_Part(fitted, _both(total.taken, taken)))
    marked = tuple(
        _add_up(parts[t]).or_zero() if t in parts else make(Op.FIT, ZERO, t) for t in targets
    )
    return replace(
        graph,
        name=f"{graph.name}_grad",
        inputs=names + graph.inputs,
        outputs=strip(marked),
        marked=marked,
        returns_tuple=len(marked) > 1,
    )


def _sign(x: Expr) -> Expr:
    return f.where(x > 0, 1.0, f.where(x < 0, -1.0, 0.0))


def _each_argument(node: Node, g: Expr) -> Iterator[tuple[Node, Expr, Node]]:
    """As `_pull_back`, and for which attributes each contribution counts."""
    if node.op is Op.SWITCH:
        selector, *arms = node.args
        numbers = map(constant, range(len(arms)))
        chosen = Expr(make(Op.SWITCH, selector, *numbers, value=node.value))
        yield from ((arm, g, (chosen == index).node) for index, arm in enumerate(arms))
    elif node.op is Op.WHERE and node.args[0].uniform:
        yield node.args[1], g, node.args[0]
        yield node.args[2], g, make(Op.NOT, node.args[0])
    else:
        yield from ((arg, part, _ALWAYS) for arg, part in _pull_back(node, g))


def _pull_back(node: Node, g: Expr) -> Iterator[tuple[Node, Expr]]:
    """What `g`, the gradient of `node`, adds to the gradients of nodes beneath it."""
    y, args = Expr(node), node.args
    match node.op, args:
        case Op.INPUT, _:
            return
        case Op.MARK, _:
            yield from ((arg, Expr(part)) for arg, part in apply_rule(node, g.node))
        case Op.FIT, (x, _):
            yield x, g
        case Op.UNSQUEEZE, (x, _, axes, keepdim):
            yield x, Expr(make(Op.SUM, g.node, axes, keepdim))
        case op, (x, *_) if op in REDUCTIONS:
            yield x, _through_reduction(node, g)
        case Op.WHERE, (condition, yes, no):
            yield yes, f.where(Expr(condition), g, 0.0)
            yield no, f.where(Expr(condition), 0.0, g)
        case Op.DIV, (top, Node(op=Op.ADD, args=(Node(op=Op.EXP, args=(u,)), one)) as b) if (
            one is ONE
        ):
            # A sigmoid, taken whole: step by step it gives 0 * inf where the exp overflows.
            yield top, g / Expr(b)
            yield u, -g * y * f.sigmoid(Expr(u))
        case Op.DIV, (top, bottom):
            yield top, g / Expr(bottom)
            yield bottom, -Expr(make(Op.FIT, (g * y).node, bottom)) / Expr(bottom)
        case _, (x,):
            yield x, _through_unary(node.op, Expr(x), y, g)
        case op, (a, b):
            yield from zip(args, _through_binary(op, Expr(a), Expr(b), y, g), strict=True)


def _through_unary(op: Op, x: Expr, y: Expr, g: Expr) -> Expr:
    return {
        Op.NEG: lambda: -g,
        Op.ABS: lambda: g * _sign(x),
        Op.EXP: lambda: g * y,
        Op.EXPM1: lambda: g * f.exp(x),
        Op.LOG: lambda: g / x,
        Op.LOG1P: lambda: g / (1 + x),
        Op.SQRT: lambda: g * (0.5 / y),
        Op.TANH: lambda: g * (1 - y * y),
        Op.ERF: lambda: g * (2 / math.sqrt(math.pi) * f.exp(-(x * x))),
    }[op]()


def _through_binary(op: Op, a: Expr, b: Expr, y: Expr, g: Expr) -> tuple[Expr, Expr]:
    match op:
        case Op.ADD:
            return g, g
        case Op.SUB:
            return g, -g
        case Op.MUL:
            return g * b, g * a
        case Op.POW:
            flat = (a == 0) & (b >= 0)
            return f.where(b == 0, 0.0, g * b * a ** (b - 1)), f.where(flat, 0.0, g * y * f.log(a))
    low, high = (a, b) if op is Op.MAXIMUM else (b, a)
    share = f.where(a == b, 0.5 * g, g)
    return f.where(low < high, 0.0, share), f.where(high < low, 0.0, share)


def _through_reduction(node: Node, g: Expr) -> Expr:
    operand, axes, keepdim, *parameters = node.args
    x, y = Expr(operand), Expr(make(node.op, operand, axes, ONE, *parameters))
    if keepdim is not ONE:
        g = Expr(make(Op.UNSQUEEZE, g.node, operand, axes, keepdim))

    def count(condition: Expr) -> Expr:
        ones = make(Op.FIT, f.where(condition, 1.0, 0.0).node, operand)
        return Expr(make(Op.SUM, ones, axes, ONE))

    match node.op:
        case Op.SUM:
            return g
        case Op.MEAN:
            return g / count(Expr(ONE))
        case Op.MAX | Op.MIN:
            return (x == y) * (g / count(x == y))  # ties share it
    p = Expr(parameters[0])
    at_extreme = (abs(x) == y) * (g / f.maximum(count(abs(x) == y), 1.0))
    general = f.where(x == 0, 0.0, _sign(x) * (abs(x) / y) ** (p - 1)) * g
    finite = f.where(p == 2, x / y * g, f.where(p == 1, _sign(x) * g, general))
    slope = f.where(abs(p) >= INFINITE_P, _sign(x) * at_extreme, finite)
    return f.where(p == 0, 0.0, f.where(y == 0, 0.0, slope))
