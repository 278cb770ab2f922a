"""Means over boxes that cover a volume (n, c, d, h, w), taken one axis at a time."""

import tilewright as tw
from tilewright import lang


def pooled(x, axis, count):
    size = x.shape[axis]
    if size % count == 0:
        return lang.mean(lang.unflatten(x, axis, (count, size // count)), axis + 1)
    # The windows differ in length. Each is read at the greatest length, and the excess is masked.
    i = lang.arange(count)[:, None]
    start, end = i * size // count, ((i + 1) * size + count - 1) // count
    at = start + lang.arange((size + 2 * count - 2) // count)
    windows = x[(slice(None),) * axis + (lang.minimum(at, size - 1),)]
    trailing = (..., *[None] * (4 - axis))
    kept = lang.where((at < end)[trailing], windows, 0)
    return lang.sum(kept, axis + 1) / (end - start)[:, 0][trailing]


@tw.operator(examples=[[(2, 3, 4, 7, 5), {"output_size": (2, 3, 8)}]])
def adaptive_avg_pool_3d(x, *, output_size):
    lang.require_rank(x, 5)
    for axis, count in zip((2, 3, 4), output_size, strict=True):
        x = pooled(x, axis, count)
    return x
