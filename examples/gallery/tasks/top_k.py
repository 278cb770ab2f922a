"""The k largest or smallest elements along an axis, in order, with their positions."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("y", "idx"))
def top_k(x, *, k, dim, largest=True):
    return lang.topk(x, k, dim, largest)
