"""The ways in which case files describe a tensor's values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import ml_dtypes
import numpy as np
from numpy.random import Generator

from tilewright.files.read import read_tensors
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape


@runtime_checkable
class Values(Protocol):
    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        """`count` values, of `dtype` or of one that `narrow` turns into it."""


def draw_tensor(values: Values, rng: Generator, shape: Shape, dtype: DType) -> Array:
    count = math.prod(shape)
    with np.errstate(all="ignore"):
        drawn = values.draw(rng, count, dtype) if count else np.empty(0, dtype)
    return narrow(drawn, dtype).reshape(shape)


def narrow(values: Array, dtype: DType) -> Array:
    """Floats overflow to infinity. Integers saturate, and NaN becomes 0."""
    with np.errstate(all="ignore"):
        if dtype in dtypes.FLOATS or values.dtype == dtype:
            return values.astype(dtype, copy=False)
        low, high = _limits(dtype)
        whole: Array = np.clip(np.rint(np.nan_to_num(values)), low, high).astype(dtype)
        return whole


def float_info(dtype: DType) -> Any:
    """numpy.finfo, for bfloat16 too."""
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def _limits(dtype: DType) -> tuple[float, float]:
    """The ends of a dtype's range, as floats that lie within it."""
    if dtype in dtypes.FLOATS:
        return -float(float_info(dtype).max), float(float_info(dtype).max)
    if dtype.kind == "b":
        return 0, 1
    info = np.iinfo(dtype)
    return info.min, info.max if dtype.itemsize < 8 else math.nextafter(info.max, 0)


@dataclass(frozen=True)
class Uniform:
    """Equal ends give a constant. An infinite end is planted in a twentieth of the elements."""

    low: float
    high: float
    planted: tuple[float, ...] = ()
    open_ends: tuple[bool, bool] = (False, False)  # whether each end is left out

    def _ends(self, dtype: DType) -> tuple[float, float]:
        """The least and the greatest value. A dtype with none between open ends gets those."""
        low = _next_to(self.low, math.inf, dtype) if self.open_ends[0] else self.low
        high = _next_to(self.high, -math.inf, dtype) if self.open_ends[1] else self.high
        return (low, high) if low <= high else (self.low, self.high)

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        low, high = self._ends(dtype)
        if low == high or math.isnan(low):
            values = np.full(count, low)
        elif math.isinf(low) and math.isinf(high):
            values = _between(rng, count, dtype, -1, 1)
        else:
            least, most = _limits(dtype)
            ends = (least if math.isinf(low) else low), (most if math.isinf(high) else high)
            values = _between(rng, count, dtype, *ends)
        edge = max(1, count // 20)
        if math.isinf(low):
            values[:edge] = low
        if math.isinf(high):
            values[-edge:] = high
        places = rng.choice(count, min(count, len(self.planted)), replace=False)
        values[places] = self.planted[: len(places)]
        return values


def _next_to(end: float, towards: float, dtype: DType) -> float:
    """The first value of `dtype` past an open `end`."""
    if dtype in dtypes.FLOATS:
        return float(np.nextafter(*narrow(np.array([end, towards]), dtype)))
    least, most = _limits(dtype)
    if not least <= end <= most:
        return min(max(end, least), most)
    return math.floor(end) + 1 if towards > 0 else math.ceil(end) - 1


def _between(rng: Generator, count: int, dtype: DType, low: float, high: float) -> Array:
    share = rng.random(count)
    if dtype in dtypes.FLOATS:
        return low * (1 - share) + high * share  # high - low may overflow
    least, most = _limits(dtype)
    low, high = math.ceil(min(max(low, least), most)), math.floor(max(min(high, most), least))
    return np.floor(float(low) + share * float(high - low + 1))


@dataclass(frozen=True)
class HalfNaN:
    """What cann-bench means by a range of NaN: half are NaN, and the rest within ±1."""

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        return np.where(rng.random(count) < 0.5, np.nan, rng.uniform(-1, 1, count))


@dataclass(frozen=True)
class Normal:
    """The mean and the deviation are themselves drawn, each from its range."""

    mean: Uniform
    deviation: Uniform

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        mean, deviation = (p.draw(rng, 1, dtypes.float64) for p in (self.mean, self.deviation))
        values: Array = mean + deviation * rng.standard_normal(count)
        return values


# Each gives values from 0 to 1, which are then stretched over the range.
DISTRIBUTIONS: dict[str, Callable[[Generator, int], Any]] = {
    "normal": lambda rng, n: rng.normal(0.5, 1 / 6, n),
    "beta": lambda rng, n: rng.beta(2, 2, n),
    "laplace": lambda rng, n: rng.laplace(0.5, 1 / 12, n),
    "triangular": lambda rng, n: rng.triangular(0, 0.5, 1, n),
}
# Each is applied to uniform values.
ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softmax": lambda x: np.exp(x - x.max()) / np.exp(x - x.max()).sum(),
    "tanh": np.tanh,
}


@dataclass(frozen=True)
class Distributed:
    """One of msopst's distributions."""

    name: str
    within: Uniform

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        if self.name in ACTIVATIONS:
            return np.asarray(ACTIVATIONS[self.name](self.within.draw(rng, count, dtype)))
        share: Array = np.clip(DISTRIBUTIONS[self.name](rng, count), 0, 1)
        return np.asarray(self.within.low * (1 - share) + self.within.high * share)


@dataclass(frozen=True)
class Listed:
    numbers: tuple[float, ...]

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        return np.array(self.numbers)


@dataclass(frozen=True)
class RawFile:
    path: Path

    def draw(self, rng: Generator, count: int, dtype: DType) -> Array:
        (tensor,) = read_tensors(self.path, dtype, (count,)).values()
        return tensor
