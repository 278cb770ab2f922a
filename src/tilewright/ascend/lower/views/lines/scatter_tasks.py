"""A scatter as tasks. Sums of whole rows use atomics; all others sort their updates."""

from __future__ import annotations

from typing import NamedTuple

from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.lines.passes import Passes
from tilewright.ascend.lower.views.work import Task
from tilewright.ascend.lower.work import Operand
from tilewright.ir import sizes
from tilewright.ir.dtypes import float32, int32
from tilewright.ir.movement_shapes import with_size
from tilewright.schedule.steps import Scatter
from tilewright.schedule.windows import Window

# Sorted updates are searched once for each tile of their line. Past these lengths, of the target's
# lines and of the source's, a copy for each update is quicker.
_LONG_TARGET, _LONG_SOURCE = 1 << 15, 1 << 11


class ScatterWork(NamedTuple):
    combine: str | None
    reads: tuple[Operand, Operand, Operand]  # the source, the positions and the target
    writes: tuple[Operand]

    @property
    def has_atomics(self) -> bool:
        return self.combine == "sum" and self.writes[0].dtype in (float32, int32)


class RowSumWork(NamedTuple):
    reads: tuple[Operand, Operand]  # the source and the positions
    writes: tuple[Operand]


def tasks_of(step: Scatter, setting: Setting) -> list[Task]:
    axis, passes = step.axis, Passes(setting, step.axis)
    source, positions, target = (setting.windows[number] for number in step.windows)
    for other, length in enumerate(source.shape):
        target = target if other == axis else target.narrowed(other, 0, length)
    if step.combine != "sum" or target.dtype not in (float32, int32):
        _add_sorted(passes, step.combine, source, positions, target)
    elif axis != (last := len(source.shape) - 1) and positions.strides[last] == 0:
        _add_rows(passes, passes.readable(source, last), positions, target)
    else:
        length = source.shape[axis]
        is_long = sizes.less(_LONG_TARGET, target.shape[axis]) * sizes.less(_LONG_SOURCE, length)
        # Host code gives all the updates to one of the two tasks.
        copied, ordered = sizes.select(is_long, length, 0), sizes.select(is_long, 0, length)
        if ordered != 0:
            parts = (each.narrowed(axis, 0, ordered) for each in (source, positions))
            _add_sorted(passes, step.combine, *parts, target=target)  # type: ignore[misc]
        if copied != 0:
            shape = with_size(source.shape, axis, copied)
            _add_rows(passes, source._replace(shape=shape), positions, target)
    return passes.tasks


def _add_rows(passes: Passes, source: Window, positions: Window, target: Window) -> None:
    operands = passes.setting.operands()
    reads = operands.read(source), operands.read(positions)
    work = RowSumWork(reads, (operands.written(passes.indexed(target, source.shape)),))
    passes.add(work, source.shape, operands)


def _add_sorted(
    passes: Passes, combine: str | None, source: Window, positions: Window, target: Window
) -> None:
    axis, operands = passes.axis, passes.setting.operands()
    terms, indices = passes.writable(source, axis), passes.writable(positions, axis, int32)
    passes.copy([(source, terms), (positions, indices)])
    lines = passes.readable(target, axis)
    indexed = passes.indexed(lines, source.shape)
    reads = operands.read(terms), operands.read(indices), operands.read(indexed)
    passes.add(ScatterWork(combine, reads, (operands.written(indexed),)), source.shape, operands)
    passes.copy([(lines, target)])
