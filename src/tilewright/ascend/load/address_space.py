"""GM as native code sees it: one shared mapping, in which each tensor has an address."""

from __future__ import annotations

import bisect
import ctypes
import mmap
import os
import weakref
from collections.abc import Sequence

import numpy as np

from tilewright.ascend.sim.global_memory import GlobalTensor
from tilewright.ir.dtypes import Array

_GAP = 1 << 20  # at least so many bytes around each tensor belong to no other


def whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


def _map(file: int, size: int) -> Array:
    """Python's own mmap would hold a copy of the descriptor for as long as any view lives."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype, length = ctypes.c_ssize_t, ctypes.c_size_t(size)
    access = mmap.PROT_READ | mmap.PROT_WRITE
    address = libc.mmap(None, length, access, mmap.MAP_SHARED, file, ctypes.c_long(0))
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    memory = (ctypes.c_uint8 * size).from_address(address)
    weakref.finalize(memory, libc.munmap, ctypes.c_void_p(address), length)
    return np.frombuffer(memoryview(memory), np.uint8)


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
        mapping = _map(self.file, self.size)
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
