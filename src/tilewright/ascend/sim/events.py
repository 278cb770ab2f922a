"""A core's log: what it asked of its pipes, in program order. The timeline is drawn from it."""

from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

from tilewright.ascend.isa.instructions.base import Work
from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site


class Issue(NamedTuple):
    name: str
    site: Site
    work: Work


class Signal(NamedTuple):
    pipe: Pipe
    flag: Hashable


class Wait(NamedTuple):
    pipe: Pipe
    flag: Hashable


class Barrier(NamedTuple):
    pipe: Pipe


class Meet(NamedTuple):
    """SyncAll."""

    site: Site


class Await(NamedTuple):
    """The core goes on once `pipe` of another has done what it was given by `time`."""

    core: int
    pipe: Pipe
    time: int


class Mark(NamedTuple):
    """Where such a time lies in the other core's log. Only the timeline's copy has these."""

    awaited: Await


class Sample(NamedTuple):
    """In an estimate: what follows, up to the matching `Skip`, is typical of its loop."""


class Skip(NamedTuple):
    """In an estimate: the sample recurs this many more times."""

    times: int


Event: TypeAlias = Issue | Signal | Wait | Barrier | Meet | Await | Mark | Sample | Skip
