"""A reducing stage: reductions over one set of axes, and the elementwise work around them.

A core takes one group of tiles at a time through the stage's sweeps. If its part of the group is a
single tile, that tile is *resident*: it is loaded once and stays in UB for all of them. If groups
are few and long, the cores share out each one's tiles instead, and merge their totals.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower import body
from tilewright.ascend.lower.buffers import Buffer, Layout, Queue, buffer, queues_for
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.folds import PARTIALS, Folds
from tilewright.ascend.lower.held_inputs import HeldInputs, wide_buffer
from tilewright.ascend.lower.phases import PLAIN_STEPS, Phases, Slots
from tilewright.ascend.lower.rectangles import Rectangles
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.sweeps import Sweep, Sweeps, Total, widened
from tilewright.ascend.lower.totals import Totals
from tilewright.ascend.lower.variants import camel
from tilewright.ascend.lower.work import Operand, Work
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.flow import steps

_FOLD_CYCLES = 2  # per repeat, roughly, beyond the one that every step counts
_LIGHT_CYCLES = 6  # per repeat; two thirds of the cores can then keep up with GM
_ROW_CYCLES = 12  # for each row, however short
_SMALL_REQUEST = 128  # bytes


class _Reducing(NamedTuple):
    """A sweep that makes totals, with what is done around it."""

    sweep: Sweep
    phases: Phases
    slots: Slots
    ahead: HeldInputs | None  # what to load for the next sweep

    @property
    def label(self) -> str:
        return self.phases.label


class ReduceStage:
    def __init__(
        self,
        core: Core,
        work: Work,
        label: str,
        part_label: str = "",
        walk: Rectangles | None = None,
    ) -> None:
        self.core, self.work, self.label, self._part_label = core, work, label, part_label
        self._walk, self._totals = walk or Rectangles(core), Totals(core)
        fast, guard, safe = work.forms
        self._fast = Sweeps(label, work, fast, guard)
        self._safe = Sweeps(f"{label}Scaled", work, safe) if guard else None
        self._forms = [form for form in (self._fast, self._safe) if form]
        tile_routines = [sweep.routine for form in self._forms for sweep in form.every_sweep]
        group_routines = [routine for form in self._forms for routine in form.group_routines]
        self.routines = tile_routines + group_routines
        self.layout = self._arrange(tile_routines, group_routines)
        self._all_inputs = self._inputs(work.reads)
        self._body = _Body(self._all_inputs)

    def _arrange(self, tile_routines: list[Routine], group_routines: list[Routine]) -> Layout:
        inputs, outputs = queues_for(self.work.reads, False), queues_for(self.work.writes, True)
        tiles: dict[Hashable, Buffer | Queue] = {}
        tiles.update((each, queue) for queue in inputs + outputs for each in queue.operands)
        tiles.update((each, wide_buffer(each)) for each in widened(self.work))
        totals = [total for form in self._forms for total in form.totals.values()]
        names = [total.buffer for total in totals] + [
            total.carry for total in totals if total.carry
        ]
        names += [f"value{n}" for n in range(max(form.value_count for form in self._forms))]
        rest: list[Buffer | Queue] = [queue for queue in inputs if queue not in tiles.values()]
        rest.append(PARTIALS)
        rest += [Buffer(name, 32, per_group=True) for name in dict.fromkeys(names)]
        rest.append(Buffer("carryMask", 1, per_group=True))
        return body.arrange(self.core, tiles, rest, tile_routines, group_routines)

    def _inputs(self, operands: Sequence[Operand]) -> HeldInputs:
        label = self._part_label
        if len(operands) < len(self.work.reads):
            label += "".join(camel(each.name) for each in operands[:3]) or "Nothing"
        transfer = self.layout.transfer(operands, label)
        return HeldInputs(transfer, tuple(widened(self.work)), self.layout, self._walk, label)

    @property
    def _total_count(self) -> int:
        """The fast and the safe form each have their own slots in the workspace."""
        return sum(len(form.totals) for form in self._forms)

    @property
    def costs(self) -> Costs:
        sweeps = self._fast.every_sweep
        cycles = 1 + sum(sweep.routine.cycles_per_repeat + _FOLD_CYCLES for sweep in sweeps)
        size = next((operand.dtype.itemsize for operand in self.work.reads), 4)
        return Costs(
            isMap=False,
            tileBits=self.layout.bits(per_group=False),
            spareBytes=self.layout.spare_bytes,
            cyclesPerRepeat=cycles,
            loadBytes=size,
            groupBits=self.layout.bits(per_group=True),
            cyclesPerRow=_ROW_CYCLES,
            # Where loads take longer than arithmetic, a core's columns fill GM requests.
            leastColumns=_SMALL_REQUEST // (min(size, 4) if cycles <= _LIGHT_CYCLES else 4),
            totalNum=self._total_count,
            hasAtomics=all(total.combine.atomic for total in self._fast.totals.values()),
        )

    def add_buffers(self) -> None:
        self.layout.lay_out()
        combines = (total.combine for form in self._forms for total in form.totals.values())
        # Stages with one layout are laid out by the first of them, for all.
        halves = len(self.core.works) > 1 or not all(each.across for each in combines)
        Folds(self.core).add_buffers(with_blocks=halves)

    def run(self) -> None:
        members = self.core.members
        _Steps(self.core).ShareOut()
        for group in k.range(members.firstGroup, members.endGroup, name="group"):
            self.BeginGroup(group)
            self._reduce(self._fast, group, 0)
            if self._safe is None:
                self._finish(self._fast, group)
            else:
                k.comment("If a sum has left the safe range of float, redo the group, scaled.")
                self._body.Prepare(self._fast.check)
                self._totals.FindLargest(self.layout.get("value0"))
                with k.when(buffer(self.core, "rowValues").GetValue(0) > 0):
                    self._reduce(self._safe, group, len(self._fast.totals))
                    self._finish(self._safe, group)
                with k.otherwise():
                    self._finish(self._fast, group)
            self._all_inputs.release(members.isResident)

    @kernel_function
    def BeginGroup(self, group: k.Scalar) -> None:
        """A resident tile is loaded a group ahead, so that the load overlaps the arithmetic."""
        members, transfer = self.core.members, self._all_inputs.transfer
        with k.when(members.isResident):
            lead = min((int(queue.depth) for queue in transfer.queues), default=1) - 1
            start = k.choose(group == members.firstGroup, group, group + lead)
            for ahead in k.range(start, k.min(group + (lead + 1), members.endGroup), name="ahead"):
                self._walk.Locate(ahead, members.firstStep)
                self._walk.CopyInRows(transfer)
        self._walk.Locate(group, members.firstStep)
        self._totals.measure_group()
        with k.when(members.isResident):
            self._all_inputs.Receive()

    def _reduce(self, form: Sweeps, group: k.Scalar, first_slot: int) -> None:
        for sweep in form.reducing:
            phases = Phases(self.layout, sweep.totals, self._repeats_sweeps)
            ahead = self._can_load_ahead and sweep is not form.every_sweep[-1]
            slots = Slots(first_slot, self._total_count)
            reducing = _Reducing(sweep, phases, slots, self._all_inputs if ahead else None)
            if not phases.are_functions:
                self.Find(reducing, group)
                continue
            names = (total.combine.name.lower().removeprefix("int_") for total in sweep.totals)
            k.comment(f"One sweep over the group's tiles, for a {' and a '.join(names)}.")
            self._run_sweep(reducing, group)

    @kernel_function
    def Find(self, reducing: _Reducing, group: k.Scalar) -> None:
        """Reduce this core's tiles of the group, and complete the totals."""
        self._run_sweep(reducing, group)

    def _run_sweep(self, reducing: _Reducing, group: k.Scalar) -> None:
        sweep, phases, slots, ahead = reducing
        phases.begin()
        self._sweep(sweep, group, phases)
        phases.end(group, slots, ahead)

    @property
    def _repeats_sweeps(self) -> bool:
        """Whether the kernel has so many that what they share is worth functions of its own."""
        return self._safe is not None or len(self.core.works) > 1

    @property
    def _can_load_ahead(self) -> bool:
        """Whether every sweep reads every input, so that any may load for the next."""
        sweeps = (sweep for form in self._forms for sweep in form.every_sweep)
        return all(sweep.inputs == self.work.reads for sweep in sweeps)

    def _finish(self, form: Sweeps, group: k.Scalar) -> None:
        k.comment("Write the group's results.")
        members = self.core.members
        if form.group_outputs:
            with k.when(self.core.is_active):
                with k.when(~members.isResident):
                    self._walk.Locate(group, members.firstStep)
                self._body.Compute(form.finish_groups, self._totals.group_count)
                outputs = self.layout.transfer(form.group_outputs, f"{self._part_label}Groups")
                self._walk.CopyOutRows(outputs, self.core.stage.groupPitch)
        if form.finish_tiles.outputs:
            self._sweep(form.finish_tiles, group)

    def _sweep(self, sweep: Sweep, group: k.Scalar, phases: Phases | None = None) -> None:
        """Over this core's tiles of the group. Long sums go in batches, and are compensated."""
        members = self.core.members
        if sweep.prepare.steps:
            self._body.Prepare(sweep.prepare)
        if phases is None or not phases.sums:
            self._steps(sweep, group, members.firstStep, members.endStep)
            return
        for first in steps(members.firstStep, members.endStep, PLAIN_STEPS, "first"):
            self._steps(sweep, group, first, k.min(first + PLAIN_STEPS, members.endStep))
            phases.end_batch()

    def _steps(self, sweep: Sweep, group: k.Scalar, first: k.Number, end: k.Number) -> None:
        members, inputs = self.core.members, self._inputs(sweep.inputs)
        for step in k.range(first, end, name="step"):
            inputs.NextTile(group, step)
            self._body.Compute(sweep.routine, self._walk.tile_length())
            inputs.release(~members.isResident)
            if sweep.outputs:
                outputs = self.layout.transfer(sweep.outputs, self._part_label)
                self._walk.CopyOutRows(outputs, self.core.stage.pitch)


@dataclass(frozen=True)
class _Steps:
    core: Core

    @kernel_function
    def ShareOut(self) -> None:
        """Find this core's groups, and its steps within each."""
        core, members, tiling = self.core, self.core.members, self.core.stage
        splits = tiling.splitsSteps & core.has_sync_all
        first, end = core.share(k.let("total", k.choose(splits, tiling.stepNum, tiling.groupNum)))
        end = k.let("end", end)
        members.firstGroup = k.choose(splits, 0, first)
        members.endGroup = k.choose(splits, tiling.groupNum, end)
        members.firstStep = k.choose(splits, first, 0)
        members.endStep = k.choose(splits, end, tiling.stepNum)
        members.isResident = members.endStep - members.firstStep == 1
        if core.has_sync_all:
            members.isAhead = False  # whether the next sweep's first tile is on its way


class _Body:
    """Runs a stage's routines, and carries out their steps that are no single instruction."""

    def __init__(self, inputs: HeldInputs) -> None:
        self._inputs, self._layout = inputs, inputs.layout
        self._totals = Totals(inputs.layout.core)
        self.Spread, self.Apply = self._totals.Spread, self._totals.apply

    def __getattr__(self, action: str) -> Any:
        """Any other step is the walk's."""
        return getattr(self._inputs.walk, action)

    @kernel_function
    def Prepare(self, routine: Routine) -> None:
        body.run(routine, self._layout, {}, self._totals.group_count)

    @kernel_function
    def Compute(self, routine: Routine, length: k.Scalar) -> None:
        operands = [place for place in routine.places if isinstance(place, Operand)]
        reads = [each for each in operands if each in self._inputs.transfer.operands]
        outputs = self._layout.transfer([each for each in operands if each not in reads])
        buffers = outputs.allocate()
        tiles = self._inputs.tiles(reads) | outputs.all_tiles(buffers)
        body.run(routine, self._layout, dict(tiles.items()), length, self)
        outputs.enqueue(buffers)

    def fold(self, spare: k.Tensor, tile: k.Tensor, total: Total) -> None:
        values = self._layout.get(total.buffer, total.combine.dtype)
        self._totals.fold(total.combine, values, tile, spare, total.slot)
