"""One step of AdamW. Results that have the names of inputs are written in place."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("weight", "m", "v"))
def adamw(weight, m, v, grad, *, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8, decay=0.01, step=1):
    m = beta1 * m + (1 - beta1) * grad
    v = beta2 * v + (1 - beta2) * grad * grad
    update = m / (1 - beta1**step) / (lang.sqrt(v / (1 - beta2**step)) + eps)
    return weight * (1 - lr * decay) - lr * update, m, v
