"""Runs a core's data instructions on memory, or, in an estimate, on nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.base import Overlap, Unwritten, Where, is_float
from tilewright.ascend.isa.instructions.scalar_access import GetValue
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.sim.buffers import State
from tilewright.ascend.sim.core import Core, Shortcut
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.global_memory import Access, GlobalMemory
from tilewright.ascend.sim.local_memory import LocalMemory, Source
from tilewright.ascend.sim.origins import Origin
from tilewright.ascend.sim.regions import Region
from tilewright.ascend.sim.scalar_cache import ScalarCache
from tilewright.ir.dtypes import Array, DType

Progress = Callable[[int], None]  # is told the bytes of each copy to or from GM
_UB, _S = Space.UB, Pipe.S  # an enum's members are slow to look up


class CheckedDatapath:
    """The `Memory` that instructions read and write."""

    def __init__(self, core: Core, memory: GlobalMemory, progress: Progress | None) -> None:
        self.core, self.chip = core, core.chip
        self._global, self._progress = memory, progress
        self._local, self._cache = LocalMemory(core), ScalarCache(core, memory)
        self._instruction: Instruction = GetValue  # the one being performed
        self._name, self._pipe = "", Pipe.S
        self._sources: list[Source] = []  # what this instruction has read from UB
        self.shortcut: Shortcut | None = None
        self._writes = 0  # of this instruction
        self._origin: Origin | None = None  # of the unwritten data that this instruction has read
        self._junk_count = 0  # how many such elements the source of that origin has
        self._scalar_origin: Origin | None = None  # of the last that the scalar pipe has read

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any:
        self._name, self._pipe, self._sources = instruction.name, pipe, []
        self.shortcut, self._writes = None, 0
        self._instruction, self._origin, self._junk_count = instruction, None, 0
        return instruction.run(self, *args)

    def clean_cache(self, view: View | None) -> None:
        self._cache.clean(view)

    def extend_ub(self, size: int) -> None:
        self._local.extend(size)

    def peek(self, view: View, count: int) -> Array:
        """Up to `count` elements, for printing. This is no access."""
        data = self._local.data if view.space is Space.UB else view.owner.data
        size, rest = view.dtype.itemsize, data[max(0, view.address) :]
        elements: Array = rest[: min(count, rest.size // size) * size].view(view.dtype)
        return elements

    def count_holding(self, view: View, value: Any, count: int) -> int:
        """How many leading elements hold `value` already: all `count`, or whole blocks of them."""
        holds = self._local.holds(Region(view, count), value)
        per_block = BLOCK // view.dtype.itemsize
        return count if holds.all() else int(holds.argmin()) // per_block * per_block

    def read(self, view: View, where: Where, align: int = BLOCK) -> tuple[Array, Unwritten]:
        is_local, pipe = view.space is _UB, self._pipe
        region: Any = self._local.region(view, where) if is_local else Region(view, where)
        if region.start == region.end:
            return region.get(self._local.data), None
        if is_local:
            found = self._local.read(view.owner, region, pipe, align)
            self._sources.append((view.owner, region, found[0]))
        elif pipe is _S:
            found = self._cache.read(view, self._access())
        else:
            found = self._global.read(self.core, view.owner, region, self._access())
            if self._progress:
                self._progress(region.size)
        if found[1] is None:
            return found
        self._follow(view, region, found[1])
        # An integer with some written bits is a mask, whose other bits the kernel can clear.
        if pipe is _S and (is_float(view.dtype) or not np.count_nonzero(~found[1])):
            self._scalar_origin = self._origin
            self.report(
                "unwritten-read",
                f"{self._name} reads {describe(view.owner.name, _span(view, region))}, "
                "which hold no written data",
                "write or load the element first",
                view,
            )
        return found

    def _follow(self, view: View, region: Region, unwritten: Array) -> None:
        """Find the origin of a source's unwritten data. Of several sources, the worst counts."""
        count = int(np.count_nonzero(unwritten))
        if count <= self._junk_count:
            return
        owner, address = view.owner, region.first_flagged(unwritten)
        if view.space is _UB:
            origin, address = self._local.origins[address // BLOCK], address - owner.start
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
        region: Any = self._local.region(view, where) if is_local else Region(view, where)
        if region.start == region.end:
            return
        if is_local:
            if self._instruction.overlap is not Overlap.ANY:
                for _, source, _ in self._sources:
                    if source.start < region.end and region.start < source.end:
                        self._check_overlap(view, region, source)
            origin = self._origin
            self._local.write(view.owner, region, self._pipe, align, values, unwritten, origin)
            self._sources = []
        elif self._pipe is _S:
            self._cache.write(view, self._access(), values, unwritten)
        else:
            atomic = self.core.atomic.name if self.core.atomic else ""
            access = self._access(atomic, self._sources[0][0].name)
            self._global.write(self.core, view.owner, region, access, values, unwritten)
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
            region = self._local.region(view, where)
            if region.size:
                target = view.owner, region, None
                self.shortcut = self._local.shortcut(sources, target, function, operands)

    def scalar(self, value: Any, dtype: DType) -> tuple[Any, bool]:
        # Fresh memory is NaN, which scalar arithmetic keeps: that is how its trail is followed.
        is_junk = self._scalar_origin is not None and value != value
        if is_junk:
            self._origin = self._origin or self._scalar_origin
        return dtype.type(value) if is_float(dtype) else np.array(value).astype(dtype)[()], is_junk

    def report(
        self, kind: str, problem: str, fix: str, view: View | None = None, harmless: bool = False
    ) -> None:
        buffer = view.owner.name if view else ""
        self.core.report(kind, problem, fix, buffer=buffer, harmless=harmless)

    def check_select_scratch(self) -> None:
        start = self.chip.ub_bytes - self.chip.select_scratch
        for buffer in self.core.buffers:
            if start < min(buffer.end, self.chip.ub_bytes) and buffer.state is not State.RESET:
                self.core.report(
                    "ub-exhausted",
                    f"Select overwrites the last {self.chip.select_scratch} bytes of UB, "
                    f"where {buffer.name} lies",
                    "leave chip.select_scratch bytes out of the tiling's budget",
                    buffer=buffer.name,
                )
                return

    def _access(self, atomic: str = "", source: str = "") -> Access:
        core = self.core
        time, origin = len(core.log), self._origin
        return Access(core.index, self._pipe, time, self._name, core.site, atomic, source, origin)

    def _check_overlap(self, view: View, target: Region, source: Region) -> None:
        rule = self._instruction.overlap
        if type(target.where) is type(source.where) is int:
            is_in_place = target.start == source.start and target.end <= source.end
            # Widening from the destination's upper end overwrites only what it has read.
            is_in_place |= (
                target.dtype.itemsize > source.dtype.itemsize and target.end <= source.end
            )
        elif not (is_in_place := target.is_same(source)):
            written = np.zeros(self._local.data.size // BLOCK, bool)
            written[target.units(BLOCK)] = True
            if not written[source.units(BLOCK)].any():
                return
        if is_in_place and rule is Overlap.IN_PLACE:
            return
        works = rule is Overlap.DISCOURAGED or (
            rule is Overlap.POSITIVE and not (source.get(self._local.data) < 0).any()
        )
        span, allows_in_place = (
            _span(view, target),
            rule is Overlap.IN_PLACE and self._name != "Gather",
        )
        self.core.report(
            "overlap",
            f"{self._name} writes {describe(view.owner.name, span)}, which "
            f"{'are' if is_in_place else 'partly overlap'} its source, "
            f"{describe(view.owner.name, _span(view, source))}",
            "write to another buffer" + ", or exactly in place" * allows_in_place,
            buffer=view.owner.name,
            bytes=span,
            harmless=is_in_place and works,
        )


def _span(view: View, region: Region) -> range:
    return region.span(view.owner.start if view.space is Space.UB else 0)


class EmptyDatapath:
    """Moves nothing. GetValue gives 0, unless a GM view's owner is an array of known bytes."""

    shortcut: Shortcut | None = staticmethod(lambda: True)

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
