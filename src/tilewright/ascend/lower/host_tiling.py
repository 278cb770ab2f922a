"""The Tiling function of a generated kernel.

Two kinds of formula need little: a map over tensors of one shape is a flat run, and a reduction of
their last axis is a matrix. For any other, and for each member of a list, it takes the first plan
that suits the shapes, and merges the axes of each of that plan's stages into extents. One loop then
shares out and tiles all the stages.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower import extents, rectangle_tiling, rows, slice_tiling
from tilewright.ascend.lower.attribute_tensors import host_parts
from tilewright.ascend.lower.constants import COLUMNS, REQUEST_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs, declare_hardware, worst_of
from tilewright.ascend.lower.design import Design
from tilewright.ascend.lower.extents import strides_of
from tilewright.ascend.lower.host_calls import (
    choose_costs,
    choose_variant,
    each_group,
    pass_uniforms,
)
from tilewright.ascend.lower.host_shapes import HostShapes, any_of
from tilewright.ascend.lower.plans import Geometry
from tilewright.ascend.lower.runs import Runs
from tilewright.ascend.lower.stage_kinds import StageCode
from tilewright.ascend.lower.totals import size_exchange
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.lower.work import AxisSet, SliceWork, Space, Work
from tilewright.ascend.program.flow import Var, branch, section
from tilewright.ascend.program.records import Records
from tilewright.ascend.program.scalars import as_scalar
from tilewright.ir.nodes import Node, walk
from tilewright.schedule.stages import Kind
from tilewright.schedule.symbolic import InputShape
from tilewright.schedule.symbolic_fitting import Count

_CUT_TILES = "CutTiles", "Size the tiles, and share them out among the cores."


class HostTiling:
    """`calls` has a record for each member of a list, and `stages` one for each of its stages."""

    def __init__(
        self,
        host: k.Host,
        design: Design,
        core: Core,
        code: Mapping[Work | SliceWork, StageCode],
        calls: Records,
        stages: Records,
    ) -> None:
        self._host, self._design, self._core, self._code = host, design, core, code
        self._calls, self._stages = calls, stages
        self._kinds = {space.kind for space in design.spaces}
        if not core.has_sync_all and any(len(plan.steps) > 1 for plan in design.every_plan):
            host.cores = as_scalar(1)  # cores could not wait for each other between stages
        core.hardware = declare_hardware(host, core.chip.timing)
        # If the kernel chooses, the variants have one geometry and the first stands for all.
        variants = list(design.plans)[: 1 if design.kernel_chooses else None]
        self._chosen = choose_variant(host, calls.tiling, variants)

    def flat(self, elements: k.Scalar, pieces: k.Number = 0) -> None:
        """For a design that `is_flat`."""
        host, tiling = self._host, self._calls.tiling
        costs = choose_costs(self._stage_costs(tiling, 0))
        host.launch(Runs(self._core).cut(host, tiling, costs, elements, pieces))
        pass_uniforms(host, self._core, tiling, self._uniforms(list(self._design.plans)), {})

    def rowwise(self) -> None:
        """For a design that `is_rowwise`."""
        host, core, tiling = self._host, self._core, self._calls.tiling
        space = self._design.spaces[0]
        given = space.widest[0].origin
        assert isinstance(given, InputShape)
        rows.view_as_matrix(tiling, host.shape(given.name))
        costs = choose_costs(self._stage_costs(tiling, 0), in_function=True)
        cores = k.var("blockDim", 0)
        with section(*_CUT_TILES):
            cores.set(k.max(1, rows.cut(host, core, tiling, costs)))
        workspace: k.Number = 0
        if core.has_sync_all:
            workspace = k.let(
                "exchangeBytes", size_exchange(tiling, cores, costs, may_reduce_rows=False)
            )
        nodes = self._uniforms(list(self._design.plans))
        counts, shapes = {}, HostShapes(host)
        for node in _counts(nodes):
            counts[node] = k.var("groupSize", k.choose(tiling.reducesColumns, tiling.columnNum, 1))
            if AxisSet(*node.value) not in space.reductions:  # as in the gradient of another mean
                shapes.count(node.value, counts[node])
        pass_uniforms(host, core, tiling, nodes, counts)
        host.launch(cores, workspace_bytes=workspace)

    def staged(self, members: k.Scalar | None) -> None:
        """For any other. `members` is the length of the lists, if it takes lists."""
        host, design, tiling = self._host, self._design, self._calls.tiling
        rectangle_tiling.declare(self._stages, self._core.slots, design.most_extents)
        if design.temporary_count:
            tiling.tempStart = 0
            self._calls.add_array("tempOffsets", design.temporary_count)
        if axis_sets := [len(space.reductions) for space in design.spaces if space.kind is None]:
            self._calls.add_array("reducesColumns", max(axis_sets), False)
            self._calls.add_array("reducesRows", max(axis_sets), False)
        self._cores = k.var("blockDim", 0)
        self._exchange_bytes, self._temp_bytes = k.var("exchangeBytes", 0), k.var("tempBytes", 0)
        for member in [0] if members is None else k.range(members, name="member"):
            self._tile_call(member)

        workspace: k.Number = self._exchange_bytes if Kind.REDUCE in self._kinds else 0
        if design.temporary_count:
            tiling.tempStart = k.align_up(self._exchange_bytes, REQUEST_BYTES)
            workspace = tiling.tempStart + self._temp_bytes
        host.launch(k.max(1, k.min(self._cores, host.cores)), workspace_bytes=workspace)

    def _tile_call(self, member: k.Number) -> None:
        host, design, call = self._host, self._design, self._calls[member]
        nodes = self._uniforms(list(design.plans))
        counts = {node: k.var("groupSize", 0) for node in _counts(nodes)}
        stage_count = k.var("stageNum", 1)
        geometries = {
            v: tuple(plan.geometry for plan in plans) for v, plans in design.plans.items()
        }
        with section("FindExtents", "Work out what each stage loops over."):
            for geometry, variants in each_group(host, geometries):
                shapes = HostShapes(host, member)
                for node in _counts(self._uniforms(variants)):
                    shapes.count(node.value, counts[node])
                self._choose_plan(shapes, geometry, variants, member, stage_count)
        if design.record_count == 1:
            self._tile_stage(call, self._stages[member], 0)
        else:
            for stage in k.range(stage_count, name="stage"):
                self._tile_stage(call, self._stages[member * design.record_count + stage], stage)
        pass_uniforms(host, self._core, call, nodes, counts)

    def _choose_plan(
        self,
        shapes: HostShapes,
        plans: Sequence[Geometry],
        variants: Sequence[Variant],
        member: k.Number,
        stage_count: Var,
    ) -> None:
        call, conditions, sliced = self._calls[member], [], None
        for number, plan in enumerate(plans[:-1]):
            k.comment(f"Whether plan {number} suits these shapes.")
            conditions.append(holds := k.var("suits", True))
            shapes.check_assumptions(plan.assumptions, holds)
            for space in plan.spaces:
                if space.kind is None:
                    own = (variant for variant in variants if variant in self._chosen)
                    costs = choose_costs((self._chosen[v], self._costs(v, number, 0)) for v in own)
                    sliced = (
                        costs,
                        slice_tiling.find(shapes, self._host, self._core, space, costs, holds),
                    )
                else:
                    shapes.check_space(space, holds)
        for number, plan in enumerate(plans):
            with branch(number, conditions):
                if len(plans) > 1:
                    call.plan = number
                first = member * self._design.record_count
                if sliced and plan.spaces[0].kind is None:
                    stage_count.set(0)
                    tiling = self._stages[first]
                    self._note_cores(
                        tiling, slice_tiling.cut(self._host, self._core, tiling, call, *sliced)
                    )
                    continue
                stage_count.set(len(plan.spaces))
                inner = shapes.nested()
                if plan is plans[-1]:
                    inner.require(plan.assumptions, plan.spaces)
                for at, space in enumerate(plan.spaces):
                    self._lay_out(inner, space, self._stages[first + at])
                self._place_temporaries(inner, plan, call)

    def _lay_out(self, shapes: HostShapes, space: Space, tiling: Any) -> None:
        k.comment("Line the shapes up from their last axis, and merge the axes into extents.")
        slots = zip(self._core.slots, space.slots, strict=False)
        tensors = {slot: shapes.of(shape).sizes for slot, shape in slots}
        sizes, reduced = shapes.sizes_of(space), shapes.reduced_axes_of(space)
        pairs = zip(self._core.slots, space.slots, strict=False)
        whole = [slot for slot, shape in pairs if (shape,) == space.widest]
        extents.merge_axes(tiling, sizes, reduced, tensors, whole)
        if space.kind is Kind.MAP:
            lacks = any_of(strides_of(tiling, slot)[COLUMNS] == 0 for slot in tensors)
            tiling.broadcasts = (tiling.extentNum > 1) | ((tiling.extentNum == 1) & lacks)

    def _place_temporaries(self, shapes: HostShapes, plan: Geometry, call: Any) -> None:
        if not plan.temporaries:
            return
        k.comment("Stages hand values on through the workspace.")
        elements = {shape: shapes.elements(shape) for shape in dict(plan.temporaries)}
        end = k.var("end", 0)
        for number, (shape, dtype) in enumerate(plan.temporaries):
            call.tempOffsets[number] = end
            end.set(end + k.align_up(elements[shape] * dtype.itemsize, REQUEST_BYTES))
        self._temp_bytes.set(k.max(self._temp_bytes, end))

    def _tile_stage(self, call: Any, tiling: Any, stage: k.Number) -> None:
        costs = choose_costs(self._stage_costs(call, stage), in_function=True)
        with section(*_CUT_TILES):
            self._cut_tiles(tiling, costs)

    def _cut_tiles(self, tiling: Any, costs: Costs) -> None:
        host, core = self._host, self._core
        counts = kept, _ = extents.count_elements(tiling)

        def in_rectangles() -> None:
            cores = k.let("stageCores", rectangle_tiling.cut(host, core, tiling, costs, counts))
            if Kind.REDUCE in self._kinds and core.has_sync_all:
                needed = size_exchange(tiling, cores, costs)
                is_alone = self._stages.count == 1
                self._exchange_bytes.set(
                    needed if is_alone else k.max(self._exchange_bytes, needed)
                )
            self._note_cores(tiling, cores)

        # A call with no element to write is never tiled, so an only stage has some.
        with k.when(self._stages.count == 1 or kept > 0):
            if Kind.MAP not in self._kinds:
                in_rectangles()
                return
            k.comment("Tensors of one shape are cut as a flat run, broadcast ones in rectangles.")
            with k.when(~tiling.broadcasts & (costs.isMap if Kind.REDUCE in self._kinds else True)):
                self._note_cores(tiling, Runs(core).cut(host, tiling, costs, kept))
            with k.otherwise():
                in_rectangles()

    def _note_cores(self, tiling: Any, cores: k.Scalar) -> None:
        """The launch has as many as any stage takes. A list's members take the cores in turn."""
        if self._stages.count == 1:
            self._cores.set(cores)
            return
        tiling.coreNum = cores
        if self._design.over_lists:
            tiling.firstCore = self._cores
            self._cores.set(self._cores + cores)
        else:
            self._cores.set(k.max(self._cores, cores))

    def _stage_costs(self, call: Any, stage: k.Number) -> list[tuple[k.Scalar, Costs]]:
        """Each stage's costs, with the condition that it is the one in hand."""
        options = []
        for variant in self._chosen:
            plans = self._design.plans[variant]
            for number, plan in enumerate(plans):
                chosen = as_scalar(self._chosen[variant]) & (len(plans) == 1 or call.plan == number)
                for at, (work, _) in enumerate(plan.records):
                    if isinstance(work, Work):
                        is_at = len(plan.records) == 1 or stage == at
                        options.append((chosen & is_at, self._costs(variant, number, at)))
        return options

    def _costs(self, variant: Variant, plan: int, record: int) -> Costs:
        design = self._design
        served = design.plans if design.kernel_chooses else [variant]
        works = (design.plans[each][plan].records[record].work for each in served)
        costs = worst_of([self._code[work].costs for work in works])
        return costs if Kind.REDUCE in self._kinds else costs._replace(isMap=False)  # never asked

    def _uniforms(self, variants: Sequence[Variant]) -> list[Node]:
        plans = (plan for variant in variants for plan in self._design.plans[variant])
        works = dict.fromkeys(record.work for plan in plans for record in plan.records)
        routines = (routine for work in works for routine in self._code[work].routines)
        nodes = [node for routine in routines for node in routine.uniforms]
        if self._design.kernel_chooses:
            nodes += [variant.condition for variant in variants]
        return host_parts(self._design, nodes)


def _counts(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in walk(nodes) if isinstance(node.value, Count)]
