"""Dropout with a given mask, which may be bool or of any other dtype."""

import tilewright as tw
from tilewright import lang


@tw.operator
def masked_scale(x, mask, *, scale=1.0):
    return lang.cast(x * mask * scale, x.dtype)
