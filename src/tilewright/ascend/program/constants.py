"""Integers that keep their name in the exported C++.

A `Constant` is an ordinary int to Python and to the simulator. Sums, products and quotients of it
remember how they were made, so `2 * LANES` is printed as that, and not as 128.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

NAMED: dict[str, Constant] = {}  # in the order of their definitions


def _remembering(op: str, meaning: Callable[[int, int], int]) -> tuple[Any, Any]:
    """An operator method and its reflection."""

    def forward(a: Any, b: Any) -> Any:
        if not (isinstance(a, int) and isinstance(b, int)):
            return NotImplemented
        result = Constant(meaning(int(a), int(b)))
        # Python and C++ round negative quotients differently.
        is_faithful = op != "quotient" or min(a, b) >= 0
        if isinstance(a, bool) or isinstance(b, bool) or not is_faithful:
            return int(result)
        result.made_by = op, a, b
        return result

    return forward, lambda self, other: forward(other, self)


class Constant(int):
    spelling = ""
    note = ""  # what it means, and where its value comes from
    made_by: tuple[str, int, int] | None = None  # a scalar operation and its operands

    __add__, __radd__ = _remembering("add", operator.add)
    __sub__, __rsub__ = _remembering("sub", operator.sub)
    __mul__, __rmul__ = _remembering("mul", operator.mul)
    __floordiv__, __rfloordiv__ = _remembering("quotient", operator.floordiv)


class ElementSize(Constant):
    """The bytes of an element. It is printed by name wherever it is that of the kernel's dtype."""


def constant(spelling: str, value: int, note: str) -> int:
    """Each exported file that uses it defines it, unless a header that it includes does."""
    assert spelling not in NAMED
    named = NAMED[spelling] = Constant(value)
    named.spelling, named.note = spelling, note
    return named
