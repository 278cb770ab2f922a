"""What `from_torch` makes of a function's arguments, branches, writes and mistakes."""

import math
import pickle

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tilewright.call.signature import Arguments
from tilewright.errors import ArgumentTypeError, FormulaError
from tilewright.ir.attributes import Kind

X, Y = torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(0))


def graph(op, *tensors, **attributes):
    return op._formula.graph_for(Arguments(tensors, attributes, None))


def agrees(op, function, *args, **kwargs):
    torch.testing.assert_close(op(*args, **kwargs), function(*args, **kwargs), equal_nan=True)


def swi_glu(x, dim=-1):
    gate, value = x.float().chunk(2, dim)
    return (functional.silu(gate) * value).to(x.dtype)


def test_one_trace_serves_every_size():
    op = tw.from_torch(swi_glu, X)
    assert graph(op, X) is graph(op, torch.empty(1, 1000))
    agrees(op, swi_glu, X[:1, :4])
    agrees(op, swi_glu, X.half()[None], dim=1)


def test_a_function_that_never_asks_for_a_rank_takes_any():
    assert not graph(tw.from_torch(lambda x: x.softmax(-1) * 2), X).rank_requirements


def test_a_branch_on_a_size_is_traced_each_way():
    def f(x):
        return x / x.shape[0] if x.shape[0] > 2 else x[:, : x.shape[1] // 2]

    op = tw.from_torch(f, X)
    for x in X, X[:1], X[:3]:
        agrees(op, f, x)
    assert graph(op, X) is graph(op, X[:3]) is not graph(op, X[:2])


def test_floats_and_counts_stay_run_time_values():
    def f(x, groups: int, eps: float, gain=1.0):
        return functional.group_norm(x, groups, eps=eps) * torch.tensor(gain) * (1 - eps)

    op = tw.from_torch(f)
    assert graph(op, X, groups=2, eps=1e-5) is graph(op, X, groups=3, eps=0.5, gain=3.0)
    assert {each.kind for each in graph(op, X, groups=2, eps=0.1).attributes} == {Kind.NUMBER}
    agrees(op, f, X, 3, 0.5, gain=3.0)


def test_a_float_that_python_reads_is_traced_again():
    def f(x, base=2.0):
        return x * math.log(base) if base > 0 else x + base

    op = tw.from_torch(f)
    for base in 2.0, 3.0, -1.0, math.nan:
        agrees(op, f, X, base=base)
    assert graph(op, X, base=-1.0) is graph(op, X, base=-7.0)


def test_a_function_that_tests_a_numbers_type_sees_the_real_one():
    def f(x, scale=None):
        return x * (scale if isinstance(scale, float) else 5)

    agrees(tw.from_torch(f, X, 2.0), f, X, 3.0)


def test_results_have_pytorchs_dtypes_and_integers_wrap():
    def f(x, n):
        return x * (n * n), n + 1, x > 0.1, n / 2, n.sum()

    agrees(tw.from_torch(f), f, torch.tensor([0.1, 2]).half(), torch.tensor([100, 127]).char())


def test_tensors_may_follow_attributes_or_be_left_out():
    def f(x: torch.Tensor, dim: int, index: torch.Tensor, bias: torch.Tensor | None = None):
        return x.gather(dim, index) + (0 if bias is None else bias)

    index = torch.tensor([[3, 0]])
    op = tw.from_torch(f, X, index)
    agrees(op, f, X, 1, index)
    agrees(op, f, X, 0, index, bias=Y[0, :2])
    torch.testing.assert_close(op(X, index, None, dim=1), f(X, 1, index))


def test_lists_may_mix_ranks():
    def f(xs: list[torch.Tensor], ys: list[torch.Tensor], alpha=1.0):
        return [x.norm() for x in torch._foreach_add(xs, ys, alpha=alpha)]

    agrees(tw.from_torch(f), f, [X, X[0]], [Y, Y[1]], alpha=0.5)


def test_a_write_reaches_every_view_of_the_tensor():
    def f(x):
        y = x.clone()
        corner = y[1:, ::2]
        y[:, 2] += 1
        corner.mul_(3)
        y.t()[0, 1] = 7
        y[y < -1] = 0
        return y, corner

    agrees(tw.from_torch(f), f, X)


def test_a_write_does_not_grow_its_tensor_in_a_later_call():
    op = tw.from_torch(lambda x, y: x.clone().add_(y), X, Y)
    with pytest.raises(tw.Error, match="a result must fit the tensor it is written into"):
        op(X[:1], Y)


def test_a_module_is_called_with_its_weights_and_trains():
    module = torch.nn.Sequential(torch.nn.LayerNorm(6), torch.nn.PReLU())
    op = tw.from_torch(module, X)
    found = torch.autograd.grad((op(X) * Y).sum(), list(module.parameters()))
    expected = torch.autograd.grad((module(X) * Y).sum(), list(module.parameters()))
    torch.testing.assert_close(found, expected)
    assert op._formula.source.tensors == ("input", "layer0_weight", "layer0_bias", "layer1_weight")


def test_detach_and_no_grad_stop_gradients():
    def f(x):
        with torch.no_grad():
            scale = x.abs()
        return (x + (x.round() - x).detach()) * scale

    x = X.clone().requires_grad_()
    tw.from_torch(f)(x).sum().backward()
    torch.testing.assert_close(x.grad, X.abs())


def test_it_serves_inside_a_formula_on_arrays_and_after_pickling():
    op = pickle.loads(pickle.dumps(tw.from_torch(torch.tanh, X)))
    outer = tw.operator(lambda x: op(x + 1) * 2)
    np.testing.assert_allclose(outer(X.numpy()), np.tanh(X.numpy() + 1) * 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: functional.linear(x, x), r"no aten.linear \(it needs aten.mm\)"),
        (lambda x: x @ x.T, "no aten.matmul"),
        (lambda x: x.lgamma(), "no aten.lgamma"),
        (lambda x: x * 2 if x.sum() > 0 else x, "Python needs the value of a tensor"),
        (lambda x: x[x > 0], "a mask selects elements"),
        (lambda x: x[0].zero_(), "writes into its argument x"),
        (lambda x: x + OUTSIDE, "that is no argument"),
    ],
)
def test_a_refusal_names_the_users_line(function, message):
    with pytest.raises(FormulaError, match=message) as refusal:
        tw.from_torch(function, X)
    assert (refusal.value.file, refusal.value.line) == (__file__, function.__code__.co_firstlineno)


OUTSIDE = torch.zeros(100, 1, 1)


def test_lists_whose_positions_meet_are_refused():
    with pytest.raises(FormulaError, match="each position of them by itself"):
        tw.from_torch(lambda xs: [x - xs[0] for x in xs], [X, Y])
    with pytest.raises(ArgumentTypeError, match="the list xs beside the single tensor y"):
        tw.from_torch(lambda xs, y: xs, [X], Y)


def test_a_trace_for_zero_does_not_serve_minus_zero():
    op = tw.from_torch(lambda x, a=1.0: x * math.copysign(1, a), torch.ones(3))
    assert [op(torch.ones(3), a=a)[0] for a in (0.0, -0.0, 0.0)] == [1, -1, 1]
