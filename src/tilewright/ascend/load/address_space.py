"""GM as native code sees it: one shared file, in which each tensor has an address.

The file is large and sparse, so that tensors can be added while the child runs. An address is
never used twice: a pointer to a tensor that was removed points to nothing.
"""

from __future__ import annotations

import bisect
import ctypes
import mmap
import os
import weakref
from collections.abc import Sequence

import numpy as np

from tilewright.ascend.sim.global_memory import GlobalTensor
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import Array

_GAP = 1 << 20  # at least so many bytes around each tensor belong to no other
_SIZE = 128 << 30

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64)


def whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


def _mapped(file: int, offset: int, size: int) -> Array:
    """Part of a file. Python's own mmap would hold a descriptor for as long as the array lives."""
    length = max(size, 1)
    start = _libc.mmap(
        None, length, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, file, offset
    )
    if start == -1:
        raise MemoryError(f"cannot map {size:,} bytes of simulated GM")
    memory = (ctypes.c_ubyte * length).from_address(start)
    weakref.finalize(memory, _libc.munmap, ctypes.c_void_p(start), ctypes.c_size_t(length))
    return np.frombuffer(memoryview(memory), np.uint8, size)


class AddressSpace:
    """A context manager. It moves the data of `tensors` into the file."""

    def __init__(self, tensors: Sequence[GlobalTensor]) -> None:
        self.base = 0  # where the child has mapped it
        self.size = _SIZE
        self.offsets: dict[GlobalTensor, int] = {}
        self._borders: list[int] = []  # where each tensor's surroundings begin
        self._owners: list[GlobalTensor | None] = []
        self._used = _GAP
        self.file = os.memfd_create("tilewright-gm")
        os.ftruncate(self.file, self.size)
        for tensor in tensors:
            self.add(tensor)

    def __enter__(self) -> AddressSpace:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.file)

    def add(self, tensor: GlobalTensor) -> None:
        surroundings = 2 * (_GAP + whole_pages(tensor.data.size))
        if self._used + surroundings > self.size:
            raise UnsupportedError(
                f"{tensor.name} is allocation {len(self._owners) + 1:,} of this run, which has "
                "used up the simulated addresses; allocate once, outside the loop"
            )
        offset = self.offsets[tensor] = self._used + _GAP
        self._borders.append(self._used)
        self._owners.append(tensor)
        self._used += surroundings
        shared = _mapped(self.file, offset, tensor.data.size)
        shared[:] = tensor.data
        tensor.data = shared

    def remove(self, tensor: GlobalTensor) -> None:
        offset = self.offsets.pop(tensor)
        self._owners[bisect.bisect(self._borders, offset) - 1] = None
        start, size = ctypes.c_void_p(tensor.data.ctypes.data), whole_pages(tensor.data.size)
        _libc.madvise(start, ctypes.c_size_t(size), mmap.MADV_REMOVE)  # gives the pages back

    def address(self, tensor: GlobalTensor) -> int:
        return self.base + self.offsets[tensor]

    def find(self, address: int) -> tuple[GlobalTensor, int] | None:
        """The tensor in whose surroundings `address` lies, and the distance from its start."""
        index = bisect.bisect(self._borders, address - self.base) - 1
        if index < 0 or address - self.base >= self._used or not (tensor := self._owners[index]):
            return None
        return tensor, address - self.address(tensor)
