"""The axes in another order."""

import tilewright as tw
from tilewright import lang


@tw.operator(examples=[[(2, 4, 7, 9), {"perm": (3, 0, 2, 1)}], [(4, 7, 9), {"perm": (1, 0, 2)}]])
def transpose(x, *, perm):
    return lang.permute(x, perm)
