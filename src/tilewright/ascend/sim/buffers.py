"""A core's UB as the kernel lays it out: buffers, queues, and the rules for using them."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from enum import Enum
from typing import ClassVar

from tilewright.ascend.isa.chips import whole_blocks
from tilewright.ascend.isa.operands import PIPES, Pipe, Position
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.events import QueueFlag


class Fault(Exception):
    """A call that breaks the rules so badly that the core cannot go on."""

    def __init__(self, kind: str, problem: str, fix: str, buffer: str = "") -> None:
        super().__init__(kind, problem, fix, buffer)
        self.kind, self.problem, self.fix, self.buffer = kind, problem, fix, buffer


class State(Enum):
    """Each value completes the sentence "the buffer ..."."""

    HELD = "is held by the kernel"
    QUEUED = "is in its queue, between EnQue and DeQue"
    FREE = "is free: FreeTensor gave it back, or AllocTensor never handed it out"
    RESET = "was given up by Reset"


_HELD, _QUEUED, _FREE = (
    State.HELD,
    State.QUEUED,
    State.FREE,
)  # an enum's members are slow to look up


@dataclass(eq=False)
class Buffer:
    name: str
    start: int
    size: int
    state: State
    taken_at: Site | None = None
    was_freed: bool = False  # then the flag of FreeTensor is up
    consumer: Pipe | None = None  # of a queue's: the pipe that DeQue and FreeTensor speak for
    laid_out_at: Site | None = None
    is_single: bool = False  # whether it is its queue's only one
    # A summary of UB's maps, which saves most accesses from looking at them.
    latest: list[int] = field(default_factory=list)  # time of the last access of each class
    sole_user: Pipe | None = None  # a pipe whose next access is after all earlier ones
    written_to: int = 0  # every byte from `start` up to this address holds written data
    unread_load: tuple[int, int, Site] | None = None
    aliases: list[Buffer] = field(default_factory=list)  # others that share some of its bytes

    def __post_init__(self) -> None:
        self.filled, self.freed = QueueFlag(self.start, False), QueueFlag(self.start, True)

    @staticmethod
    def over(name: str, start: int, size: int, now: int, state: State = State.HELD) -> Buffer:
        """Memory that anything may have used up to the time `now`."""
        return Buffer(name, start, size, state, latest=[now] * 2 * len(PIPES), written_to=start)

    @property
    def end(self) -> int:
        return self.start + self.size


@dataclass(eq=False)
class Scratch:
    """A TBuf."""

    kinds: ClassVar = ("TBuf",)
    name: str
    buffers: list[Buffer] = field(default_factory=list)

    def initialised(self) -> list[Buffer]:
        if not self.buffers:
            raise Fault(
                "unallocated",
                f"{self.name} never went through InitBuffer",
                "call InitBuffer for it in Init",
                self.name,
            )
        return self.buffers


@dataclass(eq=False)
class Queue(Scratch):
    kinds: ClassVar = ("TQue",)
    position: Position = Position.VECIN
    depth: int = 1
    waiting: deque[Buffer] = field(default_factory=deque)
    cursor: int = 0

    def __post_init__(self) -> None:
        self.producer, self.consumer = self.position.value

    def allocate(self) -> Buffer:
        buffers = self.initialised()
        for _ in buffers:
            buffer = buffers[self.cursor % len(buffers)]
            self.cursor += 1
            if buffer.state is _FREE:
                buffer.state = _HELD
                return buffer
        raise Fault(
            "deadlock",
            f"AllocTensor waits for ever: all {len(buffers)} buffers of {self.name} are in use",
            "give each tensor back with FreeTensor",
            self.name,
        )

    def enqueue(self, buffer: Buffer) -> None:
        self._check_held("EnQue", buffer)
        if len(self.waiting) == self.depth:
            raise Fault(
                "queue-misuse",
                f"EnQue overfills {self.name}, whose depth is {self.depth}",
                "DeQue first, or declare a deeper queue",
                self.name,
            )
        buffer.state = _QUEUED
        self.waiting.append(buffer)

    def dequeue(self) -> Buffer:
        self.initialised()
        if not self.waiting:
            raise Fault(
                "deadlock",
                f"DeQue waits for ever: {self.name} is empty",
                "EnQue a tensor first",
                self.name,
            )
        buffer = self.waiting.popleft()
        buffer.state = _HELD
        return buffer

    def free(self, buffer: Buffer) -> None:
        self._check_held("FreeTensor", buffer)
        buffer.state, buffer.was_freed = _FREE, True

    def _check_held(self, call: str, buffer: Buffer) -> None:
        if buffer not in self.initialised():
            problem = f"{call} of {self.name} is given a tensor of {buffer.name}"
            fix = "return each tensor to the queue that it came from"
        elif buffer.state is not _HELD:
            problem = f"{call} is given {buffer.name}, which {buffer.state.value}"
            fix = "use each tensor once, in the order AllocTensor, EnQue, DeQue, FreeTensor"
        else:
            return
        raise Fault("queue-misuse", problem, fix, buffer.name)


@dataclass(eq=False)
class Pool:
    """A TPipe, which has all of UB, or a TBufPool, which has what InitBufPool gave it."""

    kinds: ClassVar = ("TPipe", "TBufPool")
    name: str
    start: int = 0
    size: int | None = None
    used: int = 0
    tenants: list[Scratch | Pool] = field(default_factory=list)

    def take(self, tenant: Scratch | Pool, size: int, count: int = 1) -> tuple[int, int]:
        """The address and the rounded size of the first of `count` equal parts."""
        if self.size is None:
            raise Fault(
                "unallocated",
                f"{self.name} never went through InitBufPool",
                "call InitBufPool for it first",
                self.name,
            )
        if size < (1 if isinstance(tenant, Queue) else 0) or count < 1:
            raise Fault(
                "bad-argument",
                f"{tenant.name} asks for {count} buffers of {size} bytes",
                "ask for at least one buffer of at least one byte",
                tenant.name,
            )
        size = whole_blocks(size)
        if self.used + size * count > self.size:
            raise self.exhausted(tenant, size * count)
        self.tenants.append(tenant)
        self.used += size * count
        return self.start + self.used - size * count, size

    def exhausted(self, tenant: Scratch | Pool, size: int) -> Fault:
        return Fault(
            "ub-exhausted",
            f"{tenant.name} needs {size} bytes, but {self.name} has only "
            f"{(self.size or 0) - self.used} of {self.size} left",
            "use smaller tiles or fewer buffers",
            tenant.name,
        )

    def reset(self) -> None:
        for tenant in self.tenants:
            if isinstance(tenant, Pool):
                tenant.reset()
                tenant.size = None
            else:
                for buffer in tenant.buffers:
                    buffer.state = State.RESET
                tenant.buffers = []
                if isinstance(tenant, Queue):
                    tenant.waiting.clear()
        self.used, self.tenants = 0, []
