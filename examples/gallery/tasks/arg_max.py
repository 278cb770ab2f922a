"""The position of the largest element along an axis: the first of equals."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs="indices")
def arg_max(x, *, dim, keepdim=False):
    return lang.argmax(x, dim, keepdim)
