import math
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import tilewright as tw
from tests import formulas
from tests.support import normal
from tilewright import lang

CASES = [
    (tw.softplus_v2, {"beta": 2.0, "threshold": 1.5}),
    (tw.softplus_v2_grad, {"beta": 0.5}),
    (tw.fast_gelu, {}),
    (tw.fast_gelu_grad, {}),
    (formulas.softmax, {"dim": 0}),
    *((tw.lp_norm, {"p": p, "dim": 1}) for p in (0, 2.5, math.inf)),
    (tw.lp_norm, {}),
    (tw.normalize, {"p": 2}),
    (tw.lp_norm_v3, {"p": math.inf, "axis": 1}),
]
CASES += [
    pytest.param(*case, marks=pytest.mark.slow)
    for case in [
        (formulas.mish, {}),
        (formulas.layer_norm, {}),
        *((tw.lp_norm, {"p": p, "dim": 1}) for p in (1, 2, -1, -math.inf)),
        (tw.lp_norm, {"dim": 0, "keepdim": True}),
        *((tw.normalize, {"p": p}) for p in (1, 3)),
        (tw.normalize, {"eps": 50.0}),
        *((tw.lp_norm_v3, {"p": p, "axis": axis}) for p, axis in ((2, -1), (0.5, 0))),
    ]
]


def leaf(shape, seed=0, dtype=np.float64):
    return torch.from_numpy(normal(shape, dtype, seed, scale=1)).requires_grad_()


class Recorder(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.tilewright.apply.default:
            self.args = args
        return function(*args, **(kwargs or {}))


def check_with_pytorch(function, inputs):
    assert gradcheck(function, inputs, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)
    with Recorder() as recorder:
        function(*inputs)
    formula, tensors, numbers = recorder.args
    tensors = [tensor.detach().requires_grad_() for tensor in tensors]
    torch.library.opcheck(torch.ops.tilewright.apply.default, (formula, tensors, numbers))


@pytest.mark.parametrize(("op", "attributes"), CASES, ids=lambda x: getattr(x, "__name__", str(x)))
def test_gradcheck_gradgradcheck_and_opcheck(op, attributes):
    shapes = [(3, 4), (4,), (3, 1)][: len(op._graph.inputs)]
    check_with_pytorch(
        lambda *xs: op(*xs, **attributes), [leaf(s, seed) for seed, s in enumerate(shapes)]
    )


def test_lists():
    inputs = [leaf((2, 3)), leaf((4, 2), 1)]
    check_with_pytorch(lambda *xs: tuple(tw.foreach(tw.normalize)(list(xs))), inputs)
    check_with_pytorch(lambda *xs: tuple(tw.foreach_round_off_number(xs, "frac")), inputs)


@settings(max_examples=5)
@given(data=st.data())
def test_random_formula(data):
    op = data.draw(formulas.operators(data.draw(st.booleans()), data.draw(st.booleans())))
    shape = data.draw(st.sampled_from([(5,), (3, 4), (2, 1, 3), (3, 3, 2)]))
    inputs = [leaf(shape), leaf(data.draw(formulas.broadcast_shape(shape)), 1)]
    dim = data.draw(formulas.dims(len(shape)))
    check_with_pytorch(lambda x, y: op(x, y, dim=dim), inputs)


def test_reductions_without_keepdim_anywhere():
    @tw.operator
    def tangled(x, y):
        return x**y / lang.sum(x, 1) + lang.sqrt(lang.sum(lang.mean(x * x, 1) * y, 0))

    inputs = [leaf((3, 3)).detach().abs().requires_grad_(), leaf(3, 1)]
    assert gradcheck(tangled, inputs)
    assert gradgradcheck(tangled, inputs)


def slopes(function, x):
    x = x.clone().requires_grad_()
    (first,) = torch.autograd.grad(function(x).sum(), x, create_graph=True)
    return first, torch.autograd.grad(first.sum(), x)[0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (tw.softplus_v2, functional.softplus),
        (tw.fast_gelu, lambda x: x * torch.sigmoid(1.702 * x)),
        (formulas.mish, functional.mish),
        (
            tw.operator(lambda x: formulas.mish(-formulas.mish(x))),
            lambda x: functional.mish(-functional.mish(x)),
        ),
        (tw.operator(lambda x: lang.sigmoid(x)), torch.sigmoid),
    ],
)
def test_zero_and_the_far_tails(ours, theirs):
    x = torch.tensor([0.0, -0.0, 1, -120, 120])
    torch.testing.assert_close(
        slopes(ours, x), tuple(s.float() for s in slopes(theirs, x.double()))
    )


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, math.inf])
def test_norms_at_zeros_and_ties_follow_pytorch(p):
    x = torch.tensor([[0.0, 0, 0], [2, -2, 0], [1, 2, 3]], requires_grad=True)
    for ours, theirs in [
        (tw.lp_norm(x, p, 1), torch.linalg.vector_norm(x, p, 1)),
        (tw.normalize(x, p, eps=0.5), functional.normalize(x, p, eps=0.5)),
    ]:
        torch.testing.assert_close(
            torch.autograd.grad(ours.sum(), x), torch.autograd.grad(theirs.sum(), x)
        )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_each_input_gets_its_own_dtype_and_shape(dtype):
    x, weight = leaf((40, 70)).detach().to(dtype).requires_grad_(), leaf(70, 1, np.float32)
    formulas.layer_norm(x, weight, 0.5).square().sum().backward()
    exact = [tensor.detach().double().requires_grad_() for tensor in (x, weight)]
    (functional.layer_norm(exact[0], [70], exact[1]) + 0.5).square().sum().backward()
    torch.testing.assert_close(x.grad, exact[0].grad.to(dtype))
    torch.testing.assert_close(weight.grad, exact[1].grad.float())


def test_a_result_may_be_changed_in_place():
    x = torch.zeros(3, dtype=torch.bfloat16, requires_grad=True)
    tw.softplus_v2(x).mul_(4).sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_autocast_leaves_the_dtype_to_the_inputs():
    x, weight = leaf((4, 8), 0, np.float32), leaf((8, 8), 1, np.float32)
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = tw.softplus_v2(x @ weight), functional.softplus(x @ weight)
        assert tw.softplus_v2(x).dtype == torch.float32
    torch.testing.assert_close(ours, theirs.bfloat16())
    gradients = [torch.autograd.grad(y.sum(), weight)[0].bfloat16() for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=0.02, rtol=0.02)


def gradients_of(function, values, pick):
    leaves = [torch.tensor(value, requires_grad=True) for value in values]
    pick(function(*leaves)).sum().backward()
    return [None if leaf.grad is None else leaf.grad.tolist() for leaf in leaves]


@pytest.mark.parametrize("watcher", [nullcontext, Recorder])
def test_an_unused_result_adds_nothing(watcher):
    def formula(f):
        return lambda x, y, z: (f.where(z > 0, x + x, x), f.sqrt(x) * y)

    ours, values = tw.operator(formula(lang)), ([0.0], [3.0], [1.0])
    with watcher():
        assert gradients_of(ours, values, lambda r: r[0]) == [[2], None, None]
        for pick in (lambda r: r[1]), sum:
            assert gradients_of(ours, values, pick) == gradients_of(formula(torch), values, pick)


@pytest.mark.parametrize("watcher", [nullcontext, Recorder])
def test_each_member_of_a_list_has_its_own_used_results(watcher):
    both = tw.foreach(lambda x: (x * x, lang.sqrt(x)))
    with watcher():
        found = gradients_of(
            lambda *xs: both(xs),
            ([0.0], [0.0], [4.0], [0.0, 1.0]),
            lambda r: r[0][0] + r[1][2] + r[0][3].sum(),
        )
    assert found == [[0], None, [0.25], [0, 2]]


def test_an_unused_first_derivative_adds_nothing_to_the_second():
    x, y = torch.tensor([3.0], requires_grad=True), torch.zeros(1, requires_grad=True)
    result = tw.operator(lambda x, y: x * x + lang.sqrt(y))(x, y)
    dx, _ = torch.autograd.grad(result, (x, y), create_graph=True)
    dx.backward()
    assert x.grad.item() == 2
    assert y.grad is None or y.grad.item() == 0
