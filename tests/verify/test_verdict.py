"""The rules, on figures worked by hand."""

import numpy as np
import pytest

from tests.support import bfloat16, normal, wide
from tilewright.errors import ArgumentValueError
from tilewright.verify.judge.intervals import Interval
from tilewright.verify.judge.verdict import Expected, Rule, Tolerance, judge

NAN, INF = np.nan, np.inf


def verdict(actual, exact, dtype=np.float32, rule=None, same_precision=None, bound=None):
    exact = np.array(exact, float)
    own = same_precision and np.array(same_precision, float)
    interval = bound and Interval(exact - bound, exact + bound)
    expected = Expected(exact, lambda: Tolerance(own, interval))
    return judge(np.array(actual).astype(dtype), expected, rule or Rule())


def test_figures():
    found = verdict([1 + 2**-10, 2, 4, NAN, INF], [1, 2, 4 + 2**-10, NAN, INF], np.float16)
    assert (found.mere, found.mare) == pytest.approx((2**-10 / 3, 2**-10))
    assert (found.ulp, found.kind) == (1, "")


def test_the_golden_value_is_rounded_first_but_not_for_the_ulp():
    found = verdict([1], [1 + 2**-9], bfloat16)
    assert (found.mare, found.ulp) == (0, 0.25)


@pytest.mark.parametrize(
    ("dtype", "limit"), [(np.float16, 2**-10), (bfloat16, 2**-7), ("f4", 2**-13)]
)
def test_mare_has_ten_times_the_threshold(dtype, limit):
    assert verdict([1 + 9 * limit], [1], dtype).kind == ""
    assert verdict([1 + 11 * limit], [1], dtype).kind == "values"


@pytest.mark.parametrize("rule", [Rule(), Rule("msopst")])
@pytest.mark.parametrize(
    ("actual", "exact"), [(NAN, 0), (0, NAN), (INF, NAN), (INF, -INF), (NAN, INF)]
)
def test_nan_against_a_number_fails(rule, actual, exact):
    found = verdict([actual] + [1] * 99, [exact] + [1] * 99, rule=rule)
    assert (found.kind, np.flatnonzero(found.wrong).tolist()) == ("nan", [0])


def test_an_infinity_on_one_side_counts_as_the_largest_number():
    assert verdict([INF, 65504], [65500, 1e6], np.float16).kind == ""
    assert verdict([INF], [20000], np.float16).kind == "overflow"


@pytest.mark.parametrize(
    ("exact", "actual"), [(1e-6, 2e-6), (1e-3, 2e-3)], ids=["small", "cancelled"]
)
def test_two_errors_are_forgiven_near_zero_and_more_if_float32_has_them(exact, actual):
    assert verdict([actual] * 2, [exact] * 2).excused
    assert verdict([actual] * 3, [exact] * 3).kind == "values"
    own = [actual] * 2 + [exact] * 3
    assert verdict([actual] * 4 + [exact], [exact] * 5, same_precision=own).excused
    assert verdict([actual] * 5, [exact] * 5, same_precision=own).kind == "values"


def test_an_error_within_the_bound_is_excused():
    assert verdict([0], [0.2], bound=[0.2]).excused
    assert verdict([0], [0.2], bound=[0.1]).kind == "values"


def test_a_uniform_bias_fails_given_enough_values():
    assert verdict([1.001] * 999, [1] * 999).kind == ""
    assert verdict([1.001] * 1000, [1] * 1000).kind == "bias"


def test_truncation_fails_and_rounding_does_not():
    exact = normal(5000)
    truncated = (exact.view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert "as if truncated" in verdict(truncated, wide(exact), bfloat16).reason
    assert verdict(exact, wide(exact), bfloat16).kind == ""


@pytest.mark.parametrize("actual", [1, 1 + 2**-7])
def test_a_constant_near_a_tie_is_no_bias(actual):
    assert verdict([actual] * 5000, [1 + 0.499 * 2**-7] * 5000, bfloat16).kind == ""


def test_exact_results():
    assert verdict([0.0], [-0.0], rule=Rule(exact=True), bound=[0]).kind == "values"
    assert verdict([0.0, NAN], [-0.0, NAN], rule=Rule(exact=True, signed_zeros=False)).kind == ""
    assert verdict([8388610], [8388609], rule=Rule(exact=True)).kind == "values"
    assert verdict([30001], [30000], np.int16).kind == "values"


@pytest.mark.parametrize(
    ("off", "count", "passes"),
    [(1.009, 100, True), (1.05, 5, True), (1.05, 6, False), (1.2, 1, False)],
)
def test_msopst(off, count, passes):
    found = verdict([100 * off] * count + [100] * (100 - count), [100] * 100, rule=Rule("msopst"))
    assert (found.kind == "") == passes


def test_rules_by_name():
    assert Rule.parse("MSOPST:0.001,0").thresholds == (0.001, 0)
    for text in "strict", "mere:1,1", "msopst:1", "msopst:nan,0":
        with pytest.raises(ArgumentValueError, match="use mere, msopst"):
            Rule.parse(text)
