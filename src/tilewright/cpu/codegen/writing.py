"""Writing a run of results: up to a cache line's start, in wide steps, and then the tail.

Only a kernel that streams has the first part, since streamed stores must fill whole cache lines.
"""

from collections.abc import Mapping, Sequence

from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.frame import Addresses, Frame, Known
from tilewright.cpu.kernel import CACHE_LINE
from tilewright.ir.nodes import Node


class RunWriter:
    """Call `write`; or else `start`, `keep_pace` from another loop over the run, and `end`.

    `next_run` is how many bytes on the next run starts, by operand, unless it is adjacent.
    """

    def __init__(
        self,
        frame: Frame,
        roots: Mapping[int, Node],
        addresses: Addresses,
        length: Value,
        known: Known | None = None,
        next_run: Sequence[Value] | None = None,
    ) -> None:
        self._frame, self._roots, self._addresses = frame, roots, addresses
        self._length, self._known, self._next_run = length, known, next_run
        kernel = frame.kernel
        self._head = frame.code.word(0)
        if kernel.streams:
            # Where the narrowest result starts a cache line, so do the others.
            size, output = min((kernel.outputs[output].dtype.itemsize, output) for output in roots)
            first = len(kernel.inputs) + output
            self._head = ((-addresses[first] & (CACHE_LINE - 1)) // size).at_most(length)
        self._wide = frame.registers * frame.machine.lanes
        self._step = self._wide * (2 if kernel.mixes else 1)
        self._stepped = (length - self._head) & -self._step
        # Mixed stores take the steps' elements as a cached half and a streamed half, in turn.
        self._half = self._stepped >> 1
        self._turns = [self._turn(index) for index in range(len(addresses)) if kernel.mixes]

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
        """Call this with the start of each whole wide vector of a run at least as long."""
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
            self._write_wide(lanes, self._next_run or frame.read_ahead)
            return
        place = done >> 1
        ahead = [(place < turn).select(near, far) for turn, near, far in self._turns]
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

    def _turn(self, operand: int) -> tuple[Value, Value, Value]:
        """Where prefetches turn to the same half of the next run, and their reach on each side."""
        size = self._frame.kernel.operands[operand].dtype.itemsize
        near = self._half.at_most(self._frame.read_ahead[operand] // size)
        jump = self._next_run[operand] if self._next_run else self._length * size
        return self._half - near, near * size, (near - self._half) * size + jump
