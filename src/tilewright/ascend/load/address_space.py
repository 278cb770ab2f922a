"""GM as native code sees it: one shared mapping, in which each tensor has an address."""

from __future__ import annotations

import bisect
import mmap
import os
from collections.abc import Sequence

import numpy as np

from tilewright.ascend.sim.global_memory import GlobalTensor

_GAP = 1 << 20  # at least so many bytes around each tensor belong to no other


def whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


class AddressSpace:
    """A context manager. It moves the data of `tensors` into the mapping."""

    def __init__(self, tensors: Sequence[GlobalTensor]) -> None:
        self.tensors = tensors
        self.base = 0  # where the child has mapped it
        self.offsets: dict[GlobalTensor, int] = {}
        self._borders = []  # where each tensor's surroundings begin
        self.size = _GAP
        for tensor in tensors:
            room = whole_pages(tensor.data.size)
            self._borders.append(self.size)
            self.offsets[tensor] = self.size + _GAP
            self.size += 2 * (_GAP + room)
        self.file = os.memfd_create("tilewright-gm")
        os.ftruncate(self.file, self.size)
        mapping = np.frombuffer(mmap.mmap(self.file, self.size), np.uint8)
        for tensor, offset in self.offsets.items():
            shared = mapping[offset : offset + tensor.data.size]
            shared[:] = tensor.data
            tensor.data = shared

    def __enter__(self) -> AddressSpace:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.file)

    def address(self, tensor: GlobalTensor) -> int:
        return self.base + self.offsets[tensor]

    def find(self, address: int) -> tuple[GlobalTensor, int] | None:
        """The tensor in whose surroundings `address` lies, and the distance from its start."""
        index = bisect.bisect(self._borders, address - self.base) - 1
        if index < 0 or address - self.base >= self.size:
            return None
        return self.tensors[index], address - self.address(self.tensors[index])
