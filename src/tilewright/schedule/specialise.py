"""Fixing a call's attributes in the graph, as far as the CPU and GPU compile them in."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value
from tilewright.ir.dtypes import DType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op, constant, intern, walk
from tilewright.ir.norms import canonical_p, split_norms
from tilewright.ir.simplify import assume_whole, rewrite, substitute

SPECIAL_P = (0.0, 1.0, 2.0, math.inf, -math.inf)
# The root multiplies the error of a norm's terms by 1/p, so below this float32 is too coarse.
_TINY_P = 1 / 32


class Specialised(NamedTuple):
    roots: tuple[Node, ...]  # inputs and attributes are numbered, not named
    numbers: tuple[float, ...]
    arithmetic: DType


def specialise(graph: Graph, values: Mapping[str, Value], dtype: DType) -> Specialised:
    """Float attributes stay run-time numbers; only the class of a norm's `p` is compiled in."""
    arithmetic = dtypes.arithmetic_dtype(dtype)
    floats = [attribute for attribute in graph.attributes if attribute.kind is Kind.NUMBER]
    with np.errstate(over="ignore"):
        rounded = np.array([values[a.name] for a in floats], arithmetic).tolist()
    numbers = tuple(math.nan if math.isnan(n) else n for n in rounded)  # without a payload
    roots = graph.specialise(values)
    leaves = {a.node: constant(number) for a, number in zip(floats, numbers, strict=True)}
    exponents = [node.args[3] for node in walk(roots) if node.op is Op.NORM]
    p_values = [p.value for p in substitute(exponents, leaves)]
    if any(0 < abs(p) < _TINY_P for p in p_values):
        arithmetic = dtypes.float64
    classes = tuple(
        (node, canonical_p(p), canonical_p(p) == p)
        for node, p in zip(exponents, p_values, strict=True)
        if canonical_p(p) in SPECIAL_P
    )
    names = graph.input_nodes, tuple(attribute.node for attribute in floats)
    return Specialised(_lower(roots, names, classes, dtype == dtypes.int16), numbers, arithmetic)


@lru_cache(maxsize=256)
def _lower(
    roots: tuple[Node, ...],
    names: tuple[tuple[Node, ...], ...],
    classes: tuple[tuple[Node, float, bool], ...],
    whole: bool,
) -> tuple[Node, ...]:
    numbered = {n: intern(n.op, value=index) for kind in names for index, n in enumerate(kind)}
    fixed = {node: p for node, p, _ in classes}
    exact = {node for node, _, is_exact in classes if is_exact}

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.NORM and node.args[3] in fixed:
            return intern(Op.NORM, (*args[:3], constant(fixed[node.args[3]]), args[4]))
        # A gradient branches on p; but a huge p is infinite only to the norm.
        return constant(fixed[node]) if node in exact else numbered.get(node)

    return split_norms(rewrite(assume_whole(roots) if whole else roots, rule))
