"""Interval arithmetic that needs only an operation's NumPy meaning.

An interval holds, for each element, every value that a step of a formula may take in the working
precision. An operation is applied to a few telling points of its arguments' intervals: the ends,
zero and NaN. That is exact for whatever is monotonic on each side of zero, and close for other
smooth functions, since the intervals are narrow. So a new operation needs no rule here. The ends
of an integer's or a condition's interval have its own dtype.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

_HUGE = 1e300  # stands for a number that is too large even for float64


class Interval(NamedTuple):
    """Both ends are NaN where the value can only be NaN."""

    low: Any
    high: Any
    may_be_nan: Any = False

    @staticmethod
    def point(value: Any) -> Interval:
        return Interval(value, value)

    @property
    def is_point(self) -> bool:
        return self.low is self.high

    @property
    def magnitude(self) -> Any:
        return np.fmax(np.abs(self.low), np.abs(self.high))

    def samples(self, elementwise: bool) -> list[Any]:
        """The points at which an operation may take its least or its greatest value."""
        low, high = self.low, self.high
        if self.is_point:
            return [low]
        if np.asarray(low).dtype.kind == "f":  # a zero at one end has the sign of the other
            low, high = (
                np.where((a == 0) & (b != 0), np.copysign(a, b), a)
                for a, b in ((low, high), (high, low))
            )
        found = [low, high]
        if np.any(spans_zero := (low < 0) & (high > 0)):  # 1 / x tells the two zeros apart
            zero = np.zeros_like(low)
            found += [np.where(spans_zero, zero, low), np.where(spans_zero, -zero, high)]
        if not elementwise:  # a norm is least when all of its terms are nearest to zero
            found += [np.clip(np.zeros_like(low), low, high), np.where(abs(low) > high, low, high)]
        if np.any(self.may_be_nan & ~np.isnan(low)):
            found.append(np.where(self.may_be_nan, np.nan, low))
        return found


def image(
    function: Callable[[Sequence[Any]], Any],
    args: Sequence[Interval],
    value: Any,
    elementwise: bool,
) -> Interval:
    """What `function` gives over `args`. `value` is its result at their exact values."""
    if all(arg.is_point for arg in args):
        return Interval.point(value)
    low = high = np.asarray(value)
    may_be_nan = np.isnan(low)
    for points in itertools.product(*(arg.samples(elementwise) for arg in args)):
        result = function(points)
        low, high = np.fmin(low, result), np.fmax(high, result)
        may_be_nan = may_be_nan | np.isnan(result)
    return Interval(low, high, may_be_nan)


def widened(interval: Interval, error: Any) -> Interval:
    """With an absolute error on both sides."""
    error = np.where(np.isfinite(error), error, 0.0)
    return Interval(interval.low - error, interval.high + error, interval.may_be_nan)


def rounded(interval: Interval, relative_error: Any) -> Interval:
    """With a relative error on both sides. Zeros and infinities stay as they are."""
    low, high, may_be_nan = interval
    low = low * (1 - np.copysign(relative_error, low))
    high = high * (1 + np.copysign(relative_error, high))
    return Interval(low, high, may_be_nan)


def unsaturated(interval: Interval, where: Any) -> Interval:
    """Undo float64's own underflow and overflow: exp(-1000) is tiny, and inf times it is inf."""
    low, high, may_be_nan = interval
    low = np.where(where & (low == np.inf), _HUGE, low)
    high = np.where(where & (high == -np.inf), -_HUGE, high)
    vanished = where & (low == 0) & (high == 0)
    low = np.where(vanished & np.signbit(low), -1 / _HUGE, low)
    high = np.where(vanished & ~np.signbit(high), 1 / _HUGE, high)
    return Interval(low, high, may_be_nan)


def underflowed(interval: Interval, info: np.finfo[Any], ulps: float) -> Interval:
    """Below the normal range a value loses its digits, or is flushed to zero."""
    low, high, may_be_nan = interval
    tiny, step = float(info.smallest_normal), ulps * float(info.smallest_subnormal)
    low_is_tiny, high_is_tiny = ((np.abs(end) < tiny) & (end != 0) for end in (low, high))
    if not np.any(low_is_tiny | high_is_tiny):
        return interval
    low = np.where(low_is_tiny, np.where(low > 0, 0.0, low - step), low)
    high = np.where(high_is_tiny, np.where(high < 0, -0.0, high + step), high)
    return Interval(low, high, may_be_nan)


def overflowed(interval: Interval, up: Any, down: Any) -> Interval:
    """Reaching to infinity where `up` holds, and to minus infinity where `down` does."""
    if not np.any(up | down):
        return interval
    low, high = np.where(down, -np.inf, interval.low), np.where(up, np.inf, interval.high)
    return Interval(low, high, interval.may_be_nan | (up & down))


def stretched(interval: Interval, where: Any, low: Any, high: Any) -> Interval:
    """With other ends where the points that were tried do not tell."""
    if not np.any(where):
        return interval
    dtype = np.asarray(interval.low).dtype
    low = np.where(where, dtype.type(low), interval.low)
    return Interval(low, np.where(where, dtype.type(high), interval.high), interval.may_be_nan)
