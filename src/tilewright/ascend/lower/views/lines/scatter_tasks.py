"""A scatter as tasks. Sums of whole rows use atomics, and short lines compare each update with
each element. All others sort their updates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tilewright.ascend.lower.views import fused
from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.lines.passes import Passes
from tilewright.ascend.lower.views.work import Task
from tilewright.ascend.lower.work import Operand
from tilewright.ir import sizes
from tilewright.ir.dtypes import float32, int32
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.nodes import Op
from tilewright.ir.sizes import Size
from tilewright.schedule.steps import Fused, Scan, Scatter, Sort, Step
from tilewright.schedule.windows import Window

# Sorted updates are searched once for each tile of their line. Past these lengths, of the target's
# lines and of the source's, a copy for each update is quicker.
_LONG_TARGET, _LONG_SOURCE = 1 << 15, 1 << 11
# Up to these lengths, and with so many lines side by side, comparing all pairs is quicker.
_SHORT_TARGET, _SHORT_SOURCE, _MANY_LINES = 48, 32, 16


@dataclass(frozen=True)
class ScatterWork:
    combine: str | None
    reads: tuple[Operand, Operand, Operand]  # the source, the positions and the target
    writes: tuple[Operand]

    @property
    def has_atomics(self) -> bool:
        return self.combine == "sum" and self.writes[0].dtype in (float32, int32)


class ShortScatterWork(ScatterWork):
    """Its lines lie side by side."""


class RowSumWork(NamedTuple):
    reads: tuple[Operand, Operand]  # the source and the positions
    writes: tuple[Operand]


class FilledScatter(NamedTuple):
    """A scatter with the step before it, if all that does is to copy a window to its target."""

    fill: Fused | None
    scatter: Scatter


def with_fills(steps: Sequence[Step]) -> list[Fused | Scan | Sort | FilledScatter]:
    """The steps, with each scatter joined to the copy that fills its target."""
    joined: list[Fused | Scan | Sort | FilledScatter] = []
    for step in steps:
        if not isinstance(step, Scatter):
            joined.append(step)
            continue
        before = joined[-1] if joined else None
        if isinstance(before, Fused) and _only_copies(before, step.target):
            joined[-1] = FilledScatter(before, step)
        else:
            joined.append(FilledScatter(None, step))
    return joined


def _only_copies(step: Fused, target: int) -> bool:
    return [*step.roots] == [target] and step.roots[target].op is Op.INPUT


def tasks_of(filled: FilledScatter, setting: Setting) -> list[Task]:
    fill, step = filled
    axis, passes = step.axis, Passes(setting, step.axis)
    source, positions, whole = (setting.windows[number] for number in step.windows)
    target = whole._replace(shape=with_size(source.shape, axis, whole.shape[axis]))
    last, length, updates = len(source.shape) - 1, target.shape[axis], source.shape[axis]
    has_atomics = step.combine == "sum" and target.dtype in (float32, int32)
    adds_rows = has_atomics and axis != last and positions.strides[last] == 0
    is_long = sizes.less(_LONG_TARGET, length) * sizes.less(_LONG_SOURCE, updates)

    # A short scatter makes the copy as it goes, if its updates reach every line.
    start = setting.windows[fill.roots[step.target].value] if fill else target
    copies = fill is not None and start.tensor is not None and start.shape == whole.shape
    reaches = [sizes.equal(*pair) for pair in zip(target.shape, whole.shape, strict=True)]
    is_short = _is_short(source.shape, axis, length) * sizes.product(reaches if copies else [])
    is_compared = not adds_rows and setting.assumes("short scatters", is_short)
    if fill and not (is_compared and copies):
        passes.tasks += fused.tasks_of(fill, setting)

    if adds_rows:
        _add_rows(passes, passes.readable(source, last), positions, target)
    elif is_compared:
        reads = source, positions, start if copies else target
        _add_in_ub(passes, partial(ShortScatterWork, step.combine), last, reads, target)
    elif has_atomics and setting.assumes("long sums", is_long):
        _add_rows(passes, source, positions, target)
    else:
        reads = source, positions, target
        _add_in_ub(passes, partial(ScatterWork, step.combine), axis, reads, target)
    return passes.tasks


def _is_short(source: Shape, axis: int, length: Size) -> Size:
    conditions = (
        sizes.at_most(length, _SHORT_TARGET),
        sizes.at_most(source[axis], _SHORT_SOURCE),
        sizes.at_most(_MANY_LINES, sizes.product(source[axis + 1 :])),
    )
    return sizes.product(conditions)


def _add_rows(passes: Passes, source: Window, positions: Window, target: Window) -> None:
    operands = passes.setting.operands()
    reads = operands.read(source), operands.read(positions)
    work = RowSumWork(reads, (operands.written(passes.indexed(target, source.shape)),))
    passes.add(work, source.shape, operands)


def _add_in_ub(
    passes: Passes,
    work: Callable[..., ScatterWork],
    innermost: int,
    reads: tuple[Window, Window, Window],
    target: Window,
) -> None:
    """The last of the `reads` has what the target starts as."""
    operands, (source, positions, start) = passes.setting.operands(), reads
    terms = passes.writable(source, innermost)
    indices = passes.writable(positions, innermost, int32)
    passes.copy([(source, terms), (positions, indices)])
    before = passes.readable(start, innermost)
    after = before if start == target else passes.writable(target, innermost)
    given = tuple(map(operands.read, (terms, indices, passes.indexed(before, source.shape))))
    result = operands.written(passes.indexed(after, source.shape))
    passes.add(work(given, (result,)), source.shape, operands)
    passes.copy([(after, target)])
