"""A scatter that sums whole rows, as `index_add` does: an atomic copy adds each to its target.

The scalar pipe reads one index for each row, and skips the row if that is out of range.
"""

from __future__ import annotations

from tilewright import kernel as k
from tilewright.ascend.lower.constants import BLOCK_BYTES, LANES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines import base
from tilewright.ascend.lower.views.lines.scatter_tasks import RowSumWork
from tilewright.ascend.lower.views.lines.words import converted, tile
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

_ROW_ELEMENTS = constant("LEAST_ROW_COST", 256, "elements that take as long as a copy's start")
_CYCLES_PER_REPEAT = 4  # of its stores


class RowSumCode(base.LineCode):
    work: RowSumWork

    def __init__(self, core: Core, work: RowSumWork, label: str) -> None:
        super().__init__(core, work, label)
        terms = converted(tile("source", work.reads[0].dtype), work.writes[0].dtype)
        self._widen = self.formula({"result": terms})
        self.arrange([], depth=2)

    @property
    def costs(self) -> Costs:
        """An index serves a whole row, so only the source's bytes count."""
        source, _ = self.work.reads
        return self.costs_of(_CYCLES_PER_REPEAT)._replace(loadBytes=source.dtype.itemsize)

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        record, unit = task.record, task.core.block_length
        source, positions, target = map(task.entry, range(3))

        def is_row(extent: k.Scalar) -> k.Scalar:
            is_dense = (source.stride(extent) == 1) & (target.stride(extent) == 1)
            return is_dense & (positions.stride(extent) == 0)

        outer, room = base.choose_extents(task, is_row), base.size_tile(task, LANES)
        length, lines = record.axisLength, record.lineNum
        cores = base.useful_cores(task, outer * length * k.max(lines, _ROW_ELEMENTS))
        record.pitch = base.even_part(lines, room, unit)
        record.groupNum = outer * k.ceil_div(lines, record.pitch)
        share = k.ceil_div(length * record.groupNum, cores)
        record.tileRows = base.even_part(share, room // record.pitch)
        record.partNum = k.ceil_div(length, record.tileRows)
        return k.min(cores, record.groupNum * record.partNum)

    def run(self) -> None:
        stage = self.core.stage
        k.SetAtomicAdd(self.work.writes[0].dtype)
        for job in k.range(*self.core.share(stage.groupNum * stage.partNum), name="job"):
            self.AddRows(job % stage.groupNum, job // stage.groupNum * stage.tileRows)
        k.SetAtomicNone()

    @kernel_function
    def AddRows(self, group: k.Scalar, first: k.Scalar) -> None:
        stage, (source, positions), (target,) = self.core.stage, self.work.reads, self.work.writes
        places, columns = self.lines_of(group, stage.pitch)
        rows = k.let("rows", k.min(stage.tileRows, stage.axisLength - first))
        apart = BLOCK_BYTES // positions.dtype.itemsize  # a copy gives each index a block
        for each, width, pitch in (positions, 1, apart), (source, columns, stage.pitch):
            stride = self.along_axis(each)
            self.load(each, places[each][first * stride], (rows, width, stride, pitch))
        inputs, outputs = self.layout.transfer(self.work.reads), self.layout.transfer([target])
        loaded, made = inputs.dequeue(), outputs.allocate()
        given, result = inputs.all_tiles(loaded), outputs.all_tiles(made)[target]
        self.compute(self._widen, rows * stage.pitch, source=given[source], result=result)
        outputs.enqueue(made)

        def add_rows(_: object, terms: k.Tensor) -> None:
            entry = self.entry(target)
            params = k.DataCopyExtParams(1, columns * terms.dtype.itemsize)
            for row in k.range(rows, name="row"):
                index = given[positions].GetValue(row * apart)
                with k.when((index >= 0) & (index < entry[table.INDEXED_LENGTH])):
                    place = places[target][index * entry[table.INDEXED_STRIDE]]
                    k.DataCopyPad(place, terms[row * stage.pitch], params)

        outputs.drain(add_rows)
        inputs.free(loaded)
