"""Seeing what a user passes as a NumPy array, without a copy, and handing results back.

A PyTorch tensor is viewed through its data pointer, which hides the call from autograd and from
PyTorch's tracers. `need_pytorch` tells when that would be wrong, so that `torch/` takes the call.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tilewright.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    DTypeError,
    Error,
    GradientError,
)
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array, DType, TensorType
from tilewright.ir.dtypes import is_number as is_number
from tilewright.ir.shapes import check_rank


def is_torch(value: object) -> bool:
    """PyTorch is never imported here: whoever holds a tensor has imported it."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_array(name: str, value: Any, written: bool = False) -> Array:
    """A plain ndarray over `value`'s memory. A Python number becomes one of rank 0."""
    if type(value) is np.ndarray:
        return value
    if is_torch(value):
        return _from_torch(name, value, written)
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        raise ArgumentTypeError(
            f"{name} is a masked array, whose mask would be lost; pass {name}.filled(0)"
        )
    if isinstance(value, np.ndarray) or (isinstance(value, np.generic) and not written):
        return np.asarray(value)
    if is_number(value) and not written:
        return np.asarray(value)
    raise ArgumentTypeError(
        f"{name} is a {type(value).__name__}; pass a NumPy array or a PyTorch tensor"
        + ("" if written else f", such as numpy.asarray({name})")
    )


@cache
def _torch_dtypes() -> dict[Any, DType]:
    torch = sys.modules["torch"]
    return {getattr(torch, dtype.name): dtype for dtype in dtypes.FLOATS + dtypes.INTEGERS}


def _from_torch(name: str, tensor: Any, written: bool) -> Array:
    if (tensor.requires_grad and sys.modules["torch"].is_grad_enabled()) or has_tangent(tensor):
        raise GradientError(
            f"{name} takes part in autograd, which this call would cut short; "
            f"pass {name}.detach(), or call under torch.no_grad()"
        )
    if not tensor.is_cpu:
        refuse_npu(tensor.device)
        raise ArgumentValueError(f"{name} is on device {tensor.device}; pass {name}.cpu()")
    return borrowed(name, tensor, written)


def _dtype_of(name: str, tensor: Any) -> DType:
    dtype = _torch_dtypes().get(tensor.dtype)
    if dtype is None:
        raise DTypeError(
            f"{name} has dtype {tensor.dtype}, which is not supported; pass {name}.float()"
        )
    return dtype


class Outline(NamedTuple):
    """What checking a call needs of a tensor whose memory is elsewhere, or nowhere."""

    dtype: DType
    shape: tuple[int, ...]
    ndim: int


def outline(name: str, value: Any, written: bool = False) -> Any:
    if is_torch(value):
        return Outline(_dtype_of(name, value), tuple(value.shape), value.ndim)
    return as_array(name, value, written)


def refuse_npu(device: Any) -> None:
    if device.type == "npu":
        raise ArgumentValueError(
            f"a tensor is on {device}, but Tilewright runs nothing on an NPU; pass tensor.cpu() to "
            "run here, or make an Ascend C project for the NPU with tw.export"
        )


def type_of(name: str, value: Any) -> TensorType:
    if is_number(value):
        return dtypes.type_of(value)
    seen = outline(name, value)
    return TensorType(dtypes.native(seen.dtype), seen.ndim)


def common_device(tensors: Sequence[Any]) -> Any:
    """As in PyTorch, a CPU tensor of rank 0 may join tensors anywhere."""
    devices = dict.fromkeys(t.device for t in tensors if t.ndim or not t.is_cpu)
    for device in devices:
        refuse_npu(device)
    if len(devices) > 1:
        raise ArgumentValueError(
            f"the tensors are on {' and '.join(map(str, devices))}; move them to one device"
        )
    return next(iter(devices), tensors[0].device)


def borrowed(name: str, tensor: Any, written: bool = False) -> Array:
    """An array over a CPU tensor's memory, which keeps the tensor alive.

    `Tensor.numpy` would not do: it lacks bfloat16, and leaves the storage unable to resize.
    """
    dtype = _dtype_of(name, tensor)
    if tensor.is_neg():
        if written:
            raise ArgumentValueError(f"{name} is a lazily negated view; pass a plain tensor")
        tensor = tensor.resolve_neg()
    try:
        address, shape, strides = tensor.data_ptr(), tensor.shape, tensor.stride()
    except RuntimeError:
        address = None
    if address is None or (not address and tensor.numel()):
        raise ArgumentTypeError(
            f"{name} is a {type(tensor).__name__} ({tensor.layout}) without plain memory; "
            "pass a dense tensor"
        )
    check_rank(name, shape)
    if not address:
        return np.empty(shape, dtype)
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": tuple(shape),
        "strides": tuple(stride * dtype.itemsize for stride in strides),
        "typestr": f"|V{dtype.itemsize}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor)).view(dtype)


def _unknown_pytorch(error: AttributeError) -> Error:
    """PyTorch has no public way to ask what the next two functions ask."""
    return Error(
        f"PyTorch {sys.modules['torch'].__version__} has no {error.name}, which Tilewright needs; "
        "upgrade Tilewright, install PyTorch 2.13, or pass NumPy arrays"
    )


def in_forward_mode(torch: Any) -> bool:
    try:
        return bool(torch.autograd.forward_ad._current_level >= 0)
    except AttributeError as error:
        raise _unknown_pytorch(error) from None


def is_watched(torch: Any) -> bool:
    """Whether a tracer, a mode or a transform expects to see each operator."""
    c = torch._C
    try:
        return bool(
            c._len_torch_dispatch_stack()
            or c._is_torch_function_mode_enabled()
            or c._are_functorch_transforms_active()
            or c._is_tracing()
        )
    except AttributeError as error:
        raise _unknown_pytorch(error) from None


def has_tangent(tensor: Any) -> bool:
    torch = sys.modules["torch"]
    return (
        in_forward_mode(torch) and torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    )


def is_ordinary(tensors: Iterable[Any]) -> bool:
    """Whether these PyTorch tensors are of no subclass, and nothing watches the call."""
    torch = sys.modules["torch"]
    kinds = {torch.Tensor, torch.nn.Parameter}
    return not is_watched(torch) and kinds.issuperset(map(type, tensors))


def _flatten(values: Any) -> Iterator[Any]:
    for value in values:
        yield from _flatten(value) if isinstance(value, list | tuple) else [value]


def need_pytorch(values: Sequence[Any]) -> bool:
    """Whether the call must go through PyTorch: for autograd, a tracer, a subclass or a device."""
    found = [value for value in _flatten(values) if is_torch(value)]
    if not found:
        return False
    records = sys.modules["torch"].is_grad_enabled()
    return not is_ordinary(found) or any(
        not t.is_cpu or (records and t.requires_grad) for t in found
    )


def to_torch(array: Array) -> Any:
    torch = sys.modules["torch"]
    if array.dtype == dtypes.bfloat16:
        return torch.from_numpy(array.view(dtypes.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def mark_written(tensors: list[Any]) -> None:
    """Tell autograd, which otherwise would use a saved tensor that has since changed."""
    if changed := [tensor for tensor in tensors if is_torch(tensor)]:
        sys.modules["torch"].autograd.graph.increment_version(changed)
