"""Random integer formulas, against the plain evaluator. They reach the short cuts: constants,
scalars from the host, and values whose bounds are known."""

import operator
import random

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.lower.checks import CHIPS, simulate
from tests.dtype_checks import INTEGERS, any_integers
from tilewright import lang
from tilewright.ir.evaluate import evaluate

BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod),
    *(operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift),
    *(lang.minimum, lang.maximum, lang.gcd),
    lambda a, b: a << (b & 63),
    lambda a, b: a >> (b & 63),
    lambda a, b: lang.where(a < b, a, ~b),
    lambda a, b: lang.where(a == b, 7, a),
    lambda a, b: lang.where(a <= b, 0, -b),
    lambda a, b: abs(a - b) + lang.sign(a + b),
    lambda a, b: lang.cast(lang.cast(a, "float32"), "int64") + b,
]
CONSTANTS = [0, 1, 2, 3, 7, 8, 16, 31, 32, 40, 63, 100, 127]
WIDE_CONSTANTS = [-1, -7, 65535, 2**24 + 1, 2**31, -(2**31), 2**32 - 1, 2**40, -(2**63), 2**63 - 1]


def formula(rng, results):
    def random_formula(x, y, *, s):
        values = [x, y, lang.cast(s, rng.choice(INTEGERS))]
        for _ in range(results):
            a, b = rng.choices(values, k=2)
            if rng.random() < 0.4:
                a = lang.cast(a, rng.choice([*INTEGERS, "int64"]))
            if rng.random() < 0.2:
                b = rng.choice(CONSTANTS)
            elif rng.random() < 0.2:
                a, b = lang.cast(a, "int64"), rng.choice(WIDE_CONSTANTS)
            values.append(rng.choice(BINARY)(*((a, b) if rng.random() < 0.7 else (b, a))))
        return tuple(value + (x & 0) for value in values[3:])

    return tw.operator(random_formula)


def with_extremes(dtype, seed):
    info = np.iinfo(dtype)
    x = any_integers(dtype, 301, seed)
    x[:120] = np.random.default_rng(seed).choice([info.min, info.max, 0, 1, -1, 2], 120)
    return x


def check(seed):
    rng = random.Random(seed)
    tensors = [with_extremes(rng.choice([*INTEGERS, "int64"]), 2 * seed + n) for n in (0, 1)]
    op = formula(rng, results=8)
    for s in rng.sample([0.0, -1.0, 5.5, -77.0, 33.0, 3e9, -1e30, 2.0**45 + 2.0**22, np.nan], 2):
        found = simulate(op, *tensors, s=s, chip=CHIPS[seed % 2])
        for result, wanted in zip(found, evaluate(op._graph, tensors, {"s": s}), strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 100))]
)
def test_random_integer_formulas(seed):
    check(seed)
