"""The greatest common divisor, for any mixture of integer dtypes."""

import tilewright as tw
from tilewright import lang


@tw.operator
def gcd(x1, x2):
    return lang.gcd(x1, x2)
