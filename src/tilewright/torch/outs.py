"""The check that `out` tensors do not overlap, for memory that is on a device or does not exist.

Each tensor is described to `call.outs` as an array at its address, which is never read.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from tilewright.call import outs, tensors
from tilewright.ir.dtypes import Array
from tilewright.torch.sharded import is_sharded

_MADE_UP_ADDRESS = 4096  # for a storage without one; NumPy takes 0 to mean "allocate"


def check_apart(named: Sequence[tuple[str, Any]], same_result: Callable[[int, int], bool]) -> None:
    """As `call.outs.check_apart`."""
    local: list[Any] = [out.to_local() if is_sharded(out) else out for _, out in named]
    # Fake tensors have no address, but views of one tensor still share a storage object.
    have_addresses = tensors.is_ordinary(local) and not any(out.is_meta for out in local)
    by_storage: dict[object, list[int]] = defaultdict(list)
    for index, out in enumerate(local):
        outs.check_elements_apart(named[index][0], out.shape, out.stride(), 1)
        by_storage[None if have_addresses else out.untyped_storage()].append(index)

    def check(group: list[int]) -> None:
        arrays = [(named[index][0], _as_unread(local[index], have_addresses)) for index in group]
        outs.check_apart(arrays, lambda i, j: same_result(group[i], group[j]))

    for group in by_storage.values():
        if len(group) > 1:  # under torch.compile, reading a size makes the graph depend on it
            check(group)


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
