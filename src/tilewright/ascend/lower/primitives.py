"""A formula's roots as the typed primitives that the stages take."""

from collections.abc import Sequence

from tilewright.ascend.lower.arithmetic.reductions import legalise_reductions
from tilewright.ascend.lower.uniforms import is_library_call
from tilewright.errors import DTypeError
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import TensorType, bool_, float32, int16
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Axes, Node, Op
from tilewright.ir.results import typed_results
from tilewright.ir.typing import Typing


def _samples(graph: Graph) -> dict[str, Value]:
    """A value of each attribute's type. One program serves all values, so any will do."""
    kinds: dict[Kind, Value] = {Kind.NUMBER: 1.0, Kind.FLAG: True, Kind.AXES: Axes(())}
    return {a.name: kinds.get(a.kind, (a.codes or (0,))[0]) for a in graph.attributes}


def typed(graph: Graph, roots: Sequence[Node], tensors: Sequence[TensorType]) -> tuple[Node, ...]:
    return typed_results(graph, tensors, _samples(graph), roots)


def typed_condition(graph: Graph, node: Node) -> Node:
    return Typing({"": TensorType(float32, 0)}, _samples(graph)).value(node).to(bool_)


def keeps_integers(graph: Graph) -> bool:
    """Whether int16 tensors are only ever copied or zeroed, as by a rounding."""
    arms = [
        arm for root in graph.outputs for arm in (root.operands if root.op is Op.SWITCH else [root])
    ]
    try:
        roots = [typed(graph, [arm], [TensorType(int16, 2)] * len(graph.inputs))[0] for arm in arms]
    except (DTypeError, IndexError):
        return False
    return all(root.op is Op.INPUT or _is_zero(root) for root in roots)


def _is_zero(node: Node) -> bool:
    return node.op is Op.SUB and node.args[0] is node.args[1] and node.args[0].op is Op.INPUT


def primitives(roots: Sequence[Node]) -> tuple[Node, ...]:
    """The host knows each COUNT, and has the C++ library for functions of attributes."""
    kept = decompose(roots, lambda node: node.op is Op.COUNT or is_library_call(node))
    return legalise_reductions(kept)
