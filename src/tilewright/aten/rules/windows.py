"""Sliding windows: depthwise convolution, pooling and im2col.

A window's taps are shifted views of the padded input, so a convolution is one elementwise pass.
"""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import rule
from tilewright.aten.rules.views import along, laid_along
from tilewright.errors import FormulaError
from tilewright.lang.expr import Expr

_MAX_TAPS = 49  # a larger window is reduced in a loop, and not written out


def _each_axis(values: Any, count: int) -> list[Any]:
    """A setting for each of `count` axes. ATen lets one value stand for all."""
    listed = list(values) if isinstance(values, list | tuple) else [values]
    return listed * count if len(listed) == 1 else listed


def _padded(x: Expr, margins: Sequence[tuple[Any, Any]], value: float = 0) -> Expr:
    return lang.pad(x, [amount for pair in reversed(margins) for amount in pair], value=value)


def _windows(x: Expr, kernel: Sequence[Any], stride: Any, dilation: Any) -> Expr:
    """The last axes count the windows, and as many new ones run within each."""
    count = len(kernel)
    steps = zip(kernel, _each_axis(stride, count), _each_axis(dilation, count), strict=True)
    for axis, (taps, step, gap) in enumerate(steps, x.ndim - count):
        x = lang.unfold(x, axis, (taps - 1) * gap + 1, step)[..., ::gap]
    return x


def _combined(how: str, windows: Expr, kernel: Sequence[Any], weight: Expr | None = None) -> Expr:
    """The "sum" or the "max" of each window. `weight` broadcasts against the windows."""
    if math.prod(map(int, kernel)) > _MAX_TAPS:
        terms = windows if weight is None else windows * weight
        return (lang.sum if how == "sum" else lang.max)(terms, list(range(-len(kernel), 0)))
    keys = [(..., *tap) for tap in itertools.product(*map(range, kernel))]
    taps = [windows[key] if weight is None else windows[key] * weight[key] for key in keys]
    found: Expr = functools.reduce(operator.add if how == "sum" else lang.maximum, taps)
    return found


@rule("conv1d conv2d conv3d")
def depthwise(
    x: Expr, weight: Expr, bias: Any, stride: Any, padding: Any, dilation: Any, groups: Any
) -> Expr:
    filters, per_group, *kernel = weight.shape
    count = len(kernel)
    if per_group != 1:
        raise FormulaError(
            "Tilewright has no aten.convolution that sums over channels",
            "only a depthwise one, with a group for each channel, needs no matrix unit",
        )
    channels = x.shape[-count - 1]
    lang.require(groups == channels, "pass as many groups as there are channels")
    if isinstance(padding, str):
        reaches = [
            (n - 1) * gap for n, gap in zip(kernel, _each_axis(dilation, count), strict=True)
        ]
        margins = [(n // 2, n - n // 2) if padding == "same" else (0, 0) for n in reaches]
    else:
        margins = [(n, n) for n in _each_axis(padding, count)]
    x = _padded(x, margins)
    if filters != channels:
        x = lang.index_select(x, -count - 1, lang.arange(filters) // (filters // channels))
    weight = lang.reshape(weight, (filters, *[1] * count, *kernel))
    y = _combined("sum", _windows(x, kernel, stride, dilation), kernel, weight)
    return y if bias is None else y + laid_along(bias, 0, count + 1)


@rule("convolution")
def convolution(x: Expr, *rest: Any) -> Any:
    *options, transposed, _output_padding, groups = rest
    return NotImplemented if transposed else depthwise(x, *[*options, groups])


@rule("im2col")
def im2col(x: Expr, kernel: Any, dilation: Any, padding: Any, stride: Any) -> Expr:
    padded = _padded(x, [(n, n) for n in _each_axis(padding, 2)])
    windows = _windows(padded, _each_axis(kernel, 2), stride, dilation)
    taps_first = lang.permute(windows, *range(x.ndim - 2), -2, -1, -4, -3)
    sizes = taps_first.shape
    return lang.reshape(taps_first, (*sizes[:-5], math.prod(sizes[-5:-2]), math.prod(sizes[-2:])))


def _overhang(size: Expr, span: Any, step: Any, margin: Any) -> Any:
    """How far `ceil_mode` lets the last window pass the padding. It must start before that."""
    last = (size + 2 * margin - span + step - 1) // step * step
    last = lang.where(last >= size + margin, last - step, last)
    return lang.maximum(last + span - size - 2 * margin, 0)


def _pools(count: int) -> None:
    """Enter the rules for pooling over the last `count` axes."""

    def geometry(x: Expr, kernel: Any, stride: Any, padding: Any, gaps: Any, ceil: Any) -> Any:
        """For each axis: the window's length, its step, and the padding at both ends."""
        kernel, stride, padding, gaps = (
            _each_axis(each, count) for each in (kernel, stride or kernel, padding, gaps)
        )
        margins = []
        axes = zip(x.shape[-count:], kernel, stride, padding, gaps, strict=True)
        for size, taps, step, margin, gap in axes:
            more = _overhang(size, (taps - 1) * gap + 1, step, margin) if ceil else 0
            margins.append((margin, margin + more))
        return kernel, stride, margins

    @rule(f"max_pool{count}d")
    def max_pool(x: Expr, kernel: Any, stride: Any, padding: Any, gaps: Any, ceil: bool) -> Expr:
        kernel, stride, margins = geometry(x, kernel, stride, padding, gaps, ceil)
        return _combined(
            "max", _windows(_padded(x, margins, -math.inf), kernel, stride, gaps), kernel
        )

    @rule(f"avg_pool{count}d")
    def avg_pool(x: Expr, *options: Any) -> Expr:
        kernel, stride, padding, ceil, counts_padding, divisor = (*options, None)[:6]
        kernel, stride, margins = geometry(x, kernel, stride, padding, 1, ceil)
        y = _combined("sum", _windows(_padded(x, margins), kernel, stride, 1), kernel)
        if divisor is not None or (counts_padding and not ceil):
            return y / (math.prod(kernel) if divisor is None else divisor)
        # A window at the border has fewer elements that count, so each has its own divisor.
        axes = zip(range(-count, 0), kernel, stride, margins, strict=True)
        for axis, taps, step, (margin, _) in axes:
            counted = margin * counts_padding
            start = lang.arange(y.shape[axis]) * step - margin
            end = lang.minimum(start + taps, x.shape[axis] + counted)
            y = y / laid_along(end - lang.maximum(start, -counted), axis, y.ndim)
        return y

    @rule(f"adaptive_avg_pool{count}d _adaptive_avg_pool{count}d")
    def adaptive_avg_pool(x: Expr, lengths: Any) -> Expr:
        for axis, length in enumerate(_each_axis(lengths, count), x.ndim - count):
            x = _adaptive_means(x, axis, length)
        return x


def _adaptive_means(x: Expr, axis: int, count: Any) -> Expr:
    """Window i runs from floor(i * size / count) to ceil((i + 1) * size / count)."""
    size = x.shape[axis]
    if size % count == 0:
        return lang.mean(lang.unflatten(x, axis, (count, size // count)), axis + 1)
    edges = lang.arange(count + 1) * size
    starts, lengths = edges[:-1] // count, -(-edges[1:] // count) - edges[:-1] // count
    # Each window is read at the greatest length, and its excess is masked.
    steps = lang.arange((size + 2 * count - 2) // count)
    windows = along(x, axis, lang.minimum(starts[:, None] + steps, size - 1))
    inside = (steps < lengths[:, None])[(..., *[None] * (x.ndim - 1 - axis))]
    return lang.sum(lang.where(inside, windows, 0), axis + 1) / laid_along(lengths, axis, x.ndim)


for _count in 1, 2, 3:
    _pools(_count)
