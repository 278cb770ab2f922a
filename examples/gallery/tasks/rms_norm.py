"""RMS norm over the last axis."""

import tilewright as tw
from tilewright import lang


@tw.operator
def rms_norm(x, gamma, *, epsilon=1e-6):
    return x * lang.rsqrt(lang.mean(x * x, -1, True) + epsilon) * gamma
