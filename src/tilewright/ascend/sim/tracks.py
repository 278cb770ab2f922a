"""A timeline in detail: when each instruction ran, and which other one it had waited for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.events import Issue


class Span(NamedTuple):
    """An instruction's stay on its pipe, in microseconds from the launch."""

    core: int
    pipe: Pipe
    name: str
    site: Site
    start: float
    end: float


@dataclass(eq=False, slots=True)
class Stay:
    """An instruction on its pipe, in cycles from its core's start."""

    issue: Issue
    start: float
    end: float
    after: Stay | None  # the last instruction that it had to wait for, on any pipe or core


class Track(NamedTuple):
    """One core's timeline in full. Times are cycles."""

    delay: float  # from the launch to the core's start
    stays: Sequence[Stay]
    length: float
    last: Stay | None  # where the critical path ends


class Moment(float):
    """A time that knows which instruction it follows.

    `max` returns one of its arguments, so the replay's own arithmetic hands the causes on.
    """

    __slots__ = ("after",)

    def __new__(cls, time: float, after: Stay) -> Moment:
        return super().__new__(cls, time)

    def __init__(self, time: float, after: Stay) -> None:
        self.after = after

    def __add__(self, cycles: float) -> Moment:
        return Moment(float(self) + cycles, self.after)


def cause_of(time: float) -> Stay | None:
    return time.after if isinstance(time, Moment) else None


def spans_of(core: int, track: Track, megahertz: float) -> Iterator[Span]:
    for stay in track.stays:
        start, end = ((track.delay + time) / megahertz for time in (stay.start, stay.end))
        yield Span(core, stay.issue.work.pipe, stay.issue.name, stay.issue.site, start, end)
