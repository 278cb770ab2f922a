"""What tracing gives, and what it says about mistakes."""

import math
from enum import IntEnum

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.support import assert_accurate, normal
from tilewright import lang
from tilewright.errors import FormulaError
from tilewright.ir.dtypes import TensorType
from tilewright.ir.nodes import Op, walk
from tilewright.ir.results import typed_results

X = np.float32([-1, 2])


def operations(formula):
    roots = typed_results(tw.operator(formula)._graph, [TensorType(X.dtype, 1)], {})
    return [node.op for node in walk(roots) if node.args]


def test_equal_subexpressions_are_shared():
    assert operations(lambda x: lang.exp(2 * x) / lang.exp(x * 2)) == [Op.MUL, Op.EXP, Op.DIV]


def test_constants_are_folded():
    assert operations(lambda x: (+x) ** 1 * lang.exp(0.0) + lang.sqrt(2) ** 2) == [Op.ADD]


def test_folding_keeps_special_values():
    results = tw.operator(lambda x: (x * 0, x + 0, x - x))(np.float32([np.inf, -0.0]))
    np.testing.assert_array_equal(results, [[np.nan, 0], [np.inf, 0], [np.nan, 0]])
    assert np.signbit(results)[:, 1].tolist() == [True, False, False]


def test_nodes_are_immutable():
    with pytest.raises(AttributeError, match="immutable"):
        tw.fast_gelu._graph.outputs[0].args = ()


def test_one_trace_serves_every_attribute_rank_and_dtype():
    traces = []

    @tw.operator
    def scaled_sum(x, *, scale=1, dim=None, keepdim=False):
        traces.append(x)
        return scale * lang.sum(x, dim, keepdim)

    assert scaled_sum(X) == 1
    assert scaled_sum(np.ones((2, 3)), scale=0.5, dim=1, keepdim=True).tolist() == [[1.5], [1.5]]
    assert len(traces) == 1


class Mode(IntEnum):
    HALF = 5
    TWICE = 9


@pytest.mark.parametrize(
    ("keys", "given"),
    [
        (["half", "twice"], "twice"),
        (["half", "twice"], 1),
        (Mode, "Twice"),
        (Mode, Mode.TWICE),
        ([3, 7], 7),
    ],
)
def test_switch(keys, given):
    op = tw.operator(
        lambda x, *, mode: lang.switch(mode, dict(zip(keys, (x / 2, x * 2), strict=True)))
    )
    assert op(X, mode=given).tolist() == [-2, 4]
    with pytest.raises(ValueError, match="mode=4 is not valid; pass one of"):
        op(X, mode=4)
    with pytest.raises(TypeError, match="needs the attribute mode"):
        op(X)


def test_flags_and_several_results():
    @tw.operator
    def ordered(a, b, *, swap=False, negate=False):
        a = lang.where(negate, -a, a)
        return lang.switch(swap, {False: (a, b), True: (b, a)})

    assert np.array(ordered(X, 3 * X, swap=True, negate=True)).tolist() == [[-3, 6], [1, -2]]


def test_conditions_are_numbers_and_numbers_conditions():
    op = tw.operator(
        lambda x, mask: (x > 0) * np.float32(5) + np.float64(2) * lang.where(~mask, x, 0)
    )
    assert op(X, np.array([False, True])).tolist() == [-2, 5]


def test_operators_call_operators():
    @tw.operator
    def chained(x, *, p=2.0, dim=0):
        return tw.normalize(tw.softplus_v2(x, beta=2 * p), p=p, dim=dim) + tw.lp_norm_v3(x, p, 0)

    x = torch.from_numpy(normal((3, 4), np.float64))
    functional = torch.nn.functional
    expected = functional.normalize(functional.softplus(x, 2), 1, 0) + x / (
        x.abs().sum(1, True) + 1e-6
    )
    assert_accurate(chained(x.numpy(), p=1), expected.numpy())
    with pytest.raises(ValueError, match="neither 0 nor NaN"):
        chained(x.numpy(), p=0)


MISTAKES = [
    (lambda x: x if x > 0 else -x, r"truth of a tensor(.|\n)*lang\.where"),
    (lambda x: max(x, 0), r"lang\.maximum"),
    (lambda x: 0 < x < 1, r"combine conditions with &"),
    (lambda x, *, gain=1.0: x if gain else -x, r"truth of an attribute(.|\n)*lang\.where"),
    (lambda x, *, mode=0.0: {0: x}[mode], r"lang\.switch"),
    (lambda x: x == "a", "compared with 'a'"),
    (lambda x: math.exp(x), r"lang\.exp for math\.exp"),
    (lambda x: np.exp(x), r"numpy\.exp is called"),
    (lambda x: np.where(x > 0, x, 0), "NumPy function"),
    (lambda x: torch.exp(x), "PyTorch function"),
    (lambda x: x @ x, "cannot multiply matrices"),
    (lambda x: x << 2, r"<< does not take float32(.|\n)*lang\.cast"),
    (lambda x: lang.gcd(x, 2), r"lang\.gcd does not take float32"),
    (lambda x: lang.cast(x, "complex64"), "cannot convert to 'complex64'"),
    (lambda x: lang.clamp(x), "no bound"),
    (lambda x: x.clamp(0, 1), r"lang\.clamp.*lang\.minimum and lang\.maximum"),
    (lambda x: x.exp(), r"Fix: use lang\.exp"),
    (lambda x: x.half(), r"Fix: use lang\.cast"),
    (lambda x: x.sum(), r"has no \.sum"),
    (lambda x: x * X, "array from outside"),
    (lambda x: lang.max(x, x), r"lang\.maximum"),
    (lambda x: lang.norm(x, p=x), "p is a tensor"),
    (lambda x: lang.switch(x, {0: x}), r"lang\.where"),
    (lambda x, *, dim=0: lang.sum(x, dim) * dim, "both as axes and as a value"),
    (lambda x: None, "returns None"),
    (lambda x: x + missing, "NameError"),  # noqa: F821
    (lambda x, beta=1.0: x * beta, r"\*, beta=1\.0"),
    (lambda *xs: xs[0], r"tw\.foreach"),
    (lambda x, *, out=1: x, "rename"),
]


@pytest.mark.parametrize(("formula", "message"), MISTAKES)
def test_a_mistake_is_shown_at_its_line_with_the_fix(formula, message):
    with pytest.raises(FormulaError, match=message) as caught:
        tw.operator(formula)(X)
    assert (caught.value.file, caught.value.line) == (__file__, formula.__code__.co_firstlineno)


def test_a_mistake_in_a_helper_points_into_the_helper():
    def relu(x):
        if x < 0:
            return 0
        return x

    with pytest.raises(FormulaError, match=r"test_trace\.py:\d+: .*\n    if x < 0:\nFix: "):
        tw.operator(lambda x: relu(x) + 1)(X)


def test_a_huge_formula_is_refused():
    with pytest.raises(FormulaError, match="above the limit of 2000"):
        tw.operator(lambda x: sum(x * k for k in range(5000)))(X)
