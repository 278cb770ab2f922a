"""What the code of all tasks along lines has: routines, buffers, and a walk over the lines.

Of a task's extents, one is its *axis*, and one gives the *lines* that a tile has side by side.
All others are *outer*: each of their elements has tiles of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower import body, rectangle_tiling
from tilewright.ascend.lower.buffers import Buffer, Queue, queues_for
from tilewright.ascend.lower.constants import BITS_PER_BYTE, LANES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import UB_TOO_SMALL, Costs, FastestCoreCount
from tilewright.ascend.lower.primitives import primitives
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.steps import Value
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines.tiles import Tiles
from tilewright.ascend.lower.views.table import Entry, entry_of
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.constants import constant
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op, walk
from tilewright.ir.symbols import node_of
from tilewright.ir.term import Term

_LONGEST_TILE = constant("LONGEST_LINE_TILE", 8128, "whole LANES in Sort32's 255 repeats of 32")
_NO_EXTENT = table.MAX_EXTENTS - 1  # a spare one, of length 1

# Rows, columns, and the elements from row to row in GM and in UB.
Rectangle = tuple[k.Number, k.Number, k.Number, k.Number]


class Formula(NamedTuple):
    """A routine, with the dtype of each tile that it reads or writes."""

    routine: Routine
    tiles: Mapping[str, DType]


class LineCode:
    def __init__(self, core: Core, work: Any, label: str) -> None:
        self.core, self.work, self.label, self.tiles = core, work, label, Tiles(core)
        self.routines: list[Routine] = []

    def formula(self, results: Mapping[str, Term]) -> Formula:
        """No result may lie where a leaf does, unless it is the only one and ends in a Select."""
        routine = body.new_routine(
            self.label,
            lambda node: node.op is Op.INPUT,
            lambda _, node: Value(node.value, reusable=False),
        )
        roots = dict(zip(results, primitives(list(map(node_of, results.values()))), strict=True))
        for name, root in roots.items():
            routine.store(root, name)
        self.routines.append(routine.allocate())
        leaves = {node.value: node for node in walk(roots.values()) if node.op is Op.INPUT}
        named: dict[str, Any] = leaves | roots
        return Formula(routine, {name: node.dtype for name, node in named.items()})

    def arrange(self, buffers: Sequence[Buffer], depth: int = 1) -> None:
        """Once all formulas are made. Each queue has `depth` buffers."""
        work = self.work
        queues = queues_for(work.reads, False, depth) + queues_for(work.writes, True, depth)
        masks: list[Buffer | Queue] = [each for each in buffers if each.bits == 1]
        places = {each.name: each for each in buffers if each not in masks}
        self.layout = body.arrange(self.core, dict(places.items()), masks + queues, self.routines)

    def costs_of(self, cycles_per_repeat: int) -> Costs:
        return Costs(
            tileBits=self.layout.bits(per_group=False),
            spareBytes=self.layout.spare_bytes,
            cyclesPerRepeat=cycles_per_repeat,
            loadBytes=sum(each.dtype.itemsize for each in self.work.reads),
        )

    def describe(self, task: HostTask) -> None:
        """Nothing, unless the works of one class are tiled differently."""

    def add_buffers(self) -> None:
        self.layout.lay_out()

    # In the kernel.

    def words(self, name: str) -> k.Tensor:
        return self.layout.get(name, k.int32)

    def compute(self, formula: Formula, length: k.Number, **given: k.Tensor) -> None:
        """A tile that is not given is the buffer of its name. It works in whole repeats."""
        tiles = {
            name: given[name].ReinterpretCast(dtype)
            if name in given
            else self.layout.get(name, dtype)
            for name, dtype in formula.tiles.items()
        }
        whole = k.let("length", k.align_up(length, LANES))
        body.run(formula.routine, self.layout, dict(tiles.items()), whole)

    def entry(self, operand: Operand) -> Entry:
        return entry_of(self.core.members.tiling, self.core.stage, operand.slot)

    def along_axis(self, operand: Operand) -> k.Scalar:
        return self.entry(operand).stride(self.core.stage.axisExtent)

    def across_lines(self, operand: Operand) -> k.Scalar:
        return self.entry(operand).stride(self.core.stage.lineExtent)

    def locate(self, outer: k.Number, line: k.Number) -> dict[Operand, k.Tensor]:
        """Where this line starts in each operand."""
        stage, rest = self.core.stage, k.var("rest", outer)
        starts = {}
        for each in self.work.reads + self.work.writes:
            first = self.entry(each)[table.OFFSET] + line * self.across_lines(each)
            starts[each] = k.var(f"start{each.slot}", first)
        for extent in k.range(stage.extentNum, name="extent"):
            with k.when((extent != stage.axisExtent) & (extent != stage.lineExtent)):
                index = k.let("index", rest % stage.extents[extent])
                rest.set(rest // stage.extents[extent])
                for each, start in starts.items():
                    start.set(start + index * self.entry(each).stride(extent))
        return {each: self.core.gm(each)[start] for each, start in starts.items()}

    def lines_of(self, group: k.Number, most: k.Scalar) -> tuple[dict[Operand, k.Tensor], k.Scalar]:
        """Of a group of at most so many lines: where it starts in each operand, and its size."""
        stage = self.core.stage
        blocks = k.let("blocks", k.ceil_div(stage.lineNum, most))
        line = k.let("line", group % blocks * most)
        return self.locate(group // blocks, line), k.let("lines", k.min(most, stage.lineNum - line))

    def load(self, operand: Operand, place: k.Tensor, rectangle: Rectangle) -> None:
        """Send a tile down the operand's queue."""
        inputs = self.layout.transfer([operand])
        inputs.fill(lambda _, tile: self.tiles.MoveRows(tile, place, *rectangle))

    def store(self, operand: Operand, place: k.Tensor, rectangle: Rectangle) -> None:
        """Take a tile from the operand's queue."""
        outputs = self.layout.transfer([operand])
        outputs.drain(lambda _, tile: self.tiles.MoveRows(place, tile, *rectangle))

    def wait_for_cores(self) -> None:
        k.PipeBarrier(k.Pipe.ALL)
        if self.core.has_sync_all:
            self.core.members.WaitForCores()


def choose_extents(task: HostTask, suits: Callable[[k.Scalar], k.Number]) -> k.Scalar:
    """The lines are the longest extent that `suits`. Gives the number of outer elements."""
    record = task.record
    axis, lines = k.var("axis", _NO_EXTENT), k.var("lines", _NO_EXTENT)
    kept = k.var("kept", 1)
    for extent in k.range(record.extentNum, name="extent"):
        with k.when(record.isReduced[extent]):
            axis.set(extent)
        with k.otherwise():
            kept.set(kept * record.extents[extent])
            is_longer = record.extents[extent] > record.extents[lines]
            lines.set(k.choose(is_longer & suits(extent), extent, lines))
    record.axisExtent, record.axisLength = axis, record.extents[axis]
    record.lineExtent, record.lineNum = lines, record.extents[lines]
    return k.let("outerNum", kept // record.lineNum)


def choose_dense_lines(task: HostTask) -> k.Scalar:
    """Likewise, for lines that are neighbours in every window."""

    def is_dense(extent: k.Scalar) -> k.Scalar:
        dense = k.var("isDense", True)
        for entry in table.entries(*task.windows):
            dense.set(dense & (entry.stride(extent) == 1))
        return dense

    return choose_extents(task, is_dense)


def size_tile(task: HostTask, least: k.Number) -> k.Scalar:
    """Gives the elements that a tile may have. A repeat is kept behind them, for routines."""
    free = task.core.hardware.ubBytes - task.costs.spareBytes
    length = k.align_down(free * BITS_PER_BYTE // task.costs.tileBits, LANES)
    task.record.tileLength = k.min(length, _LONGEST_TILE)
    room = k.let("room", task.record.tileLength - LANES)
    task.host.require(room >= least, UB_TOO_SMALL)
    return room


def useful_cores(task: HostTask, elements: k.Number) -> k.Scalar:
    return FastestCoreCount.named("cores", task.core.hardware, task.costs, elements, 1, 0)


def even_part(total: k.Number, most: k.Number, unit: k.Number = 1) -> k.Scalar:
    """The size of the fewest equal parts of `total`: a multiple of `unit`, as `most` must be."""
    return k.align_up(rectangle_tiling.even_part(k.max(total, 1), most), unit)


def lines_per_tile(
    task: HostTask, outer: k.Scalar, cores: k.Scalar, most: k.Number, unit: k.Number = 1
) -> k.Scalar:
    """So that all cores have equally many tiles."""
    lines = task.record.lineNum
    return even_part(k.ceil_div(lines, k.ceil_div(cores, outer)), most, unit)
