"""The axes in another order."""

import tilewright as tw
from tilewright import lang


@tw.operator
def transpose(x, *, perm):
    return lang.permute(x, perm)
