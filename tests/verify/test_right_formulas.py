"""A right formula passes whatever its data, and what excuses it excuses no wrong one."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.verify import formulas
from tests.verify.formulas import cosine, layer_norm, variance
from tilewright import lang


@pytest.mark.parametrize("op", [layer_norm, cosine])
def test_generated_cases_pass(op):
    assert tw.check(op, on="cpu", dtypes="float32", shapes=[(1031, 5)]).counts["passed"] >= 14


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("op", formulas.ALL, ids=lambda op: op.__name__)
def test_formulas_and_their_gradients_pass_on_every_seed(op, seed):
    for each in op, tw.grad(op):
        assert tw.check(each, on="cpu", seed=seed).counts["passed"] > 80


def test_a_cancelled_mean_may_meet_infinity_with_either_sign():
    x, weight = np.float32([1, 1e-20, -1, 0]), np.float32([1, 1, 1, np.inf])
    assert tw.check(layer_norm, x, weight, np.zeros(4, "f"), on="cpu")


def test_a_factor_that_is_clearly_positive_keeps_the_sign_of_infinity():
    wrong = tw.operator(lambda x, weight, bias: -layer_norm(x, weight, bias))
    x, weight, bias = np.float32([-1, 1]), np.float32([0, np.inf]), np.zeros(2, "f")
    result = tw.check(wrong, x, weight, bias, against=layer_norm, on="cpu", strict=False)
    assert result.failures[0].kind == "nan"


def test_a_stable_reference_does_not_excuse_an_unstable_formula():
    unstable = tw.operator(lambda x: lang.mean(x * x, -1) - lang.mean(x, -1) ** 2)
    x = np.random.default_rng(0).normal(1000, 1, (50, 8)).astype(np.float32)
    assert not tw.check(unstable, x, against=variance, on="cpu", strict=False)
    assert not tw.check(unstable, x, against=lambda x: x.var(-1), on="cpu", strict=False)
    assert tw.check(variance, x, against=lambda x: x.var(-1), on="cpu")


def test_against_pytorch():
    def reference(x, weight, bias):
        return torch.nn.functional.layer_norm(x, x.shape[-1:]) * weight + bias

    options = {"dtypes": "float32", "shapes": [(1031, 5)], "value_range": (-100, 100)}
    assert tw.check(layer_norm, against=reference, on="cpu", **options)


def test_huge_values_are_forgiven_against_a_function_that_overflows_too():
    options = {"on": "cpu", "dtypes": "float32", "only": "huge values", "strict": False}
    assert tw.check(variance, against=lambda x: x.var(-1), **options)
    overflowing = tw.operator(lambda x: x * x * x / (x * x))
    assert not tw.check(overflowing, against=np.copy, **options)


def test_the_gradient_of_a_reduction_gets_its_incoming_shape():
    result = tw.check(tw.grad(variance), on="cpu", dtypes="float32")
    assert result.counts["passed"] > 30


def test_the_ulp_figure_leaves_out_cancelled_and_flushed_values():
    options = {"dtypes": ["float32", "float64"], "shapes": [(1031, 5)], "value_range": (-1, 1)}
    assert all(0.5 < row.ulp < 200 for row in tw.check(layer_norm, on="cpu", **options).rows)


def test_the_ulp_figure_keeps_an_error_that_nothing_explains():
    off = tw.operator(lambda x: x * (1 + 2**-14))
    (row,) = tw.check(off, np.float32([1, 1e-30]), against=np.copy, on="cpu").rows
    assert row.ulp >= 512


@pytest.mark.parametrize("dtype", [np.int64, np.int8, bool])
def test_an_integer_is_no_float(dtype):
    twice, x = tw.operator(lambda x: 2 * x), np.float16([0, 0.5])
    for against in (lambda x: (2 * x).astype(dtype)), np.array([0, 1], dtype):
        result = tw.check(twice, x, against=against, on="cpu", strict=False)
        assert result.failures[0].kind == "dtype"
    assert tw.check(twice, x, against=np.float64([0, 1]), on="cpu")


def test_a_wider_integer_reference_is_not_saturated():
    op, x = tw.foreach_round_off_number, [np.int16([32767])]
    assert not tw.check(op, x, against=np.int64([40000]), on="cpu", strict=False)
    assert tw.check(op, x, against=np.int64([32767]), on="cpu")
