"""Happens-before among the pipes of a core, and among cores, by vector clocks.

Time is a position in the core's log. A race is judged by these clocks, never by the order in
which the simulator happened to run things.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from tilewright.ascend.isa.architectures import CoreKind
from tilewright.ascend.isa.operands import PIPES, Pipe
from tilewright.ir.dtypes import Array

Stamp: TypeAlias = list[int]  # for each pipe, the time up to which its work is complete
_S, _ALL, _NUMBERS = Pipe.S, Pipe.ALL, tuple(map(int, PIPES))  # an enum's members are slow to use


class Clocks:
    def __init__(self, kind: CoreKind, auto_sync: bool) -> None:
        self.auto_sync = auto_sync
        self.complete: list[Stamp] = [[0] * len(PIPES) for _ in PIPES]  # as each pipe knows it
        # For each pipe, the pipes that the compiler or the hardware keeps it in order with.
        by_hardware = {pipe: (pipe,) * (pipe in kind.in_order) for pipe in kind.pipes}
        self.automatic = kind.automatic_order if auto_sync else by_hardware

    def signal(self, pipe: Pipe, now: int) -> Stamp:
        """What a flag carries when `pipe` raises it."""
        stamp = self.complete[pipe].copy()
        stamp[pipe] = now
        return stamp

    def wait(self, pipe: Pipe, stamp: Stamp) -> None:
        # The scalar pipe issues everything, so while it waits nothing later can start.
        for known in self.complete if pipe is _S else (self.complete[pipe],):
            for other in _NUMBERS:
                if stamp[other] > known[other]:
                    known[other] = stamp[other]

    def barrier(self, pipe: Pipe, now: int) -> None:
        if pipe is _ALL:
            self.complete = [[now] * len(PIPES) for _ in PIPES]
        else:
            self.complete[pipe][pipe] = now

    def ordered(self, earlier: Pipe, time: int, later: Pipe) -> bool:
        """Whether what `earlier` was given at `time` ends before the next work of `later`."""
        return time <= self.complete[later][earlier] or earlier in self.automatic[later]


class Release(NamedTuple):
    """What a core hands to those that wait for its flag, or see its store."""

    core: int
    pipe: Pipe
    time: int
    stamp: Stamp  # its own work that was complete by then
    peers: Array | None  # and that of other cores


class PeerClocks:
    """What one core knows to be complete on the others, apart from what SyncAll tells it.

    A core that waits for another issues nothing meanwhile, so all its pipes know the same.
    """

    def __init__(self, cores: int) -> None:
        self.complete: Array | None = None  # a stamp for each core; never changed in place
        self._cores = cores
        self._seen: set[tuple[int, int]] = set()  # the core and time of each release

    def acquire(self, release: Release) -> bool:
        """Whether it is new."""
        if (release.core, release.time) in self._seen:
            return False
        self._seen.add((release.core, release.time))
        complete = np.zeros((self._cores, len(PIPES)), np.int64)
        complete[release.core] = release.stamp
        for known in self.complete, release.peers:
            if known is not None:
                np.maximum(complete, known, out=complete)
        self.complete = complete
        return True

    def ordered(self, core: int, pipe: Pipe, time: int) -> bool:
        if self.complete is None:
            return False
        return bool(time <= self.complete[core, pipe]) or (core, time) in self._seen


def ordering_fix(earlier: Pipe, later: Pipe) -> str:
    if earlier is later:
        return f"put PipeBarrier<PIPE_{later.name}> between them"
    flags = f"put SetFlag and WaitFlag<{earlier.name}_{later.name}> between them"
    queues = {
        (Pipe.MTE2, Pipe.V): "EnQue and DeQue of a VECIN queue",
        (Pipe.V, Pipe.MTE2): "FreeTensor and AllocTensor of a VECIN queue",
        (Pipe.V, Pipe.MTE3): "EnQue and DeQue of a VECOUT queue",
        (Pipe.MTE3, Pipe.V): "FreeTensor and AllocTensor of a VECOUT queue",
    }
    return f"{flags}, or {queues[earlier, later]}" if (earlier, later) in queues else flags
