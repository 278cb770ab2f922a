"""Symmetric int8 quantisation, with a float32 scale for each row."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("q", "scale"))
def quantise(x):
    scale = lang.max(abs(x), -1, True) / 127
    steps = lang.round(x / scale)  # NaN in a row of zeros, which the cast turns into 0
    return lang.cast(steps, "int8"), lang.cast(scale, "float32")
