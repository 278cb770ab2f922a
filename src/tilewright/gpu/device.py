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


@triton.jit
def checked(index, extent, mask, fault):
    """An index that is out of range sets `fault`, and counts as 0."""
    outside = (index < 0) | (index >= extent)
    if mask is not None:
        outside = outside & mask
    tl.store(fault + tl.zeros(outside.shape, tl.int32), 1, mask=outside)
    return tl.where((index < 0) | (index >= extent), 0, index)


@triton.jit
def later_maximum(a, a_at, b, b_at):
    """Of two stretches of a line. The later wins a tie, and a NaN beats any number."""
    wins = (a <= b) | (b != b)
    return tl.where(wins, b, a), tl.where(wins, b_at, a_at)


@triton.jit
def later_minimum(a, a_at, b, b_at):
    wins = (b <= a) | (b != b)
    return tl.where(wins, b, a), tl.where(wins, b_at, a_at)


@triton.jit
def last_column(x, WIDTH: tl.constexpr):
    is_last = tl.arange(0, WIDTH)[None, :] == WIDTH - 1
    return tl.sum(tl.where(is_last, x, 0), 1, keep_dims=True).to(x.dtype)


@triton.jit
def sort_key(x):
    """An int64 that orders as `x` does, with NaN last and -0 equal to 0."""
    if x.dtype.is_floating():
        largest = tl.full((), 0x7FFFFFFFFFFFFFFF, tl.int64)
        bits = tl.where(x == 0, 0.0, x).to(tl.float64).to(tl.int64, bitcast=True)
        return tl.where(x != x, largest, bits ^ ((bits >> 63) & largest))
    else:
        return x.to(tl.int64)


@triton.jit
def merge(line, merged, total, index, inside, length, run):
    """Move each element to its place among its own run and the neighbouring one."""
    key = tl.load(line + index, mask=inside, other=0)
    is_right = index // run % 2 == 1
    pair = index // (2 * run) * (2 * run)
    start = tl.where(is_right, pair, pair + run)
    size = tl.minimum(length - start, run)
    before = tl.zeros(key.shape, tl.int64)  # how many of the other run come first
    step = run + tl.zeros((), tl.int64)
    while step > 0:
        exists = inside & (before + step <= size)
        probe = tl.load(line + start + before + step - 1, mask=exists, other=0)
        comes_first = exists & ((probe < key) | (is_right & (probe == key)))
        before = tl.where(comes_first, before + step, before)
        step = step // 2
    place = merged + pair + index % run + before
    tl.store(place, key, mask=inside)
    tl.store(place + total, tl.load(line + total + index, mask=inside), mask=inside)
