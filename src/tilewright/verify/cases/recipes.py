"""The kinds of values that break kernels.

A recipe draws a tensor's values for any dtype, and the caller rounds them to it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from tilewright.files.cases.values import Uniform, Values, float_info, narrow
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.verify.judge.errors import wide


def _info(dtype: DType) -> Any:
    """Beyond float32's range, a reference in float64 would overflow as soon as the operator."""
    return float_info(dtype if dtype in (dtypes.float16, dtypes.bfloat16) else dtypes.float32)


def _signs(rng: Generator, count: int) -> Array:
    return rng.choice([-1.0, 1.0], count)


def _any_length(rng: Generator, count: int, dtype: DType) -> Array:
    """Integers of both signs, whose number of bits is spread evenly."""
    if dtype == dtypes.bool_:
        return rng.random(count) < 0.5
    bits = rng.integers(*dtypes.limits(dtype), count, dtype, endpoint=True)
    return np.asarray(bits >> rng.integers(0, 8 * dtype.itemsize, count, dtype))


def _edges(rng: Generator, count: int, dtype: DType) -> Array:
    """The ends of an integer dtype, widths of words, and where floats stop holding integers."""
    low, high = dtypes.limits(dtype)
    marks = [low, high, 0, 8, 16, 32, 64, *(2**bits for bits in (7, 8, 15, 24, 31, 32, 53))]
    near = {sign * mark + step for mark in marks for sign in (1, -1) for step in (-1, 0, 1)}
    # The ends and the divisors that trap come more often, so that they meet each other.
    pool = [*sorted(near), *[low, high, 0, -1, 1] * 6]
    return rng.choice(np.array([value for value in pool if low <= value <= high], dtype), count)


@dataclass(frozen=True)
class Magnitudes:
    """Both signs, with exponents spread evenly between two sizes or the ends of the dtype."""

    least: float = 0
    most: float = math.inf

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        if not dtypes.is_float(dtype):
            return _any_length(rng, count, dtype)
        info = _info(dtype)
        ends = np.clip([self.least, self.most], float(info.smallest_subnormal), float(info.max))
        low, high = np.log2(ends)
        return np.asarray(_signs(rng, count) * 2 ** rng.uniform(low, high, count))


@dataclass(frozen=True)
class Extreme:
    """Within a factor of 16 of the largest value, or around the smallest normal one."""

    huge: bool

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        if not dtypes.is_float(dtype):
            return _edges(rng, count, dtype) if self.huge else rng.uniform(-2, 2, count)
        top, bottom = float(_info(dtype).max), float(_info(dtype).smallest_normal)
        sizes = Magnitudes(top / 16, top) if self.huge else Magnitudes(0, bottom * 256)
        return sizes.draw(rng, count, dtype)


@dataclass(frozen=True)
class Ties:
    """Integers, halves and quarters, the `marks`, and the neighbours of each in the dtype."""

    marks: tuple[float, ...] = ()

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        powers = 2.0 ** np.arange(2, _info(dtype).nmant + 3)
        sizes = np.concatenate([np.arange(0, 6, 0.25), powers - 0.5, powers + 0.5, powers + 1])
        pool = np.concatenate([sizes, -sizes, np.repeat(self.marks, 8)])
        if dtype in dtypes.FLOATS:
            exact = narrow(pool[pool != 0], dtype).view(f"i{dtype.itemsize}")
            pool = np.concatenate([pool, pool, *(wide((exact + s).view(dtype)) for s in (-1, 1))])
        return np.asarray(rng.choice(pool[np.isfinite(pool)], count))


@dataclass(frozen=True)
class Special:
    """Zeros, infinities, NaN and the ends of the dtype, in a `share` of the elements."""

    share: float

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        if not dtypes.is_float(dtype):
            small = narrow(rng.uniform(-5, 5, count), dtype)
            return np.where(rng.random(count) < self.share, _edges(rng, count, dtype), small)
        info = _info(dtype)
        sizes = [0, 1, np.inf, np.nan, info.max, info.smallest_normal, info.smallest_subnormal]
        special = _signs(rng, count) * rng.choice([float(size) for size in sizes], count)
        return np.where(rng.random(count) < self.share, special, rng.uniform(-5, 5, count))


@dataclass(frozen=True)
class Within:
    """Keeps a recipe to an operator's domain: what falls outside is drawn again from inside."""

    recipe: Values
    low: float
    high: float

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        values = wide(narrow(self.recipe.draw(rng, count, dtype), dtype))
        top = float(_info(dtype).max)
        low, high = (
            max(self.low, min(-5, self.high - 5), -top),
            min(self.high, max(5, self.low + 5), top),
        )
        others = wide(narrow(rng.uniform(min(low, high), high, count), dtype))
        middle = (low + high) / 2  # for those that rounding has taken outside
        return np.where(self._holds(values), values, np.where(self._holds(others), others, middle))

    def _holds(self, values: Array) -> Array:
        return (self.low <= values) & (values <= self.high)


ORDINARY, UNIT, HUGE = Uniform(-5, 5), Uniform(-1, 1), Extreme(huge=True)
RECIPES: dict[str, Values] = {
    "both signs": ORDINARY,
    "values within 1": UNIT,
    "positive values": Uniform(0.01, 8),
    "negative values": Uniform(-12, -0.01),
    "values up to 120": Uniform(-120, 120),  # past where exp overflows
    "ties": Ties(),
    "zeros": Uniform(0, 0),
    "small values": Magnitudes(2**-13, 2**-9),  # near the usual epsilons, and their roots
    "very small values": Magnitudes(2**-24, 2**-18),
    "tiny values": Extreme(huge=False),
    "huge values": HUGE,
    "every magnitude": Magnitudes(),
    "special values": Special(0.9),
    "a few special values": Special(0.02),
}
