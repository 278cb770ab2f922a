"""Small matrices made doubly stochastic. Python loops over the count, so each has its kernel."""

import tilewright as tw
from tilewright import lang


@tw.operator
def mhc_sinkhorn(comb, *, iter_step=20, eps=1e-6):
    e = lang.exp(comb - lang.max(comb, -1, True))
    x = e / lang.sum(e, -1, True) + eps
    x = x / (lang.sum(x, -2, True) + eps)
    for _ in range(iter_step - 1):
        x = x / (lang.sum(x, -1, True) + eps)
        x = x / (lang.sum(x, -2, True) + eps)
    return x
