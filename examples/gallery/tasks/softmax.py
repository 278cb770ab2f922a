"""Softmax along any axis."""

import tilewright as tw
from tilewright import lang


@tw.operator
def softmax(x, *, dim=-1):
    e = lang.exp(x - lang.max(x, dim, True))
    return e / lang.sum(e, dim, True)
