"""Formulas with real signatures on the simulated AI Core, against NumPy in float64."""

import numpy as np
import pytest

import tilewright as tw
from tests.support import assert_same_bits, bfloat16, normal
from tilewright import lang
from tilewright.errors import ArgumentValueError

X16, W32 = normal((5, 70), np.float16), normal(70, np.float32, 1)


@tw.operator
def scaled(x, scale, bias=None):
    return x * scale if bias is None else x * scale + bias


@tw.operator(outputs=("x", "total"))
def centre(x, weight):
    total = lang.sum(x * weight, -1, True)
    return x - total / 64, lang.cast(total, "float32")


def simulated(op, *args, **kwargs):
    run = tw.simulate(op, *args, **kwargs)
    assert run.findings == []
    return run.output


@pytest.mark.parametrize(
    ("dtype", "x", "number", "expected"),
    [
        (np.float16, 2.0**-7, 1e5, 781.25),
        (np.float16, 2.0**-7, 100000, 781.25),
        (np.float16, 2.0**15, 2.0**-30, 2.0**-15),
        (bfloat16, 3.0, 257 / 3, 257.0),
        (np.float32, 2.0**-40, 2**40, 1.0),
    ],
)
def test_a_python_number_is_not_rounded_to_the_tensors_dtype(dtype, x, number, expected):
    found = simulated(scaled, np.array([x], dtype), number)
    assert found.dtype == dtype
    np.testing.assert_allclose(found.astype(float), [expected], rtol=2.0**-8)


def test_dtypes_promote_as_on_the_cpu():
    assert_same_bits(simulated(scaled, X16, W32), X16 * W32)
    # A tensor of rank 0 does not widen the result, and is not narrowed before it is used.
    assert_same_bits(simulated(scaled, X16, W32[0]), (X16 * W32[:1]).astype(np.float16))
    found = simulated(scaled, X16, 2.0, bias=W32.astype(bfloat16))
    assert_same_bits(found, X16.astype(np.float32) * 2 + W32.astype(bfloat16).astype(np.float32))


def test_a_result_in_place_is_written_into_the_callers_tensor():
    x = X16.copy()
    result, total = simulated(centre, x, W32)
    exact = (X16.astype(float) * W32).sum(-1, keepdims=True)
    assert result is x
    assert total.dtype == np.float32
    np.testing.assert_allclose(x, X16 - exact / 64, rtol=1e-3, atol=1e-5)


def test_an_estimate_writes_nothing_and_needs_no_memory():
    x, frozen = X16.copy(), np.broadcast_to(np.float16(1), (5, 70))
    assert tw.estimate(centre, x, W32).microseconds == tw.estimate(centre, frozen, W32).microseconds
    assert_same_bits(x, X16)
    with pytest.raises(ArgumentValueError, match="x has strides"):
        tw.simulate(centre, frozen, W32)


def test_lists_are_written_in_place_in_one_launch():
    xs = [X16.copy(), X16[:2, :9].copy()]
    run = tw.simulate(tw.foreach(centre), xs, [W32, W32[:9]])
    assert run.output[0] is xs
    assert len(run.launches) == 1
    assert run.findings == []
    before = X16[:2, :9].astype(float)
    exact = before - (before * W32[:9]).sum(-1, keepdims=True) / 64
    np.testing.assert_allclose(xs[1], exact, rtol=1e-3, atol=1e-5)


def test_members_of_a_list_may_promote_differently():
    first, second = simulated(tw.foreach(scaled), [X16, X16], [W32, W32[0, ...]])
    assert (first.dtype, second.dtype) == (np.float32, np.float16)


def test_the_arms_of_a_switch_may_differ_in_dtype():
    @tw.operator
    def narrowed(x, *, to="half"):
        return lang.switch(to, {"half": lang.cast(x, "float16"), "same": x})

    assert_same_bits(simulated(narrowed, W32), W32.astype(np.float16))
    assert_same_bits(simulated(narrowed, W32, to="same"), W32)


@tw.operator
def offset(x, *, by=1):
    return x + by


def test_an_integer_attribute_is_exact_and_keeps_the_dtype():
    assert_same_bits(simulated(offset, np.int64([1, -1]), by=2**60), np.int64([1, -1]) + 2**60)
    assert_same_bits(simulated(offset, np.int8([127]), by=2), np.int8([-127]))
    assert_same_bits(simulated(offset, np.int8([127]), by=0.5), np.float32([127.5]))


def test_integer_attributes_are_exact_among_themselves():
    parity = tw.operator(lambda x, *, n=0: x * (n * n % 7))
    assert simulated(parity, np.float32([1]), n=50001).tolist() == [50001**2 % 7]


def test_a_python_integer_takes_the_dtype_of_an_integer_tensor():
    assert_same_bits(simulated(scaled, np.int16([3, 200]), 200), np.int16([600, -25536]))
    assert_same_bits(simulated(scaled, np.int64([3]), 2**55 + 1), np.int64([3 * 2**55 + 3]))
    assert_same_bits(simulated(scaled, np.int16([3]), 0.5, True), np.float32([2.5]))


def test_a_dtype_may_depend_on_the_axes():
    @tw.operator
    def above(x, *, dim=None, keepdim=False):
        return x + lang.sum(x, dim, keepdim)

    x = np.int8([[100, 100]])
    assert_same_bits(simulated(above, x), np.int8([[44, 44]]))  # rank 0 does not widen
    assert_same_bits(simulated(above, x, dim=1, keepdim=True), np.int64([[300, 300]]))


def test_a_formula_may_take_32_tensors():
    names = [f"x{number}" for number in range(32)]
    total = tw.operator(eval(f"lambda {', '.join(names)}: {' + '.join(names)}"))
    tensors = [np.full(300, n, (np.float16, np.float32)[n % 2]) for n in range(32)]
    assert_same_bits(simulated(total, *tensors), np.full(300, 496, np.float32))
