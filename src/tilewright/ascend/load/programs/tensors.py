"""The tensors of aclnn calls as NumPy views, each with a record of which values are written."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tilewright.ascend.load import wire
from tilewright.ascend.load.diagnostics import missing_api
from tilewright.ascend.load.programs.memory import MAX_BYTES, DeviceMemory, Unreachable
from tilewright.ascend.load.programs.streams import DeviceAccess
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.regions import POISON
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape


class AclTensor(NamedTuple):
    """Its storage is the caller's GM at `address`, a temporary, or else `constant`."""

    constant: bytes
    address: int
    temporary: int  # its number in the executor, from 1
    dtype: DType
    format: int
    offset: int  # in elements, like the strides
    shape: Shape
    strides: tuple[int, ...]

    @staticmethod
    def read(site: Site, tokens: list[bytes]) -> AclTensor:
        """As SendTensor in runtime/aclnn.cpp writes it."""
        address, temporary, code, format, offset, *axes = map(wire.plain, tokens[1:])
        if code not in wire.DTYPES:
            raise missing_api(f"tensors of aclDataType {code}", str(site))
        shape, strides = tuple(axes[: len(axes) // 2]), tuple(axes[len(axes) // 2 :])
        storage = wire.raw(tokens[0]), address, 0 if address else temporary
        return AclTensor(*storage, wire.DTYPES[code], format, offset, shape, strides)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return not (self.address or self.temporary)

    def identity(self) -> object:
        """Equal for two views of the same elements."""
        start = self.address + self.offset * self.dtype.itemsize
        return id(self) if self.is_constant else (self.temporary, start, self.size, self.dtype)

    def dense(self) -> AclTensor:
        """What a kernel sees that is given the bare address."""
        strides = (math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return self._replace(strides=tuple(strides))

    def span(self) -> range:
        """The bytes of the storage that it lies in."""
        reaches = [(size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)]
        first = self.offset + sum(reach for reach in reaches if reach < 0)
        last = self.offset + sum(reach for reach in reaches if reach > 0)
        return range(first * self.dtype.itemsize, (last + 1) * self.dtype.itemsize)


class Elements(NamedTuple):
    values: Array
    unwritten: Array  # unsigned integers of the values' width; 0 where a value has been written


class Storages:
    """Finds the memory behind tensors, for the steps of one executor."""

    def __init__(self, memory: DeviceMemory, name: str, site: Site) -> None:
        self._memory, self._name, self._site = memory, name, site
        self._temporaries: dict[int, Array] = {}  # a row of data, and a row for what is unwritten

    def open(self, tensor: AclTensor, writes: bool = False) -> Elements:
        """Views, which hold until the next call. Raises Unreachable after reporting a fault."""
        shadow_dtype = np.dtype(f"u{tensor.dtype.itemsize}")
        if tensor.size == 0:
            return Elements(
                np.empty(tensor.shape, tensor.dtype), np.empty(tensor.shape, shadow_dtype)
            )
        span = tensor.span()
        data, shadow = self._bytes(tensor, span, writes)
        start = tensor.offset * tensor.dtype.itemsize - span.start
        strides = [stride * tensor.dtype.itemsize for stride in tensor.strides]
        return Elements(
            np.ndarray(tensor.shape, tensor.dtype, data, start, strides),
            np.ndarray(tensor.shape, shadow_dtype, shadow, start, strides),
        )

    def _bytes(self, tensor: AclTensor, span: range, writes: bool) -> tuple[Array, Array]:
        if tensor.temporary and span.start >= 0:
            rows = self._temporary(tensor.temporary, span.stop)[:, span.start : span.stop]
            return rows[0], rows[1]
        if tensor.is_constant and span.start >= 0 and span.stop <= len(tensor.constant):
            data = np.frombuffer(tensor.constant, np.uint8)[span.start : span.stop]
            return data.copy(), np.zeros_like(data)
        use = DeviceAccess(self._name, self._site, writes, None)
        if found := self._memory.reach(tensor.address + span.start, len(span), use):
            return found.data, found.unwritten
        problem = f"{self._name} is given a tensor of shape {tensor.shape} outside device memory"
        self._memory.report(
            "unallocated", self._site, problem, "give aclCreateTensor an address from aclrtMalloc"
        )
        raise Unreachable

    def _temporary(self, number: int, size: int) -> Array:
        """It grows to hold whatever view of it is used."""
        if size > MAX_BYTES:
            raise UnsupportedError(
                f"{self._site}: the call makes a tensor of {size:,} bytes, past the {MAX_BYTES:,} "
                "of simulated device memory; use smaller shapes"
            )
        rows = self._temporaries.get(number, np.empty((2, 0), np.uint8))
        if rows.shape[1] < size:
            rows = np.pad(rows, [(0, 0), (0, size - rows.shape[1])], constant_values=POISON)
        self._temporaries[number] = rows
        return rows

    def assign(self, target: AclTensor, source: AclTensor) -> None:
        """With NumPy's broadcasting, and a conversion to the target's dtype."""
        values, unwritten = self.open(source)
        with np.errstate(all="ignore"):
            values, is_unwritten = values.astype(target.dtype), unwritten != 0
        into = self.open(target, writes=True)
        into.values[...] = values
        every_byte = ~np.zeros((), into.unwritten.dtype)
        into.unwritten[...] = is_unwritten * every_byte
