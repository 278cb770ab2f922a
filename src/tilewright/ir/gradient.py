"""Reverse-mode differentiation of a traced graph, with the derivatives of the op table.

The gradient is a graph too, for every shape and dtype. Until shapes are known, a FIT node stands
for "sum or broadcast to the shape of this operand"; see `fitting`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from tilewright.ir import dtypes, movement_gradients
from tilewright.ir.graph import Graph
from tilewright.ir.marks import apply_rule, strip
from tilewright.ir.nodes import REDUCTIONS, Node, Op, constant, intern, walk
from tilewright.ir.simplify import ONE, ZERO, is_constant, make
from tilewright.ir.symbols import Symbol, SymbolGroup, node_of
from tilewright.ir.term import Term

INCOMING = "incoming"  # the value of the FIT that takes in a result's gradient

_ALWAYS = constant(True)
_STRUCTURAL = frozenset({Op.SWITCH, Op.MARK, Op.FIT, Op.UNSQUEEZE})  # handled here, not by a row


class _Part(NamedTuple):
    """A contribution to a node's gradient, in the node's shape.

    It counts only where `taken`, a condition on attributes, holds. Sending zeros down the other
    arms instead would let their infinities through as 0 * inf.
    """

    value: Node
    taken: Node

    def or_zero(self) -> Node:
        return self.value if self.taken is _ALWAYS else make(Op.WHERE, self.taken, self.value, ZERO)


def _both(first: Node, second: Node) -> Node:
    if _ALWAYS in (first, second):
        return second if first is _ALWAYS else first
    return make(Op.AND, first, second)


def _add_up(parts: Sequence[_Part]) -> _Part:
    conditions = dict.fromkeys(part.taken for part in parts)
    values = [part.value if len(conditions) == 1 else part.or_zero() for part in parts]
    taken = _ALWAYS if _ALWAYS in conditions else reduce(partial(make, Op.OR), conditions)
    return _Part(reduce(partial(make, Op.ADD), values), taken)


def incoming_names(count: int, numbered: bool, parameters: Iterable[str]) -> tuple[str, ...]:
    """Names for the gradients of `count` results: dy, or dy0 and so on, unless those are taken."""
    taken = set(parameters)
    names = [f"dy{i}" for i in range(count)] if numbered else ["dy"]
    while taken.intersection(names):
        names = [f"d{name}" for name in names]
    return tuple(names)


def gradient(graph: Graph, wanted: Sequence[int], names: Sequence[str] = ()) -> Graph:
    """Takes a gradient for each result, then the inputs. Gives the `wanted` inputs' gradients."""
    roots = graph.marked or graph.outputs
    parameters = [*graph.inputs, *(attribute.name for attribute in graph.attributes)]
    names = tuple(names) or incoming_names(len(roots), graph.returns_tuple, parameters)
    targets = [graph.input_nodes[index] for index in wanted]
    order, active = walk(roots), set(targets)  # the nodes from which a gradient reaches a target
    for node in order:
        if _passes_gradients(node) and active.intersection(node.args):
            active.add(node)

    # Backwards, so that each node has the parts from all its users before it passes their sum on.
    parts: dict[Node, list[_Part]] = defaultdict(list)
    for name, root in zip(names, roots, strict=True):
        incoming = make(Op.FIT, intern(Op.INPUT, value=name), root, value=INCOMING)
        parts[root].append(_Part(incoming, _ALWAYS))
    for node in reversed(order):
        if node in parts and node in active and node.args:
            total = _add_up(parts[node])
            for arg, part, taken in _each_argument(node, Symbol(total.value)):
                if arg in active and part is not None:
                    fitted = make(Op.FIT, node_of(part), arg)
                    parts[arg].append(_Part(fitted, _both(total.taken, taken)))
    marked = tuple(
        _add_up(parts[target]).or_zero() if target in parts else make(Op.FIT, ZERO, target)
        for target in targets
    )
    return replace(
        graph,
        name=f"{graph.name}_grad",
        inputs=names + graph.inputs,
        outputs=strip(marked),
        marked=marked,
        returns_tuple=len(marked) > 1,
        output_names=(),
    )


def _passes_gradients(node: Node) -> bool:
    if node.op is Op.CAST:
        return dtypes.is_float(dtypes.parse_dtype(node.value))
    if node.op in _STRUCTURAL or node.op in movement_gradients.DIFFERENTIABLE:
        return True
    return node.op.row.derivative is not None


def _each_argument(node: Node, g: Symbol) -> Iterator[tuple[Node, Term | None, Node]]:
    """As `_pull_back`, and for which attributes each contribution counts."""
    if node.op is Op.SWITCH:
        selector, *arms = node.args
        numbers = map(constant, range(len(arms)))
        chosen = Symbol(make(Op.SWITCH, selector, *numbers, value=node.value))
        yield from ((arm, g, node_of(chosen == float(index))) for index, arm in enumerate(arms))
    elif node.op is Op.WHERE and node.args[0].uniform:
        yield node.args[1], g, node.args[0]
        yield node.args[2], g, make(Op.NOT, node.args[0])
    else:
        yield from ((arg, part, _ALWAYS) for arg, part in _pull_back(node, g))


def _pull_back(node: Node, g: Symbol) -> Iterator[tuple[Node, Term | None]]:
    """What `g`, the gradient of `node`, adds to the gradients of nodes beneath it."""
    y, derivative = Symbol(node), node.op.row.derivative
    match node.op, node.args:
        case Op.MARK, _:
            yield from ((arg, Symbol(part)) for arg, part in apply_rule(node, g.node))
        case op, _ if op in movement_gradients.DIFFERENTIABLE:
            parts = movement_gradients.pull_back(node, g.node)
            yield from ((arg, Symbol(part)) for arg, part in parts)
        case Op.FIT | Op.CAST, (x, *_):
            yield x, g
        case Op.UNSQUEEZE, (x, _, axes, keepdim):
            yield x, Symbol(make(Op.SUM, g.node, axes, keepdim))
        case Op.DIV, (top, bottom) if (exponent := _logistic_exponent(bottom)) is not None:
            # A sigmoid, taken whole: step by step it gives 0 * inf where the exp overflows.
            yield top, g / Symbol(bottom)
            yield exponent, -g * y * Symbol(exponent).sigmoid()
        case op, (x, axes, keepdim, *parameters) if op in REDUCTIONS and derivative:
            if not is_constant(keepdim, 1):
                g = Symbol(make(Op.UNSQUEEZE, g.node, x, axes, keepdim))
            y = Symbol(make(op, x, axes, ONE, *parameters))
            yield x, derivative(SymbolGroup(axes, ONE), g, y, *map(Symbol, node.operands))
        case _, args if derivative:
            found = derivative(g, y, *map(Symbol, args))
            yield from zip(args, found if isinstance(found, tuple) else [found], strict=True)


def _logistic_exponent(divisor: Node) -> Node | None:
    """The `u` of 1 + exp(u)."""
    match divisor:
        case Node(op=Op.ADD, args=(Node(op=Op.EXP, args=(exponent,)), one)) if is_constant(one, 1):
            return exponent
    return None
