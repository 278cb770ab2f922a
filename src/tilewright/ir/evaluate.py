"""The plain evaluator. It defines what a graph means, and every target is held to it.

It applies each node's meaning from the op table, in NumPy. Floats are float64 throughout and only
a cast rounds them; integers have their own dtype. Composites are not decomposed.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from tilewright.errors import IndexRangeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import Array
from tilewright.ir.fitting import resolve_fits
from tilewright.ir.graph import Graph
from tilewright.ir.movement_meanings import check_range
from tilewright.ir.nodes import MOVEMENTS, REDUCTIONS, Node, Op, constant, walk
from tilewright.ir.placing import place
from tilewright.ir.results import specialised_results
from tilewright.ir.shapes import infer_shapes, output_shapes, reduced_shape, resolve_axes
from tilewright.ir.simplify import compute, substitute, widened
from tilewright.ir.sizing import Sizing


def evaluate(graph: Graph, tensors: Sequence[Any], attributes: Mapping[str, Any]) -> list[Array]:
    """The formula's results. Floats are float64, whatever dtype a target would store them in."""
    values = graph.bind(attributes)
    leaves = dict(zip(graph.inputs, tensors, strict=True)) | values
    roots = [unrounded(root) for root in shaped_results(graph, tensors, values)]
    results: dict[Node, Any] = {}
    for node in walk(roots):
        results[node] = evaluate_node(node, [results[arg] for arg in node.args], leaves)
    return [np.array(results[root]) for root in roots]


def shaped_results(
    graph: Graph, tensors: Sequence[Any], values: Mapping[str, Value]
) -> tuple[Node, ...]:
    """The typed results for these arrays, in which only float and integer attributes are left."""
    shapes = [np.shape(tensor) for tensor in tensors]
    output_shapes(graph, values, shapes)  # refuses shapes that do not suit the formula
    types = [dtypes.type_of(tensor) for tensor in tensors]
    roots = specialised_results(graph, types, values)
    inputs = dict(zip(graph.inputs, shapes, strict=True))
    if not graph.moves_data:
        return resolve_fits(roots, inputs)
    roots, sizes = place(roots, inputs, Sizing(values))
    used = (node for node in walk(roots) if node.op is Op.ATTRIBUTE and node.value in sizes)
    return substitute(roots, {node: constant(sizes[node.value], node.dtype) for node in used})


def check_indices(graph: Graph, tensors: Sequence[Any], values: Mapping[str, Value]) -> None:
    """Refuse the first index that is out of range. Only what the indices need is computed."""
    leaves: dict[str, Any] = dict(zip(graph.inputs, tensors, strict=True)) | dict(values)
    shapes = infer_shapes(
        shaped_results(graph, tensors, values), {n: np.shape(leaves[n]) for n in graph.inputs}
    )
    results: dict[Node, Any] = {}
    for user in (node for node in shapes if node.op in (Op.GATHER, Op.SCATTER)):
        index = user.args[-1]
        while index.op in (Op.EXPAND, Op.RESHAPE) or _widens_integers(index):
            index = index.args[0]  # so that the position is one in the caller's tensor
        for node in walk([index], results.__contains__):
            if node not in results:
                results[node] = evaluate_node(node, [results[arg] for arg in node.args], leaves)
        if math.prod(shapes[user.args[-1]]):
            length = shapes[user.args[0]][user.value.axis]
            check_range(np.asarray(results[index]), length, _index_name(index))


def _index_name(index: Node) -> str:
    if index.op is Op.INPUT:
        return str(index.value)
    sources = [node.value for node in walk([index]) if node.op is Op.INPUT]
    return f"an index made from {', '.join(sources) or 'sizes'}"


def refuse_indices(graph: Graph, tensors: Sequence[Any], values: Mapping[str, Value]) -> NoReturn:
    """For a target that has met an index out of range, but does not know which.

    If the evaluator finds none, the target's float32 arithmetic has made it so.
    """
    check_indices(graph, tensors, values)
    raise IndexRangeError(
        f"an index that {graph.name} computes from floats is out of range once they are rounded; "
        "clamp it"
    )


def _widens_integers(node: Node) -> bool:
    source = node.args[0].dtype if node.op is Op.CAST else None
    return source is not None and source.kind in "iu" and np.can_cast(source, node.value)


def unrounded(root: Node) -> Node:
    """A result before it is rounded for storing."""
    narrows = root.op is Op.CAST and dtypes.is_float(root.dtype) and root.dtype != dtypes.float64
    return root.args[0] if narrows and dtypes.is_float(root.args[0].dtype) else root


def evaluate_node(node: Node, args: Sequence[Any], leaves: Mapping[str, Any]) -> Any:
    """One node's value from those of its arguments. `leaves` has the tensors and attributes."""
    if node.op in (Op.INPUT, Op.ATTRIBUTE):
        return widened(leaves[node.value], node.dtype)
    if not node.args:
        return node.value if node.dtype is None else widened(node.value, node.dtype)
    if node.op is Op.UNSQUEEZE:
        shape = np.shape(args[1])
        return np.reshape(args[0], reduced_shape(shape, resolve_axes(args[2], len(shape)), True))
    if node.op in MOVEMENTS:
        assert node.op.row.meaning is not None
        count = len(node.operands)
        with np.errstate(all="ignore"):
            return node.op.row.meaning(node.value, *map(np.asarray, args[:count]), *args[count:])
    if node.op not in REDUCTIONS:
        return compute(node, args)
    operand, (axes, keepdim, *parameters) = np.asarray(args[0]), args[1:]
    axes, meaning = resolve_axes(axes, operand.ndim), node.op.row.meaning
    assert meaning is not None
    with np.errstate(all="ignore"):
        result = widened(meaning(operand, axes, *parameters), node.dtype)
    return result if keepdim else np.squeeze(result, axes)
