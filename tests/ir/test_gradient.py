"""`tw.grad`, and gradients that a formula names."""

import pickle

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tests import formulas
from tests.support import assert_accurate, normal
from tilewright import lang
from tilewright.errors import FormulaError

X, DY = normal((6, 40)), normal((6, 40), seed=1)


def by_pytorch(function, dy, *inputs):
    leaves = [torch.from_numpy(array).double().requires_grad_() for array in inputs]
    return [
        g.numpy()
        for g in torch.autograd.grad(function(*leaves), leaves, torch.from_numpy(dy).double())
    ]


def test_named_gradients():
    assert tw.grad(tw.softplus_v2) is tw.softplus_v2_grad
    assert tw.grad(tw.fast_gelu) is tw.fast_gelu_grad

    @tw.operator(grad=lambda dy, x, *, scale: scale * dy)
    def straight_through(x, *, scale=1.0):
        return lang.rint(x)

    doubled = tw.operator(lambda x: 2 * straight_through(x, scale=3.0))
    assert_accurate(tw.grad(doubled)(DY, X), 6 * DY)
    assert_accurate(tw.grad(straight_through)(DY, X, scale=0.5), DY / 2)
    with pytest.raises(FormulaError, match=r"(?s)takes 1 tensors.*make it take 2"):
        tw.operator(lambda x: x, grad=lambda dy: dy)(X)
    with pytest.raises(FormulaError, match="gives 2 results for 1 tensors"):
        tw.operator(lambda x: x, grad=lambda dy, x: (dy, x))(X)


def test_gradients_have_the_shapes_of_the_inputs():
    weight = normal(40, seed=2)
    expected = by_pytorch(
        lambda x, w, b: functional.layer_norm(x, [40], w, b), DY, X, weight, weight
    )
    for result, wanted in zip(
        tw.grad(formulas.layer_norm)(DY, X, weight, weight), expected, strict=True
    ):
        assert_accurate(result, wanted, 2e-6)
    with pytest.raises(ValueError, match=r"\(from dy\) is the gradient of a value of shape \(6,\)"):
        tw.grad(tw.lp_norm)(DY, X, dim=1)


def test_lists_and_pickling():
    op = pickle.loads(pickle.dumps(tw.grad(tw.foreach(tw.normalize))))
    assert_accurate(
        op([DY, DY[:2]], [X, X[:2]])[1], by_pytorch(functional.normalize, DY[:2], X[:2])[0], 1e-7
    )


SIMULATED = [
    (formulas.softmax, lambda x: x.softmax(-1), DY, {}),
    (formulas.mish, functional.mish, DY, {}),
    (tw.normalize, functional.normalize, DY, {}),
    (tw.normalize, lambda x: functional.normalize(x, 3, 0), DY, {"p": 3, "dim": 0}),
    (tw.lp_norm_v3, lambda x: x / x.abs().amax(), DY, {"p": np.inf}),
    (tw.lp_norm, lambda x: x.norm(dim=1), DY[:, 0].copy(), {"dim": 1}),
    (tw.lp_norm, lambda x: x.norm(), np.array(2, np.float32), {}),
]


@pytest.mark.parametrize(("op", "theirs", "dy", "attributes"), SIMULATED)
def test_gradients_run_on_the_cpu_and_the_simulator(op, theirs, dy, attributes):
    (expected,) = by_pytorch(theirs, dy, X)
    assert_accurate(tw.grad(op)(dy, X, **attributes), expected, 3e-6)
    run = tw.simulate(tw.grad(op), dy, X, **attributes)
    assert_accurate(run.output, expected, 3e-6)
    assert not run.findings


def test_second_order_simulates():
    def first(dy, x):
        return torch.autograd.grad(x.softmax(-1), x, dy, create_graph=True)[0]

    run = tw.simulate(tw.grad(tw.grad(formulas.softmax)), -X, DY, X)
    for result, wanted in zip(run.output, by_pytorch(first, -X, DY, X), strict=True):
        assert_accurate(result, wanted, 2e-5)
