"""What every kernel shares: its arguments, its loops, and reading and writing operands.

A `Frame` opens the function that `cpu/kernel.py` describes, and loads its parameters. The writer of
each kind of kernel then asks it for loops, for the vectors of graph nodes, and for stores.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from tilewright.cpu.codegen import convert
from tilewright.cpu.codegen.access import Lanes, Run, at_index, prefetch
from tilewright.cpu.codegen.builder import LlvmFunction, Module, Value
from tilewright.cpu.codegen.nodes import NodeEmitter
from tilewright.cpu.kernel import CACHE_LINE, REGISTERS, Access, CpuKernel, Header, Pattern
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.schedule.passes import COSTLY

_SHORT_BODY = 32  # nodes
_READ_AHEAD_BYTES = 4096  # hardware prefetchers stop at the end of a page; ours do not
_WRITE_AHEAD_BYTES = 1024
_ROW_AHEAD_BYTES = 1024  # within a gathered row, which may soon end

_INDEX_ARITHMETIC = frozenset(
    {Op.INPUT, Op.ATTRIBUTE, Op.CONSTANT, Op.CAST, Op.ADD, Op.SUB, Op.LT, Op.LE, Op.EQ, Op.WHERE}
)

Addresses = list[Value]  # one per operand
Known = Callable[[Node, Lanes], Value | None]


class RuntimeLoop(NamedTuple):
    """A `layout.Loop` whose numbers are read from the kernel's parameters."""

    extent: Value
    strides: list[Value]

    def advance(self, addresses: Addresses, steps: Value) -> Addresses:
        return [at + steps * stride for at, stride in zip(addresses, self.strides, strict=True)]


def read_loops(parameters: Value, first: int, count: int, operands: int) -> list[RuntimeLoop]:
    """`count` loops, from the word `first` on."""
    words = (parameters[word] for word in range(first, first + count * (operands + 1)))
    return [RuntimeLoop(next(words), [next(words) for _ in range(operands)]) for _ in range(count)]


def locate(addresses: Addresses, loops: Sequence[RuntimeLoop], index: Value) -> Addresses:
    """Where a flat index over `loops` lies."""
    for loop in loops[:-1]:
        addresses, index = loop.advance(addresses, index % loop.extent), index // loop.extent
    return loops[-1].advance(addresses, index) if loops else addresses


def _registers_for(kernel: CpuKernel) -> int:
    """How many vectors the main loop writes in one step.

    A polynomial is one long chain of dependent instructions. Twice as many in flight are up to 15 %
    faster where the body is short and the runs are long, even if some must spill to the stack.
    """
    if kernel.short_run:
        return 1
    nodes = walk(kernel.roots)
    is_one_run = kernel.pattern is Pattern.ELEMENTWISE and kernel.kept_loops == 1
    is_one_chain = sum(node.op in COSTLY for node in nodes) == 1 and len(nodes) <= _SHORT_BODY
    doubles = is_one_run and is_one_chain and not kernel.mixes
    return 2 * REGISTERS if doubles else REGISTERS


class Frame:
    def __init__(self, kernel: CpuKernel, machine: Machine, name: str) -> None:
        self.kernel, self.machine = kernel, machine
        self.code = LlvmFunction(Module(name), name, 6)
        self.parameters, operands, self.begin, self.end, numbers, self.scratch = self.code.args
        count = len(kernel.operands)
        self.addresses = [operands[index] for index in range(count)]
        self.shared = operands[count]
        loops = read_loops(
            self.parameters, len(Header), kernel.kept_loops + kernel.reduced_loops, count
        )
        self._fault = operands[count + 1]
        axes = read_loops(
            self.parameters, len(Header) + len(loops) * (count + 1), len(kernel.indexed), 1
        )
        self._indexed_axes = dict(zip(kernel.indexed, axes, strict=True))
        lane = kernel.kept_loops if kernel.pattern is Pattern.ROWS else 0
        if kernel.short_run:  # as a constant, it lets LLVM unroll a run and fix its masks
            loops[lane] = loops[lane]._replace(extent=self.code.word(kernel.short_run))
        self.kept, self.reduced = loops[: kernel.kept_loops], loops[kernel.kept_loops :]
        self.lane_loop = loops[lane]
        self.emitter = NodeEmitter(kernel, numbers, machine)
        self.registers = _registers_for(kernel)
        self.group_size = reduce(lambda n, loop: n * loop.extent, self.reduced, self.code.word(1))
        # Within `hoisting`: the scalar of a node, and the row that a TAKE has chosen.
        self._hoisted: dict[Node, Value] = {}
        self._chosen_rows: dict[Node, Run] = {}

    def finish(self) -> str:
        self.code.finish()
        return str(self.code.module)

    @contextmanager
    def runs(
        self, addresses: Addresses, loops: Sequence[RuntimeLoop], begin: Value, end: Value
    ) -> Iterator[tuple[Addresses, Value]]:
        """Each unbroken stretch of the innermost loop in a flat range: its start and length."""
        inner, *outer = loops
        if not outer:
            yield inner.advance(addresses, begin), end - begin
            return
        code = self.code
        position = code.variable(begin)
        with code.loop(lambda: position.get() < end):
            line = position.get() // inner.extent
            column = code.variable(position.get() % inner.extent)
            first = locate(addresses, outer, line)
            # Stepping the second loop needs no division, which short lines would feel.
            lines = outer[0].extent - line % outer[0].extent
            step = code.variable(0)
            with code.loop(lambda: (step.get() < lines) & (position.get() < end)):
                length = (inner.extent - column.get()).at_most(end - position.get())
                yield inner.advance(outer[0].advance(first, step.get()), column.get()), length
                position.add(length)
                column.set(0)
                step.add(1)

    def vectors(
        self, begin: Value | int, end: Value, registers: int, body: Callable[[Lanes], None]
    ) -> None:
        """Cover a range: `registers` at a time while they fill, then one at a time, masked."""
        width, rest = self.machine.lanes, self.code.word(begin)
        if registers:
            rest = rest + ((end - begin) & -(registers * width))
            with self.code.range(begin, rest, registers * width) as start:
                body(Lanes(start, registers * width))
        with self.code.range(rest, end, width) as start:
            body(Lanes(start, width, (end - start).at_most(width)))

    def _run(self, index: int, addresses: Addresses, loop: RuntimeLoop) -> Run:
        dtype, access = self.kernel.operands[index]
        return Run(addresses[index], convert.stored_type(dtype), access, loop.strides[index])

    @contextmanager
    def hoisting(self, addresses: Addresses) -> Iterator[None]:
        """Load broadcast inputs and check shared indices once, for a run that is not empty.

        LLVM cannot move them out of the loop, since it does not know where the results go.
        """
        lanes = Lanes(self.code.word(0), self.machine.lanes)
        for node in walk(self.kernel.roots):
            if node.op is Op.TAKE and self._is_shared(node.args[1]):
                self._chosen_rows[node] = self._taken(node, addresses, lanes, None)
            elif self._is_broadcast(node) or (not node.uniform and self._is_shared_index(node)):
                self._hoisted[node] = self.compute([node], addresses, lanes)[0].lane(0)
        yield
        self._hoisted, self._chosen_rows = {}, {}

    def compute(
        self, roots: Sequence[Node], addresses: Addresses, lanes: Lanes, known: Known | None = None
    ) -> list[Value]:
        def leaf(node: Node) -> Value | None:
            if node in self._hoisted:
                return self._hoisted[node].splat(lanes.width)
            given = known(node, lanes) if known and node.op is not Op.INPUT else None
            if given is None and lanes.width > 1 and self._is_shared_index(node):
                (one,) = self.compute([node], addresses, Lanes(lanes.start, 1), known)
                return one.lane(0).splat(lanes.width)
            if given is not None or node.op not in (Op.INPUT, Op.TAKE):
                return given
            operand = (node.args[0] if node.op is Op.TAKE else node).value
            run = self._run(operand, addresses, self.lane_loop)
            dtype = self.kernel.inputs[operand].dtype
            if run.access is Access.POSITIONS:
                return run.positions(lanes, convert.register_type(dtype))
            if node.op is Op.TAKE:
                run = self._chosen_rows.get(node) or self._taken(node, addresses, lanes, known)
                if self.kernel.prefetches and not run.indexed:  # the rest of the chosen row
                    self._ask_for_lines(run.address + _ROW_AHEAD_BYTES, dtype.itemsize, lanes)
            return convert.from_memory(run.load(lanes, self.machine.has_avx512), dtype)

        return self.emitter.compute(roots, lanes.width, leaf, is_whole=lanes.filled is None)

    def _taken(self, take: Node, addresses: Addresses, lanes: Lanes, known: Known | None) -> Run:
        """Where the elements lie that a TAKE reads."""
        operand, positions = take.args[0].value, take.args[1]
        (index,) = self.compute([positions], addresses, lanes, known)
        index = index.lane(0) if self._is_shared(positions) else index
        extent, (stride,) = self._indexed_axes[operand]
        if operand in self.kernel.dense_lines:  # an address can scale its index by a constant
            stride = self.code.word(self.kernel.inputs[operand].dtype.itemsize)
        run = self._run(operand, addresses, self.lane_loop)
        return at_index(run, index, extent, stride, lanes, self._fault)

    def _is_broadcast(self, node: Node) -> bool:
        return (
            node.op is Op.INPUT
            and self.kernel.inputs[node.value].access is Access.BROADCAST
            and node.value not in self._indexed_axes
        )

    def _is_shared(self, index: Node) -> bool:
        """Whether all lanes have one index, as when whole rows are selected."""
        return all(
            node.op not in REDUCTIONS
            and (
                node.op is not Op.INPUT or self.kernel.inputs[node.value].access is Access.BROADCAST
            )
            for node in walk([index])
        )

    def _is_shared_index(self, node: Node) -> bool:
        """Whether this is a shared index or a test of one, which a single lane can work out."""
        return (
            bool(node.args)
            and all(each.op in _INDEX_ARITHMETIC for each in walk([node]))
            and not any(each.dtype in dtypes.HALVES for each in walk([node]))
            and not dtypes.is_float(node.dtype)
            and self._is_shared(node)
        )

    @property
    def read_ahead(self) -> list[int]:
        """By operand. Mixed stores read two streams at once, so each needs half the lead."""
        kernel = self.kernel
        reads = _READ_AHEAD_BYTES // 2 if kernel.mixes else _READ_AHEAD_BYTES
        return [reads] * len(kernel.inputs) + [_WRITE_AHEAD_BYTES] * len(kernel.outputs)

    def prefetch(self, addresses: Addresses, lanes: Lanes, ahead: Sequence[Value | int]) -> None:
        """Ask for what whole vectors will read `ahead` bytes on. A prefetch never faults."""
        if not self.kernel.prefetches:
            return
        for index in range(len(self.kernel.inputs)):
            self.ask_for(index, addresses[index] + ahead[index], lanes)

    def ask_for(self, operand: int, address: Value, lanes: Lanes) -> None:
        """Prefetch the cache lines of one whole vector of an operand."""
        dtype, access = self.kernel.operands[operand]
        size = dtype.itemsize * (2 if access is Access.ALTERNATE else 1)
        if access is Access.BROADCAST and operand in self._indexed_axes:
            # A gather within a row reads it in no order, so the next row is fetched meanwhile.
            extent, (stride,) = self._indexed_axes[operand]
            address, access = address + extent * stride, Access.CONTIGUOUS
        if access in (Access.CONTIGUOUS, Access.ALTERNATE):
            self._ask_for_lines(address, size, lanes, operand >= len(self.kernel.inputs))

    def _ask_for_lines(self, address: Value, size: int, lanes: Lanes, writes: bool = False) -> None:
        if lanes.filled is None:
            for line in range(0, lanes.width * size, CACHE_LINE):
                prefetch(address + (lanes.start * size + line), writes)

    def store(
        self, output: int, value: Value, addresses: Addresses, lanes: Lanes, loop: RuntimeLoop
    ) -> None:
        raw = convert.to_memory(value, self.kernel.outputs[output].dtype)
        run = self._run(len(self.kernel.inputs) + output, addresses, loop)
        run.store(raw, lanes, self.machine.has_avx512, self.kernel.streams)

    def write(
        self, roots: Mapping[int, Node], addresses: Addresses, known: Known | None, lanes: Lanes
    ) -> None:
        """`roots` go by output. All reads come before any write, so `out` may be an input."""
        values = self.compute(list(roots.values()), addresses, lanes, known)
        for output, value in zip(roots, values, strict=True):
            self.store(output, value, addresses, lanes, self.lane_loop)
