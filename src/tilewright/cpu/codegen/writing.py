"""Writing a run of results: up to a cache line's start, in wide steps, and then the tail."""

from collections.abc import Mapping, Sequence

from tilewright.cpu.codegen.access import CACHE_LINE, Lanes
from tilewright.cpu.codegen.frame import REGISTERS, Addresses, Frame, Known
from tilewright.cpu.codegen.values import Value
from tilewright.lang.nodes import Node


class RunWriter:
    """Call `write`; or else `start`, `keep_pace` from another loop over the run, and `end`.

    `ahead` is how many bytes on to prefetch, by operand. By default that is further along the run.
    """

    def __init__(
        self,
        frame: Frame,
        roots: Mapping[int, Node],
        addresses: Addresses,
        length: Value,
        known: Known | None = None,
        ahead: Sequence[Value] | None = None,
    ) -> None:
        self._frame, self._roots, self._addresses = frame, roots, addresses
        self._length, self._known, self._ahead = length, known, ahead
        kernel = frame.kernel
        self._head = frame.code.word(0)
        if kernel.streams:
            first = len(kernel.inputs) + min(roots)
            size = kernel.operands[first].dtype.itemsize
            self._head = ((-addresses[first] & (CACHE_LINE - 1)) // size).at_most(length)
        self._wide = REGISTERS * frame.machine.lanes
        self._step = self._wide * (2 if kernel.mixes else 1)
        self._stepped = (length - self._head) & -self._step
        # Mixed stores take the steps' elements as a cached half and a streamed half, in turn.
        self._half = self._stepped >> 1
        sizes = [operand.dtype.itemsize for operand in kernel.operands if kernel.mixes]
        self._turns = list(map(self._turn, sizes, frame.read_ahead))

    def write(self) -> None:
        self.start()
        with self._frame.code.range(0, self._stepped, self._step) as done:
            self._write_step(done)
        self.end()

    def start(self) -> None:
        frame = self._frame
        if not frame.kernel.streams:
            return
        # The tail's stores are cached, and one that missed would hold up the streamed ones.
        tail, width = self._head + self._stepped, frame.machine.lanes
        with frame.code.range(tail, self._length + width, width) as start:
            for operand, address in enumerate(self._addresses):
                frame.ask_for(operand, address, Lanes(start.at_most(self._length), width))
        frame.vectors(0, self._head, 0, self._write)

    def keep_pace(self, done: Value) -> None:
        """`done` must go through every multiple of a wide vector that leaves room for one more."""
        with self._frame.code.when((done < self._stepped) & (done & (self._step - 1)).equals(0)):
            self._write_step(done)

    def end(self) -> None:
        self._frame.vectors(self._head + self._stepped, self._length, 0, self._write)

    def _write(self, lanes: Lanes) -> None:
        self._frame.write(self._roots, self._addresses, self._known, lanes)

    def _write_step(self, done: Value) -> None:
        frame = self._frame
        if not frame.kernel.mixes:
            lanes = Lanes(self._head + done, self._wide)
            self._write_wide(lanes, self._ahead or frame.read_ahead)
            return
        place = done >> 1
        ahead = self._ahead or [(place < turn).select(near, far) for turn, near, far in self._turns]
        cached = Lanes(self._head + place, self._wide, cached=True)
        for output in self._roots:
            operand = len(frame.kernel.inputs) + output
            frame.ask_for(operand, self._addresses[operand] + ahead[operand], cached)
        self._write_wide(cached, ahead)
        self._write_wide(Lanes(cached.start + self._half, self._wide), ahead)

    def _write_wide(self, lanes: Lanes, ahead: Sequence[Value | int]) -> None:
        if not self._frame.kernel.overlaps:  # else the first sweep has fetched the inputs
            self._frame.prefetch(self._addresses, lanes, ahead)
        self._write(lanes)

    def _turn(self, itemsize: int, usual_bytes: int) -> tuple[Value, Value, Value]:
        """Where prefetches would leave their half, and how far they reach before and after.

        From there they go to the same half of the next run, which is usually adjacent.
        """
        near = self._half.at_most(usual_bytes // itemsize)
        return self._half - near, near * itemsize, (near + self._length - self._half) * itemsize
