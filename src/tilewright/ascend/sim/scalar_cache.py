"""A core's write-back cache for scalar accesses to GM. Nothing keeps it coherent.

Values go straight to GM. The cache keeps only when each line was filled and dirtied, and reports
where a device could read an old value or bury a new one. Lines stay until they are cleaned: a
kernel cannot count on an eviction.
"""

import numpy as np

from tilewright.ascend.isa.chips import CACHE_LINE
from tilewright.ascend.isa.operands import Pipe, View
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.global_memory import GlobalMemory, distinct, report_false_sharing
from tilewright.ascend.sim.global_tensor import Access, GlobalTensor
from tilewright.ascend.sim.polling import is_foreign
from tilewright.ascend.sim.regions import Region
from tilewright.ir.dtypes import Array

_VICTIMS_SHOWN = 8  # of one write-back


class _Lines:
    """Those of one tensor. Each has two numbers of accesses, or 0 for none."""

    def __init__(self, tensor: GlobalTensor, first_fill: int) -> None:
        self.filled_at, self.last_write = np.zeros((2, tensor.data.size // CACHE_LINE), np.int32)
        self.first_fill = first_fill  # no line that is kept is older
        self.dirty_start, self.dirty_end = self.filled_at.size, 0


def check_stale_lines(
    core: Core,
    memory: GlobalMemory,
    tensor: GlobalTensor,
    region: Region,
    read: Access,
    filled_at: Array,
    line_bytes: int,
    fix: str,
) -> None:
    """For a read through the cache of its pipe, which sees only that pipe's own later writes.

    `filled_at` has, for each line, the number of the access that has filled it.
    """
    units = region.units(tensor.unit)
    units = np.arange(units.start, units.stop) if isinstance(units, slice) else units
    numbers = tensor.writers[units]
    is_newer = numbers >= filled_at[units * tensor.unit // line_bytes]
    for number in distinct(numbers[is_newer]):
        writer = memory.accesses[number]
        if writer.core != read.core or writer.pipe is not read.pipe:
            span = region.hull(tensor.unit, units, is_newer & (numbers == number))
            problem = (
                f"{read.name} takes {describe(tensor.name, span)} from a cache line "
                f"that was filled before {writer} wrote them"
            )
            core.report(
                "stale-cache", problem, fix, buffer=tensor.name, bytes=span, other=writer.site
            )
            return


class ScalarCache:
    def __init__(self, core: Core, memory: GlobalMemory) -> None:
        self.core, self.memory = core, memory
        self._tensors: dict[GlobalTensor, _Lines] = {}

    def note_read(self, tensor: GlobalTensor, region: Region, access: Access) -> None:
        if tensor.is_pristine:
            return
        lines = self._fill(tensor, region)
        if tensor.last_write < lines.first_fill:
            return
        fix = "call DataCacheCleanAndInvalid before the read"
        check_stale_lines(
            self.core, self.memory, tensor, region, access, lines.filled_at, CACHE_LINE, fix
        )

    def note_write(self, tensor: GlobalTensor, region: Region, number: int) -> None:
        lines = self._fill(tensor, region)
        lines.last_write[region.units(CACHE_LINE)] = number
        lines.dirty_start = min(lines.dirty_start, region.start // CACHE_LINE)
        lines.dirty_end = max(lines.dirty_end, -(-region.end // CACHE_LINE))
        tensor.held_writes[region.units(tensor.unit)] = number
        tensor.is_cached = True

    def _fill(self, tensor: GlobalTensor, region: Region) -> _Lines:
        now, touched = len(self.memory.accesses), region.units(CACHE_LINE)
        lines = self._tensors.get(tensor) or self._tensors.setdefault(tensor, _Lines(tensor, now))
        filled_at = lines.filled_at[touched]
        if not filled_at.all():
            lines.filled_at[touched] = np.where(filled_at, filled_at, now)
        return lines

    def clean(self, view: View | None) -> None:
        """Write back and drop the line at `view`, or every line."""
        if view is None:
            for tensor, lines in self._tensors.items():
                dirty = np.flatnonzero(lines.last_write[lines.dirty_start : lines.dirty_end])
                if dirty.size:
                    self._write_back(tensor, lines, dirty + lines.dirty_start)
            self._tensors.clear()
        elif kept := self._tensors.get(view.owner):
            index = view.address // CACHE_LINE
            if 0 <= index < kept.filled_at.size:
                if kept.last_write[index]:
                    self._write_back(view.owner, kept, np.array([index]))
                kept.filled_at[index] = kept.last_write[index] = 0

    def _write_back(self, tensor: GlobalTensor, lines: _Lines, dirty: Array) -> None:
        accesses, per_line = self.memory.accesses, CACHE_LINE // tensor.unit
        writers, held = (a.reshape(-1, per_line) for a in (tensor.writers, tensor.held_writes))
        numbers, holding = writers[dirty], held[dirty]
        self._check_victims(tensor, lines, dirty, numbers)
        # Others see the values only from now on, so each write gets a new number.
        writes = distinct(last_writes := lines.last_write[dirty])
        renumbered = len(accesses) + np.searchsorted(writes, last_writes)
        accesses += [accesses[number] for number in writes]
        is_own = holding != 0
        if others := [n for n in distinct(holding) if n and accesses[n].core != self.core.index]:
            is_own &= ~np.isin(holding, others)
        writers[dirty] = np.where(is_own, renumbered[:, None], numbers)
        held[dirty] = np.where(is_own, 0, holding)
        tensor.line_writers[dirty], tensor.last_write = renumbered, len(accesses) - 1

    def _check_victims(
        self, tensor: GlobalTensor, lines: _Lines, dirty: Array, numbers: Array
    ) -> None:
        """The whole of a line is written back, with whatever it held when it was filled."""
        core, accesses = self.core, self.memory.accesses
        late, concurrent = [], []  # buried if they came after the fill; buried in any order
        for number in distinct(numbers):
            other = accesses[number]
            if number >= self.memory.phase_start and is_foreign(core, other):
                concurrent.append(number)
            elif number >= lines.first_fill and (
                other.core != core.index or other.pipe is not Pipe.S
            ):
                late.append(number)
        if not late and not concurrent:
            return
        is_late = np.isin(numbers, late) & (numbers >= lines.filled_at[dirty][:, None])
        buried = is_late | np.isin(numbers, concurrent)
        for number in np.unique(numbers[buried])[:_VICTIMS_SHOWN].tolist():
            rows, columns = np.nonzero(buried & (numbers == number))
            line, columns = int(dirty[rows[0]]), columns[rows == rows[0]]
            start, last = (line * CACHE_LINE + int(n) * tensor.unit for n in columns[[0, -1]])
            own, span = accesses[lines.last_write[line]], range(start, last + tensor.unit)
            report_false_sharing(core, tensor, span, own, accesses[number])
