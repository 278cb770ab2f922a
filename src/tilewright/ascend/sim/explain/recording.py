"""A record of every read and write of a run, with the values that it moved."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.base import Instruction, Registers, Unwritten, Where
from tilewright.ascend.isa.instructions.lanes import indices_of
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.datapath import CheckedDatapath
from tilewright.ascend.sim.global_memory import GlobalMemory, GlobalTensor
from tilewright.ascend.sim.regions import Region
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import Array, DType

_BYTES_OF_ALL, _MOST_BYTES = 256 << 20, 2 << 30  # of values kept: for every core, and at all
_ACCESS_BYTES = 600  # what one record takes besides


@dataclass(eq=False, slots=True)
class Call:
    """An instruction of the table or, without `instruction`, one line's accesses in native code."""

    name: str
    site: Site
    core: Core
    instruction: Instruction | None
    args: tuple[Any, ...]
    registers: Registers
    direct_reads: int  # how many its core had made before it
    block: int | None = None  # in a vector function or in threads: how many before those began
    reads: list[Access] = field(default_factory=list)
    writes: list[Access] = field(default_factory=list)
    scalars: list[Any] = field(default_factory=list)
    is_atomic: bool = False


@dataclass(eq=False, slots=True)
class Access:
    call: Call
    view: View
    region: Region
    time: int
    values: Array | None  # None if they were not kept
    unwritten: Unwritten

    @property
    def memory(self) -> object:
        return self.call.core if self.view.space is Space.UB else self.view.owner

    @property
    def count(self) -> int:
        return self.region.size // self.view.dtype.itemsize

    def position_of(self, address: int) -> int | None:
        """Of the element that holds this byte, among those accessed."""
        region = self.region
        if not region.start <= address < region.end:
            return None
        element = (address - region.start) // region.dtype.itemsize
        if region.is_dense:
            return element
        found = np.flatnonzero(indices_of(region.where) == element)
        return int(found[-1]) if found.size else None

    def address_of(self, position: int) -> int:
        region = self.region
        element = position if region.is_dense else int(indices_of(region.where).flat[position])
        return region.start + element * region.dtype.itemsize

    # Native code's accesses may be told in units that are wider or narrower than its elements.

    def offset_of(self, address: int) -> int:
        """Of this byte, among those accessed."""
        size = self.region.dtype.itemsize
        return (self.position_of(address) or 0) * size + (address - self.region.start) % size

    def address_at(self, offset: int) -> int:
        position, within = divmod(offset, self.region.dtype.itemsize)
        return self.address_of(position) + within


class Recording:
    """Values are kept for the `wanted` cores, and for the others while they take little room."""

    def __init__(self, wanted: Collection[int]) -> None:
        self._wanted, self._bytes, self.time = wanted, 0, 0
        self.writes: defaultdict[object, list[Access]] = defaultdict(list)  # by memory
        # Those of the scalar pipe and of native code, whose values go on where we cannot see.
        self.direct_reads: defaultdict[Core, list[Access]] = defaultdict(list)
        self.calls: defaultdict[Site, list[Call]] = defaultdict(list)
        self.dtypes: dict[GlobalTensor, DType] = {}
        self.results: list[Sequence[Sequence[GlobalTensor]]] = []  # by launcher, output, member

    def has_room(self, core: int, size: int) -> bool:
        if core not in self._wanted and self._bytes > _BYTES_OF_ALL:
            return False
        self._bytes += size + _ACCESS_BYTES
        if self._bytes > _MOST_BYTES:
            raise UnsupportedError(
                f"core {core} moves too much data to be recorded, over {_MOST_BYTES >> 30} GiB; "
                "explain a call with smaller shapes"
            )
        return True

    def last_write(self, memory: object, address: int, time: int) -> Access | None:
        """The last one to this byte before `time`."""
        writes = self.writes[memory]
        for at in reversed(range(bisect_left(writes, time, key=lambda write: write.time))):
            if writes[at].position_of(address) is not None:
                return writes[at]
        return None


# Set around a run, so that the many ways to start a machine need not pass it on.
RECORDING: ContextVar[Recording | None] = ContextVar("recording", default=None)


def _stands_for_blocks(where: Where) -> bool:
    """A vector function's access with gaps names one byte of each block, in a shared array."""
    return isinstance(where, np.ndarray) and not where.flags.writeable


class RecordingDatapath(CheckedDatapath):
    def __init__(self, core: Core, memory: GlobalMemory, recording: Recording) -> None:
        super().__init__(core, memory, None)
        self._recording, self._direct_reads = recording, recording.direct_reads[core]
        self._block = 0

    def _begin(self, name: str, site: Site, row: Instruction | None, args: tuple[Any, ...]) -> None:
        registers, before = replace(self.registers), len(self._direct_reads)
        self._call = Call(name, site, self.core, row, args, registers, before)
        self._recording.calls[site].append(self._call)

    def _record(self, view: View, where: Where, writes: bool, *found: Any) -> Access:
        """`found` is what a read has given. Otherwise the memory is looked at."""
        recording, region = self._recording, Region(view, where)
        values = unwritten = None
        if recording.has_room(self.core.index, region.size):
            owner = self.local if view.space is Space.UB else view.owner
            values, unwritten = found or (
                region.get(owner.data),
                region.get_unwritten(owner.unwritten),
            )
            values, unwritten = values.copy(), None if unwritten is None else unwritten.copy()
        recording.time += 1
        access = Access(self._call, view, region, recording.time, values, unwritten)
        (self._call.writes if writes else self._call.reads).append(access)
        if writes:
            recording.writes[access.memory].append(access)
        return access

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any:
        self._begin(instruction.name, self.core.site, instruction, args)
        self._call.is_atomic = pipe is Pipe.MTE3 and self.core.atomic is not None
        result = super().perform(instruction, pipe, args)
        if pipe is Pipe.S:
            self._direct_reads += self._call.reads
        return result

    def read(self, view: View, where: Where, *align: int) -> tuple[Array, Unwritten]:
        found = super().read(view, where, *align)
        self._record(view, where, False, *found)
        return found

    def write(
        self, view: View, where: Where, values: Any, unwritten: Unwritten, *align: int
    ) -> None:
        super().write(view, where, values, unwritten, *align)
        self._record(view, where, True)

    def compute(
        self,
        view: View,
        where: Where,
        function: Callable[..., Any],
        operands: list[Any],
        unwritten: Unwritten,
        *align: int,
    ) -> None:
        """Offers no shortcut, which would pass by the record."""
        self.write(view, where, function(*operands), unwritten, *align)

    def scalar(self, value: Any, dtype: DType) -> tuple[Any, bool]:
        self._call.scalars.append(value)
        return super().scalar(value, dtype)

    def begin_block(self) -> None:
        self._block = len(self._direct_reads)

    def observe(
        self, name: str, site: Site, view: View, where: Where, writes: bool, pipe: Pipe
    ) -> None:
        if pipe is Pipe.V and view.dtype.itemsize == 1 and _stands_for_blocks(where):
            starts = indices_of(where)[:-1]
            where = np.minimum(starts[:, None] + np.arange(BLOCK), np.max(where))
        if isinstance(where, np.ndarray):  # reads and writes are lined up by address
            where = np.unique(where)
        region, memory = Region(view, where), self.local if view.space is Space.UB else view.owner
        if region.start < 0 or region.end > memory.data.size:
            return  # the sanitizer is about to end the run
        self._begin(name, site, None, ())
        self._call.block = self._block if pipe is Pipe.V else None
        access = self._record(view, where, writes)
        if not writes:
            self._direct_reads.append(access)
