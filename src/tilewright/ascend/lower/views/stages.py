"""The code of maps and reductions over windows.

Their routines and buffers are those of formulas without views. What differs is that `tile_search`
chooses their tiles, and that `walk` moves them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from tilewright import kernel as k
from tilewright.ascend.lower import body
from tilewright.ascend.lower.buffers import Queue, add_buffer, queues_for
from tilewright.ascend.lower.constants import BLOCK_BYTES, LANES, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import UB_TOO_SMALL, Costs
from tilewright.ascend.lower.rectangle_tiling import CountTiles, Tile, row_bytes
from tilewright.ascend.lower.reduce_stage import ReduceStage
from tilewright.ascend.lower.steps import Value
from tilewright.ascend.lower.totals import size_exchange
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.code import HostTask, TaskCode
from tilewright.ascend.lower.views.tile_search import SearchTile
from tilewright.ascend.lower.views.walk import WindowWalk
from tilewright.ascend.lower.views.weighing import Candidate
from tilewright.ascend.lower.work import Operand, Work
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.shared import struct
from tilewright.ir.nodes import Op, walk
from tilewright.schedule.stages import Kind

_TILE_CYCLES = 100  # what a tile costs besides its vector instructions
# The fields of a `Tile` that the kernel reads, and so are copied to the tiling data.
_FOR_MAPS = ("splitsSteps", "tileColumns", "tileRows", "pitch", "tileLength", "groupNum")
_FOR_REDUCTIONS = ("rowCapacity", "groupPitch", "groupLength", "stepNum")


def code_for(core: Core, work: Work, label: str) -> TaskCode:
    return (_Map if work.kind is Kind.MAP else _Reduction)(core, work, label)


class _OverWindows:
    core: Core
    work: Work

    def describe(self, task: HostTask) -> None:
        for operand in self.work.reads + self.work.unqueued + self.work.writes:
            entry = task.entry(operand.slot)
            entry[table.BYTES] = operand.dtype.itemsize
            if operand in self.work.writes:
                entry[table.ROLE] = table.STORED
            elif operand.is_taken:
                entry[table.ROLE] = table.TAKEN
                entry[table.INDEX_SOURCES] = self._index_sources(operand)
            elif operand in self.work.unqueued:
                entry[table.ROLE] = table.COUNTED

    def _index_sources(self, taken: Operand) -> int:
        """A bit for the slot of each operand that its indices are computed from."""
        nodes = walk([*self.work.forms.fast, *self.work.forms.safe])
        indices = (n.args[1] for n in nodes if n.op is Op.TAKE and n.args[0].value == taken)
        leaves = {node.value for node in walk(indices) if node.op is Op.INPUT}
        sources = (o for o in self.work.reads + self.work.unqueued if leaves & {o, o.name})
        return sum({1 << min(each.slot, int(table.LAST_SOURCE_BIT)) for each in sources})

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        host, core, record, costs, reserve = task
        unit = core.block_length
        tile = struct("tile", Tile(unit, row_bytes(core, unit), grain=2 * LANES))
        candidate = struct("candidate", Candidate(canMerge=core.has_sync_all))
        extents = record.extents, record.isReduced
        given = candidate, tile, core.hardware, costs, *extents, record.extentNum, *task.windows
        host.require(SearchTile.named("fits", *given), UB_TOO_SMALL)
        record.extentNum = k.max(record.extentNum, 1) + 1  # with the spare one
        CountTiles(tile, *extents, record.extentNum, record.tileNums)
        for name in _FOR_MAPS + _FOR_REDUCTIONS * core.reduces:
            setattr(record, name, getattr(tile, name))
        record.rowsFirst = candidate.rowsFirst
        record.tableUses = k.min(candidate.tableUses, tile.groupNum)
        record.tableStart = candidate.scratchWords * WORD_BYTES * tile.tileLength
        record.gatherBytes = record.tableStart + candidate.tableBytes + BLOCK_BYTES
        shared = k.choose(tile.splitsSteps, tile.stepNum, tile.groupNum)
        cores = k.let("cores", k.min(core.hardware.cores, shared))
        if core.reduces and core.has_sync_all:
            reserve(size_exchange(record, cores, costs))
        return cores

    def _prepare_gathers(self) -> None:
        add_buffer(self.core, "gather", self.core.stage.gatherBytes)
        WindowWalk(self.core).forget_tables(self.work)


class _Map(_OverWindows):
    def __init__(self, core: Core, work: Work, label: str) -> None:
        self.core, self.work, self.label, self._walk = core, work, label, WindowWalk(core)
        reads = {operand.name: operand for operand in work.reads}
        routine = body.new_routine(
            label, lambda node: node.op is Op.INPUT, lambda _, node: Value(place=reads[node.value])
        )
        for operand, root in zip(work.writes, work.forms.fast, strict=True):
            routine.store(root, operand)
        self._routine = routine.allocate()
        self.routines = [self._routine]
        queues = queues_for(work.reads, False) + queues_for(work.writes, True)
        tiles: dict[Hashable, Queue] = {each: q for q in queues for each in q.operands}
        self._layout = body.arrange(core, tiles, (), self.routines)
        self._inputs = self._layout.transfer(work.reads, label)
        self._outputs = self._layout.transfer(work.writes, label)

    @property
    def costs(self) -> Costs:
        return Costs(
            isMap=True,
            tileBits=self._layout.bits(per_group=False),
            spareBytes=self._layout.spare_bytes,
            cyclesPerRepeat=self._routine.cycles_per_repeat,
            cyclesPerTile=self._routine.start_cycles + _TILE_CYCLES,
        )

    def add_buffers(self) -> None:
        self._layout.lay_out()
        self._prepare_gathers()

    def run(self) -> None:
        tiling = self.core.stage
        for group in self._groups():
            self._walk.Locate(group, 0)
            if self.work.reads:
                self._walk.CopyInRows(self._inputs)
            self.Compute(self._walk.tile_length())
            self._walk.CopyOutRows(self._outputs, tiling.pitch)

    def _groups(self) -> Iterator[k.Scalar]:
        """Tiles that share their tables get a loop of their own, whose turns are all alike."""
        first, end = self.core.share(self.core.stage.groupNum)
        if not any(operand.is_taken for operand in self.work.unqueued):
            yield from k.range(first, end, name="group")
            return
        end, uses = k.let("end", end), self.core.stage.tableUses
        for table_number in k.range(first // uses, k.ceil_div(end, uses), name="table"):
            start = k.let("start", table_number * uses)
            yield from k.range(k.max(start, first), k.min(start + uses, end), name="group")

    @kernel_function
    def Compute(self, length: k.Scalar) -> None:
        inputs, outputs = self._inputs.dequeue(), self._outputs.allocate()
        tiles = self._inputs.all_tiles(inputs) | self._outputs.all_tiles(outputs)
        for operand in self.work.reads:
            self._walk.complete(operand, tiles[operand])
        body.run(self._routine, self._layout, dict(tiles.items()), length, self._walk)
        self._outputs.enqueue(outputs)
        self._inputs.free(inputs)


class _Reduction(_OverWindows, ReduceStage):
    def __init__(self, core: Core, work: Work, label: str) -> None:
        ReduceStage.__init__(self, core, work, label, label, WindowWalk(core))

    @property
    def costs(self) -> Costs:
        sweeps = self._fast.every_sweep
        starts = sum(sweep.routine.start_cycles + 2 * _TILE_CYCLES for sweep in sweeps)
        return super().costs._replace(cyclesPerTile=starts)

    def add_buffers(self) -> None:
        super().add_buffers()
        self._prepare_gathers()
