"""Rotary position embedding: each pair of features is turned by its position's angle.

Layout 0 is (batch, position, head, feature), and 1 is (batch, head, position, feature). `cos` and
`sin` have one value for each position and pair, and may have a batch axis.
"""

import tilewright as tw
from tilewright import lang

SHAPES = (2, 5, 3, 8), (2, 5, 3, 8), (5, 4), (5, 4)
EXAMPLES = [SHAPES, [*SHAPES, {"rotaryMode": "interleaved"}]]


def rotate(x, cos, sin, mode):
    if mode == "half":
        a, b = lang.chunk(x, 2, -1)
        return lang.cat([a * cos - b * sin, b * cos + a * sin], -1)
    a, b = x[..., ::2], x[..., 1::2]
    return lang.flatten(lang.stack([a * cos - b * sin, b * cos + a * sin], -1), -2)


@tw.operator(outputs=("query_out", "key_out"), examples=EXAMPLES)
def apply_rotary_pos_emb(query, key, cos, sin, *, layout=0, rotaryMode="half"):
    lang.require(layout in (0, 1), "pass layout 0 or 1")
    lang.require(rotaryMode in ("half", "interleaved"), 'pass "half" or "interleaved"')
    cos, sin = (lang.unsqueeze(each, -3 if layout else -2) for each in (cos, sin))
    return rotate(query, cos, sin, rotaryMode), rotate(key, cos, sin, rotaryMode)
