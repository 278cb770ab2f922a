"""A scatter along a short axis, whose lines lie side by side in memory.

A tile has a line in each column. Each row of the updates is compared with each row of the target,
in the order of the axis. No index is ever used as an address.
"""

from __future__ import annotations

from tilewright import kernel as k
from tilewright.ascend.lower.constants import LANES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.code import HostTask
from tilewright.ascend.lower.views.lines import base
from tilewright.ascend.lower.views.lines.scatter_tasks import ScatterWork
from tilewright.ascend.lower.views.lines.tiles import copy_words
from tilewright.ascend.lower.views.lines.updating import TARGET, Updating
from tilewright.ascend.program import flow
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

# Updates whose rows are this long come one row at a time, so each is applied while the next loads.
_LONG_ROW = constant("LONG_UPDATE_ROW", 512, "elements that outweigh the start of an instruction")


class ShortScatterCode(Updating):
    def __init__(self, core: Core, work: ScatterWork, label: str) -> None:
        super().__init__(core, work, label)
        self.arrange(self.buffers(), depth=2)

    @property
    def costs(self) -> Costs:
        return self.costs_of(2 * self.merge.routine.cycles_per_repeat)

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        record = task.record
        outer, room = base.choose_dense_lines(task), base.size_tile(task, LANES)
        record.resultLength = task.entry(TARGET)[table.INDEXED_LENGTH]
        pairs = k.let("pairs", k.max(record.axisLength, 1) * record.resultLength)
        cores = base.useful_cores(task, outer * k.max(record.lineNum, LANES) * pairs)
        longer = k.max(k.max(record.axisLength, record.resultLength), 1)
        widest = k.max(k.align_down(room // longer, LANES), LANES)
        record.pitch = base.lines_per_tile(task, outer, cores, widest, LANES)
        record.tileRows = room // record.pitch
        record.updateRows = k.choose(record.pitch >= _LONG_ROW, 1, record.tileRows)
        record.groupNum = outer * k.ceil_div(record.lineNum, record.pitch)
        return k.choose(pairs > 0, k.min(cores, record.groupNum), 0)

    def run(self) -> None:
        stage = self.core.stage
        for group in k.range(*self.core.share(stage.groupNum), name="group"):
            for first in flow.steps(0, stage.resultLength, stage.tileRows, "row"):
                self.UpdateRows(group, first)

    @kernel_function
    def UpdateRows(self, group: k.Scalar, first: k.Scalar) -> None:
        stage, (source, positions, target) = self.core.stage, self.work.reads
        places, columns = self.lines_of(group, stage.pitch)
        rows = k.let("rows", k.min(stage.tileRows, stage.resultLength - first))
        stride = self.entry(target)[table.INDEXED_STRIDE]
        self.take(target, places[target][first * stride], (rows, columns, stride, stage.pitch))
        for start in flow.steps(0, stage.axisLength, stage.updateRows, "update"):
            updates = k.let("updates", k.min(stage.updateRows, stage.axisLength - start))
            for each in source, positions:
                apart = self.along_axis(each)
                self.take(each, places[each][start * apart], (updates, columns, apart, stage.pitch))
            self._apply(first, rows, updates)
        (result,) = self.work.writes
        stride = self.entry(result)[table.INDEXED_STRIDE]
        self.give(places[result][first * stride], (rows, columns, stride, stage.pitch))

    def _apply(self, first: k.Scalar, rows: k.Scalar, updates: k.Scalar) -> None:
        """Merge each row of the updates in hand into each row of the target."""
        pitch, indices = self.core.stage.pitch, self.layout.get("found")
        k.Cast(indices, self.words("wanted"), k.RoundMode.CAST_NONE, updates * pitch)
        for row in k.range(rows, name="row"):
            k.Duplicate(self.layout.get("wanted"), first + row, pitch)
            for update in k.range(updates, name="update"):
                tiles = self.named("held", "held", row * pitch)
                tiles |= self.named("others", "others", update * pitch)
                # The merge ends in one Select for each word, so a single word is merged in place.
                in_place = {"merged": tiles["held"]} if "held" in tiles else {}
                self.compute(self.merge, pitch, found=indices[update * pitch], **tiles, **in_place)
                for held, merged in () if in_place else self.pairs("held", "merged"):
                    copy_words(held[row * pitch], merged, pitch)
