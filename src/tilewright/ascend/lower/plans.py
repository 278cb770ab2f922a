"""The plans of one variant of a formula: the ways in which the schedule can cut it into stages.

A program serves every call, so it holds each plan that some call may need, and host code takes the
first that suits the shapes in hand:

1. slices, if there are several stages and they can all run on a part of the tensors in UB;
2. stages fused as if no gradient had to be summed back to an input;
3. the same, with sums back to every input but the first;
4. stages that are right for any shapes.

The list ends at the first plan that needs no check. For most formulas that is the only one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilewright.ascend.lower.describe import Describer
from tilewright.ascend.lower.tensors import Tensors
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.lower.work import SliceWork, Space, Work
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op, walk
from tilewright.schedule.in_place import delay_overwrites
from tilewright.schedule.stages import cut_by
from tilewright.schedule.symbolic import (
    HopefulRules,
    InputShape,
    ProvenRules,
    ShapeTable,
    SymbolicShape,
)
from tilewright.schedule.symbolic_fitting import Fitted, Unsummed, fit


class Record(NamedTuple):
    """Stages that do the same work on the same shapes are tiled once, in one record."""

    work: Work | SliceWork
    space: Space


class Step(NamedTuple):
    record: int
    temporaries: tuple[tuple[str, int], ...] = ()  # for each such operand's name, its number


class Temporary(NamedTuple):
    shape: SymbolicShape
    dtype: DType


class Geometry(NamedTuple):
    """All that host code needs of a plan to check it and lay it out."""

    assumptions: tuple[Unsummed, ...]
    spaces: tuple[Space, ...]
    temporaries: tuple[Temporary, ...]


@dataclass(frozen=True)
class Plan:
    records: tuple[Record, ...]
    steps: tuple[Step, ...]
    temporaries: tuple[Temporary, ...] = ()  # in the workspace
    assumptions: tuple[Unsummed, ...] = ()

    @property
    def is_proven(self) -> bool:
        return not self.assumptions and all(record.space.is_proven for record in self.records)

    @property
    def geometry(self) -> Geometry:
        spaces = tuple(record.space for record in self.records)
        return Geometry(self.assumptions, spaces, self.temporaries)


@dataclass(frozen=True)
class Planner:
    table: ShapeTable
    inputs: Mapping[str, SymbolicShape]
    outputs: Sequence[str]
    in_place: Mapping[str, str]  # an output, and the input whose memory it takes

    def result_shapes(self, variant: Variant) -> tuple[SymbolicShape, ...]:
        shapes = self.table.infer(variant.roots, self.inputs)
        return tuple(shapes[root] for root in variant.roots)

    def plans(self, variant: Variant, offers_slices: bool) -> list[Plan]:
        unsummed = self._fit(variant, lambda shape: bool(_inputs_in(shape)))
        plans = [self._cut(variant, unsummed, HopefulRules(self.table))]
        if unsummed.assumptions:
            first = self._first_input(variant)
            fitted = self._fit(variant, lambda shape: first in _inputs_in(shape))
            if fitted != unsummed:
                plans.append(self._cut(variant, fitted, HopefulRules(self.table)))
        if not plans[-1].is_proven:
            fitted = self._fit(variant, lambda shape: False)
            proven = self._cut(variant, fitted, ProvenRules(self.table))
            # A plan that takes no fewer stages than the proven one is not worth its code.
            plans = [
                plan for plan in plans if len(plan.steps) < len(proven.steps) or plan.assumptions
            ]
            plans.append(proven)
        if offers_slices and len(plans[0].steps) > 1:
            describer = Describer(self.table, variant, self._tensors(unsummed))
            if sliced := describer.slices(unsummed.roots):
                record = Record(sliced.work, sliced.space)
                plans.insert(0, Plan((record,), (Step(0),), (), unsummed.assumptions))
        return plans

    def _fit(self, variant: Variant, needs_no_sum: Callable[[SymbolicShape], bool]) -> Fitted:
        return fit(self.table, variant.roots, self.inputs, needs_no_sum)

    def _first_input(self, variant: Variant) -> SymbolicShape:
        """The shape of the first input that is not the gradient of a result."""
        fits = (n for n in walk(variant.roots) if n.op is Op.FIT and n.value is not None)
        incoming = {n.value for n in walk(fit.args[0] for fit in fits) if n.op is Op.INPUT}
        others = (shape for name, shape in self.inputs.items() if name not in incoming)
        return next(others, next(iter(self.inputs.values())))

    def _tensors(self, fitted: Fitted) -> Tensors:
        return Tensors(fitted.sources, list(self.inputs), self.outputs, self.in_place)

    def _cut(self, variant: Variant, fitted: Fitted, rules: ProvenRules) -> Plan:
        tensors = self._tensors(fitted)
        describer = Describer(self.table, variant, tensors)
        stages = cut_by(rules, fitted.roots, [source.shape for source in fitted.sources])
        records: dict[Record, int] = {}
        temporaries: dict[int, Temporary] = {}
        steps = []
        for stage in delay_overwrites(stages, tensors.overwrites):
            for write in stage.writes:
                if write.tensor >= tensors.first_temporary:
                    assert write.root.dtype is not None
                    number = write.tensor - tensors.first_temporary
                    temporaries[number] = Temporary(write.shape, write.root.dtype)
            work, space, bound = describer.stage(stage)
            steps.append(Step(records.setdefault(Record(work, space), len(records)), bound))
        in_order = tuple(temporaries[number] for number in range(len(temporaries)))
        return Plan(tuple(records), tuple(steps), in_order, fitted.assumptions)


def _inputs_in(shape: SymbolicShape) -> list[SymbolicShape]:
    return [atom for atom in shape.atoms if isinstance(atom.origin, InputShape)]
