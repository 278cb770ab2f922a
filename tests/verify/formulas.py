"""Ordinary formulas, all of them right."""

import tilewright as tw
from tilewright import lang


@tw.operator
def layer_norm(x, weight, bias, *, eps=1e-5):
    centred = x - lang.mean(x, -1, keepdim=True)
    variance = lang.mean(centred**2, -1, keepdim=True)
    return centred * lang.rsqrt(variance + eps) * weight + bias


@tw.operator
def cosine(a, b):
    return lang.sum(a * b, -1) / (lang.norm(a, 2, -1) * lang.norm(b, 2, -1))


@tw.operator
def log_softmax(x):
    shifted = x - lang.max(x, -1, True)
    return shifted - lang.log(lang.sum(lang.exp(shifted), -1, True))


@tw.operator
def variance(x):
    return lang.mean((x - lang.mean(x, -1, True)) ** 2, -1)


@tw.operator
def gelu(x):
    return 0.5 * x * (1 + lang.erf(x * 0.5**0.5))


ALL = layer_norm, cosine, log_softmax, variance, gelu
