"""Optional tensors, named results, results in place, x.dtype, and attributes that Python reads."""

import inspect
import pickle

import numpy as np
import pytest
import torch

import tilewright as tw
from tilewright import lang
from tilewright.errors import FormulaError, GradientError

X = np.float32([1, 2])


@tw.operator
def affine(x, weight=None, bias=None, *, gain=1.0):
    x = x if weight is None else x * weight
    return gain * (x if bias is None else x + bias)


@tw.operator(outputs=("y", "mean"))
def tracked(x, mean, *, momentum=0.5):
    return x * mean, mean + momentum * (x - mean)


@pytest.mark.parametrize(
    "convert", [np.array, torch.tensor, lambda x: torch.tensor(x).requires_grad_()]
)
def test_optional_tensors(convert):
    x, three = convert(X), convert(3 * X)
    for _ in range(2):  # the second time, each call has its plan
        assert affine(x).tolist() == [1, 2]
        assert affine(x, three).tolist() == [3, 12]
        assert affine(x, None, three).tolist() == affine(x, bias=three).tolist() == [4, 8]
        assert affine(x, three, three, 2).tolist() == [12, 36]
    assert str(inspect.signature(affine)) == "(x, weight=None, bias=None, *, gain=1.0, out=None)"
    with pytest.raises(TypeError, match="x is a NoneType"):
        affine(None, three)


def test_optional_tensors_in_lists_gradients_and_other_formulas():
    assert tw.foreach(affine)([X, X], bias=[X, -X])[0].tolist() == [2, 4]
    dx, dbias = tw.grad(affine)(X, X, bias=np.float32(1), gain=2.0)
    assert (dx.tolist(), dbias.tolist()) == ([2, 4], 6)
    outer = tw.operator(lambda x, b=None: affine(x, bias=b) + affine(x, x))
    assert (outer(X).tolist(), outer(X, X).tolist()) == ([2, 6], [3, 8])


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_a_result_in_place_beside_a_new_one(convert):
    mean = convert(np.float16([3, 4]))
    for expected in [3, 8], [2, 6]:
        y, same = tracked(convert(X), mean)
        assert same is mean
        assert (y.tolist(), type(y), y.itemsize) == (expected, type(mean), 4)
    assert mean.tolist() == [1.5, 2.5]


def test_results_in_place_read_the_old_values():
    swap = tw.operator(lambda a, b: (b - lang.sum(a), a), outputs=("a", "b"))
    a, b = X.copy(), 10 * X
    tw.foreach(swap)([a], [b])
    assert (a.tolist(), b.tolist()) == ([7, 17], [1, 2])
    with pytest.raises(ValueError, match="a and b share memory"):
        swap(a, a)
    assert a.tolist() == [7, 17]
    assert pickle.loads(pickle.dumps(tracked)) is tracked


def test_results_in_place_under_autograd_and_compile():
    x, mean = torch.tensor(X, requires_grad=True), torch.tensor([3.0, 4.0])
    tracked(x, mean)[0].sum().backward()
    assert (x.grad.tolist(), mean.tolist()) == ([3, 4], [2, 3])
    with pytest.raises(GradientError, match="no_grad"):
        tracked(mean, x)
    torch.compile(lambda x, mean: tracked(x, mean)[0], backend="aot_eager")(x.detach(), mean)
    assert mean.tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("mean", "keywords", "message"),
    [
        (np.ones(1, "f"), {}, r"mean has shape \(1,\), but the result has \(2,\)"),
        (np.ones(2, "i"), {}, r"mean has dtype int32.*lang\.cast"),
        (np.frombuffer(bytes(8), "f"), {}, "mean is read-only"),
        (1.0, {}, "mean is a float"),
        (np.ones(2, "f"), {"out": (X, X)}, "writes into mean in place"),
    ],
)
def test_what_cannot_take_a_result_is_refused(mean, keywords, message):
    with pytest.raises(tw.Error, match=message):
        tracked(X, mean, **keywords)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (("y", "y"), "twice"),
        (("a b",), "pass names"),
        (("p",), "attribute"),
        (("y", "z"), "names 2"),
    ],
)
def test_wrong_names_are_refused(outputs, message):
    with pytest.raises(tw.Error, match=message):
        tw.operator(lambda x, *, p=1: x * p, outputs=outputs)(X)


def test_a_formula_that_reads_a_dtype_is_traced_for_each():
    seen = []

    @tw.operator
    def halve(x):
        seen.append(x.dtype)
        return x // 2 if x.dtype.kind == "i" else lang.cast(x / 2, x.dtype)

    for dtype in "f", "i", "f", "i":
        assert halve(np.array([3], dtype)).tolist() == [1.5 if dtype == "f" else 1]
    assert seen == [np.float32, np.int32]
    outer = tw.operator(lambda x, y: halve(x + y))
    assert outer(np.int8([3]), np.int16([4])).tolist() == [3]
    assert outer(np.int8([3]), np.float16([4])).dtype == np.float16


def test_python_may_read_integers_strings_and_lists():
    traces = []

    @tw.operator
    def series(x, *, count=2, mode="add", weights=(1,), negate=False, gain=1):
        traces.append(count)
        for _ in range(count - 1):
            x = x + x if mode.lower() == "add" else x * x
        y = sum(weight * x for weight in weights) * gain + count
        return -y if negate else y

    assert series(X).tolist() == [4, 6]
    assert series(X, gain=10).tolist() == [22, 42]  # a number that Python does not read
    assert len(traces) == 1
    assert series(X, count=3, mode="Square").tolist() == [4, 19]
    assert series(torch.tensor(X, requires_grad=True), weights=[1, 0.5], negate=True).tolist() == [
        -5,
        -8,
    ]
    outer = tw.operator(lambda x, *, n=1: series(x, count=n + 1))
    assert (outer(X).tolist(), outer(X, n=2).tolist()) == ([4, 6], [7, 11])
    assert tw.grad(series)(X, X, count=4).tolist() == [8, 16]
    with pytest.raises(FormulaError, match="plain number"):
        series(X, count=2.5)
    with pytest.raises(FormulaError, match="above the limit of 2000"):
        series(X, count=10**9)


def test_an_attribute_may_be_none():
    clip = tw.operator(lambda x, *, low=None, high=None: lang.clamp(x, low, high))
    assert (clip(X, low=1.5).tolist(), clip(X, high=1.5).tolist()) == ([1.5, 2], [1, 1.5])
    scaled = tw.operator(lambda x, *, s=None, dim=None: lang.sum(x if s is None else x * s, dim))
    assert (scaled(X), scaled(X, s=2), scaled(X[None], dim=0).shape) == (3, 6, (2,))
    with pytest.raises(TypeError, match="beta=None is not valid; pass a number"):
        tw.softplus_v2(X, beta=None)


def test_axes_may_be_computed_and_requirements_may_follow_from_python():
    @tw.operator
    def inner_sum(x, *, dim=0, mode="sum"):
        lang.require(mode in ("sum", "total"), "pass sum or total")
        return lang.sum(x, [dim + 1])

    assert inner_sum(X[None]).tolist() == [3]
    with pytest.raises(ValueError, match=r"mode='max'.*pass sum or total"):
        inner_sum(X[None], mode="max")


def test_a_switch_may_choose_the_dtype():
    @tw.operator
    def divide(a, b, *, mode="true"):
        return lang.switch(mode, {"true": a / b, "floor": a // b})

    a, b = np.int32([7]), np.int32([2])
    assert divide(a, b).tolist() == [3.5]
    np.testing.assert_array_equal(divide(a, b, mode="floor"), np.int32([3]), strict=True)


@pytest.mark.parametrize("dtype", ["int8", np.int8, np.dtype("int8"), torch.int8])
def test_an_attribute_may_be_a_dtype(dtype):
    convert = tw.operator(lambda x, *, to="float16": lang.cast(x, to))
    assert (convert(X).dtype, convert(X, to=dtype).dtype) == (np.float16, np.int8)


def test_32_tensors():
    names = ", ".join(f"t{i}" for i in range(24))
    op = tw.operator(eval(f"lambda {names}: [sum(({names})[k::8]) for k in range(8)]"))
    found = op(*(np.full(3, i, "fh"[i % 2]) for i in range(24)))
    assert [each[0] for each in found] == [3 * k + 24 for k in range(8)]
