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
    operands: tuple[str, ...] = ()  # the names of the buffers and tensors that it touches
    times: int = 1  # native code reports many scalar accesses of a line at once


class QueueFlag(NamedTuple):
    """A flag of the queue's buffer that starts at `address`."""

    address: int
    frees: bool  # from FreeTensor to AllocTensor; otherwise from EnQue to DeQue


class Signal(NamedTuple):
    pipe: Pipe
    flag: Hashable


class Wait(NamedTuple):
    pipe: Pipe
    flag: Hashable
    site: Site | None = None  # of a WaitFlag


class Barrier(NamedTuple):
    pipe: Pipe
    site: Site | None = None  # of a PipeBarrier; None for one that is part of another call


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


class Load(NamedTuple):
    """Beside the log: what a copy has read from GM. Two that are equal have read the same data."""

    tensor: str
    start: int
    end: int
    size: int
    last_write: int  # the number of the last store to the tensor


Event: TypeAlias = Issue | Signal | Wait | Barrier | Meet | Await | Mark | Sample | Skip
