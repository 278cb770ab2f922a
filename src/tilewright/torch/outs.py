"""Tensors of the caller's that take results: `out`, and inputs that are written in place.

They must not overlap, even if their memory is on a device or does not exist. To check that, each
is described to `call.outs` as an array at its address, which is never read.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tilewright.call import outs, tensors
from tilewright.call.formulas import Call
from tilewright.errors import ArgumentValueError, GradientError
from tilewright.ir.dtypes import Array
from tilewright.torch.sharded import is_sharded

_MADE_UP_ADDRESS = 4096  # for a storage without one; NumPy takes 0 to mean "allocate"


def refuse_arrays(call: Call) -> None:
    for name, tensor in call.written:
        if not torch.is_tensor(tensor):
            raise ArgumentValueError(
                f"{name} is a NumPy array; for these inputs pass a PyTorch tensor"
            )


def check(call: Call, inputs: list[Any], written: list[Tensor]) -> None:
    """Refuse to write where autograd would miss it, or where a result would be lost."""
    # A result in place, such as a running mean, may stand beside others that have gradients.
    if _records(written if call.graph.in_place else written + inputs):
        raise GradientError(
            "a result in place cannot take part in autograd; call under torch.no_grad()"
            if call.graph.in_place
            else "out= cannot take part in autograd; leave it away, or call under torch.no_grad()"
        )
    length = len(call.inputs[0])

    def same_result(first: int, second: int) -> bool:
        """Of one output, at two positions of the lists that hold the same tensors."""
        pairs = zip(
            inputs[first % length :: length], inputs[second % length :: length], strict=True
        )
        return first // length == second // length and all(a is b for a, b in pairs)

    if not _are_plainly_apart(written):
        _check_apart(call.written, same_result)


def kept_for_backward(inputs: list[Any], written: list[Tensor]) -> list[Any]:
    """The inputs, with copies of those that the backward pass needs as they were."""
    if not _records(inputs):
        return inputs
    overwritten = set(map(id, written))
    return [value.clone() if id(value) in overwritten else value for value in inputs]


def fill(call: Call, results: list[Tensor]) -> None:
    """Copy the results, which are flat, to where the caller wants them."""
    length = len(call.inputs[0])
    for output, out in call.outs.items():
        sources = results[output * length : (output + 1) * length]
        sources = [source.detach() if source.requires_grad else source for source in sources]
        if _can_copy_together(out.members):
            torch._foreach_copy_(list(out.members), sources)
        else:
            for target, source in zip(out.members, sources, strict=True):
                target.copy_(source)


def _records(values: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(getattr(v, "requires_grad", False) for v in values)


def _can_copy_together(targets: Sequence[Tensor]) -> bool:
    """On CUDA, `_foreach_copy_` shares launches. Some releases get mixed dtypes wrong in it."""
    if len(targets) < 2 or not tensors.is_ordinary(targets) or any(map(Tensor.is_neg, targets)):
        return False
    return len({target.dtype for target in targets}) == 1


def _are_plainly_apart(written: list[Tensor]) -> bool:
    """A quick test that passes most lists: all contiguous, and each ends before the next starts."""
    if not tensors.is_ordinary(written) or not all(map(Tensor.is_contiguous, written)):
        return False
    spans = sorted((tensor.data_ptr(), tensor.nbytes) for tensor in written)
    return all(start + size <= following for (start, size), (following, _) in pairwise(spans))


def _check_apart(named: Sequence[tuple[str, Any]], same_result: Callable[[int, int], bool]) -> None:
    """As `call.outs.check_apart`."""
    local: list[Any] = [out.to_local() if is_sharded(out) else out for _, out in named]
    # Fake tensors have no address, but views of one tensor still share a storage object.
    have_addresses = tensors.is_ordinary(local) and not any(out.is_meta for out in local)
    by_storage: dict[object, list[int]] = defaultdict(list)
    for index, out in enumerate(local):
        outs.check_elements_apart(named[index][0], out.shape, out.stride(), 1)
        by_storage[None if have_addresses else out.untyped_storage()].append(index)

    def check_group(group: list[int]) -> None:
        arrays = [(named[index][0], _as_unread(local[index], have_addresses)) for index in group]
        outs.check_apart(arrays, lambda i, j: same_result(group[i], group[j]))

    for group in by_storage.values():
        if len(group) > 1:  # under torch.compile, reading a size makes the graph depend on it
            check_group(group)


def _as_unread(tensor: Tensor, has_address: bool) -> Array:
    size = tensor.element_size()
    offset = 0 if has_address else int(tensor.storage_offset()) * size
    address = (tensor.data_ptr() if has_address else 0) or _MADE_UP_ADDRESS + offset
    interface = {
        "version": 3,
        "typestr": f"|V{size}",
        "data": (address, True),
        "shape": tuple(map(int, tensor.shape)),
        "strides": tuple(int(step) * size for step in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
