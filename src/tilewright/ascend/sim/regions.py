"""The bytes that one operand of an instruction touches."""

from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.base import BITS, Rows, Unwritten, Where
from tilewright.ascend.isa.instructions.lanes import indices_of
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array, DType

POISON = 0xFF  # fresh memory: NaN in every float dtype, and "unwritten" in every shadow bit


class Region:
    """From `start` to `end`: every element if it `is_dense`, else those that `where` names."""

    __slots__ = ("dtype", "end", "is_dense", "size", "start", "where")

    def __init__(self, view: View, where: Where) -> None:
        self.start, self.dtype, self.where = view.address, view.dtype, where
        if type(where) is Rows:
            count = where.runs * where.length
            reach = (where.runs - 1) * where.pitch + where.length
            self.is_dense = count == reach
        elif type(where) is np.ndarray:
            count, reach, self.is_dense = where.size, int(where.max(initial=-1)) + 1, False
        else:
            count, reach, self.is_dense = where, where, True  # type: ignore[assignment]
        self.end: int = view.address + reach * view.dtype.itemsize
        self.size: int = count * view.dtype.itemsize  # in bytes

    def _locate(self, memory: Array, dtype: DType) -> tuple[Array, Any]:
        """An array over the memory, and the index in it of the region's elements."""
        where, size = self.where, dtype.itemsize
        if type(where) is Rows:
            return np.ndarray(where[:2], dtype, memory, self.start, (where.pitch * size, size)), ...
        index = where if type(where) is np.ndarray else ...
        return memory[self.start : self.end].view(dtype), index

    def get(self, memory: Array) -> Array:
        if type(self.where) is int:  # the usual case, in short
            return memory[self.start : self.end].view(self.dtype)
        elements, index = self._locate(memory, self.dtype)
        return elements if index is ... else elements.take(index)

    def set(self, memory: Array, values: Any) -> None:
        elements, index = self._locate(memory, self.dtype)
        elements[index] = values

    def get_unwritten(self, shadow: Array) -> Unwritten:
        elements, index = self._locate(shadow, BITS[self.dtype.itemsize])
        bits: Array = elements[index]
        return bits if np.count_nonzero(bits) else None

    def set_unwritten(self, shadow: Array, unwritten: Unwritten) -> None:
        if unwritten is None and self.is_dense:
            shadow[self.start : self.end] = 0
            return
        kind = BITS[self.dtype.itemsize]
        bits: Any = 0 if unwritten is None else unwritten
        if unwritten is not None and unwritten.dtype == bool:
            bits = unwritten * ~kind.type(0)
        elements, index = self._locate(shadow, kind)
        elements[index] = bits

    def units(self, unit: int) -> slice | Array:
        """The pieces of `unit` bytes that the region touches. Some may be named twice."""
        if self.is_dense:
            return slice(self.start // unit, -(-self.end // unit))
        size, where = self.dtype.itemsize, self.where
        if isinstance(where, Rows) and where.pitch * size % unit == 0:
            pieces = -(-(self.start % unit + where.length * size) // unit)
            coarse = Rows(where.runs, pieces, where.pitch * size // unit)
            return indices_of(coarse).ravel() + self.start // unit
        first: Array = (indices_of(where).ravel() * size + self.start) // unit
        return first if size <= unit else (first[:, None] + np.arange(size // unit)).ravel()

    def is_same(self, other: "Region") -> bool:
        """Whether both name the same elements, in the same order."""
        mine, theirs = self.where, other.where
        return self.start == other.start and (
            mine is theirs or np.array_equal(indices_of(mine), indices_of(theirs))
        )

    def hull(self, unit: int, units: slice | Array, chosen: Array, origin: int = 0) -> range:
        """The bytes, counted from `origin`, that span the `chosen` ones of its `units`."""
        found = np.flatnonzero(chosen) + units.start if isinstance(units, slice) else units[chosen]
        low, high = int(found.min()) * unit, (int(found.max()) + 1) * unit
        return range(max(low, self.start) - origin, min(high, self.end) - origin)

    def first_flagged(self, flags: Array) -> int:
        """The address of the first element whose flag is up."""
        index = int(flags.argmax() if flags.dtype == bool else (flags != 0).argmax())
        if not self.is_dense:
            index = int(indices_of(self.where).flat[index])
        return self.start + index * self.dtype.itemsize

    def span(self, origin: int = 0) -> range:
        return range(self.start - origin, self.end - origin)


class LocalRegion(Region):
    """A region of one UB, with what every access to it needs worked out once."""

    __slots__ = ("blocks", "elements", "is_inside")

    def __init__(self, view: View, where: Where, data: Array) -> None:
        super().__init__(view, where)
        self.is_inside = view.owner.start <= self.start and self.end <= view.owner.end
        self.blocks = self.units(BLOCK)
        is_scattered = isinstance(where, np.ndarray)
        if is_scattered and self.is_inside:  # name each block once
            self.blocks = np.flatnonzero(np.bincount(self.blocks))  # type: ignore[arg-type]
        self.elements = self.get(data) if self.is_inside and not is_scattered else None
