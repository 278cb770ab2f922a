"""SwiGLU: one half of an axis gates the other. The halves are views, so it is one pass."""

import tilewright as tw
from tilewright import lang


@tw.operator
def swi_glu(x, *, dim=-1):
    lang.require(x.shape[dim] % 2 == 0, "pass an even size along dim")
    gate, value = lang.chunk(x, 2, dim)
    return gate * lang.sigmoid(gate) * value
