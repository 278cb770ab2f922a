"""The variants of a formula: one for each arm of its switches and each class of a norm's p.

The host picks one, and the kernel branches on it once, outside its loops.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tilewright.ascend.lower.primitives import primitives, typed
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op, constant, walk
from tilewright.ir.norms import Forms, Order, expand_norms, order_conditions
from tilewright.ir.simplify import make, rewrite
from tilewright.lang import Expr

MAX_VARIANTS = 64  # each has its own code, and their number multiplies with every switch
_LONGEST_LABEL = 40
ALWAYS = constant(True)

_Arm = tuple[str, Node, tuple[Node, ...]]  # a label, the condition for it, and the outputs


@dataclass(frozen=True, eq=False)
class Variant:
    label: str
    condition: Node  # on attributes; exactly one variant's holds
    roots: tuple[Node, ...]  # primitives, and norms, which each stage expands for itself
    orders: Mapping[Node, Order]  # the class of each norm's p

    def forms(self, roots: Sequence[Node]) -> Forms:
        """Of some of its roots, or of a stage's."""
        fast, guard, safe = expand_norms(roots, self.orders)
        return Forms(primitives(fast), guard and primitives([guard])[0], primitives(safe))


def camel(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in name.split("_"))


def variants(graph: Graph, tensors: Sequence[TensorType]) -> list[Variant]:
    arms = list(itertools.islice(_arms(graph, "", ALWAYS, graph.outputs), MAX_VARIANTS + 1))
    _check_count(graph, len(arms))
    merged: dict[tuple[Node, ...], tuple[str, Node]] = {}
    for label, condition, traced in arms:
        roots = primitives(typed(graph, traced, tensors))
        if roots in merged:
            label, condition = merged[roots][0], make(Op.OR, merged[roots][1], condition)
        merged[roots] = label, condition
    found = [
        variant
        for roots, (label, condition) in merged.items()
        for variant in by_order(graph, label, condition, roots)
    ]
    _check_count(graph, len(found))
    return found


def _check_count(graph: Graph, count: int) -> None:
    if count > MAX_VARIANTS:
        raise UnsupportedError(
            f"the switches and norms of {graph.name} combine into more than {MAX_VARIANTS} "
            "variants of its AI Core kernel; split it into several operators"
        )


def _both(first: Node, second: Node) -> Node:
    return second if first is ALWAYS else first if second is ALWAYS else make(Op.AND, first, second)


def _arms(graph: Graph, label: str, condition: Node, roots: tuple[Node, ...]) -> Iterator[_Arm]:
    """Each way to settle the switches between tensors, one attribute at a time."""
    switches = [node for node in walk(roots) if node.op is Op.SWITCH and not node.uniform]
    if not switches:
        yield label, condition, roots
        return
    selector = switches[0].args[0]
    attribute = next(a for a in graph.attributes if a.node is selector)
    own = [switch.value for switch in switches if switch.args[0] is selector]
    names = {code: name for name, code in attribute.names}
    others = ALWAYS
    for code in dict.fromkeys(code for cases in own for code in cases.codes):
        matches = (Expr(selector) == code).node
        others = _both(others, make(Op.NOT, matches))
        if all(code in cases.codes or cases.has_default for cases in own):
            # A choice's name may be any text, but the label becomes part of names in C++.
            name = re.sub("[^A-Za-z0-9]", "_", names.get(code, "")).strip("_")[:_LONGEST_LABEL]
            if not name[:1].isalpha():
                name = f"{attribute.name}_{code}".replace("-", "_minus")
            chosen = _choose(roots, selector, code)
            yield from _arms(graph, label + camel(name), _both(condition, matches), chosen)
    if all(cases.has_default for cases in own):
        chosen = _choose(roots, selector, math.inf)  # a code that no switch lists
        yield from _arms(graph, f"{label}Default", _both(condition, others), chosen)


def _choose(roots: tuple[Node, ...], selector: Node, code: float) -> tuple[Node, ...]:
    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.SWITCH and args[0] is selector and not node.uniform:
            return make(Op.SWITCH, constant(code), *args[1:], value=node.value)
        return None

    return rewrite(roots, rule)


def by_order(
    graph: Graph, label: str, condition: Node, roots: tuple[Node, ...]
) -> Iterator[Variant]:
    """A variant for each combination of the classes that the norms' orders may fall into."""
    ps = list(dict.fromkeys(node.args[3] for node in walk(roots) if node.op is Op.NORM))
    options = [
        [
            (order, ALWAYS if holds.value is True else holds)
            for order, holds in order_conditions(p).items()
            if holds.value is not False
        ]
        for p in ps
    ]
    _check_count(graph, math.prod(map(len, options)))
    for combination in itertools.product(*options):
        name, holds = label, condition
        for order, test in combination:
            name, holds = name + order.value * (test is not ALWAYS), _both(holds, test)
        orders = {p: order for p, (order, _) in zip(ps, combination, strict=True)}
        yield Variant(name, holds, roots, orders)
