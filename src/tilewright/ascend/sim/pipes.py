"""A core's pipes: its log, the flags and barriers that order them, and its waits for others."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.base import within
from tilewright.ascend.isa.operands import HardEvent, Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Fault
from tilewright.ascend.sim.clocks import Clocks, PeerClocks, Release, Stamp
from tilewright.ascend.sim.events import Await, Barrier, Event, Load, Meet, Signal, Wait
from tilewright.ascend.sim.findings import Finding, Halt, Report


class Waiting(NamedTuple):
    """Why a core gives way to the others."""

    name: str
    fix: str  # if the wait never ends
    try_to_end: Callable[[], bool]


_MUTEXES = 28  # the ids that a kernel may pass to Lock
# A tile loop makes the same few events over and over; sharing them saves time and memory.
_shared = lru_cache(maxsize=1024)
_signal_event, _wait_event, _barrier_event = _shared(Signal), _shared(Wait), _shared(Barrier)
AT_SYNC_ALL = Waiting(
    "SyncAll", "let every core call SyncAll equally often, even one that has no data", lambda: False
)


class Pipes:
    def __init__(
        self, index: int, chip: Chip, auto_sync: bool, report: Report, site: Site, cores: int
    ) -> None:
        self.index, self.chip, self.site = index, chip, site
        self.kind = chip.traits.core
        self.log: list[Event] = []
        self.loads: dict[int, Load] = {}  # by position in the log
        self.clocks, self.peers = Clocks(self.kind, auto_sync), PeerClocks(cores)
        self.waiting: Waiting | None = None  # once it is set, the kernel must give way
        self._report = report
        self._raised: dict[Hashable, tuple[Stamp, Site]] = {}
        self._surplus_sets: list[str] = []  # flags that were set while they were up
        self._locked: dict[int, Pipe] = {}  # by the id of a mutex
        self._awaited: list[Await] = []  # not yet in the log

    @property
    def finding_count(self) -> int:
        return self._report.count

    def report(
        self, kind: str, problem: str, fix: str, site: Site | None = None, **details: Any
    ) -> None:
        self._report.add(Finding(kind, *(site or self.site), problem, fix, self.index, **details))

    def halt(self, kind: str, problem: str, fix: str, **details: Any) -> NoReturn:
        self.report(kind, problem, fix, **details)
        raise Halt

    def order(self, event: HardEvent) -> None:
        """A flag that a library routine sets and waits for. It takes none of the kernel's ids."""
        self._signal(event.value[0], event)
        self._wait(event.value[1], event)

    def complete_scalar_accesses(self) -> None:
        """Nothing more is issued until the scalar pipe's own loads and stores have ended."""
        self.clocks.wait(Pipe.S, self.clocks.signal(Pipe.S, len(self.log)))

    def release(self, pipe: Pipe) -> Release:
        """For the last event of the log, which `pipe` carries out."""
        now, stamp = len(self.log), self.clocks.complete[pipe].copy()
        stamp[Pipe.S] = now  # that pipe has issued it
        return Release(self.index, pipe, now, stamp, self.peers.complete)

    def acquire(self, release: Release) -> None:
        if self.peers.acquire(release):
            if release.core == self.index:
                self.clocks.wait(Pipe.S, release.stamp)
            self._awaited.append(Await(*release[:3]))

    def log_waits(self) -> None:
        """Between two instructions, since the last event of the log stands for the current one."""
        self.log += self._awaited
        self._awaited.clear()

    def _signal(self, pipe: Pipe, flag: Hashable) -> None:
        self._raised[flag] = self.clocks.signal(pipe, len(self.log)), self.site
        self.log.append(_signal_event(pipe, flag))

    def _wait(self, pipe: Pipe, flag: Hashable, site: Site | None = None) -> None:
        self.clocks.wait(pipe, self._raised.pop(flag)[0])
        self.log.append(_wait_event(pipe, flag, site))

    def _flag_name(self, event: HardEvent, number: int) -> str:
        last = self.kind.event_ids - 1
        return f"{event.name} {within('the event id', number, last, f'use an id from 0 to {last}')}"

    def _set_flag(self, event: HardEvent, number: int) -> None:
        flag = self._flag_name(event, number)
        if flag in self._raised:
            earlier = self._raised[flag][1]
            self.report(
                "flag-misuse",
                f"flag {flag} is set again while it is still up from {earlier}",
                "wait for it in between, or use another event id",
                other=earlier,
            )
            self._surplus_sets.append(flag)
        self._signal(event.value[0], flag)

    def _wait_flag(self, event: HardEvent, number: int) -> None:
        flag = self._flag_name(event, number)
        if flag in self._raised:
            self._wait(event.value[1], flag, self.site)
        elif flag in self._surplus_sets:  # that was reported, and need not hang on the device
            self._surplus_sets.remove(flag)
        else:
            raise Fault(
                "deadlock",
                f"WaitFlag waits for ever: flag {flag} is not set",
                "put a SetFlag with the same event and id before it",
            )

    def _lock(self, pipe: int, mutex: int) -> None:
        if within("the mutex id", mutex, _MUTEXES - 1, "use a lower id") in self._locked:
            problem = f"Lock waits for ever: mutex {mutex} is still locked"
            raise Fault("deadlock", problem, "Unlock it first")
        self._locked[mutex] = Pipe(pipe)
        if mutex in self._raised:
            self._wait(Pipe(pipe), mutex)

    def _unlock(self, pipe: int, mutex: int) -> None:
        if self._locked.pop(mutex, None) is not Pipe(pipe):
            problem = f"pipe {Pipe(pipe).name} unlocks mutex {mutex}, which it does not hold"
            self.report("flag-misuse", problem, "pair it with a Lock of the same pipe and id")
        self._signal(Pipe(pipe), mutex)

    def barrier(self, pipe: Pipe) -> None:
        """One that is part of another call."""
        self.clocks.barrier(pipe, len(self.log))
        self.log.append(_barrier_event(pipe))

    def _pipe_barrier(self, pipe: Pipe) -> None:
        self.clocks.barrier(pipe, len(self.log))
        self.log.append(_barrier_event(pipe, self.site))

    def _sync_all(self) -> None:
        self.barrier(Pipe.ALL)
        self.log.append(Meet(self.site))
        self.waiting = AT_SYNC_ALL

    def _check_flags_left_up(self) -> None:
        for flag, (_, site) in self._raised.items():
            if isinstance(flag, str):
                self.report(
                    "flag-misuse",
                    f"flag {flag} is set but never waited for, and stays up for the next kernel",
                    "make sure that a WaitFlag follows on every path, even if a loop does not run",
                    site,
                )
