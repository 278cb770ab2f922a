"""GELU. erfc and sigmoid keep the digits that 1 + erf and 1 + tanh lose for negative x."""

import math

import tilewright as tw
from tilewright import lang


@tw.operator
def gelu(x, *, approximate="none"):
    exact = 0.5 * lang.erfc(x * -math.sqrt(0.5))
    fitted = lang.sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))
    return x * lang.switch(approximate, {"none": exact, "tanh": fitted})
