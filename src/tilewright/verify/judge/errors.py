"""The error of each element of a result, and the zones into which cann-bench sorts them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilewright.files.cases.values import float_info, narrow
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array

_EXPONENT_BITS = 0x7FF << 52  # of a float64


class Limits(NamedTuple):
    threshold: float  # of MERE; ten times this, of MARE
    small_value: float
    small_error: float
    cancellation: float


LIMITS = {
    dtypes.float16: Limits(2**-10, 2**-11, 2**-16, 2**-5),
    dtypes.bfloat16: Limits(2**-7, 2**-8, 2**-16, 2**-3),
    dtypes.float32: Limits(2**-13, 2**-14, 2**-30, 2**-8),
    dtypes.float64: Limits(2**-13, 2**-14, 2**-30, 2**-8),
}


def wide(array: Array) -> Array:
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return array.astype(np.float64, copy=False)


class Errors:
    """Elements where both sides are NaN, or the same infinity, have no error."""

    def __init__(self, actual: Array, exact: Array) -> None:
        self.dtype, self.exact = actual.dtype, wide(exact)
        found, golden = wide(actual), wide(narrow(exact, actual.dtype))
        self.raw, self.raw_golden = found, golden
        finite = np.isfinite(found) & np.isfinite(golden)
        self.clash = np.zeros(found.shape, bool)  # NaN on one side, or opposite infinities
        self.counted = finite
        if not finite.all():
            opposite = np.isinf(found) & (found == -golden)
            self.clash = (np.isnan(found) != np.isnan(golden)) | opposite
            self.counted = ~self.clash & (np.isfinite(found) | np.isfinite(golden))
            top = float(float_info(self.dtype).max) if self.dtype in dtypes.FLOATS else np.inf
            found, golden = (np.where(self.counted, v.clip(-top, top), 0) for v in (found, golden))
        self.found, self.golden = found, golden
        with np.errstate(over="ignore"):
            self.absolute = abs(found - golden)  # unlike np.abs, abs reuses a temporary
            self.relative = self.absolute / (abs(golden) + 1e-7)

    @cached_property
    def signed_ulps(self) -> Array:
        """Positive where the result is too large in magnitude."""
        exact, is_measured = self.exact, self.counted & np.isfinite(self.raw_golden)
        if not is_measured.all():
            exact = np.where(is_measured, exact, self.golden)
        with np.errstate(over="ignore"):  # in place, as a result may have millions of elements
            ulps = np.asarray(self.found - exact)
            ulps /= self.unit(exact)
        return np.asarray(np.negative(ulps, out=ulps, where=np.signbit(exact)))

    @property
    def overflowed(self) -> Array:
        return np.asarray(np.isinf(self.raw) & np.isfinite(self.raw_golden))

    def without(self, forgiven: Array) -> Errors:
        return Errors(narrow(np.where(forgiven, self.raw_golden, self.raw), self.dtype), self.exact)

    def unit(self, values: Array) -> Array:
        """The last place, in the result's dtype, of each of the float64 `values`."""
        if self.dtype not in dtypes.FLOATS:
            return np.ones(values.shape)
        info = float_info(self.dtype)
        power = (values.view(np.int64) & _EXPONENT_BITS).view(np.float64)  # of two, just below
        np.maximum(power, float(info.smallest_normal), out=power)
        power *= float(info.eps)
        return np.asarray(power)

    def in_zones(self, limits: Limits) -> tuple[Array, Array, Array]:
        """The wrong elements among small values, where terms cancel, and among the rest."""
        size = np.abs(self.golden)
        small = size < limits.small_value
        cancelled = ~small & (np.maximum(size, np.abs(self.found)) < limits.cancellation)
        far = self.relative > 10 * limits.threshold
        return (
            small & (self.absolute > limits.small_error),
            cancelled & far,
            ~small & ~cancelled & far,
        )

    def mean_relative(self, among: Array) -> float:
        with np.errstate(over="ignore"):
            return float(self.relative.sum(where=among) / max(1, np.count_nonzero(among)))
