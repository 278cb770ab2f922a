"""Random typed formulas with their inputs, and what PyTorch makes of them in float64.

A formula is a list of steps, each of which can run on `lang` or on PyTorch. Floats stay small, so
one absolute tolerance serves. A computed float becomes an integer only in a result, where any
integer within that tolerance is right.
"""

import random
from types import SimpleNamespace

import numpy as np
import torch

import tilewright as tw
from tests.dtype_checks import any_integers
from tests.support import assert_accurate, bfloat16
from tilewright import lang

FLOATS = np.float16, bfloat16, np.float32
INTEGERS = "bool", "int8", "uint8", "int16", "int32", "int64"
SIZES = 1, 2, 3, 7, 17, 33, 65, 130
TOLERANCE = 5e-5


def _torch_cast(x, name):
    return x.double() if name == "float32" else x.to(getattr(torch, name))


def _guarded(divide, at_minus_one):
    """PyTorch raises for a divisor of 0, and may trap for -1."""

    def guarded(a, b):
        dtype = torch.result_type(a, b)
        a, b = a.to(dtype), b.to(dtype)
        is_minus_one = b.long() == -1
        found = divide(a, torch.where((b == 0) | is_minus_one, 1, b))
        return torch.where(b == 0, 0, torch.where(is_minus_one, at_minus_one(a), found))

    return guarded


SHARED = "where minimum maximum clamp sign sin cos atan atan2 tanh erfc exp2 log2 sum mean var"
SHARED += " prod logsumexp any all isfinite bitwise_and bitwise_or bitwise_not"
ON_LANG = SimpleNamespace(
    **{name: getattr(lang, name) for name in [*SHARED.split(), "cast", "gcd", "max", "min"]},
    divide=lambda a, b: a // b,
    remainder=lambda a, b: a % b,
)
ON_TORCH = SimpleNamespace(
    **{name: getattr(torch, name) for name in SHARED.split()},
    cast=_torch_cast,
    gcd=torch.gcd,
    max=torch.amax,
    min=torch.amin,
    divide=_guarded(torch.floor_divide, torch.neg),
    remainder=_guarded(torch.remainder, torch.zeros_like),
)

# Each takes the library, two floats, two integers, an axis and an integer dtype.
TO_INTEGER = [
    lambda f, a, b, i, j, d, t: i + j,
    lambda f, a, b, i, j, d, t: i * 3 - (j + 0),
    lambda f, a, b, i, j, d, t: i * j,
    lambda f, a, b, i, j, d, t: f.divide(i + 0, j + 0),
    lambda f, a, b, i, j, d, t: f.remainder(i + 0, j + 0),
    lambda f, a, b, i, j, d, t: f.bitwise_and(i, j) ^ f.bitwise_not(j),
    lambda f, a, b, i, j, d, t: (i + 0) << f.bitwise_and(j, 7),
    lambda f, a, b, i, j, d, t: (i + 0) >> f.bitwise_and(j, 7),
    lambda f, a, b, i, j, d, t: f.gcd(f.bitwise_and(i, 127), f.bitwise_and(j, 63)),
    lambda f, a, b, i, j, d, t: f.where(i < j, i, f.sign(j)),
    lambda f, a, b, i, j, d, t: f.cast(i >= j, "bool"),
    lambda f, a, b, i, j, d, t: f.maximum(i, j),
    lambda f, a, b, i, j, d, t: f.cast(i, t),
    lambda f, a, b, i, j, d, t: f.sum(i, d, True),
    lambda f, a, b, i, j, d, t: i * f.max(j, d, True),
    lambda f, a, b, i, j, d, t: f.cast(f.any(i > j, d, True), "bool") | j,
]
TO_FLOAT = [
    lambda f, a, b, i, j, d, t: f.sin(a) * f.cos(b),
    lambda f, a, b, i, j, d, t: f.atan(a + b),
    lambda f, a, b, i, j, d, t: f.atan2(a, b * b + 1),
    lambda f, a, b, i, j, d, t: f.erfc(a) - f.exp2(-abs(b)),
    lambda f, a, b, i, j, d, t: f.log2(1 + abs(a)),
    lambda f, a, b, i, j, d, t: f.clamp(a * b, -1, 1.5),
    lambda f, a, b, i, j, d, t: f.where(i > j, a, b),
    lambda f, a, b, i, j, d, t: f.tanh(a) * f.cast(f.bitwise_and(i, 3), "float32"),
    lambda f, a, b, i, j, d, t: a - f.mean(a * b, d, True) / 4,
    lambda f, a, b, i, j, d, t: f.tanh(f.var(a, d, keepdim=True, correction=0)) + b,
    lambda f, a, b, i, j, d, t: f.logsumexp(a, d, True) / 4,
    lambda f, a, b, i, j, d, t: f.prod(1 + f.tanh(a) / 64, d, True) / 4,
    lambda f, a, b, i, j, d, t: f.minimum(a, f.min(b, d, True) + 1),
]


class TypedFormula:
    """One in three has no float tensor."""

    def __init__(self, seed):
        rng = random.Random(seed)
        rank = rng.randint(1, 3)
        shape = [rng.choice(SIZES[: 8 if axis < 2 else 4]) for axis in range(rank)]
        rng.shuffle(shape)
        smaller = [[rng.choice([n, n, 1]) for n in shape] for _ in range(2)]
        self.has_floats = seed % 3 > 0
        self.inputs = [
            self._integers(rng.choice(INTEGERS), each, seed + at)
            for at, each in enumerate([shape, smaller[0]])
        ]
        if self.has_floats:
            normal = np.random.default_rng(seed).normal
            self.inputs += [normal(size=s).astype(rng.choice(FLOATS)) for s in (shape, smaller[1])]
        self.steps = []
        for _ in range(rng.randint(3, 7)):
            kinds = rng.choice([TO_INTEGER, TO_FLOAT]) if self.has_floats else TO_INTEGER
            settings = rng.randrange(-rank, rank), rng.choice(INTEGERS)
            self.steps.append((kinds is TO_FLOAT, rng.choice(kinds), rng.randrange(8), settings))
        self.stored = np.dtype(rng.choice(FLOATS)).name

    @staticmethod
    def _integers(dtype, shape, seed):
        if dtype == "bool":
            return np.random.default_rng(seed).random(shape) < 0.5
        return any_integers(dtype, shape, seed)

    def _run(self, library, integers, floats):
        for is_float, step, pick, settings in self.steps:
            a, b = (floats[-1], floats[pick % len(floats)]) if floats else (None, None)
            i, j = integers[-1], integers[pick % (len(integers) - 1)]
            (floats if is_float else integers).append(step(library, a, b, i, j, *settings))
        return integers[-2:], floats[-1:]

    @property
    def operator(self):
        def without_floats(i, j):
            return self._run(ON_LANG, [j, i], [])[0]

        def with_floats(i, j, x, y):
            # Beside floats, it takes a cast for integers to behave as PyTorch's do.
            words = [lang.cast(each, each.dtype) for each in (j, i)]
            integers, (last,) = self._run(ON_LANG, words, [y, x])
            derived = lang.cast(last * 10, "int16"), lang.cast(last > 0.3, "bool")
            return *integers, lang.cast(last, self.stored), *derived

        return tw.operator(with_floats if self.has_floats else without_floats)

    def check(self, results):
        i, j, *floats = (
            torch.from_numpy(each if each.dtype.kind in "biu" else each.astype(float))
            for each in self.inputs
        )
        integers, floats = self._run(ON_TORCH, [j, i], floats[::-1])
        for found, expected in zip(results, integers, strict=False):
            np.testing.assert_array_equal(found, expected.numpy(), strict=True)
        if floats:
            exact, (value, tenfold, above) = floats[0].numpy(), results[2:]
            assert [r.dtype.name for r in results[2:]] == [self.stored, "int16", "bool"]
            assert_accurate(value, exact, absolute=TOLERANCE)
            low, high = exact - TOLERANCE, exact + TOLERANCE
            assert np.all((np.trunc(10 * low) <= tenfold) & (tenfold <= np.trunc(10 * high)))
            assert np.all(((low > 0.3) <= above) & (above <= (high > 0.3)))
