"""Images (n, c, h, w) resized bilinearly: down the columns, and then along the rows."""

import tilewright as tw
from tilewright import lang

EXAMPLES = [[(2, 4, 7, 9), to] for to in ({"output_size": (3, 20)}, {"scale_factor": (0.5, 1.5)})]


def resized(x, axis, length, factor, align_corners):
    size = x.shape[axis]
    length = lang.cast(size * factor, "int64") if length is None else length
    # A position in the source is kept as a fraction, since float32 would lose its last digits.
    i, (old, new) = lang.arange(length), (size, length) if factor is None else (1, factor)
    if align_corners:
        numerator, denominator = i * (size - 1), lang.maximum(length - 1, 1)
    else:
        numerator, denominator = lang.maximum((2 * i + 1) * old - new, 0), 2 * new
    below = lang.cast(numerator // denominator, "int32")
    share = lang.reshape(numerator % denominator / denominator, [-1] + [1] * (3 - axis))
    low, high = (lang.index_select(x, axis, lang.minimum(below + n, size - 1)) for n in (0, 1))
    return low * (1 - share) + high * share


@tw.operator(examples=EXAMPLES)
def resize_bilinear(x, *, output_size=None, align_corners=False, scale_factor=None):
    lang.require((output_size is None) != (scale_factor is None), "pass a size or a factor")
    lang.require_rank(x, 4)
    lengths, factors = output_size or (None, None), scale_factor or (None, None)
    y = x
    for axis, length, factor in zip((2, 3), lengths, factors, strict=True):
        y = resized(y, axis, length, factor, align_corners)
    return y
