"""The meanings in the op table that NumPy lacks, or defines differently.

Each takes arrays of one dtype. Where C leaves an integer result undefined, these define it, and
every target gives the same value.
"""

import math
from typing import Any

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType

# Ascend's graph operators spell ±inf as the limits of int32.
INFINITE_P = 2147483647.0

erf = np.vectorize(math.erf, otypes=[np.float64])
erfc = np.vectorize(math.erfc, otypes=[np.float64])


def round_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def round_odd(x: Array) -> Array:
    below = np.floor(x)
    return np.where(below == x, x, 2 * np.floor(below / 2) + 1)


def sign(x: Array) -> Array:
    """As in PyTorch, the sign of NaN is 0."""
    return np.subtract(x > 0, x < 0, dtype=x.dtype)


def power(base: Array, exponent: Array) -> Any:
    if dtypes.is_float(base.dtype):
        # np.power takes a square root for 0.5, which differs at -inf.
        return np.float_power(base, exponent)
    # A negative power is truncated towards zero, which leaves only those of 1 and -1.
    reciprocal = np.where((base == 1) | (base == -1), np.power(base, exponent & 1), 0)
    return np.where(exponent < 0, reciprocal, np.power(base, np.maximum(exponent, 0)))


def quotient(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


def cast(x: Array, dtype: DType) -> Array:
    """Integers wrap. A float is truncated and saturates, and NaN gives 0, as on the AI Core."""
    if not dtypes.is_float(x.dtype) or dtypes.is_float(dtype) or dtype == dtypes.bool_:
        return x.astype(dtype)
    low, high = dtypes.limits(dtype)
    x = x.astype(np.float64)
    too_large = x >= high + 1.0  # the largest int64 is no float, but the next integer is
    inside = np.where(too_large | np.isnan(x), 0, np.maximum(x, low)).astype(dtype)
    return np.where(too_large, dtype.type(high), inside)


# Reductions take a tuple of axes, and keep them.


def count(x: Array, axes: tuple[int, ...]) -> Any:
    return np.sum(np.broadcast_to(1.0, x.shape), axes, keepdims=True)


def mean(x: Array, axes: tuple[int, ...]) -> Any:
    return x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def variance(x: Array, axes: tuple[int, ...], correction: float) -> Any:
    squares = np.sum((x - mean(x, axes)) ** 2, axes, keepdims=True)
    return squares / np.maximum(count(x, axes) - correction, 0)


def logsumexp(x: Array, axes: tuple[int, ...]) -> Any:
    top = x.max(axes, keepdims=True, initial=-math.inf)
    shift = np.where(np.isinf(top), 0, top)
    return np.log(np.exp(x - shift).sum(axes, keepdims=True)) + shift


def canonical_p(p: float) -> float:
    return math.copysign(math.inf, p) if abs(p) >= INFINITE_P else p


def norm(x: Array, axes: tuple[int, ...], p: float, bias: float) -> Any:
    """The plain sum of powers, or one that is scaled by the extreme if that leaves float64."""
    size, p = np.abs(x), canonical_p(float(p))
    if p == 0 or any(size.shape[axis] == 0 for axis in axes):
        return np.sum(size != 0, axes, np.float64, keepdims=True)
    extreme = size.max(axes, keepdims=True) if p > 0 else size.min(axes, keepdims=True)
    if math.isinf(p):
        return extreme
    plain = np.sum(size**p, axes, keepdims=True) + bias
    scale = np.where((extreme > 0) & np.isfinite(extreme), extreme, 1.0)
    scaled = np.sum((size / scale) ** p, axes, keepdims=True) + (bias / scale**p if bias else 0)
    in_range = (plain > 1e-250) & np.isfinite(plain)  # far above any term that has underflowed
    return np.where(in_range, plain ** (1 / p), scale * scaled ** (1 / p))
