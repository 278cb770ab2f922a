"""A call's typed graph as the CPU and the GPU compile it.

Choices, flags and axes are filled in, and so is a norm's `p` if its class has code of its own.
Other numbers stay run-time values, so a new value never compiles a new kernel. Composites are
decomposed, except for the few that both targets implement themselves.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.meanings import canonical_p
from tilewright.ir.nodes import NORMS, Node, Op, constant, intern, walk
from tilewright.ir.norm_scales import split_norms
from tilewright.ir.norms import Order, order_of
from tilewright.ir.placing import place
from tilewright.ir.results import specialised_results
from tilewright.ir.shapes import Shape
from tilewright.ir.simplify import rewrite, substitute
from tilewright.ir.sizing import Sizing

# The root multiplies the error of a norm's terms by 1/p, so below this float32 is too coarse.
_TINY_P = 1 / 32

_OVERRIDDEN = frozenset(
    {
        *(Op.EXPM1, Op.LOG1P, Op.TANH, Op.ERF, Op.POW),  # these decompose in float32 only
        *(Op.SIN, Op.COS),  # and these for small arguments only
        *(Op.COUNT, Op.MEAN),  # a kernel is told the size of its groups
        *(Op.XOR, Op.UNSCALE),  # one instruction, and mostly none
    }
)


class Specialised(NamedTuple):
    roots: tuple[Node, ...]  # an input's value is its position; an attribute's, that in `numbers`
    numbers: tuple[float, ...]  # those that are integers stay Python ints


def specialise(
    graph: Graph,
    values: Mapping[str, Value],
    tensors: Sequence[TensorType],
    shapes: Sequence[Shape] = (),
    own: frozenset[tuple[Op, dtypes.DType]] = frozenset(),
) -> Specialised:
    """Only a graph that moves data needs `shapes`. Sizes that it computes with join `numbers`.

    `own` has further composites that the target implements, each with the dtype.
    """
    numbers = numbers_of(graph, values)

    def typed(least_arithmetic: dtypes.DType) -> tuple[Node, ...]:
        roots = specialised_results(graph, tensors, values, least_arithmetic)
        if graph.moves_data:
            roots, sizes = place(
                roots, dict(zip(graph.inputs, shapes, strict=True)), Sizing(values)
            )
            numbers.update(sizes)
        return roots

    roots = typed(dtypes.float32)
    exponents = _exponents(roots, numbers)
    if any(0 < abs(p) < _TINY_P for p in exponents.values()):
        roots = typed(dtypes.float64)
        exponents = _exponents(roots, numbers)
    special = tuple(
        (node, canonical_p(p), canonical_p(p) == p)
        for node, p in exponents.items()
        if order_of(p) is not Order.OTHER
    )
    lowered = _lower(roots, graph.inputs, tuple(numbers), special, own)
    return Specialised(lowered, tuple(numbers.values()))


def numbers_of(graph: Graph, values: Mapping[str, Value]) -> dict[str, float]:
    """The attributes that stay run-time values. A NaN loses its payload."""
    given: dict[str, Any] = {
        a.name: values[a.name] for a in graph.attributes if a.kind is Kind.NUMBER
    }
    return {name: math.nan if math.isnan(number) else number for name, number in given.items()}


def is_overridden(node: Node) -> bool:
    """Whether the CPU and the GPU implement this composite, and so need no decomposition."""
    return node.op in _OVERRIDDEN and (node.op is not Op.POW or dtypes.is_float(node.dtype))


def norm_orders(roots: Sequence[Node]) -> dict[Node, Order]:
    """The class of each norm's `p` in specialised roots, where every special one is a constant."""
    exponents = (node.args[3] for node in walk(roots) if node.op in NORMS)
    return {p: order_of(p.value) if p.op is Op.CONSTANT else Order.OTHER for p in exponents}


def _exponents(roots: Sequence[Node], numbers: Mapping[str, float]) -> dict[Node, float]:
    """The value of each norm's `p`, with the attributes rounded as a kernel will round them."""
    found = [node.args[3] for node in walk(roots) if node.op is Op.NORM]
    with np.errstate(over="ignore"):
        leaves = {
            node: constant(np.array(numbers[node.value], node.dtype).item(), node.dtype)
            for node in walk(found)
            if node.op is Op.ATTRIBUTE
        }
    return {node: p.value for node, p in zip(found, substitute(found, leaves), strict=True)}


@lru_cache(maxsize=256)
def _lower(
    roots: tuple[Node, ...],
    inputs: tuple[str, ...],
    attributes: tuple[str, ...],
    special: tuple[tuple[Node, float, bool], ...],
    own: frozenset[tuple[Op, dtypes.DType]],
) -> tuple[Node, ...]:
    """`special` has each `p` to compile in, its class's value, and whether it is exactly that."""
    names = {Op.INPUT: inputs, Op.ATTRIBUTE: attributes}
    fixed = {node: constant(p, node.dtype) for node, p, _ in special}
    exact = {node for node, _, is_exact in special if is_exact}

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.NORM and node.args[3] in fixed:
            return intern(Op.NORM, (*args[:3], fixed[node.args[3]], args[4]))
        if node in exact:  # a gradient branches on p; but a huge p is infinite only to the norm
            return fixed[node]
        if node.op in names:
            return intern(node.op, value=names[node.op].index(node.value), dtype=node.dtype)
        return None

    def is_kept(node: Node) -> bool:
        return is_overridden(node) or (node.op, node.dtype) in own

    return decompose(split_norms(rewrite(roots, rule)), is_kept)
