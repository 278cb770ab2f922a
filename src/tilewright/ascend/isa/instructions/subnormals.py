"""Meanings for the 950, whose slow instructions take subnormal numbers for zero."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _flushed(values: Any) -> Any:
    if values.dtype.kind != "f":
        return values
    return values * (np.abs(values) >= np.finfo(values.dtype).smallest_normal)  # NaN stays


def flushing(meaning: Callable[..., Any]) -> Callable[..., Any]:
    """Its operands are flushed, and its result too."""
    return lambda *operands: _flushed(meaning(*map(_flushed, operands)))


def divide(a: Any, b: Any) -> Any:
    """The quotient of integers is rounded toward zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b
