"""Engram's gate, and the short causal convolution after it, on (batch, time, stream, feature).

`conv_state` has the steps before this call, as (batch, stream * feature, time).
"""

import tilewright as tw
from tilewright import lang

SIZES = {"hc_mult": 2, "hidden_size": 8, "kernel_size": 3, "dilation": 2}
EXAMPLES = [[*[(6, 5, 2, 8)] * 2, (6, 5, 8), *[(2, 8)] * 3, (16, 1, 3), (6, 16, 4), SIZES]]


@tw.operator(outputs=("output", "conv_state_out"), examples=EXAMPLES)
def engram_gate_fusion(
    keys, hidden_states, value, norm1_weight, norm2_weight, conv_norm_weight, conv_weight,
    conv_state=None, *, hc_mult=4, hidden_size=1024, kernel_size=4, dilation=3, norm_eps=1e-5,
):  # fmt: skip
    def normed(x, weight):
        return x * lang.rsqrt(lang.mean(x * x, -1, True) + norm_eps) * weight

    score = lang.sum(normed(keys, norm1_weight) * normed(hidden_states, norm2_weight), -1, True)
    score = score * lang.rsqrt(hidden_size)
    gate = lang.sigmoid(lang.sign(score) * lang.sqrt(lang.maximum(abs(score), 1e-6)))
    gated = gate * value[:, :, None]

    (batch, steps), streams = keys.shape[:2], (hc_mult, hidden_size)
    past = (kernel_size - 1) * dilation
    if conv_state is None:
        before = lang.zeros(batch, past, *streams)
    else:
        before = lang.permute(lang.reshape(conv_state, (batch, *streams, past)), 0, 3, 1, 2)
    history = lang.cat([before, normed(gated, conv_norm_weight)], 1)
    taps = lang.reshape(conv_weight, (*streams, kernel_size))
    y = sum(history[:, k * dilation :][:, :steps] * taps[..., k] for k in range(kernel_size))
    state = lang.transpose(lang.flatten(history[:, steps:], 2), 1, 2)
    return lang.cast(gated + y * lang.sigmoid(y), keys.dtype), lang.cast(state, keys.dtype)
