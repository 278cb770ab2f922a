"""What scan, sort and scatter kernels share: their tasks, and reading and writing along a line.

Lines that lie side by side are computed in vectors, one in each lane. Any other is computed alone,
by the same code on vectors of one lane.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tilewright.cpu.codegen import convert
from tilewright.cpu.codegen.access import Lanes, Run, prefetch
from tilewright.cpu.codegen.builder import LlvmFunction, Module, Value
from tilewright.cpu.codegen.frame import Addresses, locate, read_loops
from tilewright.cpu.kernel import Access
from tilewright.cpu.line_kernel import LineHeader, LineKernel
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType


class LineFrame:
    def __init__(self, kernel: LineKernel, machine: Machine, name: str) -> None:
        self.kernel, self.machine = kernel, machine
        self.code = LlvmFunction(Module(name), name, 6)
        parameters, operands, self._begin, self._end, _, self.scratch = self.code.args
        count = len(kernel.operands)
        self._addresses = [operands[index] for index in range(count)]
        self.fault = operands[count + 1]
        self.tile, self.count = parameters[LineHeader.TILE], parameters[LineHeader.COUNT]
        self.along, *self._lines = read_loops(parameters, len(LineHeader), 1 + kernel.loops, count)
        self.width = machine.lanes if kernel.side_by_side else 1
        self._converter = convert.Converter(machine)

    def finish(self) -> str:
        self.code.finish()
        return str(self.code.module)

    @contextmanager
    def tasks(self) -> Iterator[tuple[Addresses, Value, Value]]:
        """Where each task's first line starts, how many lines it has, and which of the `parts`."""
        inner, *outer = self._lines
        tiles = (inner.extent + self.tile - 1) // self.tile
        with self.code.range(self._begin, self._end) as unit:
            task, part = unit // self.kernel.parts, unit % self.kernel.parts
            first = task % tiles * self.tile
            addresses = inner.advance(locate(self._addresses, outer, task // tiles), first)
            yield addresses, (inner.extent - first).at_most(self.tile), part

    @contextmanager
    def steps(self, addresses: Addresses) -> Iterator[tuple[Value, Addresses]]:
        """Each position along the axis. Strides are added up; LLVM would multiply each time."""
        current = [self.code.variable(address) for address in addresses]
        with self.code.range(0, self.along.extent) as position:
            yield position, [address.get() for address in current]
            for address, stride in zip(current, self.along.strides, strict=True):
                address.add(stride)

    def each_vector(self, lines: Value, body: Callable[[Lanes], None]) -> None:
        if not self.kernel.side_by_side:
            body(Lanes(self.code.word(0), 1))
            return
        whole = lines & -self.width
        with self.code.range(0, whole, self.width) as start:
            body(Lanes(start, self.width))
        with self.code.when(whole < lines):
            body(Lanes(whole, self.width, lines - whole))

    def dtype(self, operand: int) -> DType:
        return dtypes.native(self.kernel.operands[operand].dtype)

    def run(self, operand: int, address: Value) -> Run:
        """The operand's elements at one position along the axis."""
        dtype, access = self.kernel.operands[operand]
        access = access if self.kernel.side_by_side else Access.CONTIGUOUS
        return Run(address, convert.stored_type(dtype), access, self._lines[0].strides[operand])

    def ask_for_next(self, operand: int, address: Value, lanes: Lanes) -> None:
        """Prefetch a tile's next position along the axis, which hardware cannot foresee."""
        dtype, access = self.kernel.operands[operand]
        if self.kernel.side_by_side and access is Access.CONTIGUOUS and self.kernel.parts == 1:
            prefetch(address + self.along.strides[operand] + lanes.start * dtype.itemsize)

    def load(self, operand: int, run: Run, lanes: Lanes, dtype: DType) -> Value:
        raw = run.load(lanes, self.machine.has_avx512)
        value = convert.from_memory(raw, self.kernel.operands[operand].dtype)
        return self._cast(value, self.dtype(operand), dtype)

    def store(self, operand: int, run: Run, lanes: Lanes, value: Value, dtype: DType) -> None:
        stored = self._cast(value, dtype, self.dtype(operand))
        raw = convert.to_memory(stored, self.kernel.operands[operand].dtype)
        run.store(raw, lanes, self.machine.has_avx512)

    def _cast(self, value: Value, source: DType, target: DType) -> Value:
        if source == target:
            return value
        if dtypes.float32 not in (source, target) and {source, target} & set(dtypes.HALVES):
            value, source = self._cast(value, source, dtypes.float32), dtypes.float32
        return self._converter.cast(value, source, target, is_whole=False)
