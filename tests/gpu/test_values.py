import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import tilewright as tw
from tests import formulas
from tests.ops import exact, tables
from tests.support import (
    FLOATS,
    HALVES,
    NARROW,
    any_bits,
    assert_accurate,
    assert_same_bits,
    every_value,
    normal,
    wide,
)
from tilewright.gpu import launches
from tilewright.ir.evaluate import evaluate
from tilewright.torch import on_gpu


@pytest.mark.parametrize("row", tables.WORKED + tables.HARD, ids=str)
def test_known_value(on_device, row):
    result = on_device(getattr(tw, row.operator), *row.arrays(), **row.attributes)
    assert_accurate(result, np.array(row.expected, float), absolute=1e-43)


@pytest.mark.parametrize("dtype", NARROW)
def test_accuracy(on_device, dtype):
    x = (
        every_value(dtype)
        if dtype in HALVES
        else np.append(any_bits(dtype, 9000), normal(30_000, scale=30))
    )
    dy = np.full_like(x, -1.5)
    assert_accurate(
        on_device(tw.softplus_v2_grad, dy, x, beta=0.75), *exact.softplus_v2_grad(dy, x, 0.75)
    )
    assert_accurate(on_device(tw.softplus_v2, x), exact.softplus_v2(x), 3e-45)
    assert_accurate(on_device(tw.fast_gelu, x), *exact.fast_gelu(x))
    expected, allowance = exact.fast_gelu_grad(dy, x)
    allowance += (dtype == np.float32) * (abs(wide(x) + 0.751) < 0.05) * 3e-7
    assert_accurate(on_device(tw.fast_gelu_grad, dy, x), expected, allowance)


@pytest.mark.parametrize("mode", [name for name, _ in tables.ROUNDED])
def test_rounding(on_device, mode):
    for x in (
        np.append(any_bits(np.float32, 2000), np.float32([0.49999997, -2.5])),
        every_value(np.float16)[::7],
    ):
        (result,) = on_device(tw.foreach_round_off_number, [x], round_mode=mode)
        assert_same_bits(result, exact.rounded(x, mode))
    whole = np.int16([-32768, 32767, 3])
    assert_same_bits(
        on_device(tw.foreach_round_off_number, [whole], round_mode=mode)[0],
        whole * (mode != "frac"),
    )


@pytest.mark.parametrize(
    ("shape", "p"),
    [
        pytest.param(shape, p, marks=[pytest.mark.slow] if size and (size + turn) % 3 else [])
        for size, shape in enumerate([(70, 33), (2, 17_001), (700, 65)])
        for turn, p in enumerate([1, 2, 3, -1.5, np.inf, -np.inf])
    ],
)
def test_rows_columns_and_whole_tensors(on_device, shape, p):
    x = normal(shape)
    for axis in -1, 0, 1:
        assert_accurate(on_device(tw.lp_norm_v3, x, p=p, axis=axis), exact.lp_norm_v3(x, p, axis))


@pytest.mark.parametrize("p", [2, 2.5, -2])
def test_chunks_of_different_scales_are_merged(on_device, p):
    x = normal((3, 25_000))
    x[0, :9000] *= 1e35
    x[1] *= 1e-30
    x[1, 8000:] *= p < 0 or 0
    x[2, -1] = np.nan
    assert_accurate(on_device(tw.lp_norm, x, p=p, dim=1), exact.lp_norm(x, p, 1))


@pytest.mark.parametrize("length", [40, 17_000])
@pytest.mark.parametrize("p", [2, 3])
def test_float64_norms_beyond_the_range_of_their_sums(on_device, length, p):
    x, scales = normal((3, length), np.float64), np.array([[1], [2.0**900], [2.0**-900]])
    expected = np.linalg.norm(x, p, 1) * scales[:, 0]
    assert_accurate(on_device(tw.lp_norm, x * scales, p=p, dim=1), expected)


def test_64_bit_offsets(on_device, launched, monkeypatch):
    monkeypatch.setattr(launches, "NARROW_LIMIT", 1000)
    for shape in (9, 111), (41, 501):
        x = normal(shape).T
        assert_accurate(on_device(tw.fast_gelu, x), *exact.fast_gelu(x))
        assert_accurate(on_device(tw.normalize, x, dim=None), exact.normalize(x, dim=(0, 1)))
    assert [kernel.wide for kernel in launched] == [False] * 2 + [True] * 5
    launches.plan_work.cache_clear()
    on_gpu._launchers.clear()


def test_mixed_dtypes(on_device):
    dy, x = normal(5, np.float16), np.array([True, False, True, True, False])
    assert_accurate(on_device(tw.softplus_v2_grad, dy, x), *exact.softplus_v2_grad(dy, x))


@settings(max_examples=20)
@given(data=st.data())
def test_random_formula_and_its_gradient(on_device, data):
    op = data.draw(formulas.operators(data.draw(st.booleans()), data.draw(st.booleans())))
    shape, dtype = data.draw(formulas.shapes(4, 20_000)), data.draw(st.sampled_from(FLOATS))
    order = data.draw(st.permutations(range(len(shape))))
    x = normal([shape[axis] for axis in order], dtype, scale=1).transpose(
        np.argsort(order).astype(int)
    )
    inputs = [x, normal(data.draw(formulas.broadcast_shape(shape)), dtype, seed=1, scale=1)]
    attributes = {"gain": 0.1, "dim": data.draw(formulas.dims(len(shape)))}
    if dtype == np.float64:
        incoming = [
            normal(each.shape, dtype, seed=2) for each in evaluate(op._graph, inputs, attributes)
        ]
        op, inputs = tw.grad(op), incoming + inputs
    results = on_device(op, *inputs, **attributes)
    expected = evaluate(op._graph, inputs, attributes)
    for result, wanted in zip(results if len(expected) > 1 else [results], expected, strict=True):
        assert_accurate(result, wanted, absolute=1e-11 if dtype == np.float64 else 5e-6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_current_stream_and_no_waiting():
    xs = [torch.full((n,), 1.5, device="cuda") for n in (5, 70_000)]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.set_sync_debug_mode("error")
        try:
            norm = tw.lp_norm(tw.foreach_round_off_number([2 * x for x in xs])[1], p=1)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        assert norm.item() == 210_000
