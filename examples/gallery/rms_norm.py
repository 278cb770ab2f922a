"""RMS norm: 16-bit activations, a float32 weight, and a second result for the backward pass."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("y", "rstd"))
def rms_norm(x, gamma, bias=None, *, eps=1e-6):
    rstd = lang.rsqrt(lang.mean(x * x, -1, True) + eps)
    y = x * rstd * gamma
    return lang.cast(y if bias is None else y + bias, x.dtype), lang.cast(rstd, "float32")
