"""Integer and mixed results under autograd, torch.compile and opcheck."""

import pytest
import torch

import tilewright as tw
from tilewright import lang
from tilewright.torch import calling, library


@tw.operator
def mixed(x, weight, counts, *, seed=1):
    y = x * weight * counts
    codes = lang.cast(lang.rint(y), "int8")
    hashed = lang.cast(lang.cast(counts, "int64") ^ seed, "int64")
    return (
        lang.cast(y, x.dtype),
        codes,
        lang.cast(lang.sum(y, -1), "float32"),
        hashed,
        lang.isnan(x),
    )


def in_pytorch(x, weight, counts, *, seed=1):
    y = x * weight * counts
    return y.to(x.dtype), y.round().to(torch.int8), y.sum(-1), counts.long() ^ seed, x.isnan()


def inputs(rows=3):
    generator = torch.Generator().manual_seed(rows)
    x = torch.randn(rows, 8, generator=generator).half().requires_grad_()
    counts = torch.randint(-4, 5, (rows, 8), generator=generator, dtype=torch.int16)
    return x, torch.linspace(1, 2, 8, requires_grad=True), counts


def assert_like_pytorch(function, rows=3, **attributes):
    given, outcomes = inputs(rows), []
    for each in function, in_pytorch:
        results = each(*given, **attributes)
        assert [result.requires_grad for result in results] == [True, False, True, False, False]
        loss = results[0].float().square().sum() + results[2].sum()
        outcomes.append((results, torch.autograd.grad(loss, given[:2])))
    torch.testing.assert_close(*outcomes)


def test_gradients_pass_through_the_float_results_only():
    assert_like_pytorch(mixed)


def test_a_large_integer_attribute_is_exact_and_needs_no_new_program():
    seeds = 5, 2**63 - 1, -(2**62) - 1
    for seed in seeds:
        assert_like_pytorch(mixed, seed=seed)
    graph = tw.operator(lambda x, *, seed=1: x ^ seed)._graph
    assert len({calling._bind(graph, {"seed": seed})[0] for seed in seeds}) == 1


def test_compiled_with_dynamic_shapes():
    compiled = torch.compile(
        lambda *given: mixed(*given), backend="aot_eager", fullgraph=True, dynamic=True
    )
    for rows in 3, 5:
        assert_like_pytorch(compiled, rows)


def test_opcheck_with_integer_results():
    op = tw.operator(lambda a, b, *, n=1: (a // b + n, a < b, lang.sum(a, 0), a / b))
    program, numbers = calling._bind(op._graph, {"n": 3})
    a = torch.arange(12, dtype=torch.int16).reshape(3, 4).t()
    torch.library.opcheck(library.apply, (program.text, [a, a[:1].byte() + 1], numbers))


@pytest.mark.parametrize("name", ["bool", "uint8", "int8", "int16", "int32", "int64", "bfloat16"])
def test_results_come_back_in_every_dtype(name):
    x = torch.tensor([[0.0, 1.5], [100.0, 3.0]]).t()
    result = tw.operator(lambda x: lang.cast(x, name))(x)
    torch.testing.assert_close(result, x.to(getattr(torch, name)))


def test_compiled_with_an_integer_result_in_place():
    op = tw.operator(lambda steps, x: (steps + 1, x * steps), outputs=("steps", "y"))
    compiled = torch.compile(lambda *given: op(*given), backend="aot_eager", fullgraph=True)
    steps = torch.tensor([2, 2**53])
    _, y = compiled(steps, torch.ones(2))
    assert (steps.tolist(), y.tolist()) == ([3, 2**53 + 1], [2, 2**53])
