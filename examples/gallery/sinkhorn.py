"""Sinkhorn normalisation. Python loops over the count, so each count has its own kernel."""

import tilewright as tw
from tilewright import lang


@tw.operator
def sinkhorn(logits, *, iterations=5, eps=1e-6):
    x = lang.exp(logits - lang.max(logits, -1, True))
    for _ in range(iterations):
        x = x / (lang.sum(x, -1, True) + eps)
        x = x / (lang.sum(x, -2, True) + eps)
    return x
