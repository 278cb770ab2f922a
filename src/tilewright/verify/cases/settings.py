"""The values that generated cases give an operator's attributes."""

import math
from collections.abc import Sequence
from typing import Any

from tilewright.ir.attributes import REQUIRED, Attribute, Kind

FLOATS = (0.0, 1.0, -1.0, 3.0, 0.5, -2.5, 0.01, 100.0, 1e-30, 1e30, math.inf, -math.inf, math.nan)
# Beside integer tensors: the divisors that trap, and shifts up to and past the width of a word.
INTEGERS = (0, 1, -1, 3, 7, -5, 31, 100, 8, 32, 64, 2**24 + 1, 2**40 + 1)
SIZES = (1, 2, 0, 3, 6, 4, 5, 8, 17, 64)
_AXES = (-1, 0, None, [0, 2])


def candidates(attribute: Attribute) -> Sequence[Any]:
    match attribute.kind:
        case Kind.NUMBER:
            return FLOATS
        case Kind.FLAG:
            return False, True
        case Kind.AXES:
            return _AXES
        case Kind.CHOICE:
            named = {code: name for name, code in attribute.names}
            return [named.get(code, code) for code in attribute.codes or named]
        case Kind.FIXED:
            if attribute.name in ("dim", "axis"):
                return -1, 0, 1
            return _for_python(attribute.default)
    return ()


def _for_python(default: Any) -> Sequence[Any]:
    """Each value that Python reads takes a trace and a kernel of its own, so these are few."""
    if isinstance(default, bool):
        return False, True
    if isinstance(default, int) or default is REQUIRED:
        return 1, 2
    return (0.5,) if default is None else ()
