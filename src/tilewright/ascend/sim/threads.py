"""A core's SIMT unit. A block of threads is work of pipe V, which reaches both UB and GM.

Native code runs the threads, and finds the races among them. It hands over what each line has
touched, and that is checked here against the buffers, the other pipes and the other cores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tilewright.ascend.isa import thread_costs
from tilewright.ascend.isa.chips import BLOCK, whole_blocks
from tilewright.ascend.isa.instructions.base import Work
from tilewright.ascend.isa.operands import Pipe, Space
from tilewright.ascend.isa.thread_costs import THREAD_CACHE_LINE
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Buffer
from tilewright.ascend.sim.datapath import CheckedDatapath, Footprint
from tilewright.ascend.sim.events import Issue
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.global_memory import GlobalMemory
from tilewright.ascend.sim.global_tensor import ATOMIC, Access, GlobalTensor
from tilewright.ascend.sim.origins import Origin
from tilewright.ascend.sim.polling import NOT_KEPT
from tilewright.ascend.sim.regions import Region
from tilewright.ascend.sim.scalar_cache import check_stale_lines
from tilewright.ir.dtypes import Array

MAX_THREADS = 2048
_LEAST_CACHE, _MOST_CACHE = 32 << 10, 128 << 10  # bytes at the end of UB


@dataclass
class Requests:
    """The accesses of one kind that one line of a block has made."""

    name: str
    site: Site
    writes: bool
    is_global: bool
    is_atomic: bool  # or volatile
    changes_nothing: bool  # each store has left the value that was there
    count: int  # of whole warps
    lines: int
    footprints: list[Footprint] = field(default_factory=list)


class ThreadUnit:
    def __init__(
        self, datapath: CheckedDatapath, memory: GlobalMemory, stated_ub: int | None
    ) -> None:
        """`stated_ub` is what host tiling has passed to SetLocalMemorySize."""
        self.core, self._datapath, self._local = datapath.core, datapath, datapath.local
        self._memory, self._stated_ub = memory, stated_ub
        self._threads, self._has_started = 0, False
        self._array_bytes = 0  # of the kernel's `__ubuf__` arrays
        self._origin: Origin | None = None  # of the unwritten data that the block has read
        # For each line of the threads' cache, the number of the access that has filled it.
        self._filled_at: dict[GlobalTensor, Array] = {}

    @property
    def dynamic_bytes(self) -> int:
        """The most that an `extern __ubuf__` array can have."""
        return self._stated_ub or self.core.chip.ub_bytes - _LEAST_CACHE - self._array_bytes

    def place_array(self, name: str, size: int) -> Buffer:
        """A device puts these before the buffers. Here they take the end, which the cache has."""
        self._array_bytes += whole_blocks(size)
        start = self.core.chip.ub_bytes - self._array_bytes
        if start < 0:
            problem = f"with {name}, the arrays in UB take {self._array_bytes} bytes"
            self.core.halt("ub-exhausted", problem, "make them smaller", buffer=name)
        return self.core.unmanaged(name, start, size)

    def start(self, threads: int) -> None:
        core = self.core
        if threads > MAX_THREADS:
            problem = f"the block has {threads} threads"
            core.halt("bad-argument", problem, f"start at most {MAX_THREADS}")
        cycles = thread_costs.block_cycles(threads, is_first=not self._has_started)
        core.log.append(Issue("asc_vf_call", core.site, Work(Pipe.V, cycles)))
        self._threads, self._has_started, self._origin = threads, True, None

    def finish(
        self, made: Sequence[Requests], barriers: int, has_fenced: bool, has_dropped_cache: bool
    ) -> None:
        core, site, published = self.core, self.core.site, self._memory.polling.published
        flags = [
            footprint.view.owner
            for requests in made
            if requests.is_atomic and requests.is_global
            for footprint in requests.footprints
        ]
        # A fence and then an atomic publish a block's stores, to the next atomic on that tensor.
        for tensor in flags:
            for other, release in published[tensor].items():
                if other != core.index:
                    core.acquire(release)
        core.log_waits()
        self._datapath.begin_block()
        for requests in made:
            for _, _, view, where, *_ in requests.footprints:
                self._datapath.observe(
                    requests.name, requests.site, view, where, requests.writes, Pipe.V
                )
        for requests in sorted(made, key=lambda requests: requests.writes):
            self._perform(requests)
        core.site = site
        if barriers:
            cycles = barriers * thread_costs.barrier_cycles(self._threads)
            core.log.append(Issue("asc_syncthreads", site, Work(Pipe.V, cycles)))
        if has_fenced:
            release = core.release(Pipe.V)
            release.stamp[Pipe.V] = release.time
            for tensor in flags:
                published[tensor][core.index] = release
        if has_dropped_cache:
            self._filled_at.clear()
        self._check_cache_room()

    def _perform(self, requests: Requests) -> None:
        core, is_global = self.core, requests.is_global
        regions = [
            Region(each.view, each.where)
            if is_global
            else self._local.region(each.view, each.where)
            for each in requests.footprints
        ]
        cycles = thread_costs.request_cycles(requests.count, requests.lines, is_global)
        moved = sum(region.size for region in regions) * is_global
        core.site = requests.site
        work = Work(Pipe.V, cycles, moved, moved, requests.writes)
        names = tuple(each.view.owner.name for each in requests.footprints)
        core.log.append(Issue(requests.name, requests.site, work, names))
        for footprint, region in zip(requests.footprints, regions, strict=True):
            owner, is_junk = footprint.view.owner, footprint.is_junk
            origin = self._origin if is_junk else None
            if not is_global:
                self._local.touch(owner, region, 1, requests.writes, is_junk, origin, Pipe.V)  # type: ignore[arg-type]
            elif requests.writes:
                self._write(requests, owner, region, origin)
            else:
                self._read(requests, owner, region, footprint.is_cached)
            if is_junk and not requests.writes:
                self._report_junk(footprint, region)
        core.log_waits()

    def _access(self, requests: Requests) -> Access:
        core, atomic = self.core, ATOMIC * requests.is_atomic
        return Access(core.index, Pipe.V, len(core.log), requests.name, requests.site, atomic)

    def _write(
        self, requests: Requests, tensor: GlobalTensor, region: Region, origin: Origin | None
    ) -> None:
        core = self.core
        access = self._access(requests)._replace(origin=origin, release=core.release(Pipe.V))
        is_inside = region.start >= 0 and region.end <= tensor.data.size
        values = region.get(tensor.data) if requests.changes_nothing and is_inside else None
        self._memory.order_write(core, tensor, region, access, NOT_KEPT, values)
        self._memory.check_write_backs(core, tensor, region, access)

    def _read(
        self, requests: Requests, tensor: GlobalTensor, region: Region, is_cached: bool
    ) -> None:
        access = self._access(requests)
        self._memory.order_read(self.core, tensor, region, access)
        if is_cached and not tensor.is_pristine:
            self._read_through_cache(tensor, region, access)

    def _read_through_cache(self, tensor: GlobalTensor, region: Region, access: Access) -> None:
        """Only the core's own threads keep a line up to date, and no eviction can be counted on."""
        memory, lines = self._memory, region.units(THREAD_CACHE_LINE)
        if tensor not in self._filled_at:
            self._filled_at[tensor] = np.zeros(tensor.data.size // THREAD_CACHE_LINE, np.int32)
        filled_at, now = self._filled_at[tensor], len(memory.accesses)
        was_empty = not filled_at[lines].any()
        filled_at[lines] = np.where(filled_at[lines], filled_at[lines], now)
        if not was_empty:
            fix = "read through a volatile pointer or asc_ldcg, or call asc_dcci_entire first"
            check_stale_lines(
                self.core, memory, tensor, region, access, filled_at, THREAD_CACHE_LINE, fix
            )

    def _report_junk(self, footprint: Footprint, region: Region) -> None:
        core, name, view = self.core, footprint.name, footprint.view
        owner, start = view.owner, view.address
        if view.space is Space.UB:
            origin, start = self._local.origins[start // BLOCK], start - owner.start
        else:
            origin = self._memory.origin_at(owner, start)
        span = range(start, start + (region.size if region.is_dense else view.dtype.itemsize))
        self._origin = origin or Origin(name, core.site, core.index, owner.name, span, False, None)
        problem = f"{name} reads {describe(owner.name, span)}, which hold no written data"
        core.report("unwritten-read", problem, "write or load the element first", buffer=owner.name)

    def _check_cache_room(self) -> None:
        """The threads' cache takes the UB that the kernel has not stated as its own."""
        core, ub = self.core, self.core.chip.ub_bytes
        most, stated = ub - _LEAST_CACHE - self._array_bytes, self._stated_ub
        if (taken := (stated or 0) + self._array_bytes) > ub - _LEAST_CACHE:
            core.report(
                "ub-exhausted",
                f"the kernel states {taken} bytes of UB, which leaves the threads' cache "
                f"less than {_LEAST_CACHE}, and so the launch fails",
                f"keep SetLocalMemorySize and the arrays in UB within {ub - _LEAST_CACHE} bytes",
            )
            return
        end = most if stated is None else max(stated, ub - _MOST_CACHE - self._array_bytes)
        for buffer in core.buffers:
            if buffer.end > end:
                core.report(
                    "ub-exhausted",
                    f"the threads' cache takes UB from byte {end} on, where {buffer.name} lies",
                    f"lay out at most {most} bytes, and pass the total to SetLocalMemorySize",
                    buffer=buffer.name,
                    harmless=not self._local.was_touched(end, ub - self._array_bytes),
                )
                return
