"""Grey-scale dilation of images (n, h, w, c): the largest sum of a filter and a window."""

import functools
import math

import tilewright as tw
from tilewright import lang


def shifted(x, axis, taps, stride, rate):
    """For each tap of the filter, the elements that it meets along an axis."""
    windows = lang.unfold(x, axis, (taps - 1) * rate + 1, stride)
    return [windows[..., tap * rate] for tap in range(taps)]


def margins(size, taps, stride, rate):
    """Before and after an axis, so that a window starts at every stride."""
    needed = lang.maximum((size - 1) // stride * stride + (taps - 1) * rate + 1 - size, 0)
    return needed // 2, needed - needed // 2


@tw.operator(examples=[[(5, 4, 7, 9), (2, 3, 9), {"strides": (1, 1, 2, 1), "rates": (1, 2, 1, 1)}]])
def dilation_2d(
    x, filter, *, strides, rates,
    padding_mode="SAME", pads=(0, 0, 0, 0), ceil_mode=False, data_format="NHWC",
):  # fmt: skip
    lang.require(data_format == "NHWC", 'pass "NHWC"')
    lang.require(padding_mode == "SAME" or not ceil_mode, 'ceil_mode needs padding_mode="SAME"')
    down, across = ((int(filter.shape[a - 1]), strides[a], rates[a]) for a in (1, 2))
    if padding_mode == "SAME":
        pads = *margins(x.shape[1], *down), *margins(x.shape[2], *across)
    x = lang.pad(x, (0, 0, *pads[2:], *pads[:2]), value=-math.inf)
    sums = [
        image + filter[i, j]
        for i, rows in enumerate(shifted(x, 1, *down))
        for j, image in enumerate(shifted(rows, 2, *across))
    ]
    return functools.reduce(lang.maximum, sums)
