"""torch.compile, torch.export and fake tensors."""

import json

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.nn import functional

import tilewright as tw
from tests import formulas
from tests.support import run_python
from tilewright import lang
from tilewright.torch import programs


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.beta, self.dim = torch.nn.Parameter(torch.linspace(1, 2, 8)), 2.0, -1

    def forward(self, x):
        y = formulas.layer_norm(tw.softplus_v2(x, beta=self.beta), self.weight, 1.0)
        (whole,) = tw.foreach_round_off_number([x], round_mode="ceil")
        return y + whole + tw.lp_norm(x.t(), 3, dim=[self.dim + 1], keepdim=True).t()

    def in_pytorch(self, x):
        y = functional.layer_norm(functional.softplus(x, self.beta), [8], self.weight) + 1
        return y + x.ceil() + x.norm(3, -1, True)


def assert_like_pytorch(function, block, rows):
    x = torch.randn(rows, 8, generator=torch.Generator().manual_seed(rows), requires_grad=True)
    results = [
        (y, torch.autograd.grad(y.square().sum(), x)) for y in (function(x), block.in_pytorch(x))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_one_graph_for_every_length():
    block, backend = Block(), CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(block, backend=backend, fullgraph=True, dynamic=True)
    assert_like_pytorch(compiled, block, 3)
    compilations = backend.frame_count
    for rows in 5, 8, 40:
        assert_like_pytorch(compiled, block, rows)
    assert backend.frame_count == compilations
    block.beta = 0.5
    assert_like_pytorch(compiled, block, 3)


def test_two_operators_through_one_compiled_function():
    compiled = torch.compile(lambda op, x: op(x), backend="aot_eager", fullgraph=True, dynamic=True)
    ops = [tw.operator(lambda x: x + 1), tw.operator(lambda x: x * 5)]
    assert [compiled(op, torch.ones(2)).tolist() for op in ops] == [[2, 2], [5, 5]]


@pytest.mark.ci
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("imports", ["torch, tilewright", "tilewright, torch"])
def test_the_first_call_may_be_inside_torch_compile(imports, backend):
    code = f"""
        import {imports}
        square = tilewright.operator(lambda x: x * x)
        f = lambda x: square(tilewright.normalize(x.t(), p=1))
        x = torch.tensor([[1.0], [3.0]], requires_grad=True)
        y = torch.compile(f, fullgraph=True, backend={backend!r})(x)
        y.backward(torch.tensor([[1.0, 0.0]]))
        print(y.tolist(), x.grad.tolist())
    """
    assert run_python(code) == "[[0.0625, 0.5625]] [[0.09375], [-0.03125]]"


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    block = Block()
    shapes = [{0: torch.export.Dim("rows", min=2)}]
    program = torch.export.export(block, (torch.randn(4, 8),), dynamic_shapes=shapes, strict=strict)
    assert_like_pytorch(program.module(), block, 9)


@pytest.mark.slow
def test_a_saved_program_needs_no_formula_source(tmp_path):
    block, x = Block(), torch.linspace(-2, 2, 16).reshape(2, 8)
    torch.export.save(torch.export.export(block, (x,)), tmp_path / "block.pt2")
    code = f"""
        import torch, tilewright.torch
        block = torch.export.load({str(tmp_path / "block.pt2")!r}).module()
        print(block(torch.linspace(-2, 2, 16).reshape(2, 8)).tolist())
    """
    torch.testing.assert_close(torch.tensor(json.loads(run_python(code))), block.in_pytorch(x))


VERSION_1 = (
    '{"version":1,"name":"f","inputs":["x"],"numbers":["a"],"dtype":null,"nodes":['
    '["input",[],"x"],["attribute",[],"a"],["mul",[0,1],null],["axes",[],[[-1],false]],'
    '["constant",[],0.0],["input",[],"<gradient 1>"],["mark",[2,0,5],1],["sum",[6,3,4],null]],'
    '"outputs":[7],"ranks":[[0,[1,2]]]}'
)


def test_formulas_saved_in_version_1_still_run():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    (y,) = torch.ops.tilewright.apply(VERSION_1, [x], [10.0])
    assert (y.item(), torch.autograd.grad(y, x)[0].tolist()) == (30, [1, 1])
    with pytest.raises(tw.Error, match="saved in format 99"):
        programs.load(VERSION_1.replace('"version":1', '"version":99'))


def test_meta_tensors_and_their_errors():
    x = torch.empty(3, 5, dtype=torch.bfloat16, device="meta")
    result = tw.lp_norm(x, dim=0)
    assert (result.shape, result.dtype, result.device.type) == ((5,), torch.bfloat16, "meta")
    with pytest.raises(tw.Error, match="axis 2 does not exist"):
        tw.lp_norm(x, dim=2)
    with pytest.raises(tw.Error, match="on meta and cpu"):
        tw.fast_gelu_grad(x, torch.ones(5))


def test_compiled_results_keep_the_layout_and_drop_unused_gradients():
    pair = tw.operator(lambda x: (x + x, lang.sqrt(x)))
    backend = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(lambda x: pair(x)[0], backend=backend, fullgraph=True, dynamic=True)
    for rows, columns in (2, 3), (7, 4), (5, 5):
        x = torch.zeros(rows, columns).t().requires_grad_()
        y = compiled(x)
        assert y.stride() == (x + x).stride() == (1, columns)
        assert (torch.autograd.grad(y.sum(), x)[0] == 2).all()
    assert backend.frame_count == 1


def test_traced_strides_are_those_of_an_eager_call():
    @tw.operator
    def mixed(x, y):
        return x * y, lang.sum(x, 1), y - lang.max(x * y, 0) / lang.sum(x, 2, True), y + 1

    def operands(device):
        base = torch.ones(4, 2, 3, device=device)
        turned, plain = base.permute(1, 2, 0), torch.ones(2, 3, 4, device=device)
        return [(turned, plain), (plain[:1], turned), (turned[..., ::2], plain[0, :, :1])]

    for real, meta in zip(operands("cpu"), operands("meta"), strict=True):
        assert [y.stride() for y in mixed(*meta)] == [y.stride() for y in mixed(*real)]


def test_a_program_saved_with_contiguous_results_still_gets_them():
    saved = json.dumps(json.loads(VERSION_1) | {"outputs": [2]})
    for device in "cpu", "meta":
        (y,) = torch.ops.tilewright.apply(saved, [torch.ones(2, 3, device=device).t()], [10.0])
        assert y.is_contiguous()
