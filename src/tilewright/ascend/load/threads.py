"""Reads the messages of a block of SIMT threads, which runtime/threads.h sends."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

from tilewright.ascend.load import footprints, wire
from tilewright.ascend.load.places import Places
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.datapath import Footprint
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.polling import POLLING
from tilewright.ascend.sim.threads import Requests, ThreadUnit


class _Fault(IntEnum):
    """As in runtime/thread_accesses.h."""

    RACE = 0
    SAME_VALUE = 1
    MISALIGNED = 2


class ThreadMessages:
    """Of one core."""

    NAMES = frozenset(
        {"Threads", "ThreadRequests", "ThreadsEnd", "ThreadFault", "UbArray"}
        | {"ThreadMissesBarrier", "ThreadsPassBound", "ThreadsPollForEver"}
    )

    def __init__(self, unit: ThreadUnit, places: Places, locate: footprints.Locate) -> None:
        self._unit, self._core, self._places, self._locate = unit, unit.core, places, locate
        self.made: list[Requests] = []  # since the block began to send its footprints

    def perform(self, name: str, site: Site, tokens: list[bytes]) -> bytes | None:
        """Gives the answer, if the message waits for one."""
        methods: dict[str, Callable[..., bytes | None]] = {
            "Threads": self._unit.start,
            "ThreadRequests": self._begin_requests,
            "ThreadsEnd": self._end,
            "ThreadFault": self._report_fault,
            "UbArray": self._place_array,
            "ThreadMissesBarrier": self._report_missed_barrier,
            "ThreadsPassBound": self._report_bound,
            "ThreadsPollForEver": self._report_polling,
        }
        self._core.site = site
        return methods[name](*map(_decode, tokens))

    def add(self, found: Iterable[Footprint]) -> None:
        self.made[-1].footprints += found

    def _line(self, *frames: int) -> Site:
        return self._locate(frames) or self._core.site

    def _begin_requests(self, code: int, caller: int, kind: int, count: int, lines: int) -> None:
        wanted = footprints.WRITES, footprints.GLOBAL, footprints.ATOMIC, footprints.UNCHANGED
        writes, is_global, is_atomic, is_same = (bool(kind & flag) for flag in wanted)
        name, site = footprints.name_of(kind), self._line(code, caller)
        self.made.append(Requests(name, site, writes, is_global, is_atomic, is_same, count, lines))

    def _end(self, barriers: int, has_fenced: int, has_dropped_cache: int, is_stuck: int) -> None:
        made, self.made = self.made, []
        self._unit.finish(made, barriers, bool(has_fenced), bool(has_dropped_cache))
        if is_stuck:
            self._core.waiting = POLLING

    def _place_array(self, name: str, size: int) -> bytes:
        core = self._core
        if size:
            buffer = self._unit.place_array(name, size)
        else:
            buffer = core.unmanaged(name, 0, self._unit.dynamic_bytes)
        self._places.expose_buffer(buffer)
        return wire.words(buffer.start)

    def _report_fault(self, place: list[int], own: list[int], earlier: list[int]) -> None:
        (fault, address, size), (thread, kind, *frames) = place, own
        site = self._line(*frames)
        owner: Any
        if kind & footprints.GLOBAL:
            owner, start = self._places.in_gm(address, address)
        else:
            owner = self._places.buffer_at(address)
            start = address - owner.start
        span = range(start, start + size)
        access = f"thread {thread} {_verb(kind)} {describe(owner.name, span)}"
        details: dict[str, Any] = {"buffer": owner.name, "bytes": span}
        if fault == _Fault.MISALIGNED:
            fix = f"use an address that is a multiple of {size}"
            self._core.report("misaligned", f"{access} in one access", fix, site, **details)
            return
        other_thread, other_kind, *other_frames = earlier
        other, is_same = self._line(*other_frames), fault == _Fault.SAME_VALUE
        self._core.report(
            "race",
            f"{access}, and nothing orders it after thread {other_thread} at {other}, "
            f"which {_verb(other_kind)} them{' with the same value' * is_same}",
            "give each thread its own elements, use atomics, or put asc_syncthreads between them",
            site,
            other=other,
            harmless=is_same,
            **details,
        )

    def _report_missed_barrier(self, thread: int, *frames: int) -> None:
        self._core.report(
            "deadlock",
            f"asc_syncthreads waits for thread {thread}, which has returned without reaching it",
            "let every thread of the block reach it, and guard only the work before it",
            self._line(*frames),
        )

    def _report_bound(self, threads: int, bound: int) -> None:
        self._core.report(
            "bad-argument",
            f"the block has {threads} threads, but its function is compiled for {bound}",
            f"start fewer, or declare the function with LAUNCH_BOUND({threads})",
        )

    def _report_polling(self) -> None:
        self._core.halt(
            "deadlock",
            "threads poll for ever: nothing that is running changes what they read",
            "let another thread or core store the value that they wait for",
        )


def _decode(token: bytes) -> Any:
    return wire.split(token)[1] if token.startswith((b"Of:", b"By:")) else wire.plain(token)


def _verb(kind: int) -> str:
    return "writes" if kind & footprints.WRITES else "reads"
