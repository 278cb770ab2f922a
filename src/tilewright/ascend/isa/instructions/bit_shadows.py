"""Which bits of a bitwise instruction's result are unwritten.

Kernels clear the junk in a mask before they use it, so these are followed bit by bit. A rule takes
the operands' values, then their masks of unwritten bits, all as unsigned integers.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

ShadowRule: TypeAlias = Callable[[Sequence[Any], Sequence[Any]], Any]


def of_any(values: Sequence[Any], masks: Sequence[Any]) -> Any:
    """For one operand or two: a bit that is unwritten in either."""
    return masks[0] | masks[-1]


def of_and(values: Sequence[Any], masks: Sequence[Any]) -> Any:
    """A written 0 decides the result."""
    (a, b), (a_mask, b_mask) = values, masks
    # Kernels also clear fresh memory with x & ~x. That shows as operands that differ in every bit.
    if np.array_equal(a_mask, b_mask) and not np.count_nonzero(a_mask & ~(a ^ b)):
        return a_mask & 0
    return (a_mask | b_mask) & (a | a_mask) & (b | b_mask)


def of_or(values: Sequence[Any], masks: Sequence[Any]) -> Any:
    """A written 1 decides the result."""
    (a, b), (a_mask, b_mask) = values, masks
    return (a_mask | b_mask) & (~a | a_mask) & (~b | b_mask)
