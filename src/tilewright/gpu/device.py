"""Triton functions that generated kernels call. A fold goes from shape [G, N] to [G, 1]."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def divide(a, b):
    """Correctly rounded, so that x / x is 1; Triton's float32 `/` is approximate."""
    if a.dtype == tl.float32:
        a, b = tl.broadcast(a, b)
        return tl.div_rn(a, b)
    else:
        return a / b


@triton.jit
def sqrt(x):
    if x.dtype == tl.float32:
        return tl.sqrt_rn(x)
    else:
        return tl.sqrt(x)


@triton.jit
def power(x, y):
    x, y = tl.broadcast(x, y)
    return libdevice.pow(x, y)


@triton.jit
def fmod(x, y):
    x, y = tl.broadcast(x, y)
    return libdevice.fmod(x, y)


@triton.jit
def gcd(a, b, UNSIGNED: tl.constexpr):
    """Euclid's algorithm on the magnitudes. All lanes step until the last has finished."""
    a = a + tl.zeros((1,), a.dtype)  # a number has no axis to reduce over
    larger, rest = tl.broadcast(tl.abs(a).to(UNSIGNED), tl.abs(b).to(UNSIGNED))
    while tl.max((rest != 0).to(tl.int32)) > 0:
        divisor = tl.where(rest == 0, 1, rest).to(UNSIGNED)
        larger, rest = tl.where(rest == 0, larger, rest), larger % divisor
    return larger.to(a.dtype)


@triton.jit
def to_integer(x, lowest, past_highest, highest):
    """Truncated and saturated, with 0 for NaN. The first two bounds are floats like `x`."""
    inside = tl.where(x < past_highest, tl.where(x < lowest, lowest, x), 0.0)
    return tl.where(x >= past_highest, highest, inside.to(highest.dtype))


@triton.jit
def maximum(a, b):
    return tl.where((a > b) | (a != a), a, b)


@triton.jit
def minimum(a, b):
    return tl.where((a < b) | (a != a), a, b)


@triton.jit
def add(a, b):
    return a + b


@triton.jit
def mul(a, b):
    return a * b


@triton.jit
def fold_add(x):
    return tl.sum(x, 1, keep_dims=True)


@triton.jit
def fold_mul(x):
    return tl.reduce(x, 1, mul, keep_dims=True)


@triton.jit
def fold_maximum(x):
    """`tl.max` passes over NaN, so any NaN is added in afterwards."""
    if x.dtype.is_floating():
        top = tl.max(tl.where(x != x, -float("inf"), x), 1, keep_dims=True)
        nans = fold_add(tl.where(x != x, x, 0.0))
        return tl.where(nans != nans, nans, top)
    else:
        return tl.max(x, 1, keep_dims=True)


@triton.jit
def fold_minimum(x):
    if x.dtype.is_floating():
        return fold_maximum(x * -1.0) * -1.0
    else:
        return tl.min(x, 1, keep_dims=True)


@triton.jit
def to_word(total):
    """Partial results of every dtype wait in one int64 tensor. A float64 goes by its bits."""
    if total.dtype.is_floating():
        return total.to(tl.int64, bitcast=True)
    else:
        return total.to(tl.int64)


@triton.jit
def from_word(word, DTYPE: tl.constexpr):
    if tl.float64 == DTYPE:
        return word.to(DTYPE, bitcast=True)
    else:
        return word.to(DTYPE)
