"""The built-in operators' generated kernels, held to the accuracy of the CPU."""

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.lower.checks import CHIPS, SMALL, simulate
from tests.ops import exact, tables
from tests.support import HALVES, NARROW, any_bits, assert_accurate, every_value, normal, wide


@pytest.fixture(params=CHIPS)
def chip(request):
    return request.param


@pytest.fixture(params=NARROW)
def x(request):
    if request.param in HALVES:
        return every_value(request.param)
    dense = [np.linspace(-110, 110, 20_001), np.linspace(-0.76, -0.74, 5001)]
    return np.concatenate([any_bits(np.float32, 20_000), *dense], dtype=np.float32)


@pytest.mark.parametrize("row", tables.WORKED + tables.HARD, ids=str)
def test_known_value(row, chip):
    result = simulate(getattr(tw, row.operator), *row.arrays(), chip=chip, **row.attributes)
    assert result.dtype == row.dtype
    assert_accurate(result, np.array(row.expected, np.float64), absolute=1e-43)


@pytest.mark.parametrize(("beta", "threshold"), [(1, 20), (-2, 1)])
def test_softplus_at_every_value(x, beta, threshold, chip):
    dy, options = np.full_like(x, -0.37), {"beta": beta, "threshold": threshold, "chip": chip}
    gradient = simulate(tw.softplus_v2_grad, dy, x, **options)
    assert_accurate(gradient, *exact.softplus_v2_grad(dy, x, beta, threshold))
    forward = simulate(tw.softplus_v2, x, **options)
    assert_accurate(forward, exact.softplus_v2(x, beta, threshold), absolute=3e-45)


def test_fast_gelu_at_every_value(x, chip):
    assert_accurate(simulate(tw.fast_gelu, x, chip=chip), *exact.fast_gelu(x))
    dy = np.full_like(x, 999)
    expected, allowance = exact.fast_gelu_grad(dy, x)
    if x.dtype == np.float32:
        allowance += (abs(wide(x) + 0.751) < 0.05) * 2e-7 * 999
    assert_accurate(simulate(tw.fast_gelu_grad, dy, x, chip=chip), expected, allowance)


@pytest.mark.parametrize("mode", [name for name, _ in tables.ROUNDED])
def test_rounding_is_exact_but_for_the_sign_of_zero(x, mode, chip):
    x = np.append(x[::7], np.arange(-20, 20, 0.25).astype(x.dtype))
    (result,) = simulate(tw.foreach_round_off_number, [x], round_mode=mode, chip=chip)
    np.testing.assert_array_equal(wide(result), wide(exact.rounded(x, mode)))


@pytest.mark.parametrize(("mode", "values", "expected"), tables.HARD_ROUNDING)
def test_hard_rounding(mode, values, expected, chip):
    (result,) = simulate(
        tw.foreach_round_off_number, [np.float32(values)], round_mode=mode, chip=chip
    )
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("mode", "factor"), [("odd", 1), (99, 1), ("frac", 0)])
def test_int16_needs_no_cast_and_no_scratch(mode, factor, chip):
    x = every_value(np.int16)
    run = tw.simulate(tw.foreach_round_off_number, [x], round_mode=mode, chip=chip)
    np.testing.assert_array_equal(run.output[0], x * factor)
    assert "Cast" not in {span.name for span in run.launches[0].spans()}
    assert all("Queue" in buffer.name for buffer in run.buffers)


def test_empty_members_do_not_stop_a_list(chip):
    def rint(*members):
        tensors = [np.float32(member) for member in members]
        results = simulate(tw.foreach_round_off_number, tensors, round_mode="rint", chip=chip)
        return [result.tolist() for result in results]

    assert rint([1.5, 2.5], [], [3.5]) == [[2, 2], [], [4]]
    assert rint(*[[]] * 1000) == [[]] * 1000
    assert rint() == []
    assert rint(*[[n + 0.25] for n in range(300)]) == [[n] for n in range(300)]


@pytest.mark.parametrize("p", [1, 2, 3, 0.5, -1, np.inf, -np.inf])
def test_norms_at_every_magnitude(p, chip):
    """Each value beside a near and a far one, so sums leave float32's range both ways."""
    values = any_bits(np.float32, 3000)
    with np.errstate(all="ignore"):
        x = np.stack([values, values * np.float32(3), np.roll(values, 500)], axis=1)
    for view, dim in (x, 1), (x.T.copy(), 0):
        options = {"p": p, "chip": chip}
        assert_accurate(simulate(tw.lp_norm, view, dim=dim, **options), exact.lp_norm(view, p, dim))
        found = simulate(tw.normalize, view, dim=dim, **options)
        assert_accurate(found, exact.normalize(view, p, dim))
        found = simulate(tw.lp_norm_v3, view, axis=1 - dim, **options)
        assert_accurate(found, exact.lp_norm_v3(view, p, 1 - dim))


@pytest.mark.parametrize("p", [0.01, -0.01])
def test_a_small_p_counts_elements_far_from_the_extreme(p):
    x = np.float32([[3e38, 1e-38, 1]]) if p > 0 else np.float32([[1e-3, 3e38]])
    found = simulate(tw.normalize, x, p=p, eps=0)
    np.testing.assert_allclose(found[0, 0], exact.normalize(x, p, 1, 0)[0, 0], rtol=1e-4)


@pytest.mark.parametrize("axis", [-1, 0, 1])
@pytest.mark.parametrize("shape", [(7, 1001), (3, 40_001), (9000, 5), (130, 2100), (513,)], ids=str)
def test_lp_norm_v3_at_shapes_that_tile_and_split(shape, axis, chip):
    x = normal(shape, NARROW[axis])
    found = simulate(tw.lp_norm_v3, x, p=2.5, axis=axis, chip=chip)
    assert_accurate(found, exact.lp_norm_v3(x, 2.5, axis))


@pytest.mark.parametrize("shape", [(2, 70_001), (70_001, 2)])
def test_cores_that_share_a_group_retry_together(shape):
    dim, x = int(np.argmax(shape)), normal(shape)
    huge = x * np.expand_dims(np.float32([2.0**120, 1]), dim)
    assert tw.estimate(tw.normalize, huge, dim=dim, chip=SMALL).tiling.splitsSteps
    assert_accurate(simulate(tw.normalize, huge, dim=dim, chip=SMALL), exact.normalize(x, 2, dim))


@pytest.mark.parametrize(("p", "expected"), [(2, 409.6), (1, 1677721.6)])
def test_a_long_sum_does_not_drift(p, expected, chip):
    assert_accurate(simulate(tw.lp_norm, np.full(2**24, 0.1, np.float32), p=p, chip=chip), expected)


def test_a_long_sum_keeps_its_infinity():
    x = np.ones(300_000, np.float32)
    x[5] = np.inf
    assert simulate(tw.lp_norm, x, p=1, chip="310B") == np.inf


def test_a_zero_row_is_written(chip):
    out = np.full((2, 2), np.nan, np.float32)
    assert simulate(tw.normalize, np.float32([[0, 0], [3, 4]]), out=out, chip=chip) is out
    assert_accurate(out, [[0, 0], [0.6, 0.8]])
