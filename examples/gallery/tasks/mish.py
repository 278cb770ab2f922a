"""x * tanh(log(1 + exp(x))), with one exponential: tanh(log(u)) is (u² - 1) / (u² + 1)."""

import tilewright as tw
from tilewright import lang


@tw.operator
def mish(x):
    e = lang.exp(lang.minimum(x, 20))  # beyond that the quotient is 1
    grown = e * (e + 2)
    return x * (grown / (grown + 2))
