"""The short cuts of kernels that reduce rows and then write them."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests import formulas
from tests.support import FLOATS, HALVES, assert_accurate, assert_same_bits, bfloat16, normal, wide
from tilewright import lang
from tilewright.ir.dtypes import TensorType
from tilewright.schedule.passes import worth_carrying
from tilewright.schedule.specialise import specialise


@tw.operator
def two_costly_values(x):
    e, t = lang.exp(x), lang.tanh(x)
    share = e / lang.sum(e * (t > 0) + t * t, -1, keepdim=True)
    return share * lang.where(t > 0, 2, t) + lang.max(share, -1, keepdim=True)


def test_only_costly_values_are_carried():
    def carried(op):
        types = [TensorType(np.dtype(np.float32), 2)] * len(op._graph.inputs)
        roots = specialise(op._graph, op._graph.bind({}), types).roots
        return sorted((node.op.name, sweep) for node, sweep in worth_carrying(roots).items())

    assert carried(formulas.softmax) == [("EXP", 1)]
    assert carried(formulas.layer_norm) == []
    assert carried(two_costly_values) == [("DIV", 1), ("EXP", 0), ("TANH", 0)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_of_any_row_length_in_place(dtype):
    for shape in (700, 3), (50, 33), (5, 4099), (2, 32767), (2, 32768):
        x = normal(shape, dtype)
        expected = torch.softmax(torch.from_numpy(wide(x)), -1).numpy()
        assert_accurate(formulas.softmax(x, out=x), expected)


def test_values_carried_from_two_sweeps():
    x = normal((90, 301), scale=1)
    e, t = np.exp(wide(x)), np.tanh(wide(x))
    share = e / np.sum(e * (t > 0) + t * t, -1, keepdims=True)
    assert_accurate(
        two_costly_values(x), share * np.where(t > 0, 2, t) + share.max(-1, keepdims=True)
    )


@pytest.mark.parametrize("dtype", HALVES)
def test_divisors_without_a_normal_reciprocal(dtype):
    scales = [1, 0, np.inf, np.nan, 2.0**-131, 2.0**127] if dtype is bfloat16 else [1, 0, 2**-20]
    with np.errstate(all="ignore"):
        x = (np.linspace(-1, 1.5, 101) * np.array(scales)[:, None]).astype(dtype)
        expected = wide(x) / wide(x).max(-1, keepdims=True)
    assert_accurate(tw.operator(lambda x: x / lang.max(x, -1, keepdim=True))(x), expected)


def test_a_nan_with_any_payload_stays_nan_in_bfloat16():
    nan = np.array(0x7FFF_FFFF_FFFF_FFFF).view(np.float64).item()
    x = np.ones(70, bfloat16)
    results = [
        tw.operator(lambda x, *, gain=1.0: x * gain)(x, gain=nan),
        tw.operator(lambda x: x * nan)(x),
        tw.operator(lambda x, y: x * y)(x, np.array(nan, np.float32)),
    ]
    assert all(result.dtype == bfloat16 and np.isnan(wide(result)).all() for result in results)


def _normalised(x, y, s, t):
    return x / lang.norm(x, 2, -1, keepdim=True) * y + x


def _with_attributes(x, y, s, t):
    return x + s * t


def _with_means(x, y, s, t):
    return x + lang.mean(x, -1, keepdim=True) * lang.mean(y, -1, keepdim=True)


@pytest.mark.parametrize("logits", [_normalised, _with_attributes, _with_means])
def test_every_sweep_rounds_a_value_alike(logits):
    """Else no element equals its row's maximum, and the maximum's gradient is lost."""

    @tw.operator
    def is_largest(x, y, *, s=0.7, t=1.3):
        z = logits(x, y, s, t)
        factors = lang.mean(x, -1, keepdim=True), lang.mean(y, -1, keepdim=True), s, t
        uses_each_factor = sum(factor * y for factor in factors)
        return lang.where(z == lang.max(z, -1, keepdim=True), 1, 0), uses_each_factor

    x, y = normal((500, 7), scale=1) + 1, normal((500, 7), scale=1, seed=1) + 1
    for order in "CF":  # by rows, and by columns
        found, _ = is_largest(np.asarray(x, order=order), np.asarray(y, order=order))
        assert found.sum(-1).tolist() == [1] * 500


@pytest.mark.parametrize("dim", [-1, -2])
@pytest.mark.parametrize("width", [2, 3, 8, 13, 31])
def test_many_short_runs_give_the_bits_of_a_few(width, dim):
    """Only the many get a kernel that is made for short runs."""

    @tw.operator
    def softmax(x):
        e = lang.exp(x - lang.max(x, dim, keepdim=True))
        return e / lang.sum(e, dim, keepdim=True)

    x = normal((1700, 5, width))
    result = softmax(x)
    assert_accurate(result, torch.from_numpy(wide(x)).softmax(dim).numpy())
    assert_same_bits(result[:9], softmax(x[:9]))
