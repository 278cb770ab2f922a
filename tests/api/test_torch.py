import sys

import numpy as np
import pytest
import torch

import tilewright as tw
from tilewright.call import tensors
from tilewright.cpu import dlpack


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_tensors_in_and_out(dtype):
    x = torch.linspace(-4, 4, 600).to(dtype).reshape(20, 30).T[1::2]
    torch.testing.assert_close(tw.softplus_v2(x), torch.nn.functional.softplus(x))
    torch.testing.assert_close(tw.lp_norm(x), torch.linalg.vector_norm(x))
    torch.testing.assert_close(tw.foreach_round_off_number([x, x[:0]]), [x.floor(), x[:0]])
    expected = torch.nn.functional.normalize(x)
    assert tw.normalize(x, out=x) is x
    torch.testing.assert_close(x, expected)


def test_results_free_their_memory_and_inputs_are_let_go():
    x = torch.ones(1 << 20)
    tw.fast_gelu(x), tw.release_memory()
    references = sys.getrefcount(x)
    (result,) = tw.foreach_round_off_number([x])
    view = result[5:]
    del result
    assert tw.release_memory() < x.nbytes
    del view
    assert tw.release_memory() >= x.nbytes
    assert sys.getrefcount(x) == references


def test_without_the_dlpack_exchange(monkeypatch):
    monkeypatch.setattr(dlpack, "_exchange", lambda: None)
    x = torch.zeros(2, dtype=torch.bfloat16, requires_grad=True)
    tw.softplus_v2_grad(x, x.detach()).sum().backward()
    assert tw.softplus_v2_grad(x.grad, x.detach()).tolist() == [0.25, 0.25]


def test_no_copy_and_no_trace_left():
    x = torch.ones(4, 6, dtype=torch.bfloat16)
    assert tensors.as_array("x", x[1:, ::2]).ctypes.data == x[1:].data_ptr()
    tw.fast_gelu(x)
    assert x.resize_(1000).numel() == 1000


def test_a_gradient_is_never_lost_silently():
    weight = torch.nn.Parameter(torch.ones(3))
    assert tw.fast_gelu(weight).requires_grad
    assert tw.foreach_round_off_number([weight.detach(), weight])[1].requires_grad
    for x, out in (weight, torch.empty(3)), (weight.detach(), weight):
        with pytest.raises(tw.Error, match="out= cannot take part in autograd"):
            tw.fast_gelu(x, out=out)
    with torch.no_grad():
        assert tw.lp_norm(weight, p=1).item() == 3
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(tw.Error, match="autograd"):
        tw.fast_gelu(forward.make_dual(torch.ones(3), torch.ones(3)))


def test_autograd_notices_a_saved_tensor_overwritten():
    weight, x = torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (weight * x).sum()
    tw.fast_gelu(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_lazily_negated_and_mixed_kinds():
    negated = torch.tensor([1 + 2.5j]).conj().imag
    assert tw.foreach_round_off_number([negated])[0].item() == -3
    assert torch.equal(tw.softplus_v2_grad(np.float32([2]), torch.zeros(1)), torch.ones(1))


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (torch.ones(2).to_sparse(), "dense"),
        (torch.ones(2, dtype=torch.complex64), "complex64"),
        (torch.ones(2).to(torch.float8_e4m3fn), "float8"),
        (torch.ones(2).to_mkldnn(), "dense"),
        (torch.ones((1,) * 9), "rank 9"),
    ],
)
def test_refused(tensor, message):
    with pytest.raises(tw.Error, match=message):
        tw.fast_gelu(tensor)
