"""The norm of each tensor of a list, as gradient clipping needs it. `scalar` is the order."""

import tilewright as tw
from tilewright import lang


def norm(x, *, scalar=2.0):
    return lang.norm(x, scalar)


foreach_norm = tw.foreach(norm)
