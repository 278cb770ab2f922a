"""Worked by hand: the integer results that C leaves undefined, which every target must give.

Division rounds down. Dividing by 0 gives 0, and so does its remainder. The smallest integer over
-1 wraps to itself. A shift by a negative count, or by the word's width or more, shifts every bit
out. A float is cast by truncation and saturates, with 0 for NaN; an integer is cast by wrapping.

    for row in ROWS:
        assert_array_equal(run(row.operator, *row.inputs), row.expected, strict=True)
"""

from math import inf, nan
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import tilewright as tw
from tilewright import lang

SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = ("uint8", *SIGNED)


class Row(NamedTuple):
    name: str
    operator: Any
    inputs: tuple[np.ndarray, ...]
    expected: np.ndarray

    def __str__(self):
        return self.name


OPERATORS = {
    "floor_divide": tw.operator(lambda a, b: a // b),
    "remainder": tw.operator(lambda a, b: a % b),
    "left_shift": tw.operator(lambda a, b: a << b),
    "right_shift": tw.operator(lambda a, b: a >> b),
    "gcd": tw.operator(lambda a, b: lang.gcd(a, b)),
    "power": tw.operator(lambda a, b: a**b),
    "multiply": tw.operator(lambda a, b: a * b),
    "abs": tw.operator(lambda a: abs(a)),
    "negate": tw.operator(lambda a: -a),
}


def _signed_cases(bits):
    """For each operator: its operands, then the result."""
    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    # fmt: off
    return {
        "floor_divide": [
            (7, 0, 0), (-7, 0, 0), (0, 0, 0), (low, 0, 0), (low, -1, low), (high, -1, -high),
            (7, 2, 3), (-7, 2, -4), (7, -2, -4), (-7, -2, 3), (low, low, 1), (high, low, -1),
            (low, high, -2), (high - 1, high, 0), (low, 1, low), (high, 2, high >> 1),
        ],
        "remainder": [
            (7, 0, 0), (low, 0, 0), (low, -1, 0), (7, 2, 1), (-7, 2, 1), (7, -2, -1), (-7, -2, -1),
            (high, low, -1), (low, high, high - 1), (high - 1, high, high - 1), (high, 3, 1),
        ],
        "left_shift": [
            (1, bits - 1, low), (1, bits, 0), (-1, bits + 1, 0), (1, -1, 0), (1, low, 0),
            (1, high, 0), (high, 1, -2), (-3, 2, -12), (5, 0, 5),
        ],
        "right_shift": [
            (low, bits - 1, -1), (high, bits - 2, 1), (high, bits, 0), (-5, bits, -1), (5, -1, 0),
            (-5, -1, -1), (-5, high, -1), (-5, 1, -3), (5, 0, 5),
        ],
        "gcd": [
            (0, 0, 0), (0, -9, 9), (-9, 0, 9), (-12, 18, 6), (low, 6, 2), (low, -1, 1),
            (low, 0, low), (low, low, low), (high, high - 1, 1), (high, -high, high), (89, 55, 1),
        ],
        "power": [
            (0, 0, 1), (2, bits - 1, low), (2, bits, 0), (-3, 3, -27), (2, -1, 0), (0, -1, 0),
            (1, -5, 1), (-1, -5, -1), (-1, low, 1), (-1, high, -1), (low, -1, 0),
        ],
        "multiply": [(high, high, 1), (low, -1, low), (high, 2, -2), (low, low, 0)],
        "abs": [(low, low), (-high, high), (0, 0)],
        "negate": [(low, low), (high, -high), (0, 0)],
    }
    # fmt: on


_UINT8_CASES = {
    "floor_divide": [(7, 0, 0), (255, 255, 1), (254, 255, 0), (200, 3, 66), (255, 128, 1)],
    "remainder": [(7, 0, 0), (255, 255, 0), (254, 255, 254), (200, 3, 2)],
    "left_shift": [(1, 7, 128), (1, 8, 0), (255, 1, 254), (1, 255, 0)],
    "right_shift": [(255, 7, 1), (255, 8, 0), (200, 1, 100), (255, 255, 0)],
    "gcd": [(0, 0, 0), (255, 0, 255), (200, 250, 50), (128, 192, 64)],
    "power": [(2, 7, 128), (2, 8, 0), (255, 255, 255), (0, 0, 1)],
    "multiply": [(255, 255, 1), (16, 16, 0)],
    "abs": [(255, 255), (128, 128)],
    "negate": [(1, 255), (0, 0), (128, 128)],
}


def _arithmetic_rows():
    for dtype in INTEGERS:
        cases = _UINT8_CASES if dtype == "uint8" else _signed_cases(np.iinfo(dtype).bits)
        for name, operator in OPERATORS.items():
            *inputs, expected = (np.array(each, dtype) for each in zip(*cases[name], strict=True))
            yield Row(f"{name}-{dtype}", operator, tuple(inputs), expected)


def _cast_row(source, target, pairs):
    given, expected = zip(*pairs, strict=True)
    x = np.array(given, ml_dtypes.bfloat16 if source == "bfloat16" else source)
    operator = tw.operator(lambda x: lang.cast(x, target))
    return Row(f"{source}-to-{target}", operator, (x,), np.array(expected, target))


def _cast_rows():
    for target in INTEGERS:
        low, high = int(np.iinfo(target).min), int(np.iinfo(target).max)
        anywhere = [
            (nan, 0),
            (inf, high),
            (-inf, low),
            (2.75, 2),
            (-0.75, 0),
            (-2.75, max(-2, low)),
        ]
        huge = [(1e30, high), (-1e30, low), (high + 1.0, high), (float(low), low)]
        yield _cast_row("float16", target, [*anywhere, (300, min(300, high))])
        yield _cast_row("bfloat16", target, anywhere + huge)
        yield _cast_row("float32", target, anywhere + huge)
    yield _cast_row("float32", "int32", [(2.0**31 - 128, 2**31 - 128), (2.0**24 + 2, 2**24 + 2)])
    yield _cast_row("float32", "int64", [(2.0**63 - 2**39, 2**63 - 2**39), (-(2.0**40), -(2**40))])
    yield _cast_row("float32", "bool", [(nan, True), (-0.0, False), (0.25, True), (-inf, True)])
    yield _cast_row("int32", "int8", [(128, -128), (-129, 127), (256, 0), (2**31 - 1, -1)])
    yield _cast_row("int16", "uint8", [(-1, 255), (256, 0), (-32768, 0), (300, 44)])
    yield _cast_row("uint8", "int8", [(255, -1), (128, -128), (127, 127)])
    yield _cast_row("int8", "int64", [(-128, -128), (-1, -1), (127, 127)])
    yield _cast_row("int64", "int32", [(2**32 + 5, 5), (2**31, -(2**31)), (2**63 - 1, -1)])
    yield _cast_row("int64", "bool", [(2**32, True), (-(2**63), True), (0, False)])
    yield _cast_row(
        "int32", "float16", [(65519, 65504), (65520, inf), (2049, 2048), (-70000, -inf)]
    )
    # The last is just above a tie, which is lost if the two halves are rounded one by one.
    ties = [(2**63 - 1, 2.0**63), (2**24 + 1, 2.0**24), (2**60 + 2**36 + 1, 2.0**60 + 2.0**37)]
    yield _cast_row("int64", "float32", ties)


ROWS = [*_arithmetic_rows(), *_cast_rows()]
