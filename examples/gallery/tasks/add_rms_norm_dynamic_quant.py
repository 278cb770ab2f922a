"""A residual sum, its RMS norm, and that norm in int8 with a scale for each row."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("y", "total", "scale"))
def add_rms_norm_dynamic_quant(x1, x2, gamma, *, epsilon=1e-6):
    total = x1 + x2
    normed = total * lang.rsqrt(lang.mean(total * total, -1, True) + epsilon) * gamma

    def scale(keepdim):
        return lang.maximum(lang.max(abs(normed), -1, keepdim), 1e-12) / 127

    y = lang.cast(lang.round(normed / scale(True)), "int8")
    return y, lang.cast(total, x1.dtype), lang.cast(scale(False), "float32")
