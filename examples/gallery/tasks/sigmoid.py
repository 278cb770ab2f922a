"""The logistic function."""

import tilewright as tw
from tilewright import lang


@tw.operator
def sigmoid(x):
    return lang.sigmoid(x)
