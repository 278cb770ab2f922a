"""Cross entropy of logits, whose classes lie along axis 1, against labels or probabilities."""

import math

import tilewright as tw
from tilewright import lang


@tw.operator(outputs="loss")
def cross_entropy_loss(x, target, *, reduction="mean", ignore_index=-100):
    lang.require(reduction in ("none", "sum", "mean"), 'pass "none", "sum" or "mean"')
    peak = lang.max(x, 1, True)
    log_total = lang.log(lang.sum(lang.exp(x - peak), 1, True))
    if target.ndim == x.ndim:
        loss = lang.sum(target * (peak - x + log_total), 1)
        count = math.prod(loss.shape)
    else:
        kept = target != ignore_index
        chosen = lang.gather(x, 1, lang.where(kept, target, 0)[:, None])
        loss = lang.where(kept, (peak - chosen + log_total)[:, 0], 0)
        count = lang.sum(lang.cast(kept, "float32"))
    if reduction != "none":
        loss = lang.sum(loss) / (count if reduction == "mean" else 1)
    return lang.cast(loss, x.dtype)
