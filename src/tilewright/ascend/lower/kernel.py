"""The kernel classes of formulas. They put the parts together, and run the stages in their order.

A program with one stage lays out UB in Init, as a hand-written kernel does. With several, each
stage lays UB out anew, and the cores wait for each other between one and the next.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count, product
from string import ascii_uppercase
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower import foreach
from tilewright.ascend.lower.attribute_tensors import branches, read_attribute
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.design import Design
from tilewright.ascend.lower.field_notes import explain_fields
from tilewright.ascend.lower.host_calls import check_attributes, infer_shapes
from tilewright.ascend.lower.host_tiling import HostTiling
from tilewright.ascend.lower.map_stage import MapStage
from tilewright.ascend.lower.plans import Plan
from tilewright.ascend.lower.stage_kinds import StageCode, code_for
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.lower.work import SliceWork, Work
from tilewright.ascend.program.flow import branch
from tilewright.ascend.program.records import Records
from tilewright.schedule.stages import Kind


class FormulaKernel(k.Kernel):
    design: Design
    _gets_barriers = True
    # Members, where there are several: the list's member and the stage's record in hand, and this
    # core's place among those of that stage.
    member: Any
    stage: Any
    coreIndex: Any

    def __init__(self) -> None:
        design = self.design
        self.core = Core(self, design.works)
        self.core.may_reduce_rows = not design.reduces_last_axis_only
        self.core.is_rowwise = design.is_rowwise
        self.code = _stage_code(self.core, design)
        # A flat run through a list is one stage, however many members it has.
        members = design.member_limit if design.tiles_each_member else 1
        self.calls = Records(self.tiling, members)
        self.records = Records(self.tiling, members * design.record_count)

    # Host code.

    def InferShape(self, host: k.Host) -> None:
        check_attributes(host, self.design)
        if not self.design.over_lists:
            infer_shapes(host, self.design)
        elif not self.design.is_flat:
            for member in k.range(host.length(self.design.graph.inputs[0]), name="member"):
                infer_shapes(host, self.design, member)

    def Tiling(self, host: k.Host) -> None:
        design = self.design
        tiling = HostTiling(host, design, self.core, self.code, self.calls, self.records)
        if design.over_lists:
            self.tiling.tensorNum = host.length(self.design.graph.inputs[0])
            limit = design.member_limit
            host.require(self.tiling.tensorNum <= limit, f"pass at most {limit} tensors")
        if design.is_rowwise:
            tiling.rowwise()
        elif not design.is_flat:
            tiling.staged(self.tiling.tensorNum if design.over_lists else None)
        elif design.over_lists:
            tiling.flat(*foreach.measure_run(host, self.core, design.graph.inputs))
        else:
            tiling.flat(host.shape(self.outputs[0]).size)
        explain_fields()

    # Kernel code.

    def Init(self, *tensors: k.Tensor) -> None:
        design, core = self.design, self.core
        self.pipe = k.TPipe()
        for name, tensor in zip((*self.inputs, *self.outputs), tensors, strict=False):
            if name in self._attribute_inputs:
                read_attribute(core, self._attribute_inputs[name], tensor)
            elif name in self.used_tensors():
                setattr(self, f"{name}{'List' if design.over_lists else 'Gm'}", tensor)
        if any(space.kind is Kind.REDUCE for space in design.spaces) and core.has_sync_all:
            self.slots = tensors[-1].ReinterpretCast(k.float32)
        if design.temporary_count:
            self.temporaries = tensors[-1][self.tiling.tempStart]
        if self.design.tiles_each_member:
            self.member, self.coreIndex = 0, 0
            core.call, core.index = self.calls[self.member], self.coreIndex
        if self.records.count > 1:
            self.stage = 0
            core.stage = self.records[self.stage]
            core.count = core.stage.coreNum
            core.is_active = core.index < core.count
        if self.has_one_layout():
            next(iter(self.code.values())).add_buffers()

    def Process(self) -> None:
        variants = list(self.design.plans)
        if len(variants) == 1:
            self.run_variant(variants[0])
            return
        if self.design.kernel_chooses:
            variants, conditions = branches(self.core, self.design)
        else:
            conditions = [self.tiling.variant == number for number in range(len(variants))]
        for number, variant in enumerate(variants):
            with branch(number, conditions):
                self.ProcessFor(variant)

    def ProcessFor(self, variant: Variant) -> None:
        self.run_variant(variant)

    def used_tensors(self) -> list[str]:
        used = {each.tensor for work in self.design.works for each in work.reads + work.writes}
        return [name for name in (*self.inputs, *self.outputs) if name in used]

    def has_one_layout(self) -> bool:
        return self.records.count == 1 and len({code.layout for code in self.code.values()}) == 1

    def run_variant(self, variant: Variant) -> None:
        plans = self.design.plans[variant]
        if not self.design.tiles_each_member:
            self.run_plans(plans)
            return
        for member in k.range(self.tiling.tensorNum, name="member"):
            self.member = member
            self.bind_member(member)
            self.run_plans(plans)

    def bind_member(self, member: k.Scalar) -> None:
        for name in self.used_tensors():
            setattr(self, f"{name}Gm", getattr(self, f"{name}List")[member])

    def run_plans(self, plans: Sequence[Plan]) -> None:
        conditions = [self.core.call.plan == number for number in range(len(plans) - 1)]
        for number, plan in enumerate(plans):
            with branch(number, conditions):
                if self.records.count == 1:
                    self.run_alone(self.code[plan.records[0].work])
                else:
                    self.run_stages(plan)

    def run_alone(self, stage: StageCode) -> None:
        if not self.has_one_layout():
            stage.add_buffers()
        if self.design.over_lists and self.design.is_flat:
            assert isinstance(stage, MapStage)
            foreach.walk_run(self.core, stage, self.bind_member)
        else:
            stage.run()

    def run_stages(self, plan: Plan) -> None:
        core, is_list = self.core, self.design.tiles_each_member
        for at, (record, temporaries) in enumerate(plan.steps):
            if at:
                self.wait_for_cores()
            first = self.member * self.design.record_count if is_list else 0
            self.Run(self.code[plan.records[record].work], first + record, **dict(temporaries))
        if is_list and core.has_sync_all:
            k.comment("The next member may use the workspace only once this one is done with it.")
            with k.when(len(plan.steps) > 1 or core.stage.splitsSteps):
                self.wait_for_cores()

    def Run(self, code: StageCode, record: k.Number, **temporaries: k.Number) -> None:
        """One stage, given its record and its temporaries by number. It waits for its stores."""
        core, work = self.core, code.work
        self.stage = record
        for operand in work.reads + work.writes:
            if operand.name in temporaries:
                start = self.temporaries[core.call.tempOffsets[temporaries[operand.name]]]
                setattr(self, f"{operand.name}Gm", start.ReinterpretCast(operand.dtype))
        if self.design.tiles_each_member:
            cores = k.GetBlockNum()
            self.coreIndex = (k.GetBlockIdx() + cores - core.stage.firstCore % cores) % cores
        # A core with no share must still reach each SyncAll of a stage whose cores merge totals.
        with k.when(core.stage.splitsSteps | core.is_active):
            code.add_buffers()
            code.run()
            k.PipeBarrier(k.Pipe.ALL)
            self.pipe.Reset()

    def wait_for_cores(self) -> None:
        if self.core.has_sync_all:
            self.WaitForCores()

    def WaitForCores(self) -> None:
        with k.when(k.GetBlockNum() > 1):
            k.SyncAll()


def _stage_code(core: Core, design: Design) -> dict[Work | SliceWork, StageCode]:
    """Where a variant has several stages, they are called StageA, StageB and so on."""
    code: dict[Work | SliceWork, StageCode] = {}
    for variant, plans in design.plans.items():
        works = dict.fromkeys(record.work for plan in plans for record in plan.records)
        letters = ("".join(each) for n in count(1) for each in product(ascii_uppercase, repeat=n))
        for work in works:
            if work not in code:
                is_named = len(works) > 1 and isinstance(work, Work)
                stage = f"Stage{next(letters)}" if is_named else ""
                code[work] = code_for(core, work, variant.label, stage)
    return code
