"""The p-norm of each tensor of a list, as gradient clipping needs it."""

import tilewright as tw
from tilewright import lang


def norm(x, *, p=2.0):
    return lang.norm(x, p)


foreach_norm = tw.foreach(norm)
