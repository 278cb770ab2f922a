"""The kernel class of a program with cases. It runs the tasks of the plan that the host chose.

Each task lays UB out anew. Cores wait for each other only before a task that depends on another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower.constants import BLOCK_BYTES, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.field_notes import explain_fields
from tilewright.ascend.lower.variants import camel
from tilewright.ascend.lower.views import host as host_code
from tilewright.ascend.lower.views import stages, table
from tilewright.ascend.lower.views.cases import Case
from tilewright.ascend.lower.views.code import TaskCode
from tilewright.ascend.lower.views.design import Design, Turn
from tilewright.ascend.lower.views.lines.long_scan import LongScanCode
from tilewright.ascend.lower.views.lines.row_sums import RowSumCode
from tilewright.ascend.lower.views.lines.scan import ScanCode
from tilewright.ascend.lower.views.lines.scan_tasks import LongScanWork, ScanWork
from tilewright.ascend.lower.views.lines.scatter import ScatterCode
from tilewright.ascend.lower.views.lines.scatter_tasks import (
    RowSumWork,
    ScatterWork,
    ShortScatterWork,
)
from tilewright.ascend.lower.views.lines.short_scatter import ShortScatterCode
from tilewright.ascend.lower.views.lines.sort import SortCode
from tilewright.ascend.lower.views.lines.sort_keys import SortWork
from tilewright.ascend.lower.views.work import temporary_name
from tilewright.ascend.lower.work import Operand, Work
from tilewright.ascend.program.flow import branch
from tilewright.ascend.program.records import Records
from tilewright.ir.results import dtypes_of

# For each type of work, what makes its code from the core, the work and a label.
_CLASSES: dict[type, Callable[[Core, Any, str], TaskCode]] = {
    Work: stages.code_for,
    ScanWork: ScanCode,
    LongScanWork: LongScanCode,
    SortWork: SortCode,
    ScatterWork: ScatterCode,
    ShortScatterWork: ShortScatterCode,
    RowSumWork: RowSumCode,
}


class ViewKernel(k.Kernel):
    design: Design
    _gets_barriers = True
    stage: Any  # a member, where there are several: the record in hand

    def __init__(self) -> None:
        design = self.design
        core = self.core = Core(self, design.works)  # type: ignore[arg-type]
        windows = [window for task in design.tasks for window in task.windows]
        narrowest = min([WORD_BYTES, *(each.dtype.itemsize for each in windows)])
        core.block_length = BLOCK_BYTES // narrowest
        core.loads_whole, core.staged_bytes = False, self.staged_bytes
        self.code = {
            work: _CLASSES[type(work)](core, work, f"Task{number}")
            for number, work in enumerate(design.works)
        }
        self.records = Records(self.tiling, design.record_count)

    def staged_bytes(self, operand: Operand) -> k.Number:
        return table.entry_of(self.tiling, self.core.stage, operand.slot)[table.ROOM]

    def InferShape(self, host: k.Host) -> None:
        host_code.infer_shapes(host, self.design)

    def Tiling(self, host: k.Host) -> None:
        host_code.HostTiling(host, self.design, self.core, self.code, self.records).emit()
        explain_fields()

    def Init(self, *tensors: k.Tensor) -> None:
        core, workspace = self.core, tensors[-1]
        self.pipe = k.TPipe()
        windows = [window for task in self.design.tasks for window in task.windows]
        used = {window.tensor for window in windows}
        names = (*self.inputs, *self.outputs)
        for number, name in enumerate(names):
            if number in used:
                setattr(self, f"{name}Gm", tensors[number])
        for dtype in dict.fromkeys(w.dtype for w in windows if (w.tensor or 0) >= len(names)):
            setattr(self, f"{temporary_name(dtype)}Gm", workspace.ReinterpretCast(dtype))
        if core.reduces:
            self.slots = workspace[self.tiling.slotStart].ReinterpretCast(k.float32)
        self.rows, self.columns = 1, 1
        if self.records.count > 1:
            self.stage = 0
            core.stage = self.records[self.stage]
        if self.code:
            core.count = core.stage.coreNum
            core.is_active = core.index < core.count

    def Process(self) -> None:
        sequences = self.design.sequences
        conditions = [self.tiling.plan == number for number in range(len(sequences) - 1)]
        for number, turns in enumerate(sequences):
            with branch(number, conditions):
                self.run_tasks(turns)

    def run_tasks(self, turns: Sequence[Turn]) -> None:
        for work, record, waits in turns:
            if waits and self.core.has_sync_all:
                self.WaitForCores()
            if self.records.count > 1:
                self.stage = record
            self.Run(self.code[work])

    def Run(self, code: TaskCode) -> None:
        """One task. It waits for its stores."""
        # A core with no share must still reach each SyncAll of a task whose cores merge totals.
        with k.when(self.core.stage.splitsSteps | self.core.is_active):
            code.add_buffers()
            code.run()
            k.PipeBarrier(k.Pipe.ALL)
            self.pipe.Reset()

    def WaitForCores(self) -> None:
        with k.when(k.GetBlockNum() > 1):
            k.SyncAll()


def kernel_for(cases: Sequence[Case]) -> type[k.Kernel]:
    planner = cases[0].planner
    graph, outputs = planner.graph, planner.outputs
    stored = (*planner.input_dtypes, *dtypes_of(planner.roots))
    members = {
        "__doc__": str(graph),
        "design": Design(cases),
        "inputs": graph.inputs,
        "outputs": outputs,
        "_in_place": {outputs[result]: graph.inputs[at] for result, at in graph.in_place.items()},
        "attributes": {attribute.name: attribute for attribute in graph.attributes},
        "dtypes": stored[:1],
        "fixed_dtypes": dict(zip((*graph.inputs, *outputs), stored, strict=True)),
    }
    return type(camel(graph.name), (ViewKernel,), members)
