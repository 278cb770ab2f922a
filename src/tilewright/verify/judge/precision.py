"""A formula in float64, and what arithmetic in the working precision may make of it.

The typed graph is walked in three ways: exactly, with every step rounded, and with an interval for
each step. All three get a node's meaning from the one evaluator. The sets below say only how well
an operation is rounded; one that is in none of them, or that gives an integer, is exact.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.decompose import decompose
from tilewright.ir.dtypes import Array
from tilewright.ir.evaluate import evaluate_node, shaped_results, unrounded
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import (
    INDEX_RESULTS,
    MOVEMENTS,
    REDUCTIONS,
    ROUNDINGS,
    Node,
    Op,
    intern,
    walk,
)
from tilewright.ir.ops import Rule
from tilewright.verify.judge import intervals, moved_intervals
from tilewright.verify.judge.intervals import Interval

T = TypeVar("T")
_COMPARISONS = INDEX_RESULTS | {Op.LT, Op.LE, Op.EQ}
_ADDITIONS = frozenset({Op.ADD, Op.SUB, Op.REMAINDER})  # exact below the normal range
_ARITHMETIC = _ADDITIONS | {Op.MUL, Op.DIV, Op.SQRT, Op.FLOOR_DIVIDE}  # rounded correctly
_FUNCTIONS = {op for op in Op if op.row.rule is Rule.TO_FLOAT} - REDUCTIONS - _ARITHMETIC | {Op.POW}
# Their error grows with the terms, not with the result.
_SUMS = frozenset({Op.SUM, Op.MEAN, Op.CUMSUM})
# Composites whose steps may cancel or overflow, so that those must be followed one by one.
_IN_STEPS = frozenset({Op.SIGMOID, Op.VAR, Op.LOGSUMEXP})
_PERIODIC = {Op.SIN: 1.0, Op.COS: 1.0, Op.TAN: math.inf}  # with the largest magnitude
_NARROWING = dtypes.float64, dtypes.float32
_LARGEST_EXACT_ANGLE = 1e4  # beyond it, an argument counts as rounded
_FUNCTION_ULPS = 4  # allowed to exp, log and their kin
_SUM_ULPS = 16  # of the sum of the terms' magnitudes, for any order of adding them
_STATED_ULPS = 84  # the 1e-5 that float32 results are held to


def only_rounds(graph: Graph) -> bool:
    """Whether the formula rounds, and does nothing else that could leave a choice of result."""
    nodes = walk(graph.outputs)
    inexact = _FUNCTIONS | REDUCTIONS | {Op.DIV, Op.SQRT, Op.MINIMUM, Op.MAXIMUM}
    inexact |= {Op.CLAMP_MIN, Op.CLAMP_MAX, Op.REMAINDER, Op.FLOOR_DIVIDE, Op.CUMSUM, Op.SCATTER}
    products = [node.args[1] for node in nodes if node.op is Op.MUL]
    return (
        any(node.op in ROUNDINGS for node in nodes)
        and not any(node.op in inexact for node in nodes)
        and all(factor.op is Op.CONSTANT and factor.value in (0.5, 2) for factor in products)
    )


def degree(graph: Graph) -> int:
    """The most inputs that any one step multiplies together. A function's result counts as none."""
    found: dict[Node, int] = {}
    for node in walk(graph.outputs):
        degrees = [found[arg] for arg in node.args]
        if node.op is Op.MUL:
            found[node] = sum(degrees)
        elif node.op in _FUNCTIONS or node.op is Op.DIV:
            found[node] = 0
        else:
            found[node] = max(degrees, default=int(node.op is Op.INPUT))
    return max(found.values(), default=0)


def _precision(node: Node) -> np.finfo[Any]:
    assert node.dtype is not None
    return np.finfo(dtypes.arithmetic_dtype(node.dtype))


def _round(value: Any, node: Node) -> Any:
    return np.asarray(value, np.float64).astype(_precision(node).dtype).astype(np.float64)


class Evaluation:
    """One call of a formula. Each public method gives every output."""

    def __init__(self, graph: Graph, tensors: Sequence[Array], values: Mapping[str, Value]) -> None:
        # Attributes stay leaves: folding beta * 2 in float64 would hide its rounding.
        self._leaves = dict(zip(graph.inputs, tensors, strict=True)) | dict(values)
        results = map(unrounded, shaped_results(graph, tensors, values))
        self._outputs = decompose(results, lambda node: node.op not in _IN_STEPS)
        # An integer shows no error until it is off by one, so the floats get their whole bound.
        has_integers = not all(dtypes.is_float(root.dtype) for root in self._outputs)
        self._function_ulps = _STATED_ULPS if has_integers else _FUNCTION_ULPS
        comparisons = [node for node in walk(self._outputs) if node.op in _COMPARISONS]
        self._branches = dict(zip(comparisons, self._run(comparisons, self._rounded), strict=True))

    def exact(self) -> list[Array]:
        """In float64, except that each comparison goes the way it does in the working precision."""
        return [np.asarray(value) for value in self._run(self._outputs, self._exact)]

    def rounded(self) -> list[Array]:
        """With every step rounded. A sum that overflows in some order of its terms is NaN."""

        def step(node: Node, args: list[Any]) -> Any:
            value = self._rounded(node, args)
            if node.op not in _SUMS or not dtypes.is_float(node.dtype):
                return value
            sizes = np.where(np.isfinite(args[0]), np.abs(args[0]), 0)
            return np.where(self._sum(node, sizes, args) > _precision(node).max, np.nan, value)

        return [np.asarray(v) for v in self._run(self._outputs, step)]

    def intervals(self, may_overflow: bool = False) -> list[Interval]:
        """Where rounding each step, and flushing subnormal steps to zero, can take the result.

        With `may_overflow`, a step beyond the working precision's range may also be infinite.
        """

        def step(node: Node, args: list[tuple[Any, Interval]]) -> tuple[Any, Interval]:
            values, given = [value for value, _ in args], [interval for _, interval in args]
            value = self._exact(node, values)
            found = self._image(node, given, value)
            if dtypes.is_float(node.dtype):
                found = self._with_rounding(node, values, given, found)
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

    def _apply(self, node: Node, args: list[Any]) -> Any:
        value = evaluate_node(node, args, self._leaves)
        is_rounded = node.op is Op.ATTRIBUTE and dtypes.is_float(node.dtype)
        return _round(value, node) if is_rounded else value

    def _sum(self, reduction: Node, terms: Any, args: list[Any]) -> Any:
        """Other terms, added up over the axes of `reduction`, whose arguments are `args`."""
        total = reduction if reduction.op is Op.CUMSUM else intern(Op.SUM, reduction.args)
        return self._apply(total, [np.asarray(terms), *args[1:]])

    def _exact(self, node: Node, args: list[Any]) -> Any:
        return self._branches[node] if node.op in _COMPARISONS else self._apply(node, args)

    def _rounded(self, node: Node, args: list[Any]) -> Any:
        value = self._apply(node, args)
        if not dtypes.is_float(node.dtype):
            return value
        if node.op is Op.NORM:  # a quotient by it must be right even where it is out of range
            fraction, exponent = np.frexp(value)
            return np.ldexp(_round(fraction, node), exponent)
        return _round(value, node)

    def _image(self, node: Node, args: list[Interval], value: Any) -> Interval:
        """The error that a step inherits. Both sides of x * x move together."""
        if node.op in MOVEMENTS:
            return moved_intervals.image(node, partial(self._apply, node), args, value)
        if node.op in _PERIODIC:
            is_large = args[0].magnitude > _LARGEST_EXACT_ANGLE
            args = [intervals.rounded(args[0], 2 * float(_precision(node).eps) * is_large)]
        distinct = dict(zip(node.args, args, strict=True))

        def apply(points: Sequence[Any]) -> Any:
            chosen = dict(zip(distinct, points, strict=True))
            return self._apply(node, [chosen[arg] for arg in node.args])

        found = intervals.image(apply, list(distinct.values()), value, node.op not in REDUCTIONS)
        return found if found.is_point else _between_the_ends(node, args, found)

    def _with_rounding(
        self, node: Node, values: list[Any], args: list[Interval], found: Interval
    ) -> Interval:
        """Adds the step's own error to the one that it inherits."""
        info = _precision(node)
        eps, is_wide = float(info.eps), node.dtype == dtypes.float64
        if node.op in _SUMS:
            sizes = np.where(np.isfinite(args[0].magnitude), args[0].magnitude, 0.0)
            error = self._apply(node, [_SUM_ULPS * eps * sizes, *values[1:]])
            return intervals.underflowed(intervals.widened(found, error), info, 1)
        if node.op is Op.SCATTER and node.value.option in ("sum", "prod"):
            return self._scattered(node, values, args, found)
        if node.op is Op.PROD:
            return self._product(node, values, found)
        if (node.op in (Op.CONSTANT, Op.COUNT) and not is_wide) or node.op in _ARITHMETIC:
            # A float64 reference cannot tell whether a float64 step was exact.
            is_exact = (_round(found.low, node) == found.high) & (found.low == found.high)
            inexact = is_wide | ~(is_exact | np.isnan(found.low))
            if not np.any(inexact):
                return found
            ulps, found = 1.0, intervals.rounded(found, eps * inexact)
        elif node.op in _FUNCTIONS:
            ulps, found = _FUNCTION_ULPS, intervals.rounded(found, self._function_ulps * eps)
            ordinary = reduce(np.logical_and, (np.isfinite(v) & (v != 0) for v in values))
            found = intervals.unsaturated(found, ordinary)
        elif node.op is Op.CAST and (node.args[0].dtype, node.dtype) == _NARROWING:
            ulps = 1.0  # its value is rounded already, but may still be flushed
        elif node.op is Op.NORM:
            p = abs(values[3])  # a root below 1 magnifies the sum's error
            ulps = _SUM_ULPS / min(p, 1) if p > 0 else 0
            found = intervals.rounded(found, min(ulps * eps, 0.5))
        else:
            return found
        return found if node.op in _ADDITIONS else intervals.underflowed(found, info, ulps)

    def _product(self, node: Node, values: list[Any], found: Interval) -> Interval:
        """Each factor rounds once. If some order of them leaves the range, anything may come."""
        info, sizes = _precision(node), np.abs(values[0])
        logs = np.where(np.isfinite(sizes) & (sizes > 0), np.log2(sizes), 0.0)
        growth, decay = (self._sum(node, np.maximum(s * logs, 0), values) for s in (1, -1))
        error = float(info.eps) * self._sum(node, np.ones_like(sizes), values)
        leaves_range = (growth >= info.maxexp) | (decay >= -info.minexp)
        low, high, may_be_nan = intervals.stretched(
            intervals.rounded(found, error), leaves_range, -math.inf, math.inf
        )
        return Interval(low, high, may_be_nan | leaves_range)

    def _scattered(
        self, node: Node, values: list[Any], args: list[Interval], found: Interval
    ) -> Interval:
        """Terms are combined one by one, each with a rounding."""
        info, adding = (
            _precision(node),
            intern(node.op, node.args, node.value._replace(option="sum")),
        )

        def total(measure: Callable[[Any], Any]) -> Any:
            sizes = (np.nan_to_num(measure(arg.magnitude), posinf=0, neginf=0) for arg in args[:2])
            return self._apply(adding, [*sizes, values[2]])

        count = total(np.ones_like)
        if node.value.option == "sum":
            ulps, leaves_range = np.sqrt(count) + _SUM_ULPS, total(np.abs) > info.max
            found = intervals.widened(found, float(info.eps) * ulps * total(np.abs) * (count > 1))
        else:
            leaves_range = total(lambda size: np.abs(np.log2(size))) >= -info.minexp
            found = intervals.rounded(found, float(info.eps) * (count - 1))
        low, high, may_be_nan = intervals.stretched(found, leaves_range, -math.inf, math.inf)
        return intervals.underflowed(Interval(low, high, may_be_nan | leaves_range), info, 1)

    def _with_overflow(
        self, node: Node, values: list[Any], args: list[Interval], found: Interval
    ) -> Interval:
        low, high, largest = found.low, found.high, _precision(node).max
        if node.op in _SUMS:  # a partial sum may overflow where the whole does not
            low = self._sum(node, np.minimum(args[0].low, 0), values)
            high = self._sum(node, np.maximum(args[0].high, 0), values)
        return intervals.overflowed(found, high > largest, low < -largest)


def _between_the_ends(node: Node, args: list[Interval], found: Interval) -> Interval:
    """For the operations that can do more inside their arguments' intervals than at the ends."""
    assert node.dtype is not None
    if node.op is Op.EQ and node.args[0] is not node.args[1]:
        a, b = args
        may_meet = (a.low <= b.high) & (b.low <= a.high)
        return Interval(found.low, found.high | may_meet)
    if node.op in _PERIODIC:
        is_wide = args[0].high - args[0].low > 0.01
        return intervals.stretched(found, is_wide, -_PERIODIC[node.op], _PERIODIC[node.op])
    scrambles = node.op.row.rule in (Rule.INTEGER, Rule.BITS, Rule.LOGIC) or node.op is Op.REMAINDER
    if scrambles and node.dtype.kind in "iu":
        is_wide = reduce(
            np.logical_or, ((arg.low < arg.high) & (arg.low + 1 < arg.high) for arg in args)
        )
        return intervals.stretched(found, is_wide, *dtypes.limits(node.dtype))
    return found
