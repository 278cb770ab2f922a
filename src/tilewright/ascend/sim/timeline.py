"""Estimates time by replaying the cores' logs on pipes that run side by side.

Cores meet only where one waits for another, and in the bandwidth of GM, of which each gets a steady
share. Stores land in L2; what L2 cannot keep is written out at the expense of the loads.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilewright.ascend.isa.chips import Chip, Timing
from tilewright.ascend.isa.costs import ISSUE_CYCLES, launch_cycles
from tilewright.ascend.isa.operands import PIPES, Pipe
from tilewright.ascend.sim.events import (
    Await,
    Barrier,
    Event,
    Issue,
    Mark,
    Meet,
    Sample,
    Signal,
    Skip,
    Wait,
)
from tilewright.ascend.sim.tracks import Moment, Stay, Track, cause_of

_S, _V, _MTE2, _MTE3 = PIPES


class Logs(NamedTuple):
    """All that a launch's time depends on. Cores that are alike may share one log."""

    chip: Chip
    of_cores: Sequence[Sequence[Event]]
    input_bytes: int
    output_bytes: int
    auto_sync: bool


class Share(NamedTuple):
    """One core's part of the work."""

    loads: int
    loaded_bytes: int
    stores: int
    stored_bytes: int


@dataclass(frozen=True)
class Timeline:
    """Of one launch. Times are estimated microseconds."""

    microseconds: float
    launch: float  # before the first instruction
    busy: dict[str, float]  # each pipe's working time, on the core where it is longest
    memory_limit: float  # what moving each tensor once through GM would take
    shares: tuple[Share, ...]


class _Totals(NamedTuple):
    share: Share
    load_traffic: int
    store_traffic: int


def _totals(log: Sequence[Event]) -> _Totals:
    sums, samples = [0] * 6, []
    for event in log:
        if type(event) is Issue and ((work := event.work).pipe >= _MTE2 or work.bus_bytes):
            stores = work.pipe is _MTE3 or work.stores
            sums[2 * stores] += 1
            sums[2 * stores + 1] += work.moved_bytes
            sums[4 + stores] += work.bus_bytes
        elif type(event) is Sample:
            samples.append(sums.copy())
        elif type(event) is Skip:
            before = samples.pop()
            sums = [
                now + (now - then) * event.times for now, then in zip(sums, before, strict=True)
            ]
    return _Totals(Share(*sums[:4]), *sums[4:])


def _evicted(timing: Timing, stored_bytes: float) -> float:
    return max(0.0, stored_bytes - timing.l2_write_share * timing.l2_bytes)


def _cycles_per_byte(
    timing: Timing, totals: Sequence[_Totals], input_bytes: int, at_once: int
) -> list[tuple[float, float]]:
    """For each core, what a byte of traffic costs a load and a store."""
    loaded = sum(total.share.loaded_bytes for total in totals)
    loads = sum(total.load_traffic for total in totals)
    stores = sum(total.store_traffic for total in totals)
    misses = min(1.0, input_bytes / max(loaded, 1)) if input_bytes <= timing.l2_bytes else 1.0
    evicted = _evicted(timing, stores)
    memory = timing.megahertz / (1000 * timing.memory_gb_per_s)
    l2 = timing.megahertz / (1000 * timing.l2_gb_per_s)
    alone = (
        misses / timing.core_memory_bytes_per_cycle + (1 - misses) / timing.core_l2_bytes_per_cycle
    )
    shared_load = max(l2, (misses + evicted / max(loads, 1)) * memory)
    shared_store = max(l2, evicted / max(stores, 1) * memory)

    def rivals(own: int, everyone: int) -> float:
        """A core with more than its part of the traffic gets more of the bandwidth."""
        return min(at_once, everyone / max(own, 1))

    return [
        (
            max(alone, shared_load * rivals(total.load_traffic, loads)),
            max(
                1 / timing.core_l2_bytes_per_cycle,
                shared_store * rivals(total.store_traffic, stores),
            ),
        )
        for total in totals
    ]


def is_automatic(event: Event) -> bool:
    """Whether the compiler would put it there anyway. Its own are not charged for either."""
    if type(event) is Signal or type(event) is Wait:
        return isinstance(event.flag, str) and event.flag.startswith(("V_S ", "S_V "))
    return type(event) is Barrier and event.pipe is _V


class _Replay:
    """One core's pipes, in cycles."""

    def __init__(self, timing: Timing, per_byte: tuple[float, float], auto_sync: bool) -> None:
        self.free = [0.0] * len(PIPES)  # when each pipe can start its next instruction
        self.done = [0.0] * len(PIPES)  # when all that it has started is complete
        self.busy = [0.0] * len(PIPES)
        self._per_byte = (0.0, per_byte[0], *per_byte)  # on V, threads load
        self._latency = (0.0, 0.0, timing.load_latency_cycles, timing.store_latency_cycles)
        self._auto_sync = auto_sync
        self._flags: dict[Hashable, float] = {}
        self._samples: list[tuple[list[float], list[float], dict[Hashable, float]]] = []

    def play(
        self,
        log: Sequence[Event],
        marks: dict[Await, float],
        stays: list[Stay] | None,
    ) -> Iterator[bool]:
        """Yields True at each SyncAll, and False while it waits for another core's mark."""
        free, done, busy, flags = self.free, self.done, self.busy, self._flags
        for event in log:
            if type(event) is not Issue and self._auto_sync and is_automatic(event):
                continue
            free[_S] += ISSUE_CYCLES
            busy[_S] += ISSUE_CYCLES
            if type(event) is Issue:
                pipe, cycles, _, traffic, stores, _ = event.work
                start = max(free[pipe], free[_S])
                if pipe is _S and self._auto_sync:  # the compiler makes it wait for vector work
                    start = max(start, free[_V])
                cycles = max(cycles, traffic * self._per_byte[_MTE3 if stores else pipe])
                end = start + cycles
                if stays is not None:
                    stays.append(Stay(event, float(start), float(end), cause_of(start)))
                    end = Moment(end, stays[-1])
                free[pipe] = end
                done[pipe] = end + self._latency[pipe]
                busy[pipe] += cycles
            elif type(event) is Signal:
                flags[event.flag] = max(done[event.pipe], free[event.pipe], free[_S])
            elif type(event) is Wait:  # in a log that advice has edited, the signal may be gone
                free[event.pipe] = max(free[event.pipe], flags.pop(event.flag, 0.0))
            elif type(event) is Barrier and event.pipe is Pipe.ALL:
                free[:] = [self.now] * len(PIPES)
            elif type(event) is Barrier:
                free[event.pipe] = max(free[event.pipe], done[event.pipe])
            elif type(event) is Meet:
                yield True
            elif type(event) is Mark:
                marks[event.awaited] = max(done[event.awaited.pipe], free[_S])
            elif type(event) is Await:
                while event not in marks:
                    yield False
                free[_S] = max(free[_S], marks[event] + self._latency[_MTE2])
            elif type(event) is Sample:
                self._samples.append((free.copy(), busy.copy(), flags.copy()))
            elif type(event) is Skip:
                self._skip(event.times)

    @property
    def now(self) -> float:
        return max(*self.free, *self.done)

    def _skip(self, times: int) -> None:
        """Move on by the period of the sample's slowest pipe, which holds back the others."""
        free, busy, flags = self._samples.pop()
        periods = [self.free[pipe] - free[pipe] for pipe in PIPES]
        leap = max(periods) * times
        for pipe in PIPES:
            self.busy[pipe] += (self.busy[pipe] - busy[pipe]) * times
            # The scalar pipe runs ahead of the others, and keeps its own pace.
            own = periods[_S] * times if pipe is _S else leap * (periods[pipe] > 0)
            self.free[pipe] += own
            self.done[pipe] += own
        for flag, time in self._flags.items():
            if flags.get(flag) != time:
                self._flags[flag] = time + leap


def _with_marks(logs: Sequence[Sequence[Event]]) -> Sequence[Sequence[Event]]:
    distinct = {id(log): log for log in logs}.values()
    awaited = {event for log in distinct for event in log if type(event) is Await}
    if not awaited:
        return logs
    marked = [list(log) for log in logs]
    for event in sorted(awaited, reverse=True, key=lambda event: event.time):
        marked[event.core].insert(event.time, Mark(event))
    return marked


def _play_together(running: list[tuple[_Replay, Iterator[bool]]], timing: Timing) -> None:
    """The logs come from a run, so every wait in them ends."""
    while running:
        meeting = []
        while running:
            stops = [(core, next(core[1], None)) for core in running]
            meeting += [core for core, stop in stops if stop]
            running = [core for core, stop in stops if stop is False]
        end = max((replay.now for replay, _ in meeting), default=0) + timing.sync_all_cycles
        for replay, _ in meeting:
            replay.free[:] = [end] * len(PIPES)
        running = meeting


def schedule(launched: Logs, tracks: list[Track] | None = None) -> Timeline:
    """The timeline of a launch. `tracks`, if given, gets an entry for each core."""
    chip, logs, input_bytes, output_bytes, auto_sync = launched
    timing, at_once = chip.timing, min(len(logs), chip.vector_cores)
    logs = _with_marks(logs)
    distinct = {id(log): (core, log) for core, log in reversed(list(enumerate(logs)))}
    summed = {key: _totals(log) for key, (_, log) in distinct.items()}
    totals = [summed[id(log)] for log in logs]
    per_byte = _cycles_per_byte(timing, totals, input_bytes, at_once)
    replays = {
        key: _Replay(timing, per_byte[core], auto_sync) for key, (core, _) in distinct.items()
    }
    played: dict[int, list[Stay]] = {key: [] for key in distinct}
    marks: dict[Await, float] = {}
    running = [
        (replays[key], replays[key].play(log, marks, None if tracks is None else played[key]))
        for key, (_, log) in distinct.items()
    ]
    _play_together(running, timing)

    launch = launch_cycles(timing, at_once)
    physical = [launch] * at_once
    for core, log in enumerate(logs):  # more cores than the chip has run one after another
        end = replays[id(log)].now
        if tracks is not None:
            tracks.append(
                Track(physical[core % at_once], played[id(log)], float(end), cause_of(end))
            )
        physical[core % at_once] += float(end)
    scale = 1 / timing.megahertz
    needed = min(input_bytes, sum(total.share.loaded_bytes for total in totals))
    return Timeline(
        max(physical) * scale,
        launch * scale,
        {
            pipe.name: max(replay.busy[pipe] for replay in replays.values()) * scale
            for pipe in PIPES
        },
        (needed + _evicted(timing, output_bytes)) / (1000 * timing.memory_gb_per_s),
        tuple(total.share for total in totals),
    )
