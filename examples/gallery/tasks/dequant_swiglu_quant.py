"""SwiGLU between a dequantisation and a quantisation to int8. Each scale is optional."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("y", "scale"))
def dequant_swiglu_quant(
    x, weight_scale=None, activation_scale=None, quant_scale=None, *, activate_left=False
):
    x = lang.cast(x, "float32")
    x = x if weight_scale is None else x * weight_scale
    x = x if activation_scale is None else x * activation_scale[..., None]
    lang.require(x.shape[-1] % 2 == 0, "pass an even size along the last axis")
    left, right = lang.chunk(x, 2, -1)
    gate, value = (left, right) if activate_left else (right, left)
    y = gate * lang.sigmoid(gate) * value
    y = y if quant_scale is None else y * quant_scale
    scale = lang.maximum(lang.max(abs(y), -1, True) / 127, 1e-12)
    return lang.cast(lang.round(y / scale), "int8"), lang.cast(scale[..., 0], "float32")
