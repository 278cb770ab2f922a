"""The chip's maximum and minimum. They propagate NaN, as NumPy's do, and put -0 below +0."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _with_signed_zeros(extreme: np.ufunc, merge_bits: np.ufunc) -> Callable[[Any, Any], Any]:
    def meaning(a: Any, b: Any) -> Any:
        result = extreme(a, b)
        if result.dtype.kind in "iu" or not np.count_nonzero(equal := a == b):
            return result
        # Equal floats differ at most in the sign of a zero.
        bits = f"u{result.itemsize}"
        merged = merge_bits(*(np.asarray(x, result.dtype).view(bits) for x in (a, b)))
        return np.where(equal, merged.view(result.dtype), result)

    return meaning


maximum = _with_signed_zeros(np.maximum, np.bitwise_and)
minimum = _with_signed_zeros(np.minimum, np.bitwise_or)
