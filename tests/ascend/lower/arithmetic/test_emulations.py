"""The worst cases of the composed operations, against Python's own integers."""

import math
import random

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.lower.checks import simulate
from tests.ops.integer_table import OPERATORS
from tests.support import any_bits, assert_same_bits, bfloat16
from tilewright import lang

CHIP = "310B"  # one core, so long tiles and a quick simulation
WIDTHS = [8, 16, 32, 64]


def run(op, bits, *columns):
    return simulate(op, *(np.array(each, f"int{bits}") for each in columns), chip=CHIP)


def slowest_pairs(limit):
    """Neighbours among the Pell and Fibonacci numbers, and their largest multiples."""
    for factor in 1, 2:
        a, b = 1, 1 if factor == 1 else 2
        while b <= limit:
            for scale in 1, limit // b:
                yield from ((a * scale, b * scale), (-b * scale, a * scale))
            yield from ((b - a, b), (a, a - b))
            if a + b <= limit:
                yield from ((a + b, b), (b, a + b), (a, a + b))
            a, b = b, factor * b + a


@pytest.mark.parametrize("bits", WIDTHS)
def test_gcd_ends_in_time(bits):
    rng, limit = random.Random(0), 2 ** (bits - 1) - 1
    pairs = list(slowest_pairs(limit))
    for _ in range(1500):
        common = rng.getrandbits(rng.randrange(bits - 1)) + 1
        a, b = (rng.randint(0, limit // common) >> rng.choice([0, 0, 20, 40]) for _ in "ab")
        pairs.append((a * common, b * common))
    a, b = zip(*pairs, strict=True)
    assert run(OPERATORS["gcd"], bits, a, b).tolist() == list(map(math.gcd, a, b))


@pytest.mark.parametrize("bits", WIDTHS)
def test_division_beside_whole_quotients(bits):
    rng, limit, pairs = random.Random(1), 2 ** (bits - 1) - 2, []
    for _ in range(3000):
        b = rng.choice([1, -1]) * (rng.getrandbits(rng.randrange(bits - 1)) + 1)
        largest = limit // abs(b)
        quotient = rng.choice([1, -1]) * rng.choice([largest, rng.randint(0, largest)])
        pairs.append((quotient * b + rng.choice([-1, 0, 1]), b))
    op = tw.operator(lambda a, b: (a // b, a % b, a // 8, a % 8, a // -3, a % 100))
    found = np.stack(run(op, bits, *zip(*pairs, strict=True)), 1).tolist()
    assert found == [[a // b, a % b, a // 8, a % 8, a // -3, a % 100] for a, b in pairs]


@pytest.mark.parametrize("divisor", [2.0, -1.0, 0.1, 360.0, 1e-40, 0.0, math.inf])
def test_float_remainders_by_a_constant_and_by_an_attribute(divisor):
    x = any_bits(np.float32, 2000)
    op = tw.operator(lambda x, *, b: (x % divisor, x % b, x * 0 + (b * 7.5) % 0.3))
    with np.errstate(all="ignore"):
        b = np.float32(divisor)
        expected = x % b, x % b, x * 0 + (b * np.float32(7.5)) % np.float32(0.3)
    for result, wanted in zip(simulate(op, x, b=divisor, chip=CHIP), expected, strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize("half", [np.float16, bfloat16])
def test_the_host_rounds_to_16_bits(half):
    name, x = np.dtype(half).name, np.ones(1, np.float32)
    op = tw.operator(lambda x, *, s: x * lang.cast(s, name))
    for s in 0.1, -0.0, 2049.0, 257.0, 65519.0, -65520.0, 3.4e38, 1e-7, 3e-40, math.inf, math.nan:
        with np.errstate(over="ignore"):
            expected = np.float32([s]).astype(half).astype(np.float32)
        assert_same_bits(simulate(op, x, s=s, chip=CHIP), expected)
