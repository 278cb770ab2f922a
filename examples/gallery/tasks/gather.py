"""Elements picked along an axis. For dim=0: y[i, j] = x[index[i, j], j]."""

import tilewright as tw
from tilewright import lang


@tw.operator
def gather(x, index, *, dim=0):
    return lang.gather(x, dim, index)
