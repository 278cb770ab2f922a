"""base ** (x * scale + shift). A base that is not positive stands for e."""

import tilewright as tw
from tilewright import lang


@tw.operator
def exp(x, *, base=-1.0, scale=1.0, shift=0.0):
    return lang.exp((x * scale + shift) * lang.where(base > 0, lang.log(base), 1.0))
