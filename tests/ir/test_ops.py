"""Each row of the op table against PyTorch in float64: meaning, decomposition and derivative."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.support import assert_accurate, normal
from tilewright import lang
from tilewright.ir.evaluate import evaluate
from tilewright.ir.nodes import REDUCTIONS, Op
from tilewright.ir.ops import Rule

FUNCTIONS = [op.name.lower() for op in Op if op.row.rule is Rule.TO_FLOAT and op not in REDUCTIONS]
UNARY = [name for name in FUNCTIONS if Op[name.upper()].row.arity == 1] + ["sign", "abs"]
EDGES = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 0.5, -0.5, 2, 8, 1024, 2.0**-20, 88.9, -89.2]


def arguments(dtype):
    rng = np.random.default_rng(0)
    sizes = 10 ** rng.uniform(-12, 4, 4000) * rng.choice([-1, 1], 4000)
    near_zeros = np.arange(-6366, 6367) * (np.pi / 2)  # of the sine and the cosine, up to 1e4
    near_one = 1 - 10 ** rng.uniform(-7, 0, 500)
    wide = rng.uniform(-12, 12, 4000)
    x = np.concatenate([sizes, near_zeros, near_one, -near_one, wide, EDGES]).astype(dtype)
    return x[~(abs(abs(x) - 710) < 1)]  # there PyTorch's sinh and cosh overflow too early


@pytest.fixture(scope="module")
def every_function():
    return tw.operator(lambda x: tuple(getattr(lang, name)(x) for name in UNARY))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_meet_the_bound(every_function, dtype):
    x = arguments(dtype)
    meanings = evaluate(every_function._graph, [x], {})
    for name, result, meaning in zip(UNARY, every_function(x), meanings, strict=True):
        expected = getattr(torch, name)(torch.from_numpy(x).double()).numpy()
        np.testing.assert_allclose(meaning, expected, 1e-13, 1e-300, err_msg=name)
        try:
            assert_accurate(result, expected, absolute=float(np.finfo(dtype).smallest_normal))
        except AssertionError as error:
            raise AssertionError(f"{name}: {error}") from None


def test_powers_of_two_are_exact():
    exponents = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), exponents.astype(int))
    found = tw.operator(lambda e, p: (lang.exp2(e), lang.log2(p)))(exponents, powers)
    np.testing.assert_array_equal(found, (powers, exponents))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_two_floats(dtype):
    values = np.concatenate([normal(40, dtype), np.array([*EDGES, 1e20, -3e-20], dtype)])
    a, b = np.meshgrid(values, values)
    op = tw.operator(lambda a, b: (lang.atan2(a, b), a % b, a // b))
    angle, rest, quotient = op(a, b)
    with np.errstate(all="ignore"):
        expected = np.arctan2(a, b, dtype=float), np.remainder(a, b), np.floor_divide(a, b)
    assert_accurate(angle, expected[0], absolute=1e-38)
    assert np.array_equal(np.signbit(angle)[angle == 0], np.signbit(expected[0])[angle == 0])
    np.testing.assert_array_equal(rest, expected[1])
    np.testing.assert_allclose(quotient, expected[2], 2e-7)


def both(formula):
    """The formula on `lang`, and on PyTorch, which has the same names."""
    return tw.operator(lambda a, b: formula(lang, a, b)), lambda a, b: formula(torch, a, b)


DIFFERENTIATED = {
    "functions": lambda f, a, b: sum(getattr(f, name)(a * b) for name in UNARY),
    "atan2": lambda f, a, b: f.atan2(a - 0.5, b - 0.5),
    "division": lambda f, a, b: (7 * a) % b,
    "clamp": lambda f, a, b: f.clamp(a, b - 0.2, b + 0.2) + f.clamp(a, max=0.5),
    "extremes": lambda f, a, b: f.minimum(a, b) + 2 * f.maximum(a, b),
    "prod": lambda f, a, b: f.prod(a * b, 1),
    "var": lambda f, a, b: f.var(a * b, 0) + f.var(a, -1, keepdim=True, correction=0),
    "logsumexp": lambda f, a, b: f.logsumexp(300 * a * b, [0, 1]) + f.logsumexp(a, 1, True),
}


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_values_and_gradients(name):
    op, function = both(DIFFERENTIATED[name])
    rng = np.random.default_rng(1)
    leaves = [torch.tensor(rng.uniform(0.1, 0.9, s), requires_grad=True) for s in ((3, 5), (5,))]
    arrays, expected = [leaf.detach().numpy() for leaf in leaves], function(*leaves)
    np.testing.assert_allclose(op(*arrays), expected.detach(), 1e-12)
    dy = rng.normal(size=expected.shape)
    wanted = torch.autograd.grad(expected, leaves, torch.from_numpy(dy))
    for found, gradient in zip(
        evaluate(tw.grad(op)._graph, [dy, *arrays], {}), wanted, strict=True
    ):
        np.testing.assert_allclose(found, gradient, 1e-10, 1e-14)


def test_gradients_at_kinks_and_zeros():
    x = torch.tensor([[0, 2, 3], [0, 0, 1], [1, 2, 0.5]], dtype=torch.float64, requires_grad=True)
    op = tw.operator(lambda x: lang.prod(x, 1, True) + lang.clamp(x, 0, 2))
    (found,) = torch.autograd.grad(op(x).sum(), x)
    (wanted,) = torch.autograd.grad((x.prod(1, True) + x.clamp(0, 2)).sum(), x)
    assert found.tolist() == wanted.tolist()
    assert torch.autograd.gradgradcheck(tw.operator(lambda x: lang.prod(x, 1)), x)


def test_reductions_of_nothing_and_of_infinities():
    op = tw.operator(
        lambda x: (lang.any(x, 1), lang.all(x, 1), lang.prod(x, 1), lang.logsumexp(x, 1))
    )
    assert [r.tolist() for r in op(np.ones((1, 0), "f"))] == [[False], [True], [1], [-np.inf]]
    x = torch.tensor([[0, 0], [np.nan, 1], [-np.inf, -np.inf], [np.inf, 2], [1e30, 0]])
    expected = x.any(1), x.all(1), x.prod(1), x.logsumexp(1)
    torch.testing.assert_close(op(x), expected, equal_nan=True)
