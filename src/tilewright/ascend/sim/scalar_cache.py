"""A core's write-back cache for GetValue and SetValue on GM. Nothing keeps it coherent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import CACHE_LINE
from tilewright.ascend.isa.instructions.base import Unwritten
from tilewright.ascend.isa.operands import View
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.global_memory import (
    Access,
    GlobalMemory,
    GlobalTensor,
    report_false_sharing,
)
from tilewright.ascend.sim.regions import Region
from tilewright.ir.dtypes import Array


@dataclass
class _Line:
    data: Array
    unwritten: Array
    dirty: Array
    filled_at: int  # the number of the first access that came after the line was filled
    last_write: int = 0


class ScalarCache:
    """Lines stay until they are cleaned: a kernel cannot count on an eviction."""

    def __init__(self, core: Core, memory: GlobalMemory) -> None:
        self.core, self.memory = core, memory
        self._lines: dict[tuple[GlobalTensor, int], _Line] = {}

    def read(self, view: View, access: Access) -> tuple[Array, Unwritten]:
        tensor, region = view.owner, Region(view, 1)
        self.memory.read(self.core, tensor, region, access)
        line, place = self._line(view)
        if not tensor.is_pristine and not line.dirty[place.start]:
            number = int(tensor.writers[region.units(tensor.unit)].max())
            if number >= line.filled_at:
                writer = self.memory.accesses[number]
                self.core.report(
                    "stale-cache",
                    f"GetValue takes {describe(tensor.name, region.span())} from a cache line "
                    f"that was filled before {writer} wrote them",
                    "call DataCacheCleanAndInvalid before the GetValue",
                    buffer=tensor.name,
                    bytes=region.span(),
                    other=writer.site,
                )
        return place.get(line.data), place.get_unwritten(line.unwritten)

    def write(self, view: View, access: Access, value: Any, unwritten: Unwritten) -> None:
        tensor, region = view.owner, Region(view, 1)
        number = self.memory.order_write(self.core, tensor, region, access)
        line, place = self._line(view)
        place.set(line.data, value)
        place.set_unwritten(line.unwritten, unwritten)
        line.dirty[place.start : place.end] = True
        line.last_write = tensor.held_writes[region.units(tensor.unit)] = number
        tensor.is_cached = True

    def clean(self, view: View | None) -> None:
        """Write back and drop the line at `view`, or every line."""
        keys = list(self._lines) if view is None else [(view.owner, view.address // CACHE_LINE)]
        for tensor, index in keys:
            line = self._lines.pop((tensor, index), None)
            if line and line.last_write:
                self._write_back(tensor, index, line)

    def _line(self, view: View) -> tuple[_Line, Region]:
        tensor, (index, offset) = view.owner, divmod(view.address, CACHE_LINE)
        if offset % view.dtype.itemsize:
            self.core.halt(
                "misaligned",
                f"a {view.dtype} is accessed at byte {view.address} of {tensor.name}",
                f"use an address that is a multiple of {view.dtype.itemsize}",
                buffer=tensor.name,
            )
        if (tensor, index) not in self._lines:
            span = slice(index * CACHE_LINE, (index + 1) * CACHE_LINE)
            self._lines[tensor, index] = _Line(
                tensor.data[span].copy(),
                tensor.unwritten[span].copy(),
                np.zeros(CACHE_LINE, bool),
                len(self.memory.accesses),
            )
        return self._lines[tensor, index], Region(view._replace(address=offset), 1)

    def _write_back(self, tensor: GlobalTensor, index: int, line: _Line) -> None:
        accesses, start, unit = self.memory.accesses, index * CACHE_LINE, tensor.unit
        own = accesses[line.last_write]
        units = slice(start // unit, (start + CACHE_LINE) // unit)
        writers = tensor.writers[units]
        for number in set(writers.tolist()):
            other = accesses[number]
            if other.core == own.core:
                buried = other.pipe is not own.pipe and number >= line.filled_at
            else:
                buried = number >= min(line.filled_at, self.memory.phase_start)
            if buried:
                found = np.flatnonzero(writers == number)
                span = range(start + int(found[0]) * unit, start + (int(found[-1]) + 1) * unit)
                report_false_sharing(self.core, tensor, span, own, other)
        tensor.data[start : start + CACHE_LINE] = line.data
        tensor.unwritten[start : start + CACHE_LINE] = line.unwritten
        # Others see the values only from now on.
        accesses.append(own)
        dirty = line.dirty.reshape(-1, unit).any(axis=1)
        writers[dirty] = tensor.line_writers[index] = len(accesses) - 1
        tensor.held_writes[units][dirty] = 0
