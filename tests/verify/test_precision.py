import numpy as np
import pytest

import tilewright as tw
from tests.ops import exact
from tests.support import any_bits, normal, wide
from tilewright import lang
from tilewright.ops import BUILT_IN
from tilewright.verify.judge.precision import Evaluation, only_rounds


def evaluation(op, *tensors, **attributes):
    graph = op._graph
    return Evaluation(graph, tensors, graph.bind(attributes))


def test_a_comparison_goes_the_way_it_does_in_float32():
    """0.1f * 10 is just above 1, and exactly 1 once it is rounded."""
    x = np.float32([10])
    assert wide(np.float32(0.1)) * 10 > 1
    (found,) = evaluation(tw.softplus_v2_grad, x, x, beta=0.1, threshold=1).exact()
    assert found == pytest.approx(7.310586)


def test_it_does_so_in_any_formula():
    op = tw.operator(lambda x: lang.where(x + 1 == 1, 5 * x, 0.0))
    assert evaluation(op, np.float32([2**-30])).exact() == [5 * 2**-30]
    assert evaluation(op, np.float64([2**-30])).exact() == [0]


def test_exact_agrees_with_pytorch():
    dy, x = normal(999), normal(999, seed=1)
    (found,) = evaluation(tw.fast_gelu_grad, dy, x).exact()
    np.testing.assert_allclose(found, exact.fast_gelu_grad(dy, x)[0], rtol=1e-9)


def test_rounded_is_float32_arithmetic():
    x, op = normal(999), tw.operator(lambda x: (x + 0.1) * x / 3 - x)
    np.testing.assert_array_equal(evaluation(op, x).rounded()[0], (x + 0.1) * x / 3 - x)


def test_the_bound_holds_and_is_small_away_from_cancellation():
    x = np.concatenate([any_bits(np.float32, 5000), np.linspace(-70, 70, 5000, dtype=np.float32)])
    x = x[np.isfinite(x)]
    found = evaluation(tw.fast_gelu_grad, np.ones_like(x), x)
    (value,), ((low, high, _),) = found.exact(), found.intervals()
    actual = wide(tw.fast_gelu_grad(np.ones_like(x), x))
    assert ((low - 1e-45 <= actual) & (actual <= high + 1e-45)).all()
    assert ((high - low)[x > 0] < 2e-5 * value[x > 0]).all()


def test_a_factor_below_the_normal_range_may_be_flushed():
    dy, x = np.float32([1e38] * 3), np.float32([-89, -80, -80])
    for actual, passes in ([0, 1804.8513], True), ([0, 0], False):
        op = _giving(actual)
        assert (
            tw.check(op, dy, x, against=tw.softplus_v2_grad, on="cpu", strict=False).passed
            == passes
        )


def _giving(values):
    return tw.operator(lambda dy, x: lang.where(x < -85, values[0], values[1]))


@pytest.mark.parametrize("x", [-100, -1000])
@pytest.mark.parametrize(
    ("actual", "passes"), [(np.nan, True), (np.inf, True), (-np.inf, False), (0, False)]
)
def test_an_infinite_gradient_times_a_vanishing_factor(x, actual, passes):
    inputs = np.float32([np.inf]), np.float32([x])
    found = tw.check(
        _giving([actual, 1]), *inputs, against=tw.softplus_v2_grad, on="cpu", strict=False
    )
    assert found.passed == passes


def test_only_rounding_is_exact():
    exactly = [name for name, op in BUILT_IN.items() if only_rounds(op._graph)]
    assert exactly == ["foreach_round_off_number"]
    assert not only_rounds(tw.operator(lambda x: lang.floor(x) * 0.1)._graph)
