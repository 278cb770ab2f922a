"""Intervals through views, indexing, scans and sorts.

What moves values moves both ends alike. An index that comes from floats is right if it is right for
some values within their intervals, so it is uncertain only where two of those overlap.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewright.ir.movement_meanings import Move, narrow
from tilewright.ir.nodes import INDEX_RESULTS, Node, Op
from tilewright.verify.judge.intervals import Interval, stretched

Apply = Callable[[list[Any]], Any]


def image(node: Node, apply: Apply, args: Sequence[Interval], value: Any) -> Interval:
    """`apply` gives the node's meaning, and `value` is that at the arguments' exact values."""
    if all(arg.is_point for arg in args):
        return Interval.point(value)
    if node.op in INDEX_RESULTS:
        return _indices(node, args[0], value)
    if node.op is Op.GATHER:
        return _gathered(node, apply, args[0], args[1], value)
    count = len(node.operands) - (node.op is Op.SCATTER)
    tensors, rest = args[:count], [each.low for each in args[count:]]
    if node.op is Op.SCATTER and not args[2].is_point:
        return _anything_in_lines(node.value, args[2], apply, tensors, value)
    if node.op is Op.SCATTER and node.value.option == "prod":
        spread = apply([*(each.magnitude for each in tensors), *rest]) - np.abs(value)
        low, high = value - 2 * np.nan_to_num(spread), value + 2 * np.nan_to_num(spread)
    else:
        low, high = (apply([*(each[end] for each in tensors), *rest]) for end in (0, 1))
    if low.dtype.kind != "f":
        return Interval(low, high)
    marks = (np.where(each.may_be_nan, np.nan, np.zeros_like(each.low)) for each in tensors)
    may_be_nan = np.isnan(apply([*marks, *rest])) | np.isnan(low) | np.isnan(high)
    return Interval(np.fmin(low, value), np.fmax(high, value), may_be_nan)


def _gathered(node: Node, apply: Apply, x: Interval, index: Interval, value: Any) -> Interval:
    axis, order = node.value.axis, node.args[1]
    flags = np.broadcast_to(x.may_be_nan, np.shape(x.low))
    if order.op in INDEX_RESULTS and order.args[0] is node.args[0] and order.value.axis == axis:
        # Sorted values and running extremes move little, even where their indices may swap.
        meaning, count = order.op.row.meaning, [value.shape[axis]] * (order.op is Op.ARGSORT)
        assert meaning is not None
        low, high = (apply([end, meaning(order.value, end, *count)]) for end in x[:2])
        return Interval(np.fmin(low, value), np.fmax(high, value), flags.any(axis, keepdims=True))
    last = np.shape(x.low)[axis] - 1
    ends = [np.clip(end, 0, last) for end in index[:2]]
    lows, highs, nans = ([apply([part, at]) for at in ends] for part in (x.low, x.high, flags))
    low, high = np.fmin(*lows), np.fmax(*highs)
    if np.any(is_wide := ends[1] - ends[0] > 1):
        first = np.zeros_like(ends[0])
        low = np.where(is_wide, apply([np.fmin.reduce(x.low, axis, keepdims=True), first]), low)
        high = np.where(is_wide, apply([np.fmax.reduce(x.high, axis, keepdims=True), first]), high)
    return Interval(low, high, nans[0] | nans[1])


def _anything_in_lines(
    move: Move, index: Interval, apply: Apply, tensors: Sequence[Interval], value: Any
) -> Interval:
    """A scatter may give anything along a line that has an uncertain index."""
    at = np.clip(index.low, 0, value.shape[move.axis] - 1)
    low, high = (apply([*(each[end] for each in tensors), at]) for end in (0, 1))
    lines = np.any(index.low != index.high, move.axis, keepdims=True)
    margins = [
        (0, (n - m) * (a != move.axis))
        for a, (n, m) in enumerate(zip(value.shape, lines.shape, strict=True))
    ]
    is_float = value.dtype.kind == "f"
    ends = (-np.inf, np.inf) if is_float else (np.iinfo(value.dtype).min, np.iinfo(value.dtype).max)
    found = Interval(np.fmin(low, high), np.fmax(low, high), np.isnan(value))
    return stretched(found, np.pad(lines, margins), *ends)


def _indices(node: Node, x: Interval, value: Any) -> Interval:
    axis, length = node.value.axis, np.shape(x.low)[node.value.axis]
    low, high = np.asarray(x.low, np.float64), np.asarray(x.high, np.float64)
    may_be_nan = np.any(x.may_be_nan & ~np.isnan(low), axis, keepdims=True)
    if node.op in (Op.ARGMIN, Op.CUMARGMIN) or (node.op is Op.ARGSORT and not node.value.option):
        low, high = -high, -low  # from here on the largest comes first
    if node.op is Op.ARGSORT:
        # Negated twice, NaN would move to the other end, so it is placed by hand.
        nan_place = np.inf if node.value.option else -np.inf
        low, high = (-np.sort(-np.where(np.isnan(e), nan_place, e), axis) for e in (low, high))
        meets = _overlap(_shifted(low, axis), _shifted(high, axis), low, high)
        uncertain = narrow(node.value, meets | np.roll(meets, -1, axis), 0, value.shape[axis], 1)
    elif node.op in (Op.ARGMAX, Op.ARGMIN):
        best_low, best_high = (np.take_along_axis(end, value, axis) for end in (low, high))
        uncertain = _overlap(best_low, best_high, low, high).any(axis, keepdims=True)
        uncertain &= (high >= low.max(axis, keepdims=True)).sum(axis, keepdims=True) > 1
    else:
        best_low, best_high = (_shifted(np.maximum.accumulate(e, axis), axis) for e in (low, high))
        positions: Any = np.indices(low.shape, sparse=True)[axis]
        close, clear = _overlap(best_low, best_high, low, high), low > best_high
        last_close, last_clear = (
            np.maximum.accumulate(positions * e, axis) for e in (close, clear)
        )
        uncertain = last_close > last_clear
    return stretched(Interval(value, value.copy()), uncertain | may_be_nan, 0, length - 1)


def _shifted(x: Any, axis: int) -> Any:
    """Each element's predecessor along the axis. The first has NaN, which overlaps nothing."""
    found = np.roll(x, 1, axis)
    found[(slice(None),) * axis + (slice(1),)] = np.nan
    return found


def _overlap(low: Any, high: Any, other_low: Any, other_high: Any) -> Any:
    """Two equal points do not: their order is settled by the rule for ties."""
    return (low <= other_high) & (other_low <= high) & ((low < high) | (other_low < other_high))
