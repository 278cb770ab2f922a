"""What the code of a stage offers, and which class has it for each kind of stage."""

from __future__ import annotations

from typing import Protocol

from tilewright.ascend.lower.buffers import Layout
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.map_stage import MapStage
from tilewright.ascend.lower.reduce_stage import ReduceStage
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.rows import Rows
from tilewright.ascend.lower.slice_stage import SliceStage
from tilewright.ascend.lower.work import SliceWork, Work
from tilewright.schedule.stages import Kind


class StageCode(Protocol):
    label: str  # for the names of its functions
    routines: list[Routine]
    layout: Layout

    @property
    def work(self) -> Work | SliceWork: ...

    @property
    def costs(self) -> Costs: ...

    def add_buffers(self) -> None: ...

    def run(self) -> None:
        """Emit all of one core's work."""


_CLASSES: dict[Kind, type[MapStage | ReduceStage]] = {Kind.MAP: MapStage, Kind.REDUCE: ReduceStage}


def code_for(core: Core, work: Work | SliceWork, variant: str, stage: str) -> StageCode:
    """`variant` and `stage` are labels. Variants share the functions that only move data."""
    if isinstance(work, SliceWork):
        return SliceStage(core, work, variant)
    if core.is_rowwise:
        walk = Rows(core, frozenset(each.slot for each in work.writes if each.per_group))
        return ReduceStage(core, work, variant + stage, stage, walk)
    return _CLASSES[work.kind](core, work, variant + stage, stage)
