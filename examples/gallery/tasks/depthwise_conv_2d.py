"""A convolution with one filter for each channel: a weighted sum of shifted views of the image."""

import tilewright as tw
from tilewright import lang

WINDOW = {"kernelSize": (3, 2), "stride": (2, 1), "padding": (1, 2), "dilation": (1, 3)}
EXAMPLES = [[(5, 4, 7, 9), (4, 3, 2), (4,), {**WINDOW, "groups": 4}]]


def shifted(x, axis, taps, stride, dilation):
    """For each tap of the filter, the elements that it meets along an axis."""
    windows = lang.unfold(x, axis, (taps - 1) * dilation + 1, stride)
    return [windows[..., tap * dilation] for tap in range(taps)]


@tw.operator(examples=EXAMPLES)
def depthwise_conv_2d(x, weight, bias, *, kernelSize, stride, padding, dilation, groups):
    lang.require((groups == x.shape[1]) & (groups == weight.shape[0]), "pass a group per channel")
    for axis in 0, 1:
        lang.require(weight.shape[axis + 1] == kernelSize[axis], "pass the weight's kernelSize")
    x = lang.pad(x, (padding[1], padding[1], padding[0], padding[0]))
    first, *others = (
        image * weight[:, i, j, None, None]
        for i, rows in enumerate(shifted(x, 2, kernelSize[0], stride[0], dilation[0]))
        for j, image in enumerate(shifted(rows, 3, kernelSize[1], stride[1], dilation[1]))
    )
    return sum(others, first) + bias[:, None, None]
