"""The weights after one step of AdamW. The new moments are not kept."""

import tilewright as tw
from tilewright import lang


def average(old, new, beta, step):
    """With its bias corrected. In float32, 1 - 0.999 would have only 4 good digits."""
    wide = lang.cast(beta, "float64")
    share, gain = (lang.cast(each, "float32") for each in (1 - wide, 1 / (1 - wide**step)))
    return (beta * old + share * new) * gain


@tw.operator
def apply_adam_w(
    var, grad, m, v, *, lr, beta1, beta2, weight_decay, epsilon=1e-8, step=1, maximize=False
):
    m, v = average(m, grad, beta1, step), average(v, grad * grad, beta2, step)
    update = m / (lang.sqrt(v) + epsilon) + weight_decay * var
    return var + lang.where(maximize, lr, -lr) * update
