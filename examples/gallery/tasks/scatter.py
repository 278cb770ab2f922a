"""A copy of `data` with updates written, or combined, at the indices along an axis."""

import tilewright as tw
from tilewright import lang

COMBINE = {"add": "sum", "multiply": "prod", "amin": "amin", "amax": "amax"}


@tw.operator
def scatter(data, indices, updates, *, dim, reduce=None):
    if reduce is None or reduce == "update":
        return lang.scatter(data, dim, indices, updates)
    return lang.scatter_reduce(data, dim, indices, updates, COMBINE[reduce])
