"""A formula in float64, and what float32 arithmetic may make of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.evaluate import _reduce
from tilewright.ir.fitting import resolve_fits
from tilewright.ir.graph import Graph
from tilewright.ir.meaning import MEANING
from tilewright.ir.nodes import REDUCTIONS, ROUNDINGS, Node, Op, walk
from tilewright.ir.shapes import infer_shapes

T = TypeVar("T")
_COMPARISONS = frozenset({Op.LT, Op.LE, Op.EQ})
_ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.SQRT})  # rounded correctly
_FUNCTIONS = frozenset({Op.EXP, Op.EXPM1, Op.LOG, Op.LOG1P, Op.TANH, Op.ERF, Op.POW})
_FUNCTION_ULPS, _SUM_ULPS = 4, 16
_FAR = 1e300


class _Bounded(NamedTuple):
    value: Any
    error: Any  # how far the working precision may be from `value`


def only_rounds(graph: Graph) -> bool:
    """Whether the formula rounds, and does nothing else that could leave a choice of result."""
    nodes = walk(graph.outputs)
    inexact = _FUNCTIONS | REDUCTIONS | {Op.DIV, Op.SQRT, Op.MINIMUM, Op.MAXIMUM}
    products = [node.args[1] for node in nodes if node.op is Op.MUL]
    return (
        any(node.op in ROUNDINGS for node in nodes)
        and not any(node.op in inexact for node in nodes)
        and all(factor.op is Op.CONSTANT and factor.value in (0.5, 2) for factor in products)
    )


class Evaluation:
    """One call of a formula whose results have `dtype`. Each method gives every output."""

    def __init__(
        self, graph: Graph, tensors: Sequence[Array], values: Mapping[str, Value], dtype: DType
    ) -> None:
        self._working = dtypes.arithmetic_dtype(dtype)
        self._info = np.finfo(self._working)
        self._inputs = dict(zip(graph.inputs, tensors, strict=True))
        self._shapes = {name: tensor.shape for name, tensor in self._inputs.items()}
        # Attributes stay leaves: folding beta * 2 in float64 would hide its rounding.
        self._outputs = resolve_fits(graph.specialise(values), self._shapes)
        with np.errstate(over="ignore"):
            self._numbers = {n: self._round(v) for n, v in values.items() if isinstance(v, float)}
        comparisons = [node for node in walk(self._outputs) if node.op in _COMPARISONS]
        self._branches = dict(zip(comparisons, self._run(comparisons, self._rounded), strict=True))

    def exact(self) -> list[Array]:
        """In float64, except that each comparison goes the way it does in the working precision."""
        return [np.asarray(v, np.float64) for v in self._run(self._outputs, self._exact)]

    def rounded(self) -> list[Array]:
        """With every step rounded. A sum that overflows in some order of its terms is NaN."""

        def step(node: Node, args: list[Any]) -> Any:
            value = self._rounded(node, args)
            if node.op not in (Op.SUM, Op.MEAN):
                return value
            sizes = np.where(np.isfinite(args[0]), np.abs(args[0]), 0)
            return np.where(_reduce(Op.SUM, sizes, *args[1:]) > self._info.max, np.nan, value)

        return [np.asarray(v) for v in self._run(self._outputs, step)]

    def error_bounds(self) -> list[Array]:
        """How far those roundings, and flushing subnormal steps to zero, can move the result."""
        found = self._run(self._outputs, self._bounded)
        return [np.broadcast_to(error, np.shape(value)) for value, error in found]

    def unsaturated(self) -> list[Array]:
        """As `exact`, but exp of a number is never 0 or inf. It tells the sign of inf * tiny."""

        def step(node: Node, args: list[Any]) -> Any:
            value = self._exact(node, args)
            if node.op is Op.EXP:
                return np.where(np.isfinite(args[0]), np.clip(value, 1 / _FAR, _FAR), value)
            return value

        return [np.asarray(v) for v in self._run(self._outputs, step)]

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
        if node.op is Op.INPUT:
            return np.asarray(self._inputs[node.value], np.float64)
        if node.op is Op.ATTRIBUTE:
            return self._numbers[node.value]
        if node.op is Op.UNSQUEEZE:
            return np.reshape(args[0], infer_shapes([node], self._shapes)[node])
        if node.op in REDUCTIONS:
            numbers = map(float, args[2:])
            return _reduce(node.op, np.asarray(args[0]), args[1], *numbers)
        return MEANING[node.op](*args) if args else node.value

    def _exact(self, node: Node, args: list[Any]) -> Any:
        return self._branches[node] if node.op in _COMPARISONS else self._apply(node, args)

    def _rounded(self, node: Node, args: list[Any]) -> Any:
        value = self._apply(node, args)
        if node.is_condition or node.op is Op.AXES:
            return value
        if node.op is Op.NORM:  # a quotient by it must be right even where it is out of range
            fraction, exponent = np.frexp(value)
            return np.ldexp(self._round(fraction), exponent)
        return self._round(value)

    def _bounded(self, node: Node, args: list[_Bounded]) -> _Bounded:
        values = [arg.value for arg in args]
        value = self._exact(node, values)
        if node.op is Op.AXES:
            return _Bounded(value, 0.0)
        if node.op is Op.UNSQUEEZE:
            error = np.broadcast_to(args[0].error, np.shape(values[0]))
            return _Bounded(value, self._apply(node, [error]))
        if node.op in REDUCTIONS:
            return _Bounded(value, self._reduction_error(node, args, value))
        inherited: Any = 0.0
        for index, (middle, radius) in enumerate(args):
            if np.any(radius):
                ends = _ends(middle, radius, node.args[index].is_condition)
                others = [[*values[:index], end, *values[index + 1 :]] for end in ends]
                inherited = inherited + np.maximum(
                    *(_gap(self._apply(node, o), value) for o in others)
                )
        if node.is_condition:
            return _Bounded(value, inherited)
        return _Bounded(value, inherited + self._own_error(node.op, value, inherited))

    def _own_error(self, op: Op, value: Any, inherited: Any) -> Any:
        size = np.where(np.isfinite(value), np.abs(value), 0.0)
        ulp = float(self._info.eps) * size
        if op in _FUNCTIONS:
            error = _FUNCTION_ULPS * ulp
        elif op in _ARITHMETIC or op in (Op.INPUT, Op.CONSTANT):
            is_exact = (self._round(value) == value) & (inherited == 0)
            error = np.where(is_exact & (self._working != dtypes.float64), 0.0, ulp)
        else:
            return 0.0
        if op in (Op.INPUT, Op.CONSTANT):
            return error * (self._working != dtypes.float64)
        if op in (Op.ADD, Op.SUB):  # subnormal sums are exact
            return error
        flushed = np.maximum(size, float(self._info.smallest_subnormal))
        return np.where((size > 0) & (size < self._info.tiny), flushed, error)

    def _reduction_error(self, node: Node, args: list[_Bounded], value: Any) -> Any:
        (operand, radius), rest = args[0], [arg.value for arg in args[1:]]
        eps = float(self._info.eps)
        if node.op in (Op.SUM, Op.MEAN):
            error = self._apply(node, [radius + _SUM_ULPS * eps * np.abs(operand), *rest])
            return np.where(np.isfinite(value), error, 0.0)
        middle = np.abs(operand) if node.op is Op.NORM else operand
        least = 0 if node.op is Op.NORM else -np.inf
        ends = np.maximum(middle - radius, least), middle + radius
        error = np.maximum(*(_gap(self._apply(node, [end, *rest]), value) for end in ends))
        if node.op is not Op.NORM:
            return error
        size = np.where(np.isfinite(value), value, 0.0)
        root = (
            1 / min(abs(rest[2]), 1) if rest[2] else 0
        )  # a root below 1 magnifies the sum's error
        underflow = np.where(size > 0, float(self._info.smallest_subnormal), 0.0)
        return error + _SUM_ULPS * eps * root * size + underflow


def _ends(middle: Any, radius: Any, is_condition: bool) -> tuple[Any, Any]:
    if is_condition:
        return middle, np.logical_xor(middle, radius > 0)
    return middle - radius, middle + radius


def _gap(other: Any, value: Any) -> Any:
    """An infinity that can turn into something else is infinitely uncertain."""
    gap = np.abs(np.asarray(other, np.float64) - value)
    changed = np.where(np.isinf(value) & (other != value), np.inf, 0.0)
    return np.where(np.isnan(gap), changed, gap)
