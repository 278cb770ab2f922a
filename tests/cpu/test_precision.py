"""Short exponentials are used only where a 16-bit result cannot tell."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.support import HALVES, every_value, wide
from tilewright import lang
from tilewright.cpu.codegen.precision import short_exponentials
from tilewright.ir.dtypes import TensorType
from tilewright.schedule.specialise import specialise

FORMULAS = {  # each with whether its exponential may be short
    "exp": (lambda f, x: f.exp(x), True),
    "silu": (lambda f, x: x / (1 + f.exp(-x)), True),
    "scaled": (lambda f, x: f.where(x > 3, x, f.exp(1.702 * x)), True),
    "difference": (lambda f, x: f.exp(x) - 2, False),
    "sum of either sign": (lambda f, x: f.exp(x) + x, False),
    "comparison": (lambda f, x: f.where(f.exp(x) > 2, x, -x), False),
    "logarithm": (lambda f, x: f.log(f.exp(x) + 1), False),
    "rounded": (lambda f, x: f.floor(f.exp(x)), False),
    "high power": (lambda f, x: (e := f.exp(x)) * e * e * e * e, False),
}


def is_short(formula, dtype):
    graph = tw.operator(lambda x: formula(lang, x))._graph
    return bool(short_exponentials(specialise(graph, {}, [TensorType(np.dtype(dtype), 1)]).roots))


@pytest.mark.parametrize("name", FORMULAS)
def test_which_are_short(name):
    formula, expected = FORMULAS[name]
    assert is_short(formula, np.float16) == expected
    assert not is_short(formula, np.float32)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", ["exp", "scaled"])
def test_every_value_is_rounded_all_but_correctly(name, dtype):
    formula, x = FORMULAS[name][0], every_value(dtype)
    result = tw.operator(lambda x: formula(lang, x))(x)
    exact = formula(torch, torch.from_numpy(wide(x))).numpy()
    with np.errstate(all="ignore"):
        low, high = ((exact * (1 + error)).astype(dtype) for error in (-1e-5, 1e-5))
    assert ((result == low) | (result == high) | (np.isnan(result) & np.isnan(exact))).all()
