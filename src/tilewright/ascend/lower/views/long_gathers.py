"""A gather across the rows of a tall tensor, turned into one along lines that are dense.

A tile gathers from all that its indices can select, which must be in UB. Along an outer axis that
is a block of every row, and with a few thousand rows it no longer fits. One line alone still does.
So such calls get a plan that transposes the tensor and the indices into the workspace and gathers
there. The step then reads the picked elements as it would any other transposed window.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.ascend.lower.views import fused
from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.task_list import TaskList
from tilewright.ascend.lower.views.work import Task
from tilewright.ir import sizes
from tilewright.ir.dtypes import int32
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import convert, substitute
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing
from tilewright.schedule.steps import Fused
from tilewright.schedule.windows import Indexed, Window

# By the bytes of an element, the lengths of the gathered axis that this plan serves: too long for
# a block of each row to fit the smallest UB beside a useful tile, but not too long for one line.
_LENGTHS = {1: (1536, 49152), 2: (4096, 73728), 4: (4096, 36864), 8: (2048, 18432)}
# To copy one element alone takes about as long as to transpose this many.
_TRANSPOSED_PER_COPY = 12
_MOST_GATHERS = 2  # of one step; each adds three tasks to the kernel and its tiling data


class _Gather(NamedTuple):
    node: Node  # a TAKE
    window: Window  # the first element of each line, in the shape of the result
    line: Indexed
    across: list[int]  # the axes that lead from line to line
    along: list[int]  # the axes of the picks from one line

    @property
    def is_worth_turning(self) -> Size:
        shortest, longest = _LENGTHS[self.window.dtype.itemsize]
        picks = sizes.product([self.window.shape[axis] for axis in self.along])
        conditions = (
            sizes.less(shortest, self.line.extent),
            sizes.at_most(self.line.extent, longest),
            sizes.at_most(self.line.extent, picks * _TRANSPOSED_PER_COPY),
            sizes.less(1, self.line.stride),
        )
        return sizes.product(conditions)


def tasks_of(step: Fused, setting: Setting) -> Iterator[Task]:
    """The tasks of any fused step. Those of its long gathers, if it has some, come first."""
    gathers = list(_gathers_across_rows(step, setting.windows))
    if not 0 < len(gathers) <= _MOST_GATHERS:
        yield from fused.tasks_of(step, setting)
        return
    work, picked = TaskList(setting, setting.windows), {}
    for gather in gathers:
        if setting.assumes("long gathers", gather.is_worth_turning):
            picked[gather.node] = _turned(work, gather)
    roots = substitute(list(step.roots.values()), picked)
    work.add_fused(Fused(dict(zip(step.roots, roots, strict=True))))
    yield from work.tasks


def _gathers_across_rows(step: Fused, windows: Sequence[Window]) -> Iterator[_Gather]:
    """Those with an index for each element of a row. With one for a whole row, it is copied."""
    for node in walk(step.roots.values()):
        if node.op is not Op.TAKE:
            continue
        shape = fused.shape_of(node, windows)
        window = windows[node.args[0].value].expanded(shape, Sizing())
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        across = [axis for axis in axes if window.strides[axis] != 0]
        along = [axis for axis in axes if axis not in across]
        assert window.indexed is not None
        if not across or not along or window.indexed.stride == 1:
            continue
        if fused.shape_of(node.args[1], windows) == shape:
            yield _Gather(node, window, window.indexed, across, along)


def _turned(work: TaskList, gather: _Gather) -> Node:
    """Adds the three tasks, and gives a plain load with the gather's value."""

    def stored(value: Node, window: Window) -> Node:
        work.add_fused(Fused({work.number(window): value}))
        return work.leaf(window)

    window, line, across = gather.window, gather.line, gather.across
    source = window._replace(
        shape=(*(window.shape[axis] for axis in across), line.extent),
        strides=(*(window.strides[axis] for axis in across), line.stride),
        indexed=None,
    )
    lines = work.setting.allocate(window.dtype, source.shape)
    stored(work.leaf(source), lines)

    order = [*across, *(axis for axis in range(len(window.shape)) if axis not in across)]
    positions = convert(gather.node.args[1], int32)
    positions = stored(positions, work.allocate(int32, window.shape, order))

    strides = dict(zip(across, lines.strides, strict=False))
    starts = lines._replace(
        shape=window.shape,
        strides=tuple(strides.get(axis, 0) for axis in range(len(window.shape))),
        indexed=Indexed(line.extent, 1),
    )
    taken = intern(Op.TAKE, (work.leaf(starts), positions))
    return stored(taken, work.allocate(window.dtype, window.shape, order))
