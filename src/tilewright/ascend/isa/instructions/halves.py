"""Casts between float16 and float32: NumPy's own bits, by table, in under half its time."""

from functools import cache

import numpy as np

from tilewright.ir.dtypes import Array

_LEAST_COUNT = 512  # for fewer elements, NumPy's one call is faster
_BIAS, _LEAST_NORMAL, _LARGEST = 127, -14, 15  # exponents: float32's bias, and float16's range
_DROPPED_BITS = 13  # of float32's 23 bits of fraction, float16 keeps 10


@cache
def _every_half() -> Array:
    return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


@cache
def _rounders() -> Array:
    """For each sign and exponent of float32, an addend whose last place is that of float16.

    Its low bits hold float16's sign and exponent, so those of the sum are the rounded value.
    """
    sign, biased = np.divmod(np.arange(512, dtype=np.int64), 256)
    exponent = np.maximum(biased - _BIAS, _LEAST_NORMAL)
    high = sign << 31 | (exponent + _DROPPED_BITS + _BIAS) << 23
    addends = (high | sign << 15 | (exponent - _LEAST_NORMAL) << 10).astype(np.uint32)
    return np.where(exponent > _LARGEST, np.float32(np.nan), addends.view(np.float32))


def widen(values: Array) -> Array:
    if values.size < _LEAST_COUNT:
        return values.astype(np.float32)
    return _every_half().take(values.view(np.uint16), mode="wrap")


def narrow(values: Array) -> Array:
    """To the nearest float16, ties to even."""
    if values.size >= _LEAST_COUNT:
        sums = _rounders().take(values.view(np.uint32) >> 23, mode="wrap")
        sums += values
        if not np.isnan(sums.max()):
            return sums.view(np.uint32).astype(np.uint16).view(np.float16)
    return values.astype(np.float16)
