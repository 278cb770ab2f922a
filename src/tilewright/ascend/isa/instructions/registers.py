"""Instructions that go through the vector unit's registers, instead of through UB."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import REPEAT, Chip
from tilewright.ascend.isa.costs import LOCAL_ACCESS_CYCLES
from tilewright.ascend.isa.instructions.base import (
    BYTES,
    LONGS,
    REALS,
    WORDS,
    Instruction,
    Memory,
    Refusal,
    Work,
    either,
    everywhere,
    uint8,
)
from tilewright.ascend.isa.instructions.lanes import active_lanes, places, repeats, vector_work
from tilewright.ascend.isa.instructions.masks import comparison_on
from tilewright.ascend.isa.operands import Pipe, Repeat
from tilewright.ir.dtypes import Array

_MASK_BYTES = 16  # of the comparison register


def _lanes(extent: int | Repeat, size: int) -> Array:
    """The lane of each element that an instruction touches."""
    if isinstance(extent, Repeat):
        return active_lanes(extent.mask, REPEAT // size)
    return np.arange(extent) % (REPEAT // size)


def _compare_mask(memory: Memory) -> tuple[Array, ...]:
    if memory.registers.compare_mask is None:
        raise Refusal("the comparison register was never set", "call Compare or SetCmpMask first")
    return memory.registers.compare_mask


@dataclass(frozen=True, eq=False, repr=False)
class _CompareToRegister(Instruction):
    def work(self, *args: Any) -> Work:
        return vector_work(1)

    def run(self, memory: Memory, *args: Any) -> None:
        *sources, mode, extent = args
        reads = map(memory.read, sources, places(extent, *sources))
        (a, a_unwritten), (b, b_unwritten) = reads
        lanes, unwritten = _lanes(extent, a.itemsize), either(a_unwritten, b_unwritten)
        bits = np.zeros((2, 8 * _MASK_BYTES), bool)
        bits[0, lanes] = comparison_on(memory.chip, mode)(a, b).ravel()
        bits[1, lanes] = False if unwritten is None else unwritten.ravel()
        memory.registers.compare_mask = tuple(np.packbits(bits, 1, "little"))


@dataclass(frozen=True, eq=False, repr=False)
class _SelectByRegister(Instruction):
    """Every repeat uses the same bits."""

    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[3], args[0].dtype.itemsize))

    def run(self, memory: Memory, *args: Any) -> None:
        dst, *sources, extent = args
        target, *where = places(extent, dst, *sources)
        bits = np.unpackbits(_compare_mask(memory), 1, bitorder="little").view(bool)
        chosen, unknown = bits[:, _lanes(extent, dst.dtype.itemsize)]
        (a, a_unwritten), (b, b_unwritten) = map(memory.read, sources, where)
        flags = (False if each is None else each != 0 for each in (a_unwritten, b_unwritten))
        unwritten = np.broadcast_to(unknown | np.where(chosen, *flags), a.shape)
        memory.write(dst, target, np.where(chosen, a, b), unwritten if unwritten.any() else None)


@dataclass(frozen=True, eq=False, repr=False)
class _MoveMask(Instruction):
    def work(self, *args: Any) -> Work:
        return vector_work(1)

    def run(self, memory: Memory, *args: Any) -> None:
        tensor = args[0].cast(uint8)
        if self is SetCmpMask:
            bits, unwritten = memory.read(tensor, _MASK_BYTES, _MASK_BYTES)
            flags = np.zeros_like(bits) if unwritten is None else unwritten
            memory.registers.compare_mask = bits.copy(), flags.copy()
        else:
            bits, flags = _compare_mask(memory)
            memory.write(tensor, _MASK_BYTES, bits, flags if flags.any() else None, _MASK_BYTES)


@dataclass(frozen=True, eq=False, repr=False)
class _ReadRegister(Instruction):
    """Gives the register's first 64 bits to the scalar pipe."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        """There are none."""

    def work(self, *args: Any) -> Work:
        return Work(Pipe.S, LOCAL_ACCESS_CYCLES)

    def run(self, memory: Memory, *args: Any) -> int:
        if self is GetAccVal:
            parts, setter = [memory.registers.total], "ReduceSum with a count"
        elif self is GetReduceMaxMinCount:
            parts, setter = _extreme(memory), "a reduction to the maximum or minimum"
        else:
            parts, setter = [_compare_mask(memory)[0][:8]], ""
        if parts[0] is None:
            raise Refusal("the register was never set", f"call {setter} first")
        return int.from_bytes(
            b"".join(np.asarray(p).tobytes().ljust(4, b"\0") for p in parts), "little"
        )


def _extreme(memory: Memory) -> list[Any]:
    """The value, and its index among the lanes of all repeats."""
    if memory.registers.searched is None:
        return [None]
    combine, values, lanes = memory.registers.searched
    best = values.argmax() if combine is np.maximum else values.argmin()
    repeat, position = divmod(best, lanes.size)
    return [values.flat[best], np.uint32(repeat * (REPEAT // values.itemsize) + lanes[position])]


_SOURCES = "src0: LocalTensor, src1: LocalTensor"
_any, _910b = everywhere(*WORDS, *BYTES, *LONGS), {"910B": REALS}
CompareToRegister = _CompareToRegister(
    "CompareToRegister", f"{_SOURCES}, mode: CMPMODE, count: integer|Repeat", everywhere(*REALS)
)
SelectByRegister = _SelectByRegister(
    "SelectByRegister", f"dst: LocalTensor, {_SOURCES}, count: integer|Repeat", everywhere(*REALS)
)
SetCmpMask = _MoveMask("SetCmpMask", "src: LocalTensor", _any)
GetCmpMask = _MoveMask("GetCmpMask", "dst: LocalTensor", _any)
ReadCmpMask = _ReadRegister("ReadCmpMask", "", _any)
GetAccVal = _ReadRegister("GetAccVal", "", _910b)
GetReduceMaxMinCount = _ReadRegister("GetReduceMaxMinCount", "", _910b)
