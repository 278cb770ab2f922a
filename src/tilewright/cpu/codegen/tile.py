"""One task of a reduction: where its tile of groups lies, and the values that it keeps.

A tile's state is rows with a word for each group: the stored values, the scales of a norm's retry,
and each chunk's running values. Values that are carried between sweeps follow those.
"""

import math
from collections.abc import Callable, Sequence

from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.convert import register_type
from tilewright.cpu.codegen.frame import Frame, Known, locate
from tilewright.cpu.codegen.sweep import Cursor
from tilewright.cpu.codegen.types import WORD
from tilewright.cpu.kernel import STATE_PADDING, CpuKernel, Header, Pattern
from tilewright.ir.nodes import Node
from tilewright.schedule.passes import Passes


def _implied_settings(kernel: CpuKernel) -> dict[Header, int]:
    """What follows from the length of a short run. The rest is read from the parameters."""
    if kernel.short_run and kernel.pattern is Pattern.COLUMNS:
        return {Header.TILE: kernel.short_run}
    if kernel.short_run and kernel.reduced_loops == 1:  # so short a group is never split
        return {Header.CHUNK: kernel.short_run, Header.CHUNKS: 1, Header.TASKS_PER_TILE: 1}
    return {}


class Tile:
    def __init__(self, frame: Frame, passes: Passes, task: Value) -> None:
        self.frame, self.passes, self.code = frame, passes, frame.code
        self.settings = settings = {word: frame.parameters[word] for word in Header}
        for word, implied in _implied_settings(frame.kernel).items():
            settings[word] = self.code.word(implied)
        size, inner = settings[Header.TILE], frame.kept[0]
        self._number = number = task // settings[Header.TASKS_PER_TILE]
        self.chunk = task % settings[Header.TASKS_PER_TILE]
        tiles_per_line = (inner.extent + size - 1) // size
        first = number % tiles_per_line * size
        line = locate(frame.addresses, frame.kept[1:], number // tiles_per_line)
        self.origin, self.groups = inner.advance(line, first), (inner.extent - first).at_most(size)
        begin = self.chunk * settings[Header.CHUNK]
        self.span = begin, (begin + settings[Header.CHUNK]).at_most(frame.group_size)
        shared = frame.shared + number * settings[Header.STATE_BYTES]
        self._state = (settings[Header.CHUNKS] > 1).select(shared, frame.scratch)
        self.carried = frame.kernel.carried
        self._row_bytes = ((size + STATE_PADDING - 1) & -STATE_PADDING) * WORD

    def stored_row(self, node: Node) -> Value:
        return self._state + self._row_bytes * self.passes.stored.index(node)

    def scales_row(self) -> Value:
        return self._state + self._row_bytes * len(self.passes.stored)

    def partial_row(self, number: int, chunk: Value | int = 0) -> Value:
        row = chunk * self.passes.partial_rows + (len(self.passes.stored) + 1 + number)
        return self._state + self._row_bytes * row

    def carried_row(self, node: Node, group: Value | None) -> Value:
        assert group is not None
        rows = self.frame.kernel.carried_rows
        row = group * len(rows) + rows.index(node)
        if rows.count(node) > 1:
            row += self._number & 1
        after_state = self._state + self.settings[Header.STATE_BYTES]
        return after_state + row * self.settings[Header.CARRIED_BYTES]

    def known(self, group: Value | None, before_pass: float = math.inf) -> Known:
        """Loads the per-group values that are stored, of those ready before `before_pass`."""

        def load(node: Node, lanes: Lanes) -> Value | None:
            if node not in self.passes.stored or self.passes.ready_after[node] >= before_pass:
                return None
            row = self.stored_row(node)
            return Cursor([], lanes, group).per_group(row, register_type(node.dtype))

        return load

    def known_in_sweep(self, number: int, group: Value | None) -> Known:
        """As `known`, and the per-element values that earlier sweeps have carried."""
        per_group = self.known(group)

        def load(node: Node, lanes: Lanes) -> Value | None:
            if self.carried.get(node, number) >= number:
                return per_group(node, lanes)
            row = self.carried_row(node, group)
            return Cursor([], lanes, None).per_group(row, register_type(node.dtype))

        return load

    def compute(self, nodes: Sequence[Node], at: Cursor) -> list[Value]:
        return self.frame.compute(nodes, at.addresses, at.lanes, self.known(at.group))

    def each_vector_of_groups(self, body: Callable[[Cursor], None]) -> None:
        self.frame.vectors(0, self.groups, 0, lambda lanes: body(Cursor(self.origin, lanes, None)))
