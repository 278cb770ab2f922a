"""What a sweep does to its totals besides folding tiles into them: before, between and after."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.buffers import Layout
from tilewright.ascend.lower.held_inputs import HeldInputs
from tilewright.ascend.lower.sweeps import Total
from tilewright.ascend.lower.totals import SLOT_SETS, Carry, Totals
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

PLAIN_STEPS = constant("PLAIN_STEPS", 16, "a longer sum is compensated after each such batch")


class Slots(NamedTuple):
    """A form's place among the totals that have a slot in the workspace."""

    first: int
    total: int


@dataclass(frozen=True)
class Phases:
    layout: Layout
    totals: tuple[Total, ...]
    are_functions: bool  # or else their code stands in the caller

    @property
    def label(self) -> str:
        return "".join(total.combine.label for total in self.totals[:2])

    @property
    def sums(self) -> list[tuple[str, str]]:
        """The buffers of each compensated total, and of its carry."""
        return [(total.buffer, total.carry) for total in self.totals if total.carry]

    def begin(self) -> None:
        self._emit(Phases.Begin)

    def end_batch(self) -> None:
        self._emit(Phases.Compensate)

    def end(self, group: k.Scalar, slots: Slots, ahead: HeldInputs | None) -> None:
        """With `ahead`, the next sweep's first tile is loaded while the cores merge."""
        if self.sums or self.layout.core.has_sync_all:
            self._emit(Phases.End, group, *slots, ahead)

    def _emit(self, phase: Any, *args: Any) -> None:
        (phase if self.are_functions else phase.__wrapped__)(self, *args)

    def _is_long(self) -> k.Scalar:
        members = self.layout.core.members
        is_long: k.Scalar = members.endStep - members.firstStep > PLAIN_STEPS
        return is_long

    @kernel_function
    def Begin(self) -> None:
        get, count = self.layout.get, Totals(self.layout.core).group_count
        for total in self.totals:
            k.Duplicate(get(total.buffer, total.combine.dtype), total.combine.identity, count)
        carries = [get(carry) for _, carry in self.sums]
        with k.when(self._is_long()):
            for carry in carries:
                k.Duplicate(carry, 0.0, count)

    @kernel_function
    def Compensate(self) -> None:
        get, count = self.layout.get, Totals(self.layout.core).group_count
        with k.when(self._is_long()):
            for total, carry in self.sums:
                Carry(get(total), get(carry), get("scratch0"), get("carryMask", k.uint8), count)

    @kernel_function
    def End(
        self, group: k.Scalar, firstSlot: k.Number, totalNum: k.Number, ahead: HeldInputs | None
    ) -> None:
        """Make each total that of the whole group, over all cores."""
        core, get, totals = self.layout.core, self.layout.get, Totals(self.layout.core)
        with k.when(self._is_long()):
            for name, carry in self.sums:
                k.Add(get(name), get(name), get(carry), totals.group_count)
        if not core.has_sync_all:
            return
        with k.when(core.stage.splitsSteps):
            if ahead:
                ahead.LoadAhead(group)
            per_set = totalNum if self.are_functions else k.var("totalNum", totalNum)
            for total in self.totals:
                slot = group % SLOT_SETS * per_set + (firstSlot + total.number)
                dtype = total.combine.dtype
                shared = core.members.slots[slot * core.stage.slotLength].ReinterpretCast(dtype)
                totals.merge(
                    total.combine, get(total.buffer, dtype), shared, get("scratch0", dtype)
                )
