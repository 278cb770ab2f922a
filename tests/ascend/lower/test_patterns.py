"""Users' formulas, and the shape of the kernels that they become."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tests import formulas
from tests.ascend.lower.checks import CHIPS, SMALL, simulate
from tests.support import NARROW, any_bits, assert_accurate, normal, wide
from tilewright import lang, reference
from tilewright.errors import DTypeError, TilingError, UnsupportedError
from tilewright.kernel import Chip


def double(array):
    return torch.from_numpy(wide(array))


@pytest.mark.parametrize("name", ["expm1", "log1p", "tanh", "erf", "log", "sqrt", "exp", "rsqrt"])
def test_function_at_every_magnitude(name):
    x = np.append(any_bits(np.float32, 20_000), np.linspace(-9, 9, 40_001, dtype=np.float32))
    op = tw.operator(lambda x: getattr(lang, name)(x))
    assert_accurate(simulate(op, x), getattr(torch, name)(double(x)).numpy())


def test_power_has_the_special_cases_of_c():
    values = np.float32([0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 7.25, np.inf, -np.inf, np.nan])
    base, exponent = values[:, None], values[None, :]
    found = simulate(tw.operator(lambda a, b: a**b), base, exponent)
    assert_accurate(found, (double(base) ** double(exponent)).numpy())
    for known in 7, -5, 1.5, -33:
        found = simulate(_power(known), values)
        assert_accurate(found, (double(values) ** known).numpy())
    found = simulate(tw.operator(lambda x: (-0.0) ** x), np.float32([1, 2, -3, -0.5]))
    assert found.tobytes() == np.float32([-0.0, 0.0, -np.inf, np.inf]).tobytes()


def _power(exponent):
    return tw.operator(lambda x: x**exponent)


@pytest.mark.parametrize("chip", CHIPS)
def test_row_maxima_of_short_rows(chip):
    op = tw.operator(lambda x: lang.max(x, 1, keepdim=True))
    found = simulate(op, np.arange(2048, dtype=np.float32).reshape(16, 128), chip=chip)
    assert found.tolist() == [[127 + 128 * row] for row in range(16)]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("shape", [(3000, 3), (9, 777), (2, 30_000)], ids=str)
def test_softmax_and_layer_norm(shape, chip):
    x, weight, bias = normal(shape), normal(shape[-1], seed=1), normal(shape[-1], seed=2)
    for dim in 0, 1:
        found = simulate(formulas.softmax, x, dim=dim, chip=chip)
        assert_accurate(found, torch.softmax(double(x), dim).numpy())
    expected = functional.layer_norm(double(x), shape[-1:], double(weight), double(bias))
    found = simulate(formulas.layer_norm, x, weight, bias, chip=chip)
    assert_accurate(found, expected.numpy(), absolute=5e-5)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((300, 5), 1),
        ((40, 333), 1),
        ((2, 2500), 1),
        ((70, 9), 0),
        ((2, 40_001), 1),
        ((20_000, 70), 0),
    ],
    ids=str,
)
def test_a_product_needs_no_instruction_of_its_own(shape, dim):
    # Powers of two multiply exactly, in any order.
    x = np.random.default_rng(0).choice(
        np.float32([1, -1, 2, 0.5]), shape, p=[0.9, 0.09, 0.005, 0.005]
    )
    product, scaled = simulate(_PRODUCT, x, dim=dim, chip=SMALL)
    np.testing.assert_array_equal(product, wide(x).prod(dim))
    np.testing.assert_array_equal(scaled, x / wide(x).prod(dim, keepdims=True))


_PRODUCT = tw.operator(lambda x, *, dim: (lang.prod(x, dim), x / lang.prod(x, dim, True)))


def test_rows_that_fit_are_read_once_and_in_a_few_instructions():
    x = normal((4000, 24))
    run = tw.simulate(formulas.softmax, x, chip=SMALL)
    assert sum(share.loaded_bytes for share in run.launches[0].timeline.shares) == x.nbytes
    assert len(run.launches[0].spans()) < len(x)


def test_a_switch_may_choose_between_patterns():
    @tw.operator
    def loss(x, target, *, reduction="mean"):
        error = (x - target) ** 2
        return lang.switch(
            reduction, {"none": error, "sum": lang.sum(error), "mean": lang.mean(error)}
        )

    x, target = normal((40, 50)), normal(50, seed=1)
    for reduction in "none", "sum", "mean":
        expected = functional.mse_loss(
            double(x), double(target).expand(40, 50), reduction=reduction
        )
        assert_accurate(simulate(loss, x, target, reduction=reduction), expected.numpy())


@pytest.mark.parametrize(("dim", "shape"), [(0, (7, 90)), (1, (30, 90)), (2, (30, 7)), (2, (7,))])
def test_a_reduction_meets_a_tensor_of_the_reduced_shape(dim, shape):
    op = tw.operator(lambda x, y, *, dim: lang.max(x, dim) - y)
    x, y = normal((30, 7, 90)), normal(shape, seed=1)
    assert_accurate(simulate(op, x, y, dim=dim, chip=SMALL), wide(x).max(dim) - y)


def test_a_reduced_value_may_be_reduced_again():
    x = normal((40, 300))
    rows = tw.operator(lambda x: lang.norm(lang.mean(lang.sum(x, 1, True), 1, True), 3, 1))
    assert_accurate(simulate(rows, abs(x)), abs(wide(x)).sum(1))
    assert simulate(tw.operator(lambda x: lang.sum(lang.max(x))), x) == x.max()


def test_axes_of_size_one_count_when_they_are_dropped():
    op = tw.operator(lambda x, *, keep: (lang.max(x, 2, keep), lang.max(x, [1, 2], keep)))
    x = normal((4, 1, 3))
    for found in simulate(op, x, keep=True):
        np.testing.assert_array_equal(found, x.max(2, keepdims=True))
    for found, axes in zip(simulate(op, x, keep=False), [2, (1, 2)], strict=True):
        np.testing.assert_array_equal(found, x.max(axes), strict=True)


def test_an_input_may_share_its_name_with_a_part_of_the_kernel():
    op = tw.operator(lambda work, y, total0: work / lang.sum(y * total0))
    x = np.ones(200_000, np.float32)
    assert_accurate(simulate(op, x, x, x), wide(x) / x.size)


def test_results_may_differ_in_shape():
    op = tw.operator(lambda x, y: (x + y, 2 * y))
    x, y = normal((300, 40)), normal((300, 1), seed=1)
    total, doubled = simulate(op, x, y, chip=SMALL)
    assert_accurate(total, wide(x) + y)
    assert_accurate(doubled, 2 * y)


def test_attributes_are_computed_on_the_host():
    @tw.operator
    def scaled(x, *, rows=2.0, negate=False):
        return lang.where(negate, -x, x) * lang.erf(lang.maximum(rows, 0.5)) / lang.sqrt(rows)

    x = normal(100)
    expected = -wide(x) * torch.erf(torch.tensor(0.7)).item() / 0.7**0.5
    assert_accurate(simulate(scaled, x, rows=0.7, negate=True), expected)


def test_foreach_lifts_reductions_and_broadcasts_too():
    tensors = [normal((3, n)) for n in (5, 200)]
    for found, x in zip(simulate(tw.foreach(formulas.softmax), tensors), tensors, strict=True):
        assert_accurate(found, torch.softmax(double(x), -1).numpy())
    add = tw.foreach(lambda a, b: a + b)
    for others in tensors, [x[0] for x in tensors]:
        for found, a, b in zip(simulate(add, tensors, others), tensors, others, strict=True):
            assert_accurate(found, wide(a) + b)


def test_scratch_is_reused_so_tiles_are_larger_than_the_reference_designs():
    x = np.broadcast_to(np.float32(0), 1 << 24)
    ours, theirs = (tw.estimate(op, x, x) for op in (tw.softplus_v2_grad, reference.SoftplusV2Grad))
    assert ours.tiling.tileLength > 3 * theirs.tiling.tileDataNum


@pytest.mark.parametrize("count", [6, 32])
@pytest.mark.parametrize("dtype", NARROW[:2])
def test_more_tensors_than_the_queues_have_event_ids(count, dtype):
    def operator(formula):
        names = ", ".join(f"x{n}" for n in range(count))
        return tw.operator(eval(f"lambda {names}: formula({names})", {"formula": formula}))

    tensors = [normal((50, 90)[n % 2 :], dtype, seed=n) for n in range(count)]
    total = sum(map(wide, tensors))
    shifted = operator(lambda *xs: tuple(x + xs[0] for x in xs))
    for found, x in zip(simulate(shifted, *tensors), tensors, strict=True):
        assert_accurate(found, wide(x) + wide(tensors[0]))
    centred = operator(lambda *xs: (lang.max(sum(xs), 0), sum(xs) - lang.max(sum(xs), 0)))
    top, rest = simulate(centred, *tensors)
    assert_accurate(top, total.max(0), 1e-4)
    assert_accurate(rest, total - total.max(0), 1e-4)


@pytest.mark.parametrize("count", [70, 400])
def test_more_live_values_than_a_kernel_has_buffers(count):
    def formula(x):
        terms = [x + n for n in range(1, count)]
        total = sum(terms)
        return sum(term / total for term in terms)

    assert_accurate(simulate(tw.operator(formula), abs(normal(300))), np.ones(300))


def test_too_many_variants_are_refused():
    op = tw.operator(lambda x, *, mode: lang.switch(mode, {n: x + n for n in range(99)}))
    with pytest.raises(UnsupportedError, match="more than 64 variants"):
        tw.simulate(op, normal(4), mode=1)


@pytest.mark.parametrize("op", [tw.fast_gelu, tw.normalize])
def test_a_ub_too_small_for_one_tile_is_refused(op):
    with pytest.raises(TilingError, match="cannot hold one tile"):
        tw.simulate(op, normal((4, 4)), chip=Chip("speck", 1, 512))


def test_nothing_falls_back_to_the_cpu():
    with pytest.raises(DTypeError, match="no AI Core kernel for float64"):
        tw.simulate(tw.fast_gelu, normal(4, np.float64))
    with pytest.raises(DTypeError, match="no AI Core kernel for float64"):
        tw.simulate(tw.fast_gelu_grad, normal(4), normal(4, np.float64))


def test_a_product_is_not_put_off_until_its_factor_is_overwritten():
    @tw.operator
    def nested(x, y):
        e = lang.exp(x)
        return lang.sqrt(e * y + (x * 3 + e))

    x, y = abs(normal(300, scale=1)), abs(normal(300, scale=1, seed=1))
    expected = np.sqrt(np.exp(wide(x)) * (wide(y) + 1) + 3 * wide(x))
    assert_accurate(simulate(nested, x, y), expected)
