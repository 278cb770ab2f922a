"""What the code of a task offers, and what its host code is given.

A further kind of step needs a function in `plans._TASKS` that describes it as tasks, and a class
in `kernel._CLASSES` for the type of those tasks' work.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from tilewright import kernel as k
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.views.table import Entry, entry_of
from tilewright.ascend.program.records import Part


class HostTask(NamedTuple):
    """In Tiling: a task that is not empty, once its axes are merged.

    Its record has `extents`, innermost first, `isReduced` for the marked ones, and `extentNum`.
    Axes of length 1 are gone. Other fields are added by assignment, and the kernel finds them all
    in `core.stage`. With `splitsSteps` set, cores that have no share run the task too, so that it
    may use SyncAll.
    """

    host: k.Host
    core: Core
    record: Any
    costs: Costs  # those of the task's code
    reserve: Callable[[k.Number], None]  # so many bytes of the workspace, at the member `slots`

    def entry(self, slot: int) -> Entry:
        return entry_of(self.core.members.tiling, self.record, slot)

    @property
    def windows(self) -> tuple[k.Array, k.Scalar]:
        """Its entries of the table, and their number."""
        whole = self.core.members.tiling.windows
        return Part(whole, self.record.firstWindow), self.record.windowNum


class TaskCode(Protocol):
    label: str  # for the names of its functions

    @property
    def routines(self) -> Sequence[Routine]: ...

    @property
    def costs(self) -> Costs: ...

    def describe(self, task: HostTask) -> None:
        """Host code that tells `tile` what else it must know of this work."""

    @staticmethod
    def tile(task: HostTask) -> k.Scalar:
        """Host code that all works of the class share. Gives the number of cores."""

    def add_buffers(self) -> None: ...

    def run(self) -> None:
        """Emit all of one core's work."""
