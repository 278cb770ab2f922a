"""Group norm. The channels are split into groups by a view, so no element is copied."""

import math

import tilewright as tw
from tilewright import lang


@tw.operator
def group_norm(x, gamma, beta, *, num_groups, epsilon=1e-5):
    batch, channels, *rest = x.shape
    by_group = num_groups, channels // num_groups
    groups = lang.reshape(x, (batch, *by_group, math.prod(rest)))
    gamma, beta = (lang.reshape(each, (*by_group, 1)) for each in (gamma, beta))
    mean = lang.mean(groups, (2, 3), True)
    scale = lang.rsqrt(lang.mean((groups - mean) ** 2, (2, 3), True) + epsilon) * gamma
    return lang.reshape(groups * scale + (beta - mean * scale), x.shape)
