"""The running minimum along an axis, and where it stands."""

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("values", "indices"))
def cummin(x, *, dim):
    return lang.cummin(x, dim)
