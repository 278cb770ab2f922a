"""One core. Every kernel, whatever it was written in, reaches the simulator through `execute`.

A call that moves no data changes the core's own state: its buffers, queues and modes here, and its
flags in `pipes`. Any other is added to the log, and handed to the datapath. A vector call that had
no fault is kept with a shortcut, by which its next occurrence skips what cannot have changed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.base import Barriers, Refusal, Registers
from tilewright.ascend.isa.instructions.extrema import maximum, minimum
from tilewright.ascend.isa.operands import CacheLine, Pipe, Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Buffer, Fault, Pool, Queue, Scratch, State
from tilewright.ascend.sim.computations import Computation
from tilewright.ascend.sim.events import Issue
from tilewright.ascend.sim.findings import Report
from tilewright.ascend.sim.pipes import Pipes
from tilewright.ir.dtypes import DType

_KEPT_CALLS = 512  # more than a tile loop has; a loop that outgrows them starts afresh
# A tile loop makes the same few events over and over; sharing them saves time and memory.
_issue = lru_cache(maxsize=4096)(Issue)
_V = Pipe.V  # an enum's members are slow to look up

# Runs an instruction again, with a new scalar if it is given one. It gives the arithmetic that it
# has done, or None if the instruction needs all its checks this time.
Shortcut: TypeAlias = Callable[[Any], Computation | None]


class Atomic(NamedTuple):
    """The mode in which stores are combined with what GM holds."""

    name: str
    combine: Callable[[Any, Any], Any]
    dtype: DType
    site: Site


class Datapath(Protocol):
    """What carries out a core's data instructions: real memory, or nothing in an estimate."""

    shortcut: Shortcut | None  # for the last instruction performed, if it has one

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any: ...

    def clean_cache(self, view: View | None) -> None: ...

    def names_in(self, args: tuple[Any, ...]) -> tuple[str, ...]:
        """Those of the buffers and tensors among an instruction's arguments."""


class Core(Pipes):
    def __init__(
        self, index: int, chip: Chip, auto_sync: bool, report: Report, site: Site, cores: int = 1
    ) -> None:
        super().__init__(index, chip, auto_sync, report, site, cores)
        self.buffers: list[Buffer] = []  # those that no Reset has given up
        self.laid_out: list[Buffer] = []  # all that there ever were
        self._unmanaged: dict[tuple[int, int], Buffer] = {}  # by start and size
        self.atomic: Atomic | None = None
        self.registers = Registers()
        self.datapath: Datapath
        self._queues: list[Queue] = []
        self._is_crowded = False  # whether its queues could run out of event ids
        self._view: Callable[[Buffer, DType], View] = lru_cache(maxsize=_KEPT_CALLS)(_view)
        self._known: dict[Hashable, tuple[Issue, Shortcut | None, list[float]]] = {}
        self._repeating: set[Instruction] = set()  # whose calls are kept; others may not hash
        self.controls: dict[str, Callable[..., Any]] = {
            "InitQueue": self._init_queue,
            "InitBuffer": lambda pool, scratch, size: self._lay_out(pool, scratch, 1, size),
            "InitBufPool": self._init_pool,
            "Reset": self._reset,
            "Get": lambda scratch, dtype: self._view(scratch.initialised()[0], dtype),
            "AllocTensor": self._allocate,
            "EnQue": self._enqueue,
            "DeQue": self._dequeue,
            "FreeTensor": self._free,
            "SetFlag": self._set_flag,
            "WaitFlag": self._wait_flag,
            "PipeBarrier": self._pipe_barrier,
            "Lock": self._lock,
            "Unlock": self._unlock,
            "SyncAll": self._sync_all,
            "SetAtomicAdd": partial(self._set_atomic, "SetAtomicAdd", np.add),
            "SetAtomicMax": partial(self._set_atomic, "SetAtomicMax", maximum),
            "SetAtomicMin": partial(self._set_atomic, "SetAtomicMin", minimum),
            "SetSaturationFlag": self._set_saturation,
            "SetAtomicNone": lambda: setattr(self, "atomic", None),
            "DataCacheCleanAndInvalid": self._clean_cache,
        }

    def execute(self, instruction: Instruction, site: Site, *args: Any) -> Any:
        """Run one instruction, whose `check` has passed. Then look at `waiting`."""
        self.site = site
        try:
            if control := self.controls.get(instruction.name):
                return control(*args)
            fixed, scalar = args, None
            if instruction.ends_in_scalar:  # a loop over rows has a new one each time
                fixed, scalar = (args[:-2], args[-1]), args[-2]
            key = instruction, site, fixed
            if instruction in self._repeating and (known := self._known.get(key)):
                event, shortcut, zeros = known
                self.log.append(event)
                if shortcut and (not zeros or zeros == _signs_of_zeros(fixed)) and shortcut(scalar):
                    return None
                return self._perform(instruction, event, key, args)
            work = instruction.work_on(self.chip, *args)
            event = _issue(instruction.name, site, work, self.datapath.names_in(args))
            self.log.append(event)
            return self._perform(instruction, event, key, args)
        except Refusal as refusal:
            self.halt("bad-argument", f"in {instruction.name}, {refusal.problem}", refusal.fix)
        except Fault as fault:
            self.halt(fault.kind, fault.problem, fault.fix, buffer=fault.buffer)

    def _perform(
        self, instruction: Instruction, event: Issue, key: tuple[Any, ...], args: tuple[Any, ...]
    ) -> Any:
        """With every check. A tile loop makes the same vector calls again, so those are kept."""
        findings, pipe = self._report.count, event.work.pipe
        # Automatic synchronisation orders all vector work anyway.
        barriers = None if self.clocks.auto_sync else instruction.barriers(self.chip, *args)
        if barriers:
            result = self._perform_with(barriers, instruction, args)
        else:
            result = self.datapath.perform(instruction, pipe, args)
        if self._awaited:
            self.log_waits()
        if flags := instruction.flags_after(self.chip, *args):
            for flag in flags:
                self.order(flag)
        elif pipe is _V and result is None and not barriers:
            if len(self._known) == _KEPT_CALLS:
                self._known.clear()
            is_plain = findings == self._report.count and all(arg == arg for arg in args)
            shortcut = self.datapath.shortcut if is_plain else None
            self._repeating.add(instruction)
            self._known[key] = event, shortcut, _signs_of_zeros(key[2])
        return result

    def _perform_with(
        self, barriers: Barriers, instruction: Instruction, args: tuple[Any, ...]
    ) -> Any:
        now = len(self.log)
        if Barriers.BEFORE in barriers:
            self.clocks.barrier(_V, now - 1)
        result = self.datapath.perform(instruction, _V, args)
        self.clocks.barrier(_V, now if Barriers.AFTER in barriers else now - 1)
        return result

    def report_mode(self, setter: str, resetter: str, site: Site) -> None:
        problem = f"the mode of {setter} is still on when the kernel ends, and the next inherits it"
        self.report("mode-left-on", problem, f"call {resetter} after its last use", site)

    def unmanaged(self, name: str, start: int, size: int) -> Buffer:
        """A stretch of UB that the kernel uses without InitBuffer."""
        if (start, size) not in self._unmanaged:
            buffer = Buffer.over(name, start, size, len(self.log))
            _link_aliases(buffer, self.live_buffers())
            self._unmanaged[start, size] = buffer
            self._known.clear()
        return self._unmanaged[start, size]

    def live_buffers(self) -> list[Buffer]:
        return [b for b in (*self.buffers, *self._unmanaged.values()) if b.state is not State.RESET]

    def forget_calls(self) -> None:
        """Something that their shortcuts count on has changed."""
        self._known.clear()

    def forget_shortcuts(self, passing: Buffer) -> None:
        """After a use of memory through a buffer that the others do not know of."""
        for buffer in self.live_buffers():
            if buffer.start < passing.end and passing.start < buffer.end:
                buffer.latest, buffer.sole_user = [len(self.log)] * len(buffer.latest), None

    def finish(self) -> None:
        """The kernel has returned: check what it left behind."""
        self.barrier(Pipe.ALL)
        self.datapath.clean_cache(None)
        self._known.clear()
        self.controls.clear()  # they refer to the core, and would keep it alive
        if self.atomic:
            self.report_mode(self.atomic.name, "SetAtomicNone", self.atomic.site)
        for queue in self._queues:
            for buffer in queue.buffers:
                if buffer.state is not State.FREE:
                    self.report(
                        "queue-misuse",
                        f"{buffer.name} is never freed: at the end it {buffer.state.value}",
                        "give the tensor back with FreeTensor",
                        buffer.taken_at,
                        buffer=buffer.name,
                    )
        self._check_flags_left_up()

    def _lay_out(self, pool: Pool, tenant: Scratch, count: int, size: int) -> None:
        start, size = pool.take(tenant, size, count)
        self._known.clear()  # a Select must look at the layout again
        queued = isinstance(tenant, Queue)
        tenant.buffers = [
            Buffer.over(
                f"{tenant.name}[{i}]" if count > 1 else tenant.name,
                start + i * size,
                size,
                len(self.log),
                State.FREE if queued else State.HELD,
            )
            for i in range(count)
        ]
        for buffer in tenant.buffers:
            buffer.consumer = tenant.position.value[1] if isinstance(tenant, Queue) else None
            buffer.laid_out_at, buffer.is_single = self.site, queued and count == 1
            _link_aliases(buffer, self._unmanaged.values())
        self.buffers += tenant.buffers
        self.laid_out += tenant.buffers
        if len(self.buffers) > self.kind.max_buffers:
            raise Fault(
                "ub-exhausted",
                f"{tenant.name} takes the kernel past its limit of {self.kind.max_buffers} buffers",
                "cut several tensors from one buffer",
                tenant.name,
            )

    def _init_queue(self, pool: Pool, queue: Queue, count: int, size: int) -> None:
        self._lay_out(pool, queue, count, size)
        queue.cursor = 0
        queue.waiting.clear()
        if queue not in self._queues:
            self._queues.append(queue)
        self._is_crowded = sum(len(other.buffers) for other in self._queues) > self.kind.event_ids

    def _check_event_ids(self, queue: Queue, state: State) -> None:
        """A buffer holds an event id from EnQue to DeQue, and from FreeTensor to AllocTensor."""
        peers = (other for other in self._queues if other.position is queue.position)
        alike = (b for peer in peers for b in peer.buffers if b.state is state)
        holders = [b for b in alike if b.filled in self._raised or b.freed in self._raised]
        if len(holders) > self.kind.event_ids:
            self.report(
                "queue-misuse",
                f"{queue.name} takes the {queue.position.name} queues past "
                f"{self.kind.event_ids} buffers that each hold an event id",
                "let one queue carry several tensors in each buffer",
                buffer=queue.name,
            )

    def _init_pool(self, owner: Pool, pool: Pool, size: int, shared: Pool | None = None) -> None:
        if shared:  # it takes the same bytes again
            owner.tenants.append(pool)
            owner = Pool(shared.name, shared.start, shared.size)
        pool.start, pool.size = owner.take(pool, size)

    def _reset(self, pool: Pool) -> None:
        held = [buffer for buffer in self.buffers if buffer.was_freed]
        owners = {buffer: queue for queue in self._queues for buffer in queue.buffers}
        pool.reset()
        self.buffers = [buffer for buffer in self.buffers if buffer.state is not State.RESET]
        for buffer in held:
            if buffer.state is State.RESET:
                buffer.was_freed = False
                self._wait(owners[buffer].producer, buffer.freed)

    # A queue's flags follow from its position alone, whatever touched the tensor.

    def _allocate(self, queue: Queue, dtype: DType) -> View:
        buffer = queue.allocate()
        buffer.taken_at = self.site
        if buffer.was_freed:
            buffer.was_freed = False
            self._wait(queue.producer, buffer.freed)
        return self._view(buffer, dtype)

    def _enqueue(self, queue: Queue, tensor: View) -> None:
        queue.enqueue(tensor.owner)
        self._signal(queue.producer, tensor.owner.filled)
        if self._is_crowded:
            self._check_event_ids(queue, State.QUEUED)

    def _dequeue(self, queue: Queue, dtype: DType) -> View:
        buffer = queue.dequeue()
        self._wait(queue.consumer, buffer.filled)
        return self._view(buffer, dtype)

    def _free(self, queue: Queue, tensor: View) -> None:
        if queue.waiting and queue.depth == 1 and queue.waiting[0] is tensor.owner:
            # It leaks an event id, but the next EnQue takes its place, so the run can go on.
            self.report(
                "queue-misuse",
                f"FreeTensor is given {tensor.owner.name}, which {State.QUEUED.value}",
                "DeQue it first, or leave out its EnQue",
                buffer=tensor.owner.name,
            )
            self._dequeue(queue, tensor.dtype)
        queue.free(tensor.owner)
        self._signal(queue.consumer, tensor.owner.freed)
        if self._is_crowded:
            self._check_event_ids(queue, State.FREE)

    def _set_saturation(self, halves: int, casts: int) -> None:
        self.registers.saturates_halves, self.registers.saturates_casts = bool(halves), bool(casts)
        self._known.clear()  # a repeated call now computes something else

    def _set_atomic(self, name: str, combine: Callable[[Any, Any], Any], dtype: DType) -> None:
        self.atomic = Atomic(name, combine, dtype, self.site)

    def _clean_cache(self, tensor: View, lines: CacheLine) -> None:
        self.datapath.clean_cache(tensor if lines is CacheLine.SINGLE_CACHE_LINE else None)


def _link_aliases(buffer: Buffer, others: Iterable[Buffer]) -> None:
    for other in others:
        if other.start < buffer.end and buffer.start < other.end:
            buffer.aliases.append(other)
            other.aliases.append(buffer)


def _signs_of_zeros(args: tuple[Any, ...]) -> list[float]:
    """-0 equals 0, so the key of a call does not tell them apart."""
    return [math.copysign(1, arg) for arg in args if not arg and not isinstance(arg, Enum)]


def _view(buffer: Buffer, dtype: DType) -> View:
    return View(Space.UB, buffer, buffer.start, dtype)
