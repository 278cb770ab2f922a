"""A formula in float64, and what arithmetic in the working precision may make of it.

The graph is walked in three ways: exactly, with every step rounded, and with an interval for each
step. All three get an operation's meaning from `_apply`. The sets below say only how well an
operation is rounded; one that is in none of them, such as a comparison or a maximum, is exact.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.evaluate import evaluate_node, shaped_results, unrounded
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, ROUNDINGS, Node, Op, intern, walk
from tilewright.verify.judge import intervals
from tilewright.verify.judge.intervals import Interval

T = TypeVar("T")
_COMPARISONS = frozenset({Op.LT, Op.LE, Op.EQ})
_ADDITIONS = frozenset({Op.ADD, Op.SUB})  # rounded correctly, and exact below the normal range
_ARITHMETIC = _ADDITIONS | {Op.MUL, Op.DIV, Op.SQRT}  # rounded correctly
_FUNCTIONS = frozenset({Op.EXP, Op.EXPM1, Op.LOG, Op.LOG1P, Op.TANH, Op.ERF, Op.POW})
_SUMS = frozenset({Op.SUM, Op.MEAN})  # their error grows with the terms, not with the result
_SPELLED_OUT = frozenset({Op.SIGMOID, Op.VAR, Op.LOGSUMEXP})
_FUNCTION_ULPS, _SUM_ULPS = 4, 16


def only_rounds(graph: Graph) -> bool:
    """Whether the formula rounds, and does nothing else that could leave a choice of result."""
    nodes = walk(graph.outputs)
    inexact = _FUNCTIONS | REDUCTIONS | {Op.DIV, Op.SQRT, Op.MINIMUM, Op.MAXIMUM}
    products = [node.args for node in nodes if node.op is Op.MUL]
    return (
        any(node.op in ROUNDINGS for node in nodes)
        and not any(node.op in inexact for node in nodes)
        and all(any(factor.value in (0.5, 2) for factor in pair) for pair in products)
    )


class Evaluation:
    """One call of a formula whose results have `dtype`. Each public method gives every output."""

    def __init__(
        self, graph: Graph, tensors: Sequence[Array], values: Mapping[str, Value], dtype: DType
    ) -> None:
        self._working = dtypes.arithmetic_dtype(dtype)
        self._info = np.finfo(self._working)
        self._inputs = dict(zip(graph.inputs, tensors, strict=True))
        # Attributes stay leaves: folding beta * 2 in float64 would hide its rounding.
        self._outputs = decompose(
            map(unrounded, shaped_results(graph, tensors, values)),
            lambda node: node.op not in _SPELLED_OUT,
        )
        with np.errstate(over="ignore"):
            self._numbers = {
                n: self._round(v) for n, v in values.items() if isinstance(v, int | float)
            }
        comparisons = [node for node in walk(self._outputs) if node.op in _COMPARISONS]
        self._branches = dict(zip(comparisons, self._run(comparisons, self._rounded), strict=True))

    def exact(self) -> list[Array]:
        """In float64, except that each comparison goes the way it does in the working precision."""
        return [np.asarray(v, np.float64) for v in self._run(self._outputs, self._exact)]

    def rounded(self) -> list[Array]:
        """With every step rounded. A sum that overflows in some order of its terms is NaN."""

        def step(node: Node, args: list[Any]) -> Any:
            value = self._rounded(node, args)
            if node.op not in _SUMS:
                return value
            sizes = np.where(np.isfinite(args[0]), np.abs(args[0]), 0)
            return np.where(self._sum(node, sizes, args) > self._info.max, np.nan, value)

        return [np.asarray(v) for v in self._run(self._outputs, step)]

    def intervals(self, may_overflow: bool = False) -> list[Interval]:
        """Where rounding each step, and flushing subnormal steps to zero, can take the result.

        With `may_overflow`, a step beyond the working precision's range may also be infinite.
        """

        def step(node: Node, args: list[tuple[Any, Interval]]) -> tuple[Any, Interval]:
            values, given = [value for value, _ in args], [interval for _, interval in args]
            value = self._exact(node, values)
            found = self._with_rounding(node, values, given, self._image(node, given, value))
            if may_overflow and not found.is_point:
                found = self._with_overflow(node, values, given, found)
            return value, found

        return [
            Interval(*(np.broadcast_to(part, np.shape(value)) for part in interval))
            for value, interval in self._run(self._outputs, step)
        ]

    def _run(self, roots: Sequence[Node], step: Callable[[Node, list[T]], T]) -> list[T]:
        nodes = walk(roots)
        uses = Counter([*roots, *(arg for node in nodes for arg in node.args)])
        results: dict[Node, T] = {}
        with np.errstate(all="ignore"):
            for node in nodes:
                results[node] = step(node, [results[arg] for arg in node.args])
                uses.subtract(node.args)
                for arg in node.args:
                    if not uses[arg]:  # a case may be large
                        results.pop(arg, None)
        return [results[root] for root in roots]

    def _round(self, value: Any) -> Any:
        return np.asarray(value, np.float64).astype(self._working).astype(np.float64)

    def _apply(self, node: Node, args: list[Any]) -> Any:
        return evaluate_node(node, args, self._inputs | self._numbers)

    def _sum(self, reduction: Node, terms: Any, args: list[Any]) -> Any:
        return self._apply(intern(Op.SUM, reduction.args), [terms, *args[1:]])

    def _exact(self, node: Node, args: list[Any]) -> Any:
        return self._branches[node] if node.op in _COMPARISONS else self._apply(node, args)

    def _rounded(self, node: Node, args: list[Any]) -> Any:
        value = self._apply(node, args)
        if not dtypes.is_float(node.dtype):
            return value
        if node.op is Op.NORM:  # a quotient by it must be right even where it is out of range
            fraction, exponent = np.frexp(value)
            return np.ldexp(self._round(fraction), exponent)
        return self._round(value)

    def _image(self, node: Node, args: list[Interval], value: Any) -> Interval:
        """The error that a step inherits. Both sides of x * x move together."""
        distinct = dict(zip(node.args, args, strict=True))

        def apply(points: Sequence[Any]) -> Any:
            chosen = dict(zip(distinct, points, strict=True))
            return self._apply(node, [chosen[arg] for arg in node.args])

        return intervals.image(apply, list(distinct.values()), value, node.op not in REDUCTIONS)

    def _with_rounding(
        self, node: Node, values: list[Any], args: list[Interval], found: Interval
    ) -> Interval:
        """Adds the step's own error to the one that it inherits."""
        eps, is_wide = float(self._info.eps), self._working == dtypes.float64
        if node.op in _SUMS:
            sizes = np.where(np.isfinite(args[0].magnitude), args[0].magnitude, 0.0)
            error = self._apply(node, [_SUM_ULPS * eps * sizes, *values[1:]])
            return intervals.underflowed(intervals.widened(found, error), self._info, 1)
        is_number = node.op in (Op.INPUT, Op.CONSTANT) and not node.is_condition and not is_wide
        if is_number or node.op in _ARITHMETIC:
            # A float64 reference cannot tell whether a float64 step was exact.
            is_exact = (self._round(found.low) == found.high) & (found.low == found.high)
            inexact = is_wide | ~(is_exact | np.isnan(found.low))
            if not np.any(inexact):
                return found
            ulps, found = 1.0, intervals.rounded(found, eps * inexact)
        elif node.op in _FUNCTIONS:
            ulps, found = _FUNCTION_ULPS, intervals.rounded(found, _FUNCTION_ULPS * eps)
            ordinary = reduce(np.logical_and, (np.isfinite(v) & (v != 0) for v in values))
            found = intervals.unsaturated(found, ordinary)
        elif node.op is Op.NORM:
            p = abs(values[3])  # a root below 1 magnifies the sum's error
            ulps = _SUM_ULPS / min(p, 1) if p > 0 else 0
            found = intervals.rounded(found, min(ulps * eps, 0.5))
        else:
            return found
        return found if node.op in _ADDITIONS else intervals.underflowed(found, self._info, ulps)

    def _with_overflow(
        self, node: Node, values: list[Any], args: list[Interval], found: Interval
    ) -> Interval:
        low, high = found.low, found.high
        if node.op in _SUMS:  # a partial sum may overflow where the whole does not
            low = self._sum(node, np.asarray(np.minimum(args[0].low, 0)), values)
            high = self._sum(node, np.asarray(np.maximum(args[0].high, 0)), values)
        return intervals.overflowed(found, high > self._info.max, low < -self._info.max)
