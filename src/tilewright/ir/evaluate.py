"""The plain evaluator. It defines what a graph means, and every target is held to it.

It applies each node's meaning from the op table, in NumPy. Floats are float64 throughout and only
a cast rounds them; integers have their own dtype. Composites are not decomposed.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import Array
from tilewright.ir.fitting import resolve_fits
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.results import specialised_results
from tilewright.ir.shapes import output_shapes, reduced_shape, resolve_axes
from tilewright.ir.simplify import compute, widened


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
    output_shapes(graph, values, shapes)
    types = [dtypes.type_of(tensor) for tensor in tensors]
    roots = specialised_results(graph, types, values)
    return resolve_fits(roots, dict(zip(graph.inputs, shapes, strict=True)))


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
    if node.op not in REDUCTIONS:
        return compute(node, args)
    operand, (axes, keepdim, *parameters) = np.asarray(args[0]), args[1:]
    axes, meaning = resolve_axes(axes, operand.ndim), node.op.row.meaning
    assert meaning is not None
    with np.errstate(all="ignore"):
        result = widened(meaning(operand, axes, *parameters), node.dtype)
    return result if keepdim else np.squeeze(result, axes)
