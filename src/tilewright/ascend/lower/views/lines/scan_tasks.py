"""A scan as tasks: the scan itself, and maps that turn its operands the way that it wants them."""

from __future__ import annotations

from dataclasses import dataclass

from tilewright.ascend.lower.views.fused import Setting
from tilewright.ascend.lower.views.lines.passes import Passes
from tilewright.ascend.lower.views.work import Task
from tilewright.ascend.lower.work import Operand
from tilewright.ir import sizes
from tilewright.ir.dtypes import int32
from tilewright.ir.nodes import Op
from tilewright.schedule.steps import Scan

_FEW_LINES = 8  # fewer leave over half of each block of 16-bit elements empty, side by side


@dataclass(frozen=True)
class ScanWork:
    """Its lines lie side by side."""

    op: Op
    source: Operand
    values: Operand | None
    indices: Operand | None

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.source,)

    @property
    def writes(self) -> tuple[Operand, ...]:
        return tuple(each for each in (self.values, self.indices) if each)


class LongScanWork(ScanWork):
    """Its lines are dense, and are scanned one by one."""


def tasks_of(step: Scan, setting: Setting) -> list[Task]:
    passes, source = Passes(setting, step.axis), setting.windows[step.source]
    others = [axis for axis, size in enumerate(source.shape) if axis != step.axis and size != 1]
    are_few = sizes.less(sizes.product([source.shape[axis] for axis in others]), _FEW_LINES)
    is_dense = source.strides[step.axis] == 1
    one_by_one = not others or (is_dense and setting.assumes("few lines", are_few))
    innermost = step.axis if one_by_one else others[-1]

    operands, copies = setting.operands(), []
    read = operands.read(passes.readable(source, innermost))
    written: list[Operand | None] = []
    for number, stand_in_dtype in (step.values, None), (step.indices, int32):
        if number is None:
            written.append(None)
            continue
        result = setting.windows[number]
        target = passes.writable(result, innermost, stand_in_dtype)
        written.append(operands.written(target))
        copies.append((target, result))
    kind = LongScanWork if one_by_one else ScanWork
    passes.add(kind(step.op, read, *written), source.shape, operands)
    passes.copy(copies)
    return passes.tasks
