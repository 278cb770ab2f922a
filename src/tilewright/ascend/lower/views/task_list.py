"""Collects the tasks of a step that adds fused steps of its own, over temporaries of its own."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.ascend.lower.views import fused
from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.work import Task
from tilewright.ir.dtypes import DType
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import Node, Op, intern
from tilewright.schedule.steps import Fused
from tilewright.schedule.windows import Window


class TaskList:
    def __init__(self, setting: Setting, windows: Sequence[Window] = ()) -> None:
        """The `windows` keep their numbers, for the nodes that name them already."""
        self.setting, self._windows = setting, list(windows)
        self.tasks: list[Task] = []

    def number(self, window: Window) -> int:
        if window not in self._windows:
            self._windows.append(window)
        return self._windows.index(window)

    def leaf(self, window: Window) -> Node:
        return intern(Op.INPUT, value=self.number(window), dtype=window.dtype)

    def allocate(self, dtype: DType, shape: Shape, order: Sequence[int]) -> Window:
        """A dense temporary, with its axes in that order in memory."""
        whole = self.setting.allocate(dtype, tuple(shape[axis] for axis in order))
        return whole.permuted([order.index(axis) for axis in range(len(shape))])

    def add_fused(self, step: Fused) -> None:
        self.tasks += fused.tasks_of(step, self.setting._replace(windows=self._windows))
