"""The larger of two tensors, which broadcast."""

import tilewright as tw
from tilewright import lang


@tw.operator
def maximum(x1, x2):
    return lang.maximum(x1, x2)
