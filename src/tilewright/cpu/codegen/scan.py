"""Running sums, maxima and minima. Floats are summed in float64, so a long line does not drift."""

from tilewright.cpu.codegen import convert
from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.frame import Addresses
from tilewright.cpu.codegen.lines import LineFrame
from tilewright.cpu.codegen.types import VOID, WORD, vector
from tilewright.cpu.line_kernel import LineKernel
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op
from tilewright.schedule.steps import Scan


class _Running:
    """A value for each line: in a row of scratch memory for a tile, or else in a register."""

    def __init__(self, frame: LineFrame, row: int, dtype: DType) -> None:
        self._kind, self._size = vector(convert.register_type(dtype), frame.width), dtype.itemsize
        self._row = frame.scratch + frame.tile * (row * WORD)
        zero = frame.code.constant(0, self._kind)
        self._variable = None if frame.kernel.side_by_side else frame.code.variable(zero)
        self._code = frame.code

    def get(self, lanes: Lanes) -> Value:
        if self._variable is not None:
            return self._variable.get()
        return self._row.load(self._kind, lanes.start * self._size)

    def set(self, lanes: Lanes, value: Value | float) -> None:
        value = value if isinstance(value, Value) else self._code.constant(value, self._kind)
        if self._variable is not None:
            self._variable.set(value)
        else:
            self._row.store(value, lanes.start * self._size)


def write(kernel: LineKernel, machine: Machine, name: str) -> str:
    frame, step = LineFrame(kernel, machine, name), kernel.step
    assert isinstance(step, Scan)
    dtype, identity = step.start(frame.dtype(step.source))
    total, best = _Running(frame, 0, dtype), _Running(frame, 1, dtypes.int64)

    def advance(at: Addresses, position: Value, lanes: Lanes) -> None:
        frame.ask_for_next(step.source, at[step.source], lanes)
        x = frame.load(step.source, frame.run(step.source, at[step.source]), lanes, dtype)
        if step.op is Op.CUMSUM:
            total.set(lanes, total.get(lanes) + x)
        elif kernel.side_by_side:
            wins = _wins(step.op, x, total.get(lanes), dtype)
            total.set(lanes, wins.select(x, total.get(lanes)))
            best.set(lanes, wins.select(position.splat(lanes.width), best.get(lanes)))
        else:  # a branch is nearly always foreseen, where a select would wait for the last one
            wins = _wins(step.op, x.lane(0), total.get(lanes).lane(0), dtype)
            with frame.code.when(wins, likely=False):
                frame.code.call("llvm.sideeffect", VOID)  # keeps it a branch
                total.set(lanes, x)
                best.set(lanes, position.splat(1))
        for operand, state, kind in (step.values, total, dtype), (step.indices, best, dtypes.int64):
            if operand is not None:
                frame.store(operand, frame.run(operand, at[operand]), lanes, state.get(lanes), kind)

    with frame.tasks() as (addresses, lines, _):
        frame.each_vector(lines, lambda lanes: total.set(lanes, identity))
        with frame.steps(addresses) as (position, at):
            frame.each_vector(lines, lambda lanes: advance(at, position, lanes))
    return frame.finish()


def _wins(op: Op, x: Value, best: Value, dtype: DType) -> Value:
    """An equal value does, and so does a NaN. After a NaN only another does."""
    low, high = (best, x) if op is Op.CUMARGMAX else (x, best)
    if dtypes.is_float(dtype):
        return (low <= high) | x.is_nan()
    return ~low.above_unsigned(high) if dtype.kind == "u" else low <= high
