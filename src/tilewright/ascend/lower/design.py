"""Everything about one program that is settled before any code is emitted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tilewright.ascend.lower.constants import MAX_RANK
from tilewright.ascend.lower.plans import Plan, Planner
from tilewright.ascend.lower.variants import Variant, variants
from tilewright.ascend.lower.work import SliceWork, Space, Work
from tilewright.ascend.program.flow import MAX_ARRAY
from tilewright.ascend.program.program import LIST_LIMIT
from tilewright.call.formulas import result_names
from tilewright.errors import UnsupportedError
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import ALL_AXES, Axes, Node, Op, walk
from tilewright.ir.results import dtypes_of
from tilewright.schedule.stages import Kind
from tilewright.schedule.symbolic import InputShape, ShapeTable

_TILING_BYTES = 56 << 10  # for the records; the whole of the tiling data may take 64 KiB
_RECORD_WORDS = 15  # the fields of a record, other than its arrays of integers
_RUN_WORDS = 4  # more of them, if a stage may be cut as a flat run
_MEMBER_WORDS = 4  # for a list's member: its plan, and the scalars that depend on its shapes


class AttributeTensor(NamedTuple):
    """An attribute that callers pass as a tensor of one element, so only the kernel can read it."""

    name: str
    position: int  # among the program's inputs
    dtype: DType


@dataclass(frozen=True, eq=False)
class Design:
    graph: Graph
    planner: Planner
    plans: Mapping[Variant, list[Plan]]
    over_lists: bool
    one_shape: bool  # whether all inputs must have the shape of the first
    attribute_tensors: tuple[AttributeTensor, ...] = ()

    @staticmethod
    def of(
        graph: Graph, tensors: Sequence[TensorType], over_lists: bool, one_shape: bool
    ) -> Design:
        table = ShapeTable()
        inputs = {
            name: table.given(graph.inputs[0] if one_shape else name) for name in graph.inputs
        }
        # A result in place is an output of its own, which may be the input's memory.
        outputs = tuple(name + "_" * (name in inputs) for name in result_names(graph))
        in_place = {outputs[result]: graph.inputs[at] for result, at in graph.in_place.items()}
        planner = Planner(table, inputs, outputs, in_place)
        plans = {each: planner.plans(each, not over_lists) for each in variants(graph, tensors)}
        design = Design(graph, planner, plans, over_lists, one_shape)
        while not design.member_limit and any(map(_has_spare, plans.values())):
            # Serve the usual shapes at least, without the plans that are for the others.
            plans = {each: own[: len(own) - _has_spare(own)] for each, own in plans.items()}
            design = Design(graph, planner, plans, over_lists, one_shape)
        if not design.member_limit:
            raise UnsupportedError(
                f"{graph.name} has {design.record_count} stages that differ in their work or their "
                "shapes, more than an AI Core kernel's tiling data can describe; split it into "
                "several operators"
            )
        return design

    def read_by_kernel(self, nodes: Iterable[Node]) -> list[str]:
        """The attributes under `nodes` that callers pass as tensors."""
        names = {each.name for each in self.attribute_tensors}
        under = walk(nodes) if names else []
        return [node.value for node in under if node.op is Op.ATTRIBUTE and node.value in names]

    @cached_property
    def kernel_chooses(self) -> bool:
        """Whether the kernel picks its variant, so that the host must tile for all of them."""
        conditions = [variant.condition for variant in self.plans]
        return len(conditions) > 1 and bool(self.read_by_kernel(conditions))

    @property
    def result_dtypes(self) -> tuple[DType, ...]:
        first, *others = (dtypes_of(variant.roots) for variant in self.plans)
        if any(each != first for each in others):
            raise UnsupportedError(
                f"the results of {self.graph.name} change their dtype with a switch, which one AI "
                "Core kernel cannot do; end each arm in lang.cast to one dtype"
            )
        return first

    @property
    def every_plan(self) -> Iterator[Plan]:
        return (plan for plans in self.plans.values() for plan in plans)

    @cached_property
    def works(self) -> list[Work | SliceWork]:
        return list(dict.fromkeys(each.work for plan in self.every_plan for each in plan.records))

    @cached_property
    def spaces(self) -> list[Space]:
        return [record.space for plan in self.every_plan for record in plan.records]

    @cached_property
    def record_count(self) -> int:
        """For one call, or one member of a list. Only one plan is tiled, so plans share them."""
        return max(len(plan.records) for plan in self.every_plan)

    @cached_property
    def temporary_count(self) -> int:
        return max(len(plan.temporaries) for plan in self.every_plan)

    @cached_property
    def is_flat(self) -> bool:
        """Whether every call is one map over tensors of one shape."""
        if self.record_count > 1 or any(len(plans) > 1 for plans in self.plans.values()):
            return False
        return all(space.kind is Kind.MAP and len(space.slots) == 1 for space in self.spaces)

    @cached_property
    def reduces_last_axis_only(self) -> bool:
        axes = (node.value for space in self.spaces for _, node in space.reductions)
        return all(isinstance(x, Axes) and x.dims == (-1,) and not x.complement for x in axes)

    @cached_property
    def is_rowwise(self) -> bool:
        """Whether every call is one stage that reduces the last axis of tensors of one shape."""
        if self.over_lists or self.record_count > 1 or not self.reduces_last_axis_only:
            return False
        if any(len(plans) > 1 for plans in self.plans.values()):
            return False
        first, *others = {space.widest for space in self.spaces}
        origin = first[0].origin
        if others or len(first) > 1 or not isinstance(origin, InputShape) or origin.within:
            return False
        return all(
            space.kind is Kind.REDUCE and not space.computed and not space.in_place
            for space in self.spaces
        ) and all(operand.is_whole for work in self.works for operand in work.reads)

    @property
    def tiles_each_member(self) -> bool:
        return self.over_lists and not self.is_flat

    @cached_property
    def most_extents(self) -> int:
        """Where one shape is reduced whole, its axes merge into one extent. Tiles ask for two."""
        for space in self.spaces:
            is_whole = space.reductions and all(a.value == ALL_AXES for _, a in space.reductions)
            if not is_whole or len(space.slots) > 2 or space.slots[:1] != space.widest:
                return MAX_RANK
        return 2

    @cached_property
    def member_limit(self) -> int:
        """How many members of a list the tiling data has room for. 0 if not even one call fits."""
        if self.is_flat:
            return LIST_LIMIT
        arrays = 2 + max(len(space.slots) for space in self.spaces)
        fields = _RECORD_WORDS + _RUN_WORDS * any(each.kind is Kind.MAP for each in self.spaces)
        words = self.record_count * (arrays * int(self.most_extents) + fields)
        words += self.temporary_count + _MEMBER_WORDS * self.over_lists
        longest = max(self.record_count * int(self.most_extents), self.temporary_count)
        return min(
            LIST_LIMIT if self.over_lists else 1, _TILING_BYTES // (8 * words), MAX_ARRAY // longest
        )


def _has_spare(plans: Sequence[Plan]) -> bool:
    """Whether a plan in stages is left without the last."""
    return sum(plan.records[0].space.kind is not None for plan in plans) > 1
