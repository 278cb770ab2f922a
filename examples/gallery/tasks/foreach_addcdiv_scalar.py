"""x1 + scalar * x2 / x3 for each position of three lists, as an optimiser's step needs it."""

import tilewright as tw


def addcdiv_scalar(x1, x2, x3, *, scalar):
    return x1 + x2 / x3 * scalar


foreach_addcdiv_scalar = tw.foreach(addcdiv_scalar)
