"""The three gradients of layer norm, derived. Two are summed over rows, and one is not."""

import tilewright as tw
from tilewright import lang


@tw.operator
def layer_norm(x, weight, bias, *, eps=1e-5):
    centred = x - lang.mean(x, -1, True)
    return centred * lang.rsqrt(lang.mean(centred * centred, -1, True) + eps) * weight + bias


layer_norm_grad = tw.grad(layer_norm)  # (dy, x, weight, bias) gives (dx, dweight, dbias)
