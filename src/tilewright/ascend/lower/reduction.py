"""The reduction and reduce-then-broadcast patterns.

A core takes one group of tiles at a time through the formula's passes. If its part of the group
is a single tile, that tile is loaded once and stays in UB for all of them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tilewright import kernel as k
from tilewright.ascend.lower.elementwise import LEAST_PER_CORE
from tilewright.ascend.lower.floats import COUNT
from tilewright.ascend.lower.folds import PARTIALS_PER_TILE, Combine
from tilewright.ascend.lower.formula import Names
from tilewright.ascend.lower.passes import Pass, Schedule
from tilewright.ascend.lower.routine import LANES, Routine
from tilewright.ascend.lower.space import COLUMNS, LEAST_COLUMNS, ROWS
from tilewright.ascend.lower.totals import TotalsKernel
from tilewright.ascend.program.split import fastest_core_count

_PLAIN_STEPS = 16  # a longer sum is compensated after each batch of so many
_FOLD_CYCLES = 2  # per repeat, roughly, beyond the one that every step counts
_LIGHT_CYCLES = 6  # per repeat; two thirds of the cores can then keep up with GM
_ROW_CYCLES = 12  # for each row, however short


class Reduction(TotalsKernel):
    firstGroup: k.Number
    firstStep: k.Number

    def __init__(self) -> None:
        super().__init__()
        self.plans: list[tuple[Schedule, Schedule | None]] = []
        for variant in self.variants:
            fast, unsafe, safe = variant.forms
            label, outputs = variant.label, self.outputs
            retry = Schedule(f"{label}Scaled", outputs, safe, self.dtype) if unsafe else None
            self.plans.append((Schedule(label, outputs, fast, self.dtype, unsafe), retry))
        self.schedules = [schedule for plan in self.plans for schedule in plan if schedule]
        self.routines = [routine for schedule in self.schedules for routine in schedule.routines]
        self.tile_routines = [
            [each.routine for schedule in plan if schedule for each in schedule.tile_passes]
            for plan in self.plans
        ]

    @property
    def widens(self) -> bool:
        """If not, the passes read each tile where it was loaded."""
        return self.dtype != k.float32

    @property
    def reads_all(self) -> bool:
        """Whether every pass reads every input, so that any pass may load for the next."""
        passes = (each for schedule in self.schedules for each in schedule.tile_passes)
        return all(len(each.inputs) == len(self.used_inputs) for each in passes)

    @property
    def group_buffers(self) -> list[str]:
        totals = sorted(
            {total for s in self.schedules for total in s.totals.values()}, key=lambda t: t.number
        )
        names = [f"total{total.number}" for total in totals]
        names += [f"carry{total.number}" for total in totals if total.combine is Combine.SUM]
        names += [f"value{n}" for n in range(max(s.value_count for s in self.schedules))]
        return list(dict.fromkeys(names))

    @property
    def tile_outputs(self) -> set[str]:
        return {name for schedule in self.schedules for name in schedule.finish_tiles.outputs}

    @property
    def slot_count(self) -> int:
        """Workspace slots for one group. The fast and the safe form each have their own."""
        return 2 * max(len(schedule.totals) for schedule in self.schedules)

    # Host code.

    def Tiling(self, host: k.Host) -> None:
        self.choose_variant(
            host,
            cyclesPerRepeat=[
                1 + sum(p.routine.cycles_per_repeat + _FOLD_CYCLES for p in fast.tile_passes)
                for fast, _ in self.plans
            ],
            writesTiles=[bool(fast.finish_tiles.outputs) for fast, _ in self.plans],
        )
        kept, reduced = counts = self.lay_out_space(host)
        host.require(
            (reduced > 0) | ~self.chosen["writesTiles"],
            "on the AI Core, an empty reduction cannot be combined with other tensors",
        )
        tile_bits = self.scratch_bits + 32 * len(self.used_inputs) * self.widens
        tile_bits += 32 // PARTIALS_PER_TILE
        tile_bits += self.queue_bits([*self.used_inputs, *self.tile_outputs])
        short_scratch = self.scratch_counts[0] - self.chosen["scratchNum"]
        group_bits = 32 * (len(self.group_buffers) + short_scratch) + 1
        group_bits += self.queue_bits(set(self.outputs) - self.tile_outputs)
        wanted = self.choose_cores(host, kept * reduced, kept)
        usable = self.usable_bytes(host, more_masks=1)  # the carry's
        k.comment("Where loads take longer than arithmetic, a core's columns fill GM requests.")
        is_light = self.chosen["cyclesPerRepeat"] <= _LIGHT_CYCLES
        least = k.let("leastColumns", k.choose(is_light, 4 // self.size, 1) * LEAST_COLUMNS)
        cores = self.cut_rectangles(host, usable, (tile_bits, group_bits), counts, wanted, least)
        self.size_slots(cores)
        slot_bytes = 2 * self.slot_count * 4 * self.tiling.slotLength
        host.launch(cores, workspace_bytes=k.choose(self.tiling.splitsSteps, slot_bytes, 0))
        self.pass_uniforms(host, {COUNT: reduced})

    def choose_cores(self, host: k.Host, elements: k.Scalar, kept: k.Scalar) -> k.Scalar:
        rows = elements // k.max(self.tiling.extents[COLUMNS], 1)
        cycles = k.ceil_div(elements, LANES) * self.chosen["cyclesPerRepeat"] + rows * _ROW_CYCLES
        most = k.min(host.cores, k.ceil_div(k.max(elements, kept), LEAST_PER_CORE))
        return fastest_core_count(self.chip.timing, most, cycles, elements * self.size)

    # Kernel code.

    def Init(self, *tensors: k.Tensor) -> None:
        self.bind(tensors)
        tiling = self.tiling
        self.slots = tensors[-1].ReinterpretCast(k.float32)
        self.firstGroup, self.endGroup = self.share(tiling.groupNum)
        self.firstStep, self.endStep = 0, tiling.stepNum
        with k.when(tiling.splitsSteps):
            self.firstGroup, self.endGroup = 0, tiling.groupNum
            self.firstStep, self.endStep = self.share(tiling.stepNum)
        self.isResident = self.endStep - self.firstStep == 1
        self.isAhead = False  # whether the next pass's first tile is on its way
        tiles: dict[str, Callable[[], None]] = {}
        for name in self.used_inputs:
            add_queue = partial(self.add_queue, name, tiling.tileLength)
            add_wide = partial(self.add_buffer, f"{name}Tile", tiling.tileLength * 4)
            tiles[f"{name}Tile"] = add_wide if self.widens else add_queue
        for name in self.outputs:
            length = tiling.tileLength if name in self.tile_outputs else tiling.groupLength
            tiles[name] = partial(self.add_queue, name, length)
        self.add_tiles(tiles, short=tiling.groupLength)
        for name in self.used_inputs if self.widens else ():
            self.add_queue(name, tiling.tileLength)
        self.add_buffer("partials", tiling.tileLength * (4 // PARTIALS_PER_TILE))
        for name in self.group_buffers:
            self.add_buffer(name, tiling.groupLength * 4)
        self.add_buffer("carryMask", tiling.groupLength // 8)
        self.add_row_buffers()

    def process(self, variant: int) -> None:
        fast, safe = self.plans[variant]
        inputs = self.inputs_of(*self.variants[variant].forms.fast)
        for group in k.range(self.firstGroup, self.endGroup, name="group"):
            self.BeginGroup(inputs, group)
            self.reduce(fast, group, 0)
            if safe is None:
                self.finish(fast, group)
            else:
                k.comment("If a sum has left the safe range of float, redo the group, scaled.")
                self.Compute(fast.check, self.groupCount)
                self.FindLargest(self.buffer("value0"))
                with k.when(self.buffer("rowValues").GetValue(0) > 0):
                    self.reduce(safe, group, self.slot_count // 2)
                    self.finish(safe, group)
                with k.otherwise():
                    self.finish(fast, group)
            self.release(inputs, self.isResident)

    def reduce(self, schedule: Schedule, group: k.Scalar, first_slot: int) -> None:
        for current in schedule.passes:
            wanted = " and ".join(f"a {total.combine.name.lower()}" for total in current.totals)
            k.comment(f"One pass over the group's tiles, for {wanted}.")
            for combine, number in current.totals:
                k.Duplicate(self.buffer(f"total{number}"), combine.identity, self.groupCount)
            self.walk_steps(current, group)
            if self.can_merge:
                with k.when(self.tiling.splitsSteps):
                    if self.reads_all and current is not schedule.tile_passes[-1]:
                        self.LoadAhead(group)
                    for combine, number in current.totals:
                        # Groups take turns with two sets, as a core may still be reading the last.
                        slot = group % 2 * self.slot_count + (first_slot + number)
                        shared = self.slots[slot * self.tiling.slotLength]
                        self.Merge(combine, self.buffer(f"total{number}"), shared)

    def finish(self, schedule: Schedule, group: k.Scalar) -> None:
        k.comment("Write the group's results.")
        if schedule.group_outputs:
            with k.when(~self.isResident):
                self.Locate(group, self.firstStep)
            self.Compute(schedule.finish_groups, self.groupCount)
            self.CopyOutRows(Names(schedule.group_outputs), self.tiling.groupPitch)
        if schedule.finish_tiles.outputs:
            self.walk_steps(schedule.finish_tiles, group)

    def walk_steps(self, current: Pass, group: k.Scalar) -> None:
        if current.prepare.steps:
            self.Prepare(current.prepare)
        sums = [
            (f"total{number}", f"carry{number}")
            for combine, number in current.totals
            if combine is Combine.SUM
        ]
        if not sums:
            self.walk(current, group, self.firstStep, self.endStep)
            return
        batches = k.let("batches", k.ceil_div(self.endStep - self.firstStep, _PLAIN_STEPS))
        with k.when(batches > 1):
            for _, carry in sums:
                k.Duplicate(self.buffer(carry), 0.0, self.groupCount)
        for batch in k.range(batches, name="batch"):
            first = k.let("first", self.firstStep + batch * _PLAIN_STEPS)
            self.walk(current, group, first, k.min(first + _PLAIN_STEPS, self.endStep))
            with k.when(batches > 1):
                for names in sums:
                    self.Carry(*map(self.buffer, names))
        with k.when(batches > 1):
            for total, carry in sums:
                k.Add(self.buffer(total), self.buffer(total), self.buffer(carry), self.groupCount)

    def walk(self, current: Pass, group: k.Scalar, first: k.Number, end: k.Number) -> None:
        inputs = self.named(name for name in self.inputs if name in current.inputs)
        for step in k.range(first, end, name="step"):
            with k.when(~self.isResident):
                self.Locate(group, step)
                with k.when(~self.isAhead):
                    self.CopyInRows(inputs)
                self.isAhead = False
                self.Receive(inputs)
            self.Compute(current.routine, self.tile_length())
            self.release(inputs, ~self.isResident)
            if current.outputs:
                self.CopyOutRows(Names(current.outputs), self.tiling.pitch)

    def LoadAhead(self, group: k.Scalar) -> None:
        """Start on the next pass's first tile, so that it is there when the cores have merged."""
        with k.when(~self.isResident):
            self.Locate(group, self.firstStep)
            self.CopyInRows(self.named(self.used_inputs))
            self.isAhead = True

    def BeginGroup(self, inputs: Names, group: k.Scalar) -> None:
        """A resident tile is loaded a group ahead, so that the load overlaps the arithmetic."""
        with k.when(self.isResident):
            lead = self.buffer_count(self.used_inputs[0]) - 1
            start = k.choose(group == self.firstGroup, group, group + lead)
            for ahead in k.range(start, k.min(group + (lead + 1), self.endGroup), name="ahead"):
                self.Locate(ahead, self.firstStep)
                self.CopyInRows(inputs)
        self.Locate(group, self.firstStep)
        self.groupRows = k.choose(self.tiling.isReduced[ROWS], 1, self.rows)
        self.groupCount = k.align_up(self.groupRows * self.tiling.groupPitch, LANES)
        with k.when(self.isResident):
            self.Receive(inputs)

    def Receive(self, inputs: Names) -> None:
        """Make whole float32 rectangles of the loaded tiles."""
        for name in inputs.names:
            tile = self.queue(name).DeQue(self.dtype)
            if self.widens:
                loaded, tile = tile, self.buffer(f"{name}Tile")
                k.Cast(tile, loaded, k.RoundMode.CAST_NONE, self.tile_length())
                self.queue(name).FreeTensor(loaded)
            else:
                setattr(self, f"{name}Tile", tile)
            if len(self.used_inputs) > 1:
                self.Expand(tile, *self.strides(name))

    def release(self, inputs: Names, is_done: k.Scalar) -> None:
        if inputs.names and not self.widens:
            with k.when(is_done):
                for name in inputs.names:
                    self.queue(name).FreeTensor(getattr(self, f"{name}Tile"))

    def Prepare(self, routine: Routine) -> None:
        self.run(routine, {}, self.groupCount)

    def Compute(self, routine: Routine, length: k.Scalar) -> None:
        names = [name for name in self.outputs if name in routine.places]
        outputs = {name: self.queue(name).AllocTensor(self.dtype) for name in names}
        places = (f"{name}Tile" for name in self.used_inputs if not self.widens)
        held = {place: getattr(self, place) for place in places if place in routine.places}
        self.run(routine, outputs | held, length)
        for name, tile in outputs.items():
            self.queue(name).EnQue(tile)
