"""The reduction kernel. See `schedule.passes` for its passes.

Its steps are: sweep and finish for each pass, then the last sweep. A task either does them all
for one tile of groups, while the tile is in cache, or does one step for one chunk of a tile.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from tilewright.cpu.codegen import sweep
from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.finishing import Finisher, swept
from tilewright.cpu.codegen.frame import Addresses, Frame
from tilewright.cpu.codegen.shortcut import Shortcut
from tilewright.cpu.codegen.sweep import Cursor, RowSweep, Sweep
from tilewright.cpu.codegen.tile import Tile
from tilewright.cpu.codegen.types import BIT
from tilewright.cpu.codegen.writing import RunWriter
from tilewright.cpu.kernel import CpuKernel, Header, Pattern
from tilewright.cpu.machine import Machine
from tilewright.ir.nodes import Node
from tilewright.schedule.passes import Passes, schedule


def write(kernel: CpuKernel, machine: Machine, name: str) -> str:
    frame = Frame(kernel, machine, name)
    (_overlapped if kernel.overlaps else _step_by_step)(frame, schedule(kernel.roots))
    return frame.finish()


def _step_by_step(frame: Frame, passes: Passes) -> None:
    @contextmanager
    def step(number: int) -> Iterator[None]:
        first, last = tile.settings[Header.FIRST_STEP], tile.settings[Header.LAST_STEP]
        with frame.code.when((first <= number) & (last >= number)):
            yield

    with frame.code.range(frame.begin, frame.end) as task:
        tile = Tile(frame, passes, task)
        finisher = Finisher(tile)
        for number, reductions in enumerate(passes.reductions):
            with step(2 * number):
                work = _sweep_of(tile, finisher, number, frame.read_ahead)
                if work.monoids:
                    sweep.sweep(frame, work, tile.origin, tile.groups, tile.span)
            with step(2 * number + 1):
                finisher.finish(reductions, number + 1)
        if _element_roots(tile):
            with step(2 * len(passes.reductions)):
                (_write_rows if frame.kernel.pattern is Pattern.ROWS else _write_columns)(tile)


def _overlapped(frame: Frame, passes: Passes) -> None:
    """Each tile is written while the next is first read, so memory is busy as it is in a copy.

    The first round has nothing to write, and an extra round has nothing to read.
    """
    code = frame.code
    with code.range(frame.begin, frame.end + 1) as task:
        tile, last = Tile(frame, passes, task), Tile(frame, passes, (task - 1).at_least(0))
        finisher = Finisher(tile)
        read = (task < frame.end).select(tile.groups, 0)
        written = (task > frame.begin).select(last.groups, 0)
        work = _sweep_of(tile, finisher, 0, frame.read_ahead)
        with code.range(0, read.at_least(written)) as group:
            row, results = RowSweep(frame, work, group, group < read), _RowResults(last, group)
            start = frame.kept[0].advance(tile.origin, group)
            with frame.runs(start, frame.reduced, *tile.span) as (at, length):
                moves = zip(at, tile.origin, last.origin, strict=True)
                earlier = [address - new + old for address, new, old in moves]
                writer = results.writer(earlier, (group < written).select(length, 0))
                writer.start()
                row.absorb(at, length, writer.keep_pace)
                writer.end()
            row.keep()
        with code.when(task < frame.end):
            for number, reductions in enumerate(passes.reductions):
                if number:
                    # A costly sweep leaves memory idle, so it fetches the next tile.
                    strides = frame.kept[0].strides if number in tile.carried.values() else []
                    work = _sweep_of(tile, finisher, number, [tile.groups * s for s in strides])
                    sweep.sweep(frame, work, tile.origin, tile.groups, tile.span)
                finisher.finish(reductions, number + 1)


def _sweep_of(tile: Tile, finisher: Finisher, number: int, ahead: Sequence[Value | int]) -> Sweep:
    reductions = swept(tile.passes.reductions[number])
    carried = [node for node, first in tile.carried.items() if first == number]

    def terms(at: Cursor) -> list[Value]:
        roots = [node.args[0] for node in reductions] + carried
        known = tile.known_in_sweep(number, at.group)
        values = tile.frame.compute(roots, at.addresses, at.lanes, known)
        for node in reversed(carried):
            at.put(tile.carried_row(node, at.group), values.pop())
        return list(map(finisher.term, reductions, values))

    rows = [tile.partial_row(place, tile.chunk) for place in range(len(reductions))]
    return Sweep(list(map(finisher.monoid, reductions)), rows, terms, ahead)


def _element_roots(tile: Tile) -> dict[int, Node]:
    """The results that have a value per element, by output."""
    roots = enumerate(tile.frame.kernel.roots)
    return {output: root for output, root in roots if root not in tile.passes.ready_after}


def _write_rows(tile: Tile) -> None:
    frame = tile.frame
    with frame.code.range(0, tile.groups) as group:
        results, start = _RowResults(tile, group), frame.kept[0].advance(tile.origin, group)
        with frame.runs(start, frame.reduced, *tile.span) as (at, length):
            results.writer(at, length).write()


def _write_columns(tile: Tile) -> None:
    frame, code, stored = tile.frame, tile.code, tile.passes.stored
    roots, known, width = _element_roots(tile), tile.known(None), tile.frame.machine.lanes
    unusual = code.variable(code.constant(0, BIT))
    with code.range(0, tile.groups, width) as first:
        lanes = Lanes(first, width, (tile.groups - first).at_most(width))
        values = dict(zip(stored, tile.compute(stored, Cursor([], lanes, None)), strict=True))
        shortcut = Shortcut(frame.kernel, roots, values, ())
        if (holds := shortcut.holds()) is not None:
            unusual.set(unusual.get() | (~holds & lanes.mask()).any())
    frame.emitter.round_alike(shortcut.originals)
    with (
        frame.runs(tile.origin, frame.reduced, *tile.span) as (at, length),
        code.range(0, length) as line,
    ):
        start, next_line = frame.reduced[0].advance(at, line), frame.reduced[0].strides
        if holds is not None:
            with code.when(unusual.get(), likely=False):
                frame.vectors(0, tile.groups, 0, partial(frame.write, roots, start, known))
        groups = unusual.get().select(0, tile.groups)
        RunWriter(frame, shortcut.roots, start, groups, known, next_line).write()


class _RowResults:
    """The last sweep of one group, whose elements lie along the lanes."""

    def __init__(self, tile: Tile, group: Value) -> None:
        self._frame, self._roots, stored = tile.frame, _element_roots(tile), tile.passes.stored
        self._earlier = tile.known_in_sweep(len(tile.passes.reductions), group)
        values = tile.compute(stored, Cursor([], Lanes(group, 1), group))
        scalars = {node: value.lane(0) for node, value in zip(stored, values, strict=True)}
        self._shortcut = Shortcut(tile.frame.kernel, self._roots, scalars, tile.carried)
        tile.frame.emitter.round_alike(self._shortcut.originals)

    def _known(self, node: Node, lanes: Lanes) -> Value | None:
        value = self._shortcut.known.get(node)
        return self._earlier(node, lanes) if value is None else value.splat(lanes.width)

    def writer(self, at: Addresses, length: Value) -> RunWriter:
        """If the shortcut does not hold, this writes the run, and the writer gets an empty one."""
        frame = self._frame
        if (holds := self._shortcut.holds()) is not None:
            with frame.code.when(~holds, likely=False):
                frame.vectors(0, length, 0, partial(frame.write, self._roots, at, self._known))
            length = holds.select(length, 0)
        return RunWriter(frame, self._shortcut.roots, at, length, self._known)
