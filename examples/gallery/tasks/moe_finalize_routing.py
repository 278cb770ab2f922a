"""Each token's weighted sum of its experts' rows, plus residuals. A row of -1 was dropped.

`routes` lists the rows choice by choice in modes 0 and 1, and token by token in modes 2 and 3.
"""

import tilewright as tw
from tilewright import lang


@tw.operator
def moe_finalize_routing(
    rows, routes, skip1=None, skip2=None, bias=None, scales=None, experts=None, *, drop_pad_mode=0
):
    lang.require(drop_pad_mode in (0, 1, 2, 3), "pass a mode from 0 to 3")
    choices = 1 if scales is None else scales.shape[1]
    if drop_pad_mode < 2:
        routes = lang.transpose(lang.reshape(routes, (choices, -1)), 0, 1)
    else:
        routes = lang.reshape(routes, (-1, choices))
    terms = lang.flatten(rows, 0, -2)[routes]
    terms = terms if bias is None or experts is None else terms + bias[experts]
    terms = lang.where(routes[..., None] == -1, 0, terms)
    y = lang.sum(terms if scales is None else terms * scales[..., None], 1)
    return lang.cast(sum((skip for skip in (skip1, skip2) if skip is not None), y), rows.dtype)
