"""The functions that the AI Core gets by decomposition, against NumPy and PyTorch in float64."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.lower.checks import simulate
from tests.support import any_bits, assert_accurate, bfloat16, every_value, normal, wide
from tilewright import lang

CHIP = "310B"  # one core, so long tiles and a quick simulation
TRIGONOMETRY = ("sin", "cos", "tan")
OTHERS = ("asin", "acos", "atan", "sinh", "cosh", "exp2", "log2", "erfc", "sign")


def assert_pytorchs(names, x):
    op = tw.operator(lambda x: tuple(getattr(lang, name)(x) for name in names))
    for name, result in zip(names, simulate(op, x, chip=CHIP), strict=True):
        assert_accurate(result, getattr(torch, name)(torch.from_numpy(wide(x))).numpy())


def test_trigonometry_holds_beside_every_zero_and_pole_up_to_1e5():
    nearest = (np.arange(-63_000, 63_000) * (np.pi / 2)).astype(np.float32)
    spread = np.concatenate([normal(5000, scale=2e4), normal(5000), normal(500, scale=1e-20)])
    assert_pytorchs(TRIGONOMETRY, np.concatenate([nearest, spread]))


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_trigonometry_is_within_an_ulp_in_16_bits(dtype):
    x = every_value(dtype)
    assert_pytorchs(TRIGONOMETRY, x[~(np.isfinite(wide(x)) & (abs(wide(x)) > 1e5))])


def test_sine_and_cosine_stay_in_range_however_large_the_argument():
    x = any_bits(np.float32, 5000)
    x = x[np.isfinite(x)]
    for result in simulate(tw.operator(lambda x: (lang.sin(x), lang.cos(x))), x, chip=CHIP):
        assert (abs(result) <= 1).all()


def test_other_functions_in_float32():
    near_one = 1 + np.arange(-300, 300, dtype=np.float32) * np.float32(2.0**-24)
    spread = [normal(5000, scale=scale) for scale in (0.5, 4, 60)]
    assert_pytorchs(OTHERS, np.concatenate([any_bits(np.float32, 5000), near_one, *spread]))


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_other_functions_for_every_16_bit_value(dtype):
    assert_pytorchs(OTHERS, every_value(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, bfloat16])
def test_atan2_and_clamp(dtype):
    edges = any_bits(dtype, 0)
    y = np.concatenate([np.repeat(edges, len(edges)), any_bits(dtype, 3000), normal(3000, dtype)])
    x = np.concatenate(
        [np.tile(edges, len(edges)), any_bits(dtype, 3000, 1), normal(3000, dtype, seed=1)]
    )
    op = tw.operator(lambda y, x: (lang.atan2(y, x), lang.clamp(y, x, 2)))
    angle, clamped = simulate(op, y, x, chip=CHIP)
    y, x = torch.from_numpy(wide(y)), torch.from_numpy(wide(x))
    assert_accurate(angle, torch.atan2(y, x).numpy())
    assert_accurate(clamped, y.clamp(min=x).clamp(max=2).numpy())
