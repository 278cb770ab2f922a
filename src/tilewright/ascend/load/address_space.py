"""GM and UB as native code sees them: one shared file, in which each tensor has an address.

The file is large and sparse, so that tensors can be added while the child runs. An address is
never used twice: a pointer to a tensor that was removed points to nothing. The file holds

- GM, and then a UB for each running core;
- the shadow of all that, which says which bits are unwritten;
- for each cache line of GM, its `flag_writers`;
- for each granule of GM, the number of the tensor whose surroundings it is in.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import CACHE_LINE
from tilewright.ascend.load import wire
from tilewright.ascend.sim.global_memory import GlobalTensor
from tilewright.ascend.sim.regions import POISON
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import Array

_GAP = 1 << 20  # at least so many bytes around each tensor belong to no other; also the granule
UB_STRIDE = 32 << 20  # a power of two, above the size of any UB
_UB_START = 96 << 30  # all addresses before it are GM's
_SIZE = _UB_START + 1024 * UB_STRIDE
_NOT_SHARED = 1 << 31  # in a tensor's number
_FLAG_WRITERS = 2 * _SIZE
_NUMBERS = _FLAG_WRITERS + _UB_START // CACHE_LINE * 2
_NUMBER_BYTES = _UB_START // _GAP * 4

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


def _granules(tensor: GlobalTensor) -> int:
    """Of its surroundings."""
    return 2 + 2 * -(-tensor.capacity // _GAP)


class SharedUb(NamedTuple):
    offset: int
    data: Array
    unwritten: Array


class AddressSpace:
    """A context manager. It moves the data of `tensors` into the file.

    That takes as long as simulating a light kernel, so if it `is_lazy`, a large tensor is moved
    only once native code asks for it. Only hooked code can ask.
    """

    def __init__(self, tensors: Sequence[GlobalTensor], is_lazy: bool = False) -> None:
        self.base = 0  # where the child has mapped it
        self.size = _SIZE
        self.offsets: dict[GlobalTensor, int] = {}
        self.owners: list[GlobalTensor | None] = [None]  # by number
        self._used = _GAP
        self.file = os.memfd_create("tilewright-gm")
        os.ftruncate(self.file, _NUMBERS + _NUMBER_BYTES)
        self._numbers = _mapped(self.file, _NUMBERS, _NUMBER_BYTES).view(np.uint32)
        self._ub_count = 0
        self._idle_ubs: list[SharedUb] = []
        for tensor in tensors:
            self.add(tensor, is_lazy and tensor.size > _GAP)

    def __enter__(self) -> AddressSpace:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.file)

    def layout(self, is_closed_to_host: bool) -> bytes:
        """As MapMemory in runtime/kernel.cpp reads it."""
        return wire.words(self.file, _SIZE, _UB_START, UB_STRIDE, _GAP, is_closed_to_host)

    def add(self, tensor: GlobalTensor, is_lazy: bool = False) -> None:
        granules = _granules(tensor)
        if self._used + granules * _GAP >= _UB_START:  # the last granule lies before a UB
            raise UnsupportedError(
                f"{tensor.name} is allocation {len(self.owners):,} of this run, which has "
                "used up the simulated addresses; allocate once, outside the loop"
            )
        self.offsets[tensor] = self._used + _GAP
        self._numbers[self._used // _GAP :][:granules] = len(self.owners) | _NOT_SHARED
        self.owners.append(tensor)
        self._used += granules * _GAP
        if not is_lazy:
            self.share(tensor)

    def share(self, tensor: GlobalTensor) -> None:
        offset, size = self.offsets[tensor], tensor.capacity
        self._numbers[offset // _GAP - 1 :][: _granules(tensor)] &= _NOT_SHARED - 1
        data, unwritten = (_mapped(self.file, start + offset, size) for start in (0, _SIZE))
        tensor.move_to(data)
        if tensor.is_pristine:  # the file's zeros say "written", and take no memory
            unwritten[tensor.size :] = POISON
        else:
            unwritten[:] = tensor.unwritten
        tensor.unwritten = unwritten
        start = _FLAG_WRITERS + offset // CACHE_LINE * 2
        lead, length = start % mmap.PAGESIZE, size // CACHE_LINE * 2
        flag_writers = _mapped(self.file, start - lead, lead + length)[lead:].view(np.uint16)
        if tensor.stored_bytes:
            flag_writers[:] = tensor.flag_writers
        tensor.flag_writers = flag_writers

    def remove(self, tensor: GlobalTensor) -> None:
        self.owners[self._number_at(self.offsets.pop(tensor))] = None
        for memory in tensor.data, tensor.unwritten:
            start, size = ctypes.c_void_p(memory.ctypes.data), whole_pages(memory.size)
            _libc.madvise(start, ctypes.c_size_t(size), mmap.MADV_REMOVE)  # gives the pages back

    def take_ub(self, size: int) -> SharedUb:
        """Its first `size` bytes are fresh."""
        ub = self._idle_ubs.pop() if self._idle_ubs else self._new_ub()
        ub.data[:size] = ub.unwritten[:size] = POISON
        return ub

    def _new_ub(self) -> SharedUb:
        offset = _UB_START + self._ub_count * UB_STRIDE
        self._ub_count += 1
        return SharedUb(offset, *(_mapped(self.file, at + offset, UB_STRIDE) for at in (0, _SIZE)))

    def give_back(self, ub: SharedUb) -> None:
        self._idle_ubs.append(ub)

    def _number_at(self, offset: int) -> int:
        return int(self._numbers[offset // _GAP]) % _NOT_SHARED

    def address(self, tensor: GlobalTensor) -> int:
        return self.base + self.offsets[tensor]

    def find(self, address: int) -> tuple[GlobalTensor, int] | None:
        """The tensor in whose surroundings `address` lies, and the distance from its start."""
        offset = address - self.base
        if 0 <= offset < self._used and (tensor := self.owners[self._number_at(offset)]):
            return tensor, offset - self.offsets[tensor]
        return None
