"""The maps that go before and after a scan, a sort or a scatter, and the list of all its tasks."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright.ascend.lower.primitives import primitives
from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.lines.words import converted
from tilewright.ascend.lower.views.task_list import TaskList
from tilewright.ascend.lower.views.work import Operands, Task, TaskWork
from tilewright.ir.dtypes import DType
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import Op, intern
from tilewright.ir.symbols import Symbol, node_of
from tilewright.ir.term import Term
from tilewright.schedule.steps import Fused
from tilewright.schedule.windows import Indexed, Window


class Passes(TaskList):
    """Collects the tasks of one step along `axis`."""

    def __init__(self, setting: Setting, axis: int) -> None:
        super().__init__(setting)
        self.axis = axis

    def add(self, work: TaskWork, shape: Shape, operands: Operands) -> None:
        marks = with_size((0,) * len(shape), self.axis, 1)
        self.tasks.append(Task(work, shape, marks, tuple(operands.windows)))

    def temporary(self, dtype: DType, shape: Shape, innermost: int) -> Window:
        """Dense, with the step's axis outermost, unless that is the `innermost` one."""
        others = [axis for axis in range(len(shape)) if axis != self.axis]
        order = [*others, self.axis] if innermost == self.axis else [self.axis, *others]
        return self.allocate(dtype, shape, order)

    def readable(self, window: Window, innermost: int) -> Window:
        """The window, or a copy, whose neighbours along that axis are neighbours in memory."""
        copy = self.writable(window, innermost)
        self.copy([(window, copy)])
        return copy

    def writable(self, window: Window, innermost: int, dtype: DType | None = None) -> Window:
        """Likewise, for a result. A stand-in may have another dtype, and is to be copied back."""
        if window.strides[innermost] == 1:
            return window
        return self.temporary(dtype or window.dtype, window.shape, innermost)

    def copy(self, pairs: Sequence[tuple[Window, Window]]) -> None:
        """From the first of each pair to the second, unless they are the same."""
        self.store([(self.load(source), target) for source, target in pairs if source != target])

    def load(self, window: Window) -> Term:
        return Symbol(self.leaf(window))

    def take(self, window: Window, positions: Window) -> Term:
        """The elements of each line at these positions."""
        lines = node_of(self.load(self.indexed(window, positions.shape)))
        return Symbol(intern(Op.TAKE, (lines, node_of(self.load(positions)))))

    def indexed(self, window: Window, shape: Shape) -> Window:
        """The first element of each line, with the line's own length and stride in `indexed`."""
        line = Indexed(window.shape[self.axis], window.strides[self.axis])
        strides = with_size(window.strides, self.axis, 0)
        return window._replace(shape=shape, strides=strides, indexed=line)

    def store(self, values: Sequence[tuple[Term, Window]]) -> None:
        if not values:
            return
        roots = primitives([node_of(converted(value, window.dtype)) for value, window in values])
        step = Fused({self.number(w): root for (_, w), root in zip(values, roots, strict=True)})
        self.add_fused(step)
