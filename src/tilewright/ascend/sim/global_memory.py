"""GM: the tensors' bytes, which of them hold written data, and races on them.

SyncAll divides a launch into phases. Within one, two cores' accesses are ordered only if one core
has waited for a flag of the other, or has polled for its store.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import CACHE_LINE
from tilewright.ascend.isa.instructions.base import Unwritten, either
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.clocks import ordering_fix
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.findings import Finding, Report, describe
from tilewright.ascend.sim.global_tensor import Access, GlobalTensor, Role
from tilewright.ascend.sim.origins import Origin
from tilewright.ascend.sim.polling import Contents, Polling, is_foreign
from tilewright.ascend.sim.regions import Region
from tilewright.ir.dtypes import Array

__all__ = ["GlobalMemory", "GlobalTensor", "Role", "report_false_sharing"]
_FEW = 64  # numbers, for which Python is faster than a call of NumPy


class GlobalMemory:
    def __init__(self) -> None:
        self.tensors: list[GlobalTensor] = []
        self.accesses = [Access(-1, Pipe.S, 0, "", Site("", 0))]  # number 0 stands for none
        self.phase_start = self.turn_start = 1
        self.polling = Polling(1)  # each launch has its own

    def begin_turn(self, new_phase: bool) -> None:
        self.turn_start = len(self.accesses)
        if new_phase:
            self.phase_start = self.turn_start
            self.polling.forget_stores()

    def read_input(self, core: Core, tensor: GlobalTensor, region: Region) -> Array:
        """`read`, within a tensor that nothing has written. That cannot race, and is no poll."""
        tensor.loaded_bytes += region.size
        self.polling.note_place(core, tensor, region, core.site)
        return region.get(tensor.contents)

    def read(
        self, core: Core, tensor: GlobalTensor, region: Region, access: Access
    ) -> tuple[Array, Unwritten]:
        self.order_read(core, tensor, region, access)
        if tensor.is_pristine and region.end <= tensor.size:
            return region.get(tensor.contents), None
        is_hidden = self.polling.hide_stores(core, tensor, region, access.site)
        values, unwritten = region.get(tensor.data), region.get_unwritten(tensor.unwritten)
        if is_hidden:
            values, unwritten = values.copy(), None if unwritten is None else unwritten.copy()
            self.polling.show_stores()
        return values, unwritten

    def write(
        self,
        core: Core,
        tensor: GlobalTensor,
        region: Region,
        access: Access,
        values: Any,
        unwritten: Unwritten,
    ) -> None:
        self.order_write(core, tensor, region, access, values=values)
        self.check_write_backs(core, tensor, region, access)
        if core.atomic:
            _, combine, dtype, _ = core.atomic
            if dtype != region.dtype:
                core.halt(
                    "bad-argument",
                    f"{access.name} stores {region.dtype} while the atomic mode is for {dtype}",
                    "call SetAtomicNone first, or set the mode for the tensor's dtype",
                )
            values = combine(region.get(tensor.data), values)
            unwritten = either(unwritten, region.get_unwritten(tensor.unwritten))
        region.set(tensor.data, values)
        region.set_unwritten(tensor.unwritten, unwritten)

    def check_write_backs(
        self, core: Core, tensor: GlobalTensor, region: Region, access: Access
    ) -> None:
        """A write that passes the scalar cache can be buried by another core's dirty line."""
        if tensor.is_cached:
            for number in self.concurrent(tensor.line_writers[region.units(CACHE_LINE)]):
                if is_foreign(core, cached := self.accesses[number]):
                    report_false_sharing(core, tensor, region.span(), cached, access)

    def origin_at(self, tensor: GlobalTensor, address: int) -> Origin | None:
        if not tensor.stored_bytes:
            return None
        origin: Origin | None = self.accesses[tensor.writers[address // tensor.unit]].origin
        return origin

    def order_write(
        self,
        core: Core,
        tensor: GlobalTensor,
        region: Region,
        access: Access,
        before: Contents | None = None,
        values: Any = None,
    ) -> int:
        """Check and record a write, and give its number.

        One that is done already has `before`. A copy that is still to be made has its `values`.
        """
        check_bounds(core, tensor, region, f"{access.name} writes")
        if tensor.role is Role.INPUT:
            core.report(
                "input-written",
                f"{access.name} writes {describe(tensor.name, region.span())}, which is an input",
                "write results to an output or to the workspace",
                buffer=tensor.name,
                bytes=region.span(),
            )
        if tensor.is_pristine:
            tensor.make_writable()
        tensor.stored_bytes += region.size
        units = region.units(tensor.unit)
        is_repeat = region.start < tensor.stored_to and self._check_race(
            core, tensor, region, access, "writes", tensor.writers[units], "writes", values
        )
        tensor.stored_to = max(tensor.stored_to, -(-region.end // tensor.unit) * tensor.unit)
        if tensor.readers is not None:
            self._check_race(core, tensor, region, access, "writes", tensor.readers[units], "reads")
        if access.atomic:
            writers, under = tensor.writers[units], tensor.under_atomics[units]
            self._check_race(core, tensor, region, access, "writes", under, "writes")
            for number in self.concurrent(writers):
                if self.accesses[number].atomic != access.atomic:
                    tensor.under_atomics[units] = under = np.where(writers == number, number, under)
        self.polling.note_write(core, tensor, region, access, before)
        keep_others = is_repeat or bool(access.atomic)
        tensor.last_write = self._record(tensor.writers, units, access, keep_others)
        return tensor.last_write

    def order_read(
        self, core: Core, tensor: GlobalTensor, region: Region, access: Access, times: int = 1
    ) -> None:
        """Check and record a read, which stands for `times` of them."""
        check_bounds(core, tensor, region, f"{access.name} reads")
        tensor.loaded_bytes += region.size
        is_poll = self.polling.note_read(core, tensor, region, access, times)
        if tensor.is_pristine:
            return
        units = region.units(tensor.unit)
        if is_poll:
            for number in self.concurrent(tensor.writers[units]):
                core.acquire(self.accesses[number].release)  # type: ignore[arg-type]
        self._check_race(core, tensor, region, access, "reads", tensor.writers[units], "writes")
        if tensor.is_cached and (number := int(tensor.held_writes[units].max())):
            held = self.accesses[number]
            if access.pipe is not Pipe.S or held.core != core.index:
                span = region.hull(tensor.unit, units, tensor.held_writes[units] == number)
                core.report(
                    "stale-cache",
                    f"{access.name} reads {describe(tensor.name, span)}, but what {held} "
                    "wrote there is still in that core's cache",
                    "call DataCacheCleanAndInvalid after the SetValue",
                    buffer=tensor.name,
                    bytes=span,
                    other=held.site,
                )
        if tensor.readers is None:
            tensor.readers = np.zeros_like(tensor.writers)
        self._record(tensor.readers, units, access, keep_others=True)

    def _record(self, numbers: Array, units: Any, access: Access, keep_others: bool) -> int:
        """With `keep_others`, another core's access of this phase stays: it races with more."""
        self.accesses.append(access)
        number = len(self.accesses) - 1
        if keep_others and self.turn_start > self.phase_start:
            old = numbers[units]
            others = (old >= self.phase_start) & (old < self.turn_start)
            numbers[units] = np.where(others, old, number)
        else:
            numbers[units] = number
        return number

    def concurrent(self, numbers: Array) -> list[int]:
        """Those of the accesses that were made in this phase."""
        if numbers.size > _FEW and numbers.max() < self.phase_start:
            return []
        return [number for number in distinct(numbers) if number >= self.phase_start]

    def _check_race(
        self,
        core: Core,
        tensor: GlobalTensor,
        region: Region,
        access: Access,
        verb: str,
        numbers: Array,
        earlier_verb: str,
        values: Any = None,
    ) -> bool:
        """Whether it races only with other cores' stores of the same bytes, which is harmless."""
        is_repeat = False
        for number in self.concurrent(numbers):
            earlier = self.accesses[number]
            if access.atomic and earlier.atomic == access.atomic:
                continue
            if is_foreign(core, earlier):
                fix = "give each core its own range, use atomics, or put SyncAll between them"
            elif earlier.core == core.index and not core.clocks.ordered(
                earlier.pipe, earlier.time, access.pipe
            ):
                fix = ordering_fix(earlier.pipe, access.pipe)
            else:
                continue
            span = region.hull(tensor.unit, region.units(tensor.unit), numbers == number)
            problem = (
                f"{access.name} ({access.pipe.name}) {verb} {describe(tensor.name, span)}, and "
                f"nothing orders it after {earlier}, which {earlier_verb} them"
            )
            details: dict[str, Any] = {"buffer": tensor.name, "bytes": span, "other": earlier.site}
            is_plain = earlier.core != core.index and not (access.atomic or earlier.atomic)
            if is_plain and values is not None and _changes_nothing(tensor, region, values, span):
                if not is_repeat:
                    problem += " with the same values"
                    core.report("race", problem, fix, harmless=True, **details)
                is_repeat = True
                continue
            report = partial(core.report, "race", problem, fix, access.site, **details)
            if earlier.core != core.index and "reads" in (verb, earlier_verb):
                self.polling.unless_polling(
                    access.site if verb == "reads" else earlier.site, report
                )
            else:
                report()
            return False
        return is_repeat

    def check_outputs(self, report: Report, kernel_site: Site) -> None:
        for tensor in self.tensors:
            if tensor.role is Role.OUTPUT and np.count_nonzero(tensor.unwritten[: tensor.size]):
                self.report_unwritten(report, tensor, range(tensor.size), kernel_site)

    def report_unwritten(
        self, report: Report, tensor: GlobalTensor, within: range, kernel_site: Site
    ) -> None:
        """`within` is the bytes that are a result: all of an output, or what the host fetches."""
        bad = tensor.unwritten[: within.stop].view(f"u{tensor.unit}") != 0
        bad[: within.start // tensor.unit] = False
        edges = np.flatnonzero(np.diff(np.where(bad, tensor.writers[: bad.size], -1), prepend=-1))
        ends = np.append(edges[1:], bad.size)
        numbers, first = np.unique(tensor.writers[edges[bad[edges]]], return_index=True)
        for number, run in zip(numbers, np.flatnonzero(bad[edges])[first], strict=True):
            span = range(int(edges[run]) * tensor.unit, int(ends[run]) * tensor.unit)
            place, store = describe(tensor.name, span), self.accesses[number]
            other = None
            if number:
                site, core = store.site, store.core
                origin = f" from {store.source}" if store.source else ""
                problem = f"{store.name} fills {place}{origin} with values made of unwritten data"
                fix = (
                    "write or load every element that it depends on; an atomic needs a start value"
                )
                if store.origin and store.origin.site != site:
                    problem = f"{store.origin}; then at {site}, {problem}"
                    site, core, other = store.origin.site, store.origin.core, site
            else:
                site, core = kernel_site, None
                total = np.count_nonzero(bad & (tensor.writers[: bad.size] == 0)) * tensor.unit
                problem = f"no core writes {place} ({total} of its {tensor.size} bytes are missed)"
                fix = "check the cores' offsets, the number of tiles and the length of the tail"
            file, line = site
            report.add(
                Finding(
                    "unwritten-output", file, line, problem, fix, core, tensor.name, span, other
                )
            )


def distinct(numbers: Array) -> list[int]:
    """In ascending order."""
    return (
        sorted(set(numbers.ravel().tolist()))
        if numbers.size <= _FEW
        else np.unique(numbers).tolist()
    )


def _changes_nothing(tensor: GlobalTensor, region: Region, values: Any, span: range) -> bool:
    before = tensor.data[region.start : region.end]
    after = before.copy()
    Region(View(Space.GM, tensor, 0, region.dtype), region.where).set(after, values)
    within = slice(span.start - region.start, span.stop - region.start)
    return np.array_equal(before[within], after[within])


def check_bounds(core: Core, tensor: GlobalTensor, region: Region, action: str) -> None:
    if region.start >= 0 and region.end <= tensor.size:
        return
    problem = f"{action} {describe(tensor.name, region.span())}, which has {tensor.size} bytes"
    fix = "clip the last transfer to the tensor's length, with DataCopyPad"
    details: dict[str, Any] = {"buffer": tensor.name, "bytes": region.span()}
    if region.start >= 0 and region.end <= tensor.padded_size:
        problem += "; only the allocator's padding lies beyond"
        core.report("padding", problem, fix, **details)
    elif region.start < 0 or region.end > tensor.capacity:
        core.halt("overrun", problem, f"check the offset, and {fix}", **details)
    else:
        core.report("overrun", problem, f"check the offset, and {fix}", **details)


def report_false_sharing(
    core: Core, tensor: GlobalTensor, span: range, cached: Access, victim: Access
) -> None:
    core.report(
        "false-sharing",
        f"{cached} has its whole {CACHE_LINE}-byte cache line written back, which can bury "
        f"{describe(tensor.name, span)}, written by {victim}",
        f"give each writer its own {CACHE_LINE} bytes, or write with DataCopyPad",
        cached.site,
        buffer=tensor.name,
        bytes=span,
        other=victim.site,
    )
