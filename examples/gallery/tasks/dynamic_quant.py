"""Symmetric int8 quantisation, with a float32 scale for each row."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("y", "scale"))
def dynamic_quant(x):
    def scale(keepdim):
        return lang.maximum(lang.max(abs(x), -1, keepdim), 1e-12) / 127

    return lang.cast(lang.round(x / scale(True)), "int8"), lang.cast(scale(False), "float32")
