"""The weights after one step of AdamW. The new moments are not kept."""

import tilewright as tw
from tilewright import lang


@tw.operator
def apply_adam_w(
    var, grad, m, v, *, lr, beta1, beta2, weight_decay, epsilon=1e-8, step=1, maximize=False
):
    m = (beta1 * m + (1 - beta1) * grad) * (1 / (1 - beta1**step))
    v = (beta2 * v + (1 - beta2) * grad * grad) * (1 / (1 - beta2**step))
    update = m / (lang.sqrt(v) + epsilon) + weight_decay * var
    return var + lang.where(maximize, lr, -lr) * update
