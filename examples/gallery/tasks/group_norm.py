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
    centred = groups - lang.mean(groups, (2, 3), True)
    rstd = lang.rsqrt(lang.mean(centred * centred, (2, 3), True) + epsilon)
    return lang.reshape(centred * rstd * gamma + beta, x.shape)
