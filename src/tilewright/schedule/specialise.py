"""A call's typed graph as the CPU and the GPU compile it, with its settings fixed."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tilewright.errors import DTypeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.meanings import canonical_p
from tilewright.ir.nodes import Node, Op, constant, intern, walk
from tilewright.ir.norm_scales import split_norms
from tilewright.ir.results import dtypes_of, specialised_results
from tilewright.ir.simplify import rewrite, substitute

SPECIAL_P = (0.0, 1.0, 2.0, math.inf, -math.inf)
# The root multiplies the error of a norm's terms by 1/p, so below this float32 is too coarse.
_TINY_P = 1 / 32
_KEPT = frozenset({Op.EXPM1, Op.LOG1P, Op.TANH, Op.ERF, Op.POW, Op.MEAN, Op.UNSCALE})


class Specialised(NamedTuple):
    roots: tuple[Node, ...]  # inputs and attributes are numbered, not named
    numbers: tuple[float, ...]
    arithmetic: DType


def specialise(
    graph: Graph, values: Mapping[str, Value], tensors: Sequence[TensorType]
) -> Specialised:
    """Float attributes stay run-time numbers; only the class of a norm's `p` is compiled in."""
    roots = specialised_results(graph, tensors, values)
    dtype, *others = dict.fromkeys(dtypes_of(roots))
    copies = all(root.op is Op.INPUT or root.args == (root.args[0],) * 2 for root in roots)
    if others or not (dtypes.is_float(dtype) or (dtype == dtypes.int16 and copies)):
        raise DTypeError(f"{graph.name} needs a float input, and results of one dtype")
    arithmetic = dtypes.arithmetic_dtype(dtype)
    floats = [attribute.name for attribute in graph.attributes if attribute.kind is Kind.NUMBER]
    with np.errstate(over="ignore"):
        rounded = np.array([values[name] for name in floats], arithmetic).tolist()
    numbers = tuple(math.nan if math.isnan(n) else n for n in rounded)  # without a payload
    given = dict(zip(floats, numbers, strict=True))

    def exponents() -> dict[Node, float]:
        found = [node.args[3] for node in walk(roots) if node.op is Op.NORM]
        attributes = (node for node in walk(found) if node.op is Op.ATTRIBUTE)
        leaves = {node: constant(given[node.value], node.dtype) for node in attributes}
        return {node: p.value for node, p in zip(found, substitute(found, leaves), strict=True)}

    if any(0 < abs(p) < _TINY_P for p in exponents().values()):
        arithmetic = dtypes.float64
    if dtypes.is_float(dtype):  # these targets load every tensor as a float
        alike = [tensor._replace(dtype=arithmetic) for tensor in tensors]
        roots = specialised_results(graph, alike, {**values, **given}, arithmetic)
    classes = tuple(
        (node, canonical_p(p), canonical_p(p) == p)
        for node, p in exponents().items()
        if canonical_p(p) in SPECIAL_P
    )
    lowered = _lower(roots, graph.inputs, tuple(floats), classes, arithmetic)
    return Specialised(lowered, numbers, arithmetic)


@lru_cache(maxsize=256)
def _lower(
    roots: tuple[Node, ...],
    inputs: tuple[str, ...],
    attributes: tuple[str, ...],
    classes: tuple[tuple[Node, float, bool], ...],
    arithmetic: DType,
) -> tuple[Node, ...]:
    names = {Op.INPUT: inputs, Op.ATTRIBUTE: attributes}
    fixed = {node: constant(p, node.dtype) for node, p, _ in classes}
    exact = {node for node, _, is_exact in classes if is_exact}

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.NORM and node.args[3] in fixed:
            return intern(Op.NORM, (*args[:3], fixed[node.args[3]], args[4]))
        if node in exact:  # a gradient branches on p; but a huge p is infinite only to the norm
            return fixed[node]
        if node.op in names:
            return intern(node.op, value=names[node.op].index(node.value), dtype=arithmetic)
        return args[0] if node.op is Op.CAST else None

    return decompose(split_norms(rewrite(roots, rule)), lambda node: node.op in _KEPT)
