"""Gathers across more rows than UB holds, on the simulated AI Core, held to NumPy and PyTorch."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.lower.test_views import calls_of, gather, numbers, simulated
from tilewright import lang

ROWS = 7001


def indices(shape, dtype="int64"):
    return np.random.default_rng(1).integers(0, ROWS, shape).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "index_dtype", "chip"),
    [
        ("int32", "int32", "910B2"),
        ("bfloat16", "int64", "950"),
        pytest.param("int8", "int64", "910B2", marks=pytest.mark.slow),
        pytest.param("bool", "int32", "910B2", marks=pytest.mark.slow),
        pytest.param("int64", "int64", "310B", marks=pytest.mark.slow),
    ],
)
def test_no_copy_for_each_element(dtype, index_dtype, chip):
    x = numbers((ROWS, 37), "int8") > 0 if dtype == "bool" else numbers((ROWS, 37), dtype)
    index = indices((901, 35), index_dtype)
    run = simulated(gather, x, index, dim=0, chip=chip)
    np.testing.assert_array_equal(run.output, np.take_along_axis(x[:, :35], index, 0), strict=True)
    assert calls_of(run, "DataCopyPad") < index.size / 20


def test_a_middle_axis_among_views_and_sums():
    def formula(ops, x, index, weight):
        picked = ops.gather(ops.flip(x, (0,)) * 2, 1, ROWS - 1 - index)
        return ops.sum(ops.transpose(picked, 0, 2) * weight, 1), picked

    op = tw.operator(lambda x, index, weight: formula(lang, x, index, weight))
    given = numbers((2, ROWS, 19), "float32"), indices((2, 700, 19)), numbers((700, 1), "float32")
    run = simulated(op, *given)
    for found, expected in zip(run.output, formula(torch, *map(torch.tensor, given)), strict=True):
        np.testing.assert_array_equal(found, expected.numpy(), strict=True)
    assert calls_of(run, "DataCopyPad") < given[1].size / 20


def test_a_result_in_place_of_the_gathered_tensor():
    op = tw.operator(lambda x, index: lang.gather(x, 0, index), outputs=("x",))
    x, index = numbers((ROWS, 18), "float32"), indices((ROWS, 18))
    expected = np.take_along_axis(x, index, 0)
    simulated(op, x, index)
    np.testing.assert_array_equal(x, expected, strict=True)
