"""The plain float64 evaluator. It defines what a graph means; every target is held to it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.ir.dtypes import Array
from tilewright.ir.fitting import resolve_fits
from tilewright.ir.graph import Graph
from tilewright.ir.meaning import MEANING
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.norms import canonical_p
from tilewright.ir.shapes import infer_shapes, output_shapes, resolve_axes


def evaluate(graph: Graph, tensors: Sequence[Any], attributes: Mapping[str, Any]) -> list[Array]:
    """The formula's results in float64, whatever the dtypes of `tensors`."""
    values = graph.bind(attributes)
    output_shapes(graph, values, [np.shape(tensor) for tensor in tensors])
    inputs = dict(zip(graph.inputs, tensors, strict=True))
    shapes = {name: np.shape(tensor) for name, tensor in inputs.items()}
    outputs = resolve_fits(graph.specialise(values, numbers=True), shapes)
    results: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in walk(outputs):
            args = [results[arg] for arg in node.args]
            if node.op is Op.INPUT:
                results[node] = np.asarray(inputs[node.value], np.float64)
            elif node.op in REDUCTIONS:
                results[node] = _reduce(node.op, np.asarray(args[0]), *args[1:])
            elif node.op is Op.UNSQUEEZE:
                results[node] = np.reshape(args[0], infer_shapes([node], shapes)[node])
            else:
                results[node] = MEANING[node.op](*args) if args else node.value
    return [np.array(results[output], np.float64) for output in outputs]


def _reduce(op: Op, x: Array, axes: Any, keepdim: float, *norm_args: float) -> Any:
    axis = resolve_axes(axes, x.ndim)
    match op:
        case Op.SUM:
            result = x.sum(axis, keepdims=True)
        case Op.MEAN:
            result = x.sum(axis, keepdims=True) / math.prod(x.shape[a] for a in axis)
        case Op.MAX:
            result = x.max(axis, keepdims=True)
        case Op.MIN:
            result = x.min(axis, keepdims=True)
        case _:
            result = _norm(np.abs(x), axis, *norm_args)
    return result if keepdim else np.squeeze(result, axis)


def _norm(size: Array, axis: tuple[int, ...], p: float, bias: float) -> Any:
    p = canonical_p(p)
    if p == 0 or any(size.shape[a] == 0 for a in axis):
        return np.sum(size != 0, axis, np.float64, keepdims=True)
    extreme = size.max(axis, keepdims=True) if p > 0 else size.min(axis, keepdims=True)
    if math.isinf(p):
        return extreme
    plain = np.sum(size**p, axis, keepdims=True) + bias
    scale = np.where((extreme > 0) & np.isfinite(extreme), extreme, 1.0)
    scaled = np.sum((size / scale) ** p, axis, keepdims=True) + (bias / scale**p if bias else 0)
    in_range = (plain > 1e-250) & np.isfinite(plain)
    return np.where(in_range, plain ** (1 / p), scale * scaled ** (1 / p))
