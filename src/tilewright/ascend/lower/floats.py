"""A formula's roots as the float32 graph that the patterns take, whatever dtype is stored."""

from collections.abc import Mapping, Sequence

from tilewright.errors import DTypeError
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import DType, TensorType, bool_, float32, int16
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, Axes, Node, Op, constant, intern, walk
from tilewright.ir.norms import Forms, Order, expand_norms
from tilewright.ir.results import typed_results
from tilewright.ir.simplify import rewrite
from tilewright.ir.typing import Typing

COUNT = intern(Op.ATTRIBUTE, value="(count)", dtype=float32)  # of each reduction's elements
_ON_THE_HOST = frozenset({Op.EXPM1, Op.LOG1P, Op.TANH, Op.ERF, Op.POW})


def _samples(graph: Graph) -> dict[str, Value]:
    kinds: dict[Kind, Value] = {Kind.NUMBER: 1.0, Kind.FLAG: True, Kind.AXES: Axes(())}
    return {a.name: kinds.get(a.kind, (a.codes or (0,))[0]) for a in graph.attributes}


def typed(graph: Graph, roots: Sequence[Node], dtype: DType) -> tuple[Node, ...]:
    return typed_results(graph, [TensorType(dtype, 2)] * len(graph.inputs), _samples(graph), roots)


def condition(graph: Graph, node: Node) -> Node:
    return Typing({"": TensorType(float32, 0)}, _samples(graph)).value(node).to(bool_)


def keeps_integers(graph: Graph) -> bool:
    """Whether int16 tensors are only ever copied or zeroed."""
    arms = [
        arm for root in graph.outputs for arm in (root.operands if root.op is Op.SWITCH else [root])
    ]
    try:
        roots = [typed(graph, [arm], int16)[0] for arm in arms]
    except (DTypeError, IndexError):
        return False
    return all(root.op is Op.INPUT or is_zero(root) for root in roots)


def is_zero(node: Node) -> bool:
    return node.op is Op.SUB and node.args[0] is node.args[1] and node.args[0].op is Op.INPUT


def forms_of(roots: Sequence[Node], orders: Mapping[Node, Order]) -> Forms:
    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op not in REDUCTIONS:
            return None
        leaves = walk(args[:1], stop=lambda each: each.op in REDUCTIONS)
        is_reduced = not any(each.op is Op.INPUT for each in leaves)
        if node.op is Op.COUNT:
            return constant(1, float32) if is_reduced else COUNT
        return args[0] if is_reduced else None

    def keeps(node: Node) -> bool:
        return node.op is Op.COUNT or (node.uniform and node.op in _ON_THE_HOST)

    def finish(form: Sequence[Node]) -> tuple[Node, ...]:
        return rewrite(decompose(form, keeps), rule)

    fast, guard, safe = expand_norms(roots, orders)
    return Forms(finish(fast), guard and finish([guard])[0], finish(safe))
