"""A core's UB: its bytes, which of them hold written data, and who touched them last.

A shadow has a bit for each bit that is unwritten. For races, each block of 32 bytes has the time of
each pipe's last read and write, which the pipes' clocks must have passed. Most accesses look at
neither, since each `Buffer` sums both up: how far it is written, and when it was last used.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.base import Unwritten, Where, scalar_converter
from tilewright.ascend.isa.operands import PIPES, Pipe, View
from tilewright.ascend.sim.buffers import Buffer, State
from tilewright.ascend.sim.clocks import ordering_fix
from tilewright.ascend.sim.computations import Computation, Source, computation, gathered_operands
from tilewright.ascend.sim.core import Core, Shortcut
from tilewright.ascend.sim.events import Issue
from tilewright.ascend.sim.findings import Halt, describe
from tilewright.ascend.sim.origins import Origin
from tilewright.ascend.sim.regions import POISON, LocalRegion, Region
from tilewright.ir.dtypes import Array

_VERBS = ("reads", "writes")
_HELD, _V, _MTE2 = State.HELD, Pipe.V, Pipe.MTE2  # an enum's members are slow to look up
_V_READS, _V_WRITES = 2 * _V, 2 * _V + 1
_KEPT_REGIONS = 512  # more than a tile loop has
_HOST_CACHE_LINE = 64  # bytes


def _poisoned(size: int) -> Array:
    """It starts on a cache line of this machine, where NumPy's vector loops are quickest."""
    memory = np.full(size + _HOST_CACHE_LINE, POISON, np.uint8)
    return memory[-memory.ctypes.data % _HOST_CACHE_LINE :][:size]


class LocalMemory:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.data: Array = _poisoned(core.chip.ub_bytes)
        self.unwritten: Array = _poisoned(core.chip.ub_bytes)
        self._room = self.data, self.unwritten
        # For each class of access (2 * pipe + is a write), when it last touched each block.
        self._touched = list(np.zeros((2 * len(PIPES), core.chip.ub_bytes // BLOCK), np.int32))
        self.origins: Array = np.full(core.chip.ub_bytes // BLOCK, None)  # of each block's junk
        self._regions: dict[object, LocalRegion] = {}

    def move_to(self, data: Array, unwritten: Array) -> None:
        """Use memory that native code shares, as that is now. It has room for `extend`."""
        self._room = data, unwritten
        self._occupy(self.data.size)
        self.core.forget_calls()
        for buffer in self.core.live_buffers():
            buffer.written_to = buffer.start

    def _occupy(self, size: int) -> None:
        self.data, self.unwritten = (memory[:size] for memory in self._room)
        self._regions.clear()

    def extend(self, size: int) -> None:
        """Adds bytes that the chip lacks, so that a kernel which lays out too many can go on."""
        more = size - self.data.size
        self._occupy(size)
        self.data[-more:] = self.unwritten[-more:] = POISON
        self._touched = [np.pad(times, (0, more // BLOCK)) for times in self._touched]
        self.origins = np.append(self.origins, np.full(more // BLOCK, None))

    def region(self, view: View, where: Where) -> LocalRegion:
        """A tile loop meets the same few regions again and again, so they are kept."""
        if type(where) is not np.ndarray:
            key: object = view, where
        elif where.flags.writeable:
            return LocalRegion(view, where, self.data)
        else:  # shared indices, which the region keeps alive
            key = view, (id(where),)
        region = self._regions.get(key)
        if region is None:
            if len(self._regions) == _KEPT_REGIONS:
                self._regions.clear()
            region = self._regions[key] = LocalRegion(view, where, self.data)
        return region

    def read(
        self, buffer: Buffer, region: LocalRegion, pipe: Pipe, align: int, rounds_up: bool = False
    ) -> tuple[Array, Any]:
        """For an instruction that `rounds_up`, what lies past the buffer is only unwritten data."""
        is_spare = (
            rounds_up and buffer.start <= region.start < buffer.end < region.end <= self.data.size
        )
        self._access(buffer, region, pipe, False, align, is_spare)
        buffer.unread_load = None
        if region.elements is not None and region.end <= buffer.written_to:
            return region.elements, None
        if region.is_inside and region.end <= buffer.written_to:
            return region.get(self.data), None
        shadow = self.unwritten
        if is_spare:
            shadow = shadow.copy()
            shadow[buffer.end :] = POISON
        return region.get(self.data), region.get_unwritten(shadow)

    def write(
        self,
        buffer: Buffer,
        region: LocalRegion,
        pipe: Pipe,
        align: int,
        values: Any,
        unwritten: Unwritten,
        origin: Origin | None,
    ) -> None:
        self._access(buffer, region, pipe, True, align, values=values)
        if buffer.unread_load or pipe is _MTE2:
            self._watch_loads(buffer, region, pipe)
        if region.elements is None:
            region.set(self.data, values)
        else:
            region.elements[...] = values
        if unwritten is not None:
            region.set_unwritten(self.unwritten, unwritten)
            self._note_junk(buffer, region, origin)
        elif region.end > buffer.written_to or not region.is_inside:
            region.set_unwritten(self.unwritten, None)
            if region.start <= buffer.written_to < (end := min(region.end, buffer.end)):
                buffer.written_to = end if region.is_dense else self._next_gap(buffer, end)

    def touch(
        self,
        buffer: Buffer,
        region: LocalRegion,
        align: int,
        writes: bool,
        is_junk: bool,
        origin: Origin | None,
        pipe: Pipe = Pipe.S,
    ) -> None:
        """`read` or `write`, for native code, which moves the bytes itself."""
        self._access(buffer, region, pipe, writes, align)
        if not writes:
            buffer.unread_load = None
            return
        self._watch_loads(buffer, region, pipe)
        if is_junk:
            self._note_junk(buffer, region, origin)
        elif region.is_dense and region.start <= buffer.written_to < region.end:
            # The line may have written junk there too, in a footprint of its own.
            end = min(region.end, buffer.end)
            buffer.written_to = self._next_gap(buffer, end) if buffer.written_to < end else end

    def _note_junk(self, buffer: Buffer, region: LocalRegion, origin: Origin | None) -> None:
        self.origins[region.blocks] = origin
        for each in buffer, *self._others(buffer, region):
            each.written_to = min(each.written_to, max(each.start, region.start))

    def _others(self, buffer: Buffer, region: LocalRegion) -> list[Buffer]:
        """The other buffers that the region reaches, by an overrun or because they share bytes."""
        if region.is_inside and buffer.state is not State.RESET:
            others = buffer.aliases
        else:
            others = self.core.live_buffers()
        return [b for b in others if b.start < region.end and region.start < b.end]

    def holds(self, region: Region, value: Any) -> Array:
        """Which elements are written, and have the bits of `value`. This is no access."""
        bits = f"u{region.dtype.itemsize}"
        same: Array = region.get(self.data).view(bits) == np.array(value, region.dtype).view(bits)
        unwritten = region.get_unwritten(self.unwritten)
        return same if unwritten is None else same & (unwritten == 0)

    def _changes_nothing(self, region: Region, value: Any) -> bool:
        """Whether each written element holds `value` already."""
        unwritten = region.get_unwritten(self.unwritten)
        return bool((self.holds(region, value) | (unwritten is not None and unwritten != 0)).all())

    def was_touched(self, start: int, end: int) -> bool:
        """Whether any pipe has read or written one of these bytes' blocks."""
        return any(times[start // BLOCK : end // BLOCK].any() for times in self._touched)

    def _next_gap(self, buffer: Buffer, end: int) -> int:
        """The address of the buffer's first unwritten byte, or `end` if none comes before it."""
        gaps = self.unwritten[buffer.written_to : end] != 0
        first = int(gaps.argmax())
        return buffer.written_to + first if gaps[first] else end

    def shortcut(
        self,
        sources: list[Source],
        target: Source,
        function: Callable[..., Any],
        operands: list[Any],
    ) -> Shortcut | None:
        """Runs again a vector instruction that had no fault, as long as its data is all written.

        Its addresses were checked. What can have changed is the buffers' states, and who used them.
        """
        if any(buffer.aliases for buffer, _, _ in (*sources, target)):
            return None
        touches = [
            (buffer, region, kind, kind == _V_WRITES, self._touched[kind], region.blocks)
            for kind, accesses in ((_V_READS, sources), (_V_WRITES, [target]))
            for buffer, region, _ in accesses
        ]
        log, data, (written, place, _) = self.core.log, self.data, target
        gathered = gathered_operands(sources, operands)
        compute: Computation | None = None  # most calls are never repeated
        to_scalar, last_scalar = scalar_converter(place.dtype), None

        def repeat(scalar: Any) -> Computation | None:
            nonlocal compute, last_scalar
            if scalar is not last_scalar:
                if scalar != scalar:  # it may have come from unwritten memory
                    return None
                operands[-1] = to_scalar(scalar)
                compute, last_scalar = None, scalar
            for buffer, region, _, _, _, _ in touches:
                if buffer.state is not _HELD or region.end > buffer.written_to:
                    return None
            now = len(log)
            for buffer, region, kind, writes, touched, blocks in touches:
                if buffer.sole_user is not _V:
                    self._check_races(buffer, region, _V, writes, None if sources else operands[-1])
                buffer.latest[kind] = touched[blocks] = now
                if not writes:
                    buffer.unread_load = None
            if written.unread_load:
                self._watch_loads(written, place, _V)
            compute = compute or computation(function, operands, gathered, place, data)
            compute()
            return compute

        return repeat

    def _access(
        self,
        buffer: Buffer,
        region: LocalRegion,
        pipe: Pipe,
        writes: bool,
        align: int,
        is_spare: bool = False,
        values: Any = None,
    ) -> None:
        kind, now = pipe + pipe + writes, len(self.core.log)
        others: Sequence[Buffer] = ()
        if region.start % align or not region.is_inside or buffer.state is not _HELD:
            self._report_place(buffer, region, pipe, writes, align, is_spare)
            others = self._others(buffer, region)
        elif buffer.aliases:
            others = self._others(buffer, region)
        if buffer.sole_user is not pipe:
            self._check_races(buffer, region, pipe, writes, values)
        buffer.latest[kind] = self._touched[kind][region.blocks] = now
        for other in others:
            other.latest[kind], other.sole_user = now, None

    def _check_races(
        self, buffer: Buffer, region: LocalRegion, pipe: Pipe, writes: bool, values: Any
    ) -> None:
        clocks, latest = self.core.clocks, buffer.latest
        complete = clocks.complete[pipe]
        is_alone = orders_itself = pipe in clocks.automatic[pipe]
        for other in PIPES:
            known, read_at, written_at = complete[other], latest[2 * other], latest[2 * other + 1]
            if (read_at > known or written_at > known) and not (other is pipe and orders_itself):
                is_alone = False
                if writes or written_at > known:
                    self._check_race(buffer, region, pipe, writes, other, values)
        buffer.sole_user = pipe if is_alone else None

    def _check_race(
        self,
        buffer: Buffer,
        region: LocalRegion,
        pipe: Pipe,
        writes: bool,
        other: Pipe,
        values: Any,
    ) -> None:
        clocks, log = self.core.clocks, self.core.log
        for wrote in (True, False)[: 1 + writes]:
            times = self._touched[2 * other + wrote][region.blocks]
            if other is pipe:  # an instruction does not race with itself
                times = times * (times != len(log))
            time = int(times.max())
            if time <= clocks.complete[pipe][other]:
                continue
            if other in clocks.automatic[pipe]:  # the compiler puts a flag here
                clocks.wait(pipe, clocks.signal(other, len(log) - 1))
                return
            # The scalar pipe issues every instruction, and has its own reads behind it by then.
            earlier, has_read = log[time - 1], other is Pipe.S and not wrote
            assert isinstance(earlier, Issue)
            # Filling bytes with what they hold cannot disturb their reader, or a like fill.
            is_refill = (
                self._name == "Duplicate"
                and (not wrote or earlier.name == self._name)
                and self._changes_nothing(region, values)
            )
            span = region.hull(BLOCK, region.blocks, times == time, buffer.start)
            self.core.report(
                "race",
                f"{self._name} ({pipe.name}) {_VERBS[writes]} {describe(buffer.name, span)}, and "
                f"nothing orders it after {earlier.name} ({other.name}) at {earlier.site}, "
                f"which {_VERBS[wrote]} them",
                ordering_fix(other, pipe),
                buffer=buffer.name,
                bytes=span,
                other=earlier.site,
                harmless=has_read or is_refill,
            )
            return

    def _report_place(
        self,
        buffer: Buffer,
        region: LocalRegion,
        pipe: Pipe,
        writes: bool,
        align: int,
        is_spare: bool,
    ) -> None:
        span = region.span(buffer.start)
        access = f"{self._name} {_VERBS[writes]} {describe(buffer.name, span)}"
        details: dict[str, Any] = {"buffer": buffer.name, "bytes": span}
        if region.start % align:
            self.core.report(
                "misaligned",
                f"{access}, but must start on a multiple of {align} bytes",
                f"offset the tensor by a multiple of {align // region.dtype.itemsize} elements",
                **details,
            )
        if buffer.state is not State.HELD:
            # A queue protects only its consumer's reads. Others are judged as races, in any state.
            is_safe = not writes and pipe is not buffer.consumer
            self.core.report(
                "unallocated" if buffer.state is State.RESET else "queue-misuse",
                f"{access}, which {buffer.state.value}",
                "use a tensor only between AllocTensor and EnQue, or DeQue and FreeTensor",
                harmless=is_safe and buffer.state is not State.RESET,
                **details,
            )
        if region.start < buffer.start or region.end > buffer.end:
            # A write into UB that no buffer has destroys nothing. Reading it back is an error.
            hits_nothing = (
                writes
                and buffer.start <= region.start < buffer.end
                and region.end <= self.core.chip.ub_bytes
                and self._others(buffer, region) == [buffer]
            )
            self.core.report(
                "overrun",
                f"{access}, which has {buffer.size} bytes",
                "shorten the access, or enlarge the buffer in InitBuffer",
                harmless=is_spare or hits_nothing,
                **details,
            )
            if region.start < 0 or region.end > self.data.size:
                raise Halt

    def _watch_loads(self, buffer: Buffer, region: Region, pipe: Pipe) -> None:
        if buffer.unread_load:
            start, end, site = buffer.unread_load
            buffer.unread_load = None
            if region.is_dense and region.start <= start and end <= region.end:
                span = range(start - buffer.start, end - buffer.start)
                self.core.report(
                    "unread-load",
                    f"{self._name} overwrites {describe(buffer.name, span)}, "
                    f"which were loaded at {site} and never read",
                    "use the loaded data first, or drop the load",
                    buffer=buffer.name,
                    bytes=span,
                    other=site,
                )
        if pipe is _MTE2:
            buffer.unread_load = region.start, region.end, self.core.site

    @property
    def _name(self) -> str:
        """Of the instruction being run."""
        return str(getattr(self.core.log[-1], "name", ""))
