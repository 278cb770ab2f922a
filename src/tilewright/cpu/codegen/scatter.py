"""Scatters. Each line is updated in the order of its indices, and lines never meet."""

from tilewright.cpu.codegen.access import Lanes, at_index, prefetch
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.frame import Addresses
from tilewright.cpu.codegen.lines import LineFrame
from tilewright.cpu.codegen.nodes import arithmetic
from tilewright.cpu.codegen.types import BIT, I32, I64
from tilewright.cpu.kernel import Access
from tilewright.cpu.line_kernel import Fill, LineKernel
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.schedule.steps import SCATTER_OPS, Scatter, computed_in


def write(kernel: LineKernel, machine: Machine, name: str) -> str:
    frame = LineFrame(kernel, machine, name)
    code, step = frame.code, kernel.step
    assert isinstance(step, Scatter)
    dtype = frame.dtype(step.target)
    dtype = dtype if step.combine is None else computed_in(dtype)
    # Then whole vectors go to one row of the target, as in index_add.
    is_shared = frame.width == 1 or kernel.operands[step.positions].access is Access.BROADCAST

    def update(target: Value, at: Addresses, lanes: Lanes) -> None:
        frame.ask_for_next(step.source, at[step.source], lanes)
        if not kernel.side_by_side:  # a line is updated in no order, so fetch the next meanwhile
            prefetch(at[step.target] + frame.count * frame.along.strides[step.target], True)
        positions = frame.run(step.positions, at[step.positions])
        index = frame.load(step.positions, positions, lanes, dtypes.int64)
        axis = frame.count, frame.along.strides[step.target]
        run = frame.run(step.target, target)
        run = at_index(run, index.lane(0) if is_shared else index, *axis, lanes, frame.fault)
        value = frame.load(step.source, frame.run(step.source, at[step.source]), lanes, dtype)
        if step.combine is not None:
            combine = arithmetic(dtype)[SCATTER_OPS[step.combine]]
            value = combine(frame.load(step.target, run, lanes, dtype), value)
        frame.store(step.target, run, lanes, value, dtype)

    def is_own(at: Addresses, first: Value, end: Value) -> Value:
        """Whether this task has the row to update. A bad index goes to one, which reports it."""
        if kernel.parts == 1:
            return code.constant(1, BIT)
        positions = frame.run(step.positions, at[step.positions])
        row = frame.load(step.positions, positions, Lanes(code.word(0), 1), dtypes.int64).lane(0)
        row = row.above_unsigned(frame.count - 1).select(0, row)
        return (first <= row) & (row < end)

    with frame.tasks() as (addresses, lines, part):
        first, end = (frame.count * (part + each) // kernel.parts for each in (0, 1))
        if kernel.fill is not Fill.NOTHING:
            _fill(frame, step.target, addresses, lines, (first, end))
        with frame.steps(addresses) as (_, at), code.when(is_own(at, first, end)):
            frame.each_vector(lines, lambda lanes: update(addresses[step.target], at, lanes))
    return frame.finish()


def _fill(
    frame: LineFrame, target: int, addresses: Addresses, lines: Value, rows: tuple[Value, Value]
) -> None:
    """The task's part of the target is one run, or else a run in each of its `rows`."""
    code, size = frame.code, frame.dtype(target).itemsize
    runs, length = (rows, lines) if frame.kernel.side_by_side else ((0, 1), frame.count)
    with code.range(*runs) as run:
        at = frame.along.advance(addresses, run)
        if frame.kernel.fill is Fill.COPY:
            code.call("memcpy", I64, at[target], at[-1], length * size)
        else:
            code.call("memset", I64, at[target], code.constant(0, I32), length * size)
