"""Slices: a whole formula done in UB, on one part of the tensors after another, with no barrier.

This suits reductions over different axes that all lie within the last two extents, such as those
of a batch of small matrices. A tile holds several matrices, interleaved: its *line* r has row r of
each. The columns of all of them are then reduced by folding the lines onto each other, and the
rows as any tile's are. Every value fills the tile, so a reduction spreads its result at once.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower import body
from tilewright.ascend.lower.buffers import Buffer, Queue, buffer, queues_for
from tilewright.ascend.lower.constants import COLUMNS, LANES, ROWS
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.extents import strides_of
from tilewright.ascend.lower.folds import PARTIALS, Combine, Folds, ReduceColumns
from tilewright.ascend.lower.rectangles import Rectangles, copy
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.slice_tiling import BATCH
from tilewright.ascend.lower.steps import Value
from tilewright.ascend.lower.work import Operand, Segment, SliceWork
from tilewright.ascend.program.definition import kernel_function
from tilewright.ir.nodes import Node, Op

_REDUCE_CYCLES = 4  # per repeat, roughly, to fold a tile and spread the result
_ROW_CYCLES = 8  # likewise for each row


class _Reduction(NamedTuple):
    combine: Combine
    axis_set: int


class SliceStage:
    def __init__(self, core: Core, work: SliceWork, label: str) -> None:
        self.core, self.work, self.label = core, work, f"{label}Slices"
        self._walk, self._body = Rectangles(core), _Body(self)
        # Segments that differ only in their tiles share a routine.
        self._routines: dict[Hashable, Routine] = {}
        for segment in work.segments:
            if segment[:2] not in self._routines:
                name = f"{label}Segment{len(self._routines)}"
                self._routines[segment[:2]] = _routine(name, segment)
        self.routines = list(self._routines.values())
        # Arithmetic takes far longer than the copies, so UB goes to larger slices instead.
        queues = queues_for(work.reads, False, depth=1) + queues_for(work.writes, True, depth=1)
        tiles: dict[Hashable, Buffer | Queue] = {queue: queue for queue in queues}
        for number, dtype in enumerate(work.temporaries):
            tiles[number] = Buffer(f"held{number}", 8 * dtype.itemsize)
        self.layout = body.arrange(core, tiles, [PARTIALS], self.routines)
        self._inputs = self.layout.transfer(work.reads)
        self._outputs = self.layout.transfer(work.writes)

    @property
    def costs(self) -> Costs:
        reductions = sum(len(segment.axis_sets) for segment in self.work.segments)
        routines = [self._routines[segment[:2]] for segment in self.work.segments]
        return Costs(
            isMap=False,
            tileBits=self.layout.bits(per_group=False),
            spareBytes=self.layout.spare_bytes,
            cyclesPerRepeat=sum(r.cycles_per_repeat for r in routines)
            + reductions * _REDUCE_CYCLES,
            loadBytes=max(1, sum(operand.dtype.itemsize for operand in self.work.reads)),
            cyclesPerRow=reductions * _ROW_CYCLES,
        )

    def add_buffers(self) -> None:
        self.layout.lay_out()
        Folds(self.core).add_buffers(with_blocks=True)

    def run(self) -> None:
        members, tiling = self.core.members, self.core.stage
        first, end = self.core.share(tiling.extents[BATCH])
        end = k.let("end", end)
        for tile in k.range(k.ceil_div(end - first, tiling.tileMatrices), name="tile"):
            start = k.let("start", first + tile * tiling.tileMatrices)
            members.matrices = k.min(tiling.tileMatrices, end - start)
            members.columns = tiling.extents[COLUMNS]
            k.comment("A copy moves one line, or all the rows of a single matrix.")
            members.rows = k.choose(members.matrices == 1, tiling.extents[ROWS], members.matrices)
            self.CopyIn(start)
            self.Compute()
            self.CopyOut(start)

    def _copies(
        self, operand: Operand, tile: k.Tensor, start: k.Number, once: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        """Each rectangle's place in UB and in GM, and its strides. `once` leaves out repeats."""
        tiling, matrices = self.core.stage, self.core.members.matrices
        strides = strides_of(tiling, self.core.slots[operand.slot])
        is_one = (matrices == 1) | (strides[ROWS] == 0) & once
        row_stride = k.choose(matrices == 1, strides[ROWS], strides[BATCH])
        for line in k.range(k.choose(is_one, 1, tiling.extents[ROWS]), name="line"):
            in_gm = self.core.gm(operand)[start * strides[BATCH] + line * strides[ROWS]]
            yield tile[line * matrices * tiling.pitch], in_gm, row_stride, strides[COLUMNS]

    @kernel_function
    def CopyIn(self, start: k.Scalar) -> None:
        def load(operand: Operand, tile: k.Tensor) -> None:
            for rectangle in self._copies(operand, tile, start):
                self._walk.LoadRows(*rectangle)

        self._inputs.fill(load)

    @kernel_function
    def CopyOut(self, start: k.Scalar) -> None:
        def store(operand: Operand, tile: k.Tensor) -> None:
            for in_ub, in_gm, *strides in self._copies(operand, tile, start, once=True):
                self._walk.StoreRows(in_gm, in_ub, *strides, self.core.stage.pitch)

        self._outputs.drain(store)

    @kernel_function
    def Compute(self) -> None:
        inputs, outputs = self._inputs.dequeue(), self._outputs.allocate()
        tiles: dict[Operand | int, k.Tensor] = {}
        tiles.update((self._inputs.all_tiles(inputs) | self._outputs.all_tiles(outputs)).items())
        for operand in self.work.reads:
            for in_ub, _, *strides in (
                () if operand.is_whole else self._copies(operand, tiles[operand], 0)
            ):
                self._walk.expand(in_ub, *strides)
        for number, dtype in enumerate(self.work.temporaries):
            tiles[number] = self.layout.get(f"held{number}", dtype)
        for segment in self.work.segments:
            given = {f"in{at}": tiles[place] for at, place in enumerate(segment.reads)}
            given |= {f"out{at}": tiles[place] for at, place in enumerate(segment.writes)}
            self._body.Compute(self._routines[segment[:2]], **given)
        self._outputs.enqueue(outputs)
        self._inputs.free(inputs)


def _routine(label: str, segment: Segment) -> Routine:
    axis_sets = dict(segment.axis_sets)

    def leaf(routine: Routine, node: Node) -> Value:
        if node.op is Op.INPUT:
            return Value(place=node.value, reusable=False)
        reduction = _Reduction(Combine.of(node), axis_sets[node])
        return routine.add("reduce", routine.compute(node.args[0]), reduction, dtype=node.dtype)

    routine = body.new_routine(label, lambda node: node.op is Op.INPUT or node in axis_sets, leaf)
    for at, root in enumerate(segment.roots):
        routine.store(root, f"out{at}")
    return routine.allocate()


class _Body:
    """Runs the segments' routines, and carries out their reductions."""

    def __init__(self, stage: SliceStage) -> None:
        self._stage, self._core = stage, stage.core

    def _length(self) -> k.Scalar:
        tiling = self._core.stage
        return k.align_up(tiling.extents[ROWS] * self._core.members.matrices * tiling.pitch, LANES)

    @kernel_function
    def Compute(self, routine: Routine, **tiles: k.Tensor) -> None:
        length = k.let("length", self._length())
        body.run(routine, self._stage.layout, dict(tiles.items()), length, self)

    def reduce(self, result: k.Tensor, tile: k.Tensor, reduction: _Reduction) -> None:
        if result is not tile:
            copy(result, tile, self._length())
        tiling, at = self._core.call, reduction.axis_set
        self.AllReduce(reduction.combine, result, tiling.reducesRows[at], tiling.reducesColumns[at])

    @kernel_function
    def AllReduce(
        self, combine: Combine, tile: k.Tensor, acrossRows: k.Scalar, acrossColumns: k.Scalar
    ) -> None:
        """Replace each element by the total of its row, its column or its matrix."""
        core, tiling, folds = self._core, self._core.stage, Folds(self._core)
        lines, line = tiling.extents[ROWS], k.let("line", core.members.matrices * tiling.pitch)
        with k.when(acrossRows):
            ReduceColumns(combine, tile, lines, line)
        with k.when(acrossColumns):
            rows = k.let("rows", k.choose(acrossRows, 1, lines) * core.members.matrices)
            folds.reduce_rows(combine, tile, rows, tiling.extents[COLUMNS], tiling.pitch)
            blocks = buffer(core, "rowBlocks", tile.dtype)
            folds.RepeatInBlocks(blocks, rows)
            folds.SpreadColumns(tile, blocks, rows)
        with k.when(acrossRows):
            Rectangles(core).SpreadRows(tile, 1, lines, line)
