"""What Tilewright assumes of PyTorch beyond its public interface, and devices that it lacks."""

import pytest
import torch
from torch.autograd import forward_ad

import tilewright as tw

PRIVATE = [
    (torch._C, "_len_torch_dispatch_stack"),
    (torch._C, "_is_torch_function_mode_enabled"),
    (torch._C, "_are_functorch_transforms_active"),
    (torch._C, "_is_tracing"),
    (forward_ad, "_current_level"),
]


@pytest.mark.parametrize(("owner", "name"), PRIVATE, ids=[name for _, name in PRIVATE])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_renamed_private_name_is_a_clear_error(owner, name, requires_grad, monkeypatch):
    x = torch.ones(2, requires_grad=requires_grad)
    monkeypatch.delattr(owner, name)  # which fails if this PyTorch has renamed it already
    with pytest.raises(tw.Error, match=f"PyTorch .* has no {name}.*install PyTorch 2"):
        tw.fast_gelu(x)


class Npu(str):
    type = "npu"


class OnNpu(torch.Tensor):
    is_cpu, device = False, Npu("npu:0")


@pytest.mark.parametrize(
    "call",
    [
        tw.fast_gelu,
        lambda x: tw.fast_gelu_grad(torch.ones(2), x),
        lambda x: tw.foreach_round_off_number([x]),
        lambda x: tw.simulate(tw.fast_gelu, x),
    ],
)
def test_an_npu_tensor_is_told_where_to_go(call):
    with pytest.raises(tw.Error, match=r"npu:0.*nothing on an NPU.*\.cpu\(\).*tw\.export"):
        call(torch.ones(2).as_subclass(OnNpu))
