"""Each token's k likeliest experts, their probabilities, and a row number for each choice."""

import math

import tilewright as tw
from tilewright import lang


@tw.operator(outputs=("y", "expert_idx", "row_idx"))
def moe_gating_top_k_softmax(x, finished=None, *, k=1):
    logits, experts = lang.topk(x, k)  # softmax keeps the order, so only k of it are needed
    peak = lang.max(x, -1, True)
    y = lang.exp(logits - peak) / lang.sum(lang.exp(x - peak), -1, True)
    if finished is not None:
        experts = lang.where(finished[..., None], x.shape[-1], experts)
    tokens = math.prod(x.shape[:-1])
    rows = lang.reshape(lang.arange(tokens), (*x.shape[:-1], 1)) + lang.arange(k) * tokens
    return y, lang.cast(experts, "int32"), lang.cast(rows, "int32")
