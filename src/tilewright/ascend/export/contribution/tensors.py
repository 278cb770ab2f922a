"""The tensors of a sample call, in a form that is short enough to stand in C++ source.

An input repeats PERIOD numbers, which the test computes. So the result of an elementwise operator
repeats too, and PERIOD expected values check all of it. Any other result is checked at PERIOD
evenly spaced elements, and by its mean magnitude.
"""

import math
from typing import NamedTuple

import numpy as np

from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape

PERIOD = 31  # a prime, so that no tile or row starts where the one before it did
# The bounds on the mean relative error in CANN's accuracy standard for community operators.
THRESHOLDS = {dtypes.float16: 2.0**-10, dtypes.bfloat16: 2.0**-7, dtypes.float32: 2.0**-13}
# The first number and the step, for floats. Each number is exact in bfloat16. The later ranges are
# for formulas that have no finite result on the earlier ones.
RANGES = ((-3.75, 0.25), (1 / 32, 1 / 32), (1.125, 0.125))


class Input(NamedTuple):
    """Element i is first + step * ((i + 1) * stride % PERIOD). A bool is true if that is > 0."""

    dtype: DType
    shape: Shape
    first: float
    step: float
    stride: int

    @staticmethod
    def of(dtype: DType, shape: Shape, position: int, attempt: int) -> "Input":
        first, step = RANGES[attempt]
        if not dtypes.is_float(dtype):
            is_signed = dtype.kind == "b" or (dtype.kind == "i" and attempt == 0)
            first, step = -(PERIOD // 2) if is_signed else 1, 1
        # Each input goes through its numbers in another order.
        return Input(dtype, shape, first, step, (7 + 4 * position) % (PERIOD - 1))

    @property
    def array(self) -> Array:
        turns = np.arange(1, math.prod(self.shape) + 1) * self.stride % PERIOD
        values = (self.first + self.step * turns).reshape(self.shape)
        return np.asarray(values > 0 if self.dtype.kind == "b" else values).astype(self.dtype)


class Expected(NamedTuple):
    """An element is right within `absolute + relative * |expected|`."""

    array: Array  # rounded to the output's dtype
    slack: int = 0  # for integers that are rounded from floats

    @property
    def dtype(self) -> DType:
        return self.array.dtype

    @property
    def shape(self) -> Shape:
        return tuple(self.array.shape)

    @property
    def flat(self) -> Array:
        return self.array.astype(np.float64).ravel()

    @property
    def repeats(self) -> bool:
        flat = self.flat
        return np.array_equal(flat, np.resize(flat[:PERIOD], flat.size), equal_nan=True)

    @property
    def values(self) -> Array:
        flat = self.flat
        if self.repeats:
            return flat[:PERIOD]
        return flat[np.arange(PERIOD) * (flat.size - 1) // (PERIOD - 1)]

    @property
    def mean(self) -> float:
        """The mean magnitude. What is not finite counts as 0."""
        magnitudes = np.nan_to_num(np.abs(self.flat), nan=0, posinf=0)
        return float(magnitudes.sum() / max(magnitudes.size, 1))

    @property
    def relative(self) -> float:
        return THRESHOLDS.get(self.dtype, 0.0)

    @property
    def absolute(self) -> float:
        """A result near 0 is often a difference, which has the error of its larger terms."""
        return self.relative * self.mean + self.slack

    def accepts(self, result: Array) -> bool:
        found = result.astype(np.float64).ravel()
        return bool(np.allclose(found, self.flat, self.relative, self.absolute, equal_nan=True))

    def relative_errors(self, result: Array) -> Array:
        """As the accuracy standard defines them, where the expected value is finite."""
        is_finite = np.isfinite(self.flat)
        found, expected = result.astype(np.float64).ravel()[is_finite], self.flat[is_finite]
        return np.asarray(np.abs(found - expected) / (np.abs(expected) + 1e-7))
