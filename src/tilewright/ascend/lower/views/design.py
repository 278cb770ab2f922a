"""Everything about a program with cases that is settled before any code is emitted.

That is how much tiling data its plans need, which tasks share their code, and before which tasks
the cores must wait for each other.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tilewright.ascend.lower.views.cases import Case
from tilewright.ascend.lower.views.plans import Plan, Planner
from tilewright.ascend.lower.views.table import INNER, MAX_EXTENTS, WINDOW_WORDS
from tilewright.ascend.lower.views.work import Task, TaskWork
from tilewright.ascend.lower.work import Work
from tilewright.ascend.program.flow import MAX_ARRAY
from tilewright.errors import UnsupportedError
from tilewright.schedule.stages import Kind

_TILING_WORDS = 7 << 10  # the whole of the tiling data may take 64 KiB
_RECORD_WORDS = 3 * int(MAX_EXTENTS) + 32  # a task's three arrays, and at most so many numbers


class Turn(NamedTuple):
    """A task as the kernel sees it."""

    work: TaskWork
    record: int
    waits: bool  # whether all cores must have ended the tasks before it


@dataclass(frozen=True, eq=False)
class Design:
    cases: Sequence[Case]

    def __post_init__(self) -> None:
        words = self.table_words + self.record_count * _RECORD_WORDS
        if self.table_words > MAX_ARRAY or words > _TILING_WORDS:
            raise UnsupportedError(
                f"{self.planner.graph.name} takes {self.record_count} passes over memory, more "
                "than an AI Core kernel's tiling data can describe; split it into several operators"
            )
        if any(sum(n != 1 for n in task.shape) >= INNER for task in self.tasks):
            raise UnsupportedError(
                f"a value in {self.planner.graph.name} has more than {int(INNER) - 1} axes; "
                "merge some with reshape"
            )

    @property
    def planner(self) -> Planner:
        """Of the first case. All have the same names, dtypes and attributes."""
        return self.cases[0].planner

    @property
    def plans(self) -> Iterator[Plan]:
        return (plan for case in self.cases for plan in case.plans)

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for plan in self.plans for task in plan.tasks]

    @cached_property
    def works(self) -> list[TaskWork]:
        return list(dict.fromkeys(task.work for task in self.tasks))

    @cached_property
    def record_count(self) -> int:
        """Only one plan is tiled, so plans share the records and the table."""
        return max(1, *(len(records_of(plan)) for plan in self.plans))

    @cached_property
    def table_words(self) -> int:
        """With room at its end, since the kernel locates as many windows in every task."""
        used = max(sum(len(task.windows) for task in records_of(plan)[:-1]) for plan in self.plans)
        widest = max((len(task.windows) for task in self.tasks), default=1)
        return (used + widest) * int(WINDOW_WORDS)

    @cached_property
    def sequences(self) -> list[tuple[Turn, ...]]:
        """What the kernel can run. Plans for different ranks mostly share one."""
        return list(dict.fromkeys(map(self.sequence_of, self.plans)))

    def sequence_of(self, plan: Plan) -> tuple[Turn, ...]:
        """A task waits if it clashes with one since the last wait: over a tensor, or over the part
        of the workspace through which cores exchange totals."""
        records, same_memory = records_of(plan), self.planner.overwritten
        read: set[int | None] = set()
        written: set[int | None] = set()
        turns, has_exchanged = [], False
        for task in plan.tasks:
            reads, writes = (
                {same_memory.get(tensor, tensor) for tensor in each if tensor is not None}
                for each in (task.read, task.written)
            )
            # The parts of a result that maps and reductions write never overlap.
            is_stage = isinstance(task.work, Work)
            exchanges = not isinstance(task.work, Work) or task.work.kind is not Kind.MAP
            clashes = reads & written or writes & read or (writes & written and not is_stage)
            waits = bool(clashes) or (exchanges and has_exchanged)
            if waits:
                read, written, has_exchanged = set(), set(), False
            read |= reads | (set() if is_stage else writes)
            written |= writes
            has_exchanged |= exchanges
            turns.append(Turn(task.work, records.index(task), waits))
        return tuple(turns)


def records_of(plan: Plan) -> list[Task]:
    """Tasks that are equal are tiled once."""
    return list(dict.fromkeys(plan.tasks))
