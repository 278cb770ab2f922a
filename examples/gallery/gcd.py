"""The greatest common divisor, for any mixture of integer dtypes."""

import tilewright as tw
from tilewright import lang


@tw.operator
def gcd(a, b):
    return lang.gcd(a, b)
