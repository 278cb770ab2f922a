"""What the CPU and the CUDA target must both do with every dtype. Each has a `run` fixture."""

import math

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ops import integer_table
from tests.support import any_bits, assert_accurate, assert_same_bits, bfloat16, normal, wide
from tilewright import lang
from tilewright.call.tensors import as_array, to_torch

INTEGERS = integer_table.INTEGERS
COMPUTED = ("bool", *INTEGERS, "float16", "bfloat16", "float32", "float64")


def any_integers(dtype, shape, seed=0):
    """Of every magnitude."""
    rng, info = np.random.default_rng(seed), np.iinfo(dtype)
    words = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    return words >> rng.integers(0, info.bits - 1, shape).astype(dtype)


def assert_equal(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        wanted = as_array("expected", wanted) if torch.is_tensor(wanted) else wanted
        np.testing.assert_array_equal(result, wanted, strict=True)


def integer_arithmetic(library, a, b):
    count, divisor = b & 7, library.where((b == 0) | (b + 1 == 0), 3, b)
    return (
        *(a + b, a - b, a * b, -a, abs(a), a // divisor, a % divisor, a // 7, a**3),
        *(a & b, a | b, a ^ b, ~a, a << count, a >> count, library.gcd(a >> 1, b >> 1)),
        *(a < b, a <= b, a == b, library.minimum(a, b), library.maximum(a, b), library.sign(a)),
    )


@tw.operator
def integer_reductions(x, *, dim):
    extremes = lang.max(x, dim), lang.min(x, dim)
    return (
        lang.sum(x, dim),
        lang.prod(x | 1, dim),
        *extremes,
        lang.any(x > 99, dim),
        lang.all(x, dim),
    )


@tw.operator
def quantise(x):
    scale = lang.max(abs(x), -1, True) / 128
    return lang.cast(lang.rint(x / scale), "int8"), lang.cast(scale, "float32"), lang.isnan(x)


class DTypeChecks:
    @pytest.mark.parametrize("row", integer_table.ROWS, ids=str)
    def test_results_that_c_leaves_undefined(self, run, row):
        assert_equal([run(row.operator, *row.inputs)], [row.expected])

    @pytest.mark.parametrize("dtype", INTEGERS)
    def test_integer_arithmetic_is_pytorchs(self, run, dtype):
        a, b = any_integers(dtype, 1001), any_integers(dtype, 1001, seed=1)
        results = run(tw.operator(lambda a, b: integer_arithmetic(lang, a, b)), a, b)
        assert_equal(results, integer_arithmetic(torch, to_torch(a), to_torch(b)))

    @pytest.mark.parametrize("source", COMPUTED)
    def test_every_cast_in_range_is_pytorchs(self, run, source):
        if source in INTEGERS:
            x = to_torch(any_integers(source, 201))
        else:
            x = torch.linspace(0, 127.4, 201, dtype=torch.float64).to(getattr(torch, source))
        op = tw.operator(lambda x: tuple(lang.cast(x, target) for target in COMPUTED))
        results = run(op, as_array("x", x))
        assert_equal(results, [x.to(getattr(torch, target)) for target in COMPUTED])

    def test_float64_saturates_too(self, run):
        x = np.array([2.0**31 - 0.5, 2.0**31, -(2.0**31) - 1, 2.0**63 - 1024, 1e300, math.nan])
        op = tw.operator(lambda x: (lang.cast(x, "int32"), lang.cast(x, "int64")))
        top = 2**31 - 1
        expected = (
            [top, top, -top - 1, top, top, 0],
            [top, top + 1, -top - 2, 2**63 - 1024, 2**63 - 1, 0],
        )
        assert_equal(run(op, x), [np.int32(expected[0]), np.int64(expected[1])])

    @pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
    def test_wide_unsigned_tensors_are_read(self, run, dtype):
        m = np.array([0, 7, np.iinfo(dtype).max], dtype)
        assert_accurate(run(tw.operator(lambda x, m: x * m), np.ones(3, np.float32), m), wide(m))

    def test_any_byte_but_zero_is_true(self, run):
        a, b = np.uint8([0, 2, 255, 1, 0]).view(bool), np.uint8([0, 1, 0, 128, 4]).view(bool)
        op = tw.operator(lambda a, b: (a & b, a ^ b, ~a, a == b, lang.sum(a)))
        *masks, count = run(op, a, b)
        expected = [[0, 1, 0, 1, 0], [0, 0, 1, 0, 1], [1, 0, 0, 0, 1], [1, 1, 0, 1, 0]]
        assert ([mask.view(np.uint8).tolist() for mask in masks], count) == (expected, 3)

    @pytest.mark.parametrize(("dtype", "i", "j"), [("int32", 2**24, 1), ("int64", 2**40, 1000)])
    def test_integers_beside_floats_are_compared_exactly(self, run, dtype, i, j):
        op = tw.operator(lambda x, i, j: lang.where(i == j, x, 0))
        result = run(op, np.float32([1, 1]), np.array([i, i], dtype), np.array([i + j, i], dtype))
        assert_equal([result], [np.float32([0, 1])])

    def test_integer_attributes_are_exact(self, run):
        op = tw.operator(lambda x, *, n: (x + n, x == n, x + lang.gcd(n, 12)))
        x = np.int64([0, 2**62, 2**62 + 1])
        for n in 2**62 + 1, 1, -(2**63), 2**63 - 1:
            assert_equal(run(op, x, n=n), [x + n, x == n, x + math.gcd(n, 12)])

    @pytest.mark.parametrize("half", [np.float16, bfloat16])
    def test_a_cast_in_the_middle_rounds(self, run, half):
        x, name = normal(300, half), np.dtype(half).name
        op = tw.operator(lambda x: lang.cast(x * 1.1, name) - x + lang.cast(0.3, name))
        rounded = (x.astype(np.float32) * np.float32(1.1)).astype(half)
        assert_accurate(run(op, x), wide(rounded) - wide(x) + wide(half(0.3)))

    def test_float64_beside_float32(self, run):
        op = tw.operator(
            lambda x: (lang.cast(lang.cast(x, "float64") + 1e-12, "float64"), x + 1e-12)
        )
        x = np.float32([1, 2, 3])
        assert_equal(run(op, x), [wide(x) + 1e-12, x])

    @pytest.mark.parametrize(
        ("dtype", "shape", "dim"),
        [
            ("int8", (5, 333), 1),
            ("uint8", (37, 70), 0),
            ("int16", (3, 7, 5), 1),
            ("int32", (2, 100), 1),
            ("int64", (40_001,), 0),
        ],
    )
    def test_integer_reductions_are_pytorchs(self, run, dtype, shape, dim):
        x = any_integers(dtype, shape)
        t = to_torch(x)
        expected = t.sum(dim), (t | 1).prod(dim), t.amax(dim), t.amin(dim), (t > 99).any(dim)
        assert_equal(run(integer_reductions, x, dim=dim), [*expected, (t != 0).all(dim)])

    @pytest.mark.parametrize("dim", [0, 1])
    def test_float_products_and_variances(self, run, dim):
        x = np.exp(normal((70, 90), scale=0.3))
        x[0, 0], x[0, 64], x[1, 0], x[0, 1], x[0, 2], x[8, 0], x[9, 0] = *[1e25] * 3, *[1e-25] * 4
        op = tw.operator(lambda x: (lang.prod(x, dim), lang.var(lang.log(x), dim)))
        product, variance = run(op, x)
        assert_accurate(product, wide(x).prod(dim))
        assert_accurate(variance, np.log(wide(x)).var(dim, ddof=1))

    def test_results_of_several_dtypes(self, run):
        x = normal((9, 150), np.float16)
        t = to_torch(x).float()
        scale = t.abs().amax(-1, True) / 128
        codes = (t / scale).round().clamp(-128, 127).to(torch.int8)
        assert_equal(run(quantise, x), [codes, scale, t.isnan()])

    def test_a_result_in_place_is_computed_for_its_own_dtype(self, run):
        op = tw.operator(lambda n, mean, x: (n + 1, mean + lang.mean(x)), outputs=("n", "mean"))
        results = run(op, np.int64([2**53]), np.array(4096, np.float32), np.float16([1, 2]))
        assert_equal(results, [np.int64([2**53 + 1]), np.array(4097.5, np.float32)])

    def test_integers_are_handed_from_stage_to_stage(self, run):
        op = tw.operator(
            lambda x: x % lang.sum(lang.max(x, 0, True) >> 9, 1, True) - lang.min(x, 0)
        )
        x = abs(any_integers("int64", (6, 50)) >> 1)
        assert_equal([run(op, x)], [x % (x.max(0) >> 9).sum() - x.min(0)])

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_trigonometry_is_right_for_every_argument(self, run, dtype):
        x = np.concatenate([any_bits(dtype, 2000), normal(2000, dtype, scale=3e3), dtype([1.9e8])])
        results = run(tw.operator(lambda x: (lang.sin(x), lang.cos(x), lang.tan(x))), x)
        with np.errstate(invalid="ignore"):
            for result, function in zip(results, (np.sin, np.cos, np.tan), strict=True):
                assert_accurate(result, function(wide(x)))

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_float_remainders_are_exact(self, run, dtype):
        edges = any_bits(dtype, 0)
        near = np.arange(1, 641, dtype=dtype) * dtype(0.1)  # quotients just beside whole numbers
        a = np.concatenate([near, np.repeat(edges, len(edges)), any_bits(dtype, 500)])
        b = np.concatenate(
            [near * 0 + dtype(0.1), np.tile(edges, len(edges)), any_bits(dtype, 500, 1)]
        )
        with np.errstate(all="ignore"):
            assert_equal([run(tw.operator(lambda a, b: a % b), a, b)], [a % b])

    def test_powers_of_two_are_built_from_bits(self, run):
        x = np.arange(-149, 128, dtype=np.float32)
        assert_same_bits(run(tw.operator(lambda x: lang.exp2(x)), x), np.float32(2.0 ** wide(x)))
