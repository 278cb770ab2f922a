"""Runs a core's data instructions on memory, or, in an estimate, on nothing.

An instruction's meaning calls `read`, `write` and `compute` here, and each access goes on to the
checks of UB or of GM. The datapath adds what needs the whole instruction: whether its destination
overlaps a source, and where any unwritten data that it passes on has come from.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT
from tilewright.ascend.isa.costs import ISSUE_CYCLES
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.base import (
    Overlap,
    Registers,
    Unwritten,
    Where,
    Work,
    is_float,
    scalar_converter,
)
from tilewright.ascend.isa.instructions.scalar_access import GetValue
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import State
from tilewright.ascend.sim.computations import Source
from tilewright.ascend.sim.core import Core, Shortcut
from tilewright.ascend.sim.events import Issue, Load
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.global_memory import GlobalMemory
from tilewright.ascend.sim.global_tensor import ATOMIC, Access, GlobalTensor
from tilewright.ascend.sim.local_memory import LocalMemory
from tilewright.ascend.sim.origins import Origin
from tilewright.ascend.sim.overlaps import check_overlap
from tilewright.ascend.sim.polling import Contents
from tilewright.ascend.sim.regions import Region
from tilewright.ascend.sim.scalar_cache import ScalarCache
from tilewright.ir.dtypes import Array, DType

Progress = Callable[[int], None]  # is told the bytes of each copy to or from GM
_UB, _S = Space.UB, Pipe.S  # an enum's members are slow to look up


class Footprint(NamedTuple):
    """Scalar accesses of one line to one buffer or tensor, which native code has made itself."""

    name: str
    site: Site
    view: View
    where: Where
    times: int
    writes: bool
    is_junk: bool  # whether what they read or wrote is unwritten data
    is_cached: bool
    before: Contents  # what a write to GM has replaced
    is_atomic: bool = False


class CheckedDatapath:
    """The `Memory` that instructions read and write."""

    def __init__(self, core: Core, memory: GlobalMemory, progress: Progress | None) -> None:
        self.core, self.chip, self.registers = core, core.chip, core.registers
        self._global, self._progress = memory, progress
        self._cache = ScalarCache(core, memory)
        self._is_catching_up = False
        self._instruction: Instruction = GetValue  # the one being performed
        self._args: tuple[Any, ...] = ()
        self._name, self._pipe = "", Pipe.S
        self._sources: list[Source] = []  # what this instruction has read from UB
        self.shortcut: Shortcut | None = None
        self._writes = 0  # of this instruction
        self._origin: Origin | None = None  # of the unwritten data that this instruction has read
        self._junk_count = 0  # how many such elements the source of that origin has
        self._scalar_origin: Origin | None = None  # of the last that the scalar pipe has read

    @cached_property
    def local(self) -> LocalMemory:
        """A core that plays a script needs none."""
        return LocalMemory(self.core)

    def catch_up(self) -> None:
        """The calls that follow have been played from a script, so their data has moved already.

        They leave GM alone, and work in a UB and registers of their own, since their values are
        not the true ones. All that they read was written.
        """
        self._is_catching_up, self.local.unwritten[:] = True, 0
        self.registers = Registers()
        self.core.log.clear()

    def share_ub(self, data: Array, unwritten: Array) -> None:
        """With native code, from the next call on. That ends any catching up."""
        self._is_catching_up, self.registers = False, self.core.registers
        self.local.move_to(data, unwritten)

    def begin(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> None:
        """The accesses that follow are this instruction's."""
        self._name, self._pipe, self._sources = instruction.name, pipe, []
        self.shortcut, self._writes, self._args = None, 0, args
        self._instruction, self._origin, self._junk_count = instruction, None, 0

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any:
        self.begin(instruction, pipe, args)
        return instruction.run(self, *args)

    def clean_cache(self, view: View | None) -> None:
        self._cache.clean(view)

    def names_in(self, args: tuple[Any, ...]) -> tuple[str, ...]:
        return tuple([arg.owner.name for arg in args if type(arg) is View])

    def begin_block(self) -> None:
        """A vector function or a block of threads begins. Only a recording takes note."""

    def observe(
        self, name: str, site: Site, view: View, where: Where, writes: bool, pipe: Pipe
    ) -> None:
        """Native code has made these accesses. Only a recording takes note."""

    def touch(self, footprint: Footprint) -> None:
        """Check and record accesses whose bytes, and their shadow, have moved already."""
        name, site, view, where, times, writes, is_junk, is_cached, before, is_atomic = footprint
        core, owner, work = self.core, view.owner, GetValue.work(view)
        align = view.dtype.itemsize
        cycles = times * (work.cycles + ISSUE_CYCLES) - ISSUE_CYCLES
        core.site = site
        self.observe(name, site, view, where, writes, _S)
        work = Work(_S, cycles, times * align, stores=writes)
        core.log.append(Issue(name, site, work, (owner.name,), times))
        self._name, self._pipe, self._instruction = name, _S, GetValue
        self._origin, self._junk_count = self._scalar_origin if writes and is_junk else None, 0
        if view.space is _UB:
            region: Any = self.local.region(view, where)
            self.local.touch(owner, region, align, writes, is_junk, self._origin)
        else:
            region, access = Region(view, where), self._access(writes, ATOMIC * is_atomic)
            self._check_scalar_alignment(view, align)
            if not writes:
                self._global.order_read(core, owner, region, access, times)
                if is_cached:
                    self._cache.note_read(owner, region, access)
            else:
                number = self._global.order_write(core, owner, region, access, before)
                if is_cached:
                    self._cache.note_write(owner, region, number)
                else:
                    self._global.check_write_backs(core, owner, region, access)
        if is_junk and not writes:
            first = Region(view, 1)
            self._follow(view, first, np.ones(1, bool))
            self._report_junk_read(view, region if region.is_dense else first)
        core.log_waits()

    def _check_scalar_alignment(self, view: View, align: int) -> None:
        if view.address % align:
            self.core.report(
                "misaligned",
                f"{self._name} accesses {align} bytes at byte {view.address} of {view.owner.name}",
                f"use an address that is a multiple of {align}",
                buffer=view.owner.name,
            )

    def _report_junk_read(self, view: View, region: Region) -> None:
        self._scalar_origin = self._origin
        place = describe(view.owner.name, _span(view, region))
        problem = f"{self._name} reads {place}, which hold no written data"
        self.report("unwritten-read", problem, "write or load the element first", view)

    def peek(self, view: View, count: int) -> Array:
        """Up to `count` elements, for printing. This is no access."""
        data = self.local.data if view.space is Space.UB else view.owner.data
        size, rest = view.dtype.itemsize, data[max(0, view.address) :]
        elements: Array = rest[: min(count, rest.size // size) * size].view(view.dtype)
        return elements

    def count_holding(self, view: View, value: Any, count: int) -> int:
        """How many leading elements hold `value` already: all `count`, or whole blocks of them."""
        holds = self.local.holds(Region(view, count), value)
        per_block = BLOCK // view.dtype.itemsize
        return count if holds.all() else int(holds.argmin()) // per_block * per_block

    def read(self, view: View, where: Where, align: int = BLOCK) -> tuple[Array, Unwritten]:
        is_local, pipe = view.space is _UB, self._pipe
        region: Any = self.local.region(view, where) if is_local else Region(view, where)
        if region.start == region.end:
            return region.get(self.local.data), None
        if is_local:
            found = self.local.read(view.owner, region, pipe, align, self._instruction.rounds_up)
            self._sources.append((view.owner, region, found[0]))
        elif pipe is _S:
            self._check_scalar_alignment(view, align)
            found = self._global.read(self.core, view.owner, region, access := self._access(False))
            self._cache.note_read(view.owner, region, access)
        else:
            found = self.load(view.owner, region)
        if found[1] is None:
            return found
        self._follow(view, region, found[1])
        # An integer with some written bits is a mask, whose other bits the kernel can clear.
        if pipe is _S and (is_float(view.dtype) or not np.count_nonzero(~found[1])):
            self._report_junk_read(view, region)
        return found

    def load(self, tensor: GlobalTensor, region: Region) -> tuple[Array, Unwritten]:
        """What a copy reads from GM."""
        core = self.core
        if self._is_catching_up:
            return region.get(tensor.contents), None
        if tensor.is_pristine and region.start >= 0 and region.end <= tensor.size:
            found: tuple[Array, Unwritten] = self._global.read_input(core, tensor, region), None
        else:
            found = self._global.read(core, tensor, region, self._access(False))
        load = Load(tensor.name, region.start, region.end, region.size, tensor.last_write)
        core.loads[len(core.log) - 1] = load
        if self._progress:
            self._progress(region.size)
        return found

    def _follow(self, view: View, region: Region, unwritten: Array) -> None:
        """Find the origin of a source's unwritten data. Of several sources, the worst counts."""
        count = int(np.count_nonzero(unwritten))
        if count <= self._junk_count:
            return
        owner, address = view.owner, region.first_flagged(unwritten)
        if view.space is _UB:
            origin, address = self.local.origins[address // BLOCK], address - owner.start
        else:
            origin = self._global.origin_at(owner, address)
        # Junk in unused lanes is usual. The mistake is then the reduction that takes them in.
        mixes = self._instruction.reduces and count < unwritten.size
        if origin is None or (mixes and not origin.mixes):
            core, span = self.core, range(address, address + view.dtype.itemsize)
            origin = Origin(self._name, core.site, core.index, owner.name, span, mixes, origin)
        self._origin, self._junk_count = origin, count

    def write(
        self, view: View, where: Where, values: Any, unwritten: Unwritten, align: int = BLOCK
    ) -> None:
        is_local = view.space is _UB
        self.shortcut, self._writes = None, self._writes + 1
        region: Any = self.local.region(view, where) if is_local else Region(view, where)
        if region.start == region.end:
            return
        if is_local:
            if self._instruction.overlap is not Overlap.ANY:
                data = self.local.data
                for _, source, _ in self._sources:
                    if source.start < region.end and region.start < source.end:
                        rule = self._instruction.overlap_for(*self._args)
                        check_overlap(self.core, self._name, rule, data, view, region, source)
            origin = self._origin
            self.local.write(view.owner, region, self._pipe, align, values, unwritten, origin)
            self._sources = []
        elif self._pipe is _S:
            self._check_scalar_alignment(view, align)
            tensor = view.owner
            number = self._global.order_write(self.core, tensor, region, self._access(True))
            self._cache.note_write(tensor, region, number)
            region.set(tensor.data, values)
            region.set_unwritten(tensor.unwritten, unwritten)
        else:
            self.store(view.owner, region, values, unwritten, self._sources[0][0].name)

    def store(
        self, tensor: GlobalTensor, region: Region, values: Any, unwritten: Unwritten, source: str
    ) -> None:
        """What a copy writes to GM, from the buffer named `source`."""
        if self._is_catching_up:
            return
        atomic = self.core.atomic.name if self.core.atomic else ""
        access = self._access(True, atomic, source)
        self._global.write(self.core, tensor, region, access, values, unwritten)
        if self._progress:
            self._progress(region.size)

    def compute(
        self,
        view: View,
        where: Where,
        function: Callable[..., Any],
        operands: list[Any],
        unwritten: Unwritten,
        align: int = BLOCK,
    ) -> None:
        sources = self._sources
        self.write(view, where, function(*operands), unwritten, align)
        if self._writes == 1 and unwritten is None:
            region = self.local.region(view, where)
            if region.size:
                target = view.owner, region, None
                self.shortcut = self.local.shortcut(sources, target, function, operands)

    def scalar(self, value: Any, dtype: DType) -> tuple[Any, bool]:
        # Fresh memory is NaN, which scalar arithmetic keeps: that is how its trail is followed.
        is_junk = self._scalar_origin is not None and value != value
        if is_junk:
            self._origin = self._origin or self._scalar_origin
        return scalar_converter(dtype)(value), is_junk

    def report(
        self, kind: str, problem: str, fix: str, view: View | None = None, harmless: bool = False
    ) -> None:
        buffer = view.owner.name if view else ""
        self.core.report(kind, problem, fix, buffer=buffer, harmless=harmless)

    def check_select_scratch(self) -> None:
        """The documentation reserves all of it, but Select writes only its first repeat."""
        start = self.chip.ub_bytes - self.chip.select_scratch
        for buffer in self.core.buffers:
            if start < min(buffer.end, self.chip.ub_bytes) and buffer.state is not State.RESET:
                self.core.report(
                    "ub-exhausted",
                    f"Select overwrites the last {self.chip.select_scratch} bytes of UB, "
                    f"where {buffer.name} lies",
                    "leave chip.select_scratch bytes out of the tiling's budget",
                    buffer=buffer.name,
                    harmless=not self.local.was_touched(start, start + REPEAT),
                )
                return

    def _access(self, writes: bool, atomic: str = "", source: str = "") -> Access:
        core, pipe = self.core, self._pipe
        time = len(core.log)
        if not writes:
            return Access(core.index, pipe, time, self._name, core.site)
        details = atomic, source, self._origin, core.release(pipe)
        return Access(core.index, pipe, time, self._name, core.site, *details)


def _span(view: View, region: Region) -> range:
    return region.span(view.owner.start if view.space is Space.UB else 0)


def _do_nothing() -> None:
    """The arithmetic of a call in an estimate."""


class EmptyDatapath:
    """Moves nothing. GetValue gives 0, unless a GM view's owner is an array of known bytes."""

    shortcut: Shortcut | None = staticmethod(lambda scalar: _do_nothing)

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any:
        if instruction is not GetValue:
            return None
        view = args[0].at(args[1])
        known = view.owner[view.address :] if isinstance(view.owner, np.ndarray) else b""
        enough = len(known) >= view.dtype.itemsize
        value = known[: view.dtype.itemsize].view(view.dtype)[0] if enough else 0  # type: ignore[union-attr]
        return np.float32(value) if is_float(view.dtype) else int(value)

    def clean_cache(self, view: View | None) -> None:
        """There is no cache to clean."""

    def names_in(self, args: tuple[Any, ...]) -> tuple[str, ...]:
        return ()
