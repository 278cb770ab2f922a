"""Writing Triton source: lines, graph nodes, loads and stores. No user's text ever enters it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from tilewright.gpu.kernel import Batch, Kernel
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, walk

_HEADER = """\
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tilewright.gpu import device

"""
_FUNCTIONS = (
    Op.EXP,
    Op.EXPM1,
    Op.LOG,
    Op.LOG1P,
    Op.TANH,
    Op.ERF,
    Op.RINT,
    Op.FLOOR,
    Op.CEIL,
    Op.TRUNC,
)
_SPELLINGS = {op: f"libdevice.{op.name.lower()}({{}})" for op in _FUNCTIONS} | {
    Op.NEG: "{} * -1.0",  # Triton's minus is 0 - x, which loses the sign of a zero
    Op.ABS: "tl.abs({})",
    Op.SQRT: "device.sqrt({})",
    Op.ROUND_AWAY: "libdevice.round({})",
    Op.ADD: "{} + {}",
    Op.SUB: "{} - {}",
    Op.MUL: "{} * {}",
    Op.DIV: "device.divide({}, {})",
    Op.UNSCALE: "device.divide({}, {})",
    Op.POW: "device.power({}, {})",
    Op.MINIMUM: "device.minimum({}, {})",
    Op.MAXIMUM: "device.maximum({}, {})",
    Op.LT: "{} < {}",
    Op.LE: "{} <= {}",
    Op.EQ: "{} == {}",
    Op.AND: "{} & {}",
    Op.OR: "{} | {}",
    Op.NOT: "~{}",
    Op.WHERE: "tl.where({}, {}, {})",
}


def triton_type(dtype: DType) -> str:
    return "tl.uint8" if dtype.kind == "b" else f"tl.{dtype.name}"


class Writer:
    def __init__(self, kernel: Kernel, batch: Batch | None, blocks: Sequence[str]) -> None:
        self.kernel, self.arithmetic = kernel, triton_type(kernel.arithmetic)
        self.index_type = "tl.int64" if kernel.wide else "tl.int32"
        self.known: dict[Node, str] = {}  # names that stay valid to the end of the kernel
        self._lines, self._depth, self._names = [_HEADER], 0, itertools.count()
        from_table = () if batch is None else kernel.pointers + batch.varying
        parameters = ["table", "owners"] * (batch is not None)
        parameters += [name for name in kernel.pointers + kernel.sizes if name not in from_table]
        parameters += [f"number{i}: {self.arithmetic}" for i in range(kernel.numbers)]
        parameters += [f"{block}: tl.constexpr" for block in blocks]
        self.line("@triton.jit")
        self.line(f"def kernel({', '.join(parameters)}):")
        self._depth = 1
        self.line(f"program = tl.program_id(0).to({self.index_type})")
        if batch is not None:
            self._read_row(from_table, batch.aligned)
        uniform = [n for n in walk(kernel.roots) if n.uniform and n.op is not Op.AXES]
        self.known.update(zip(uniform, self.compute(uniform), strict=True))

    def _read_row(self, names: Sequence[str], aligned: bool) -> None:
        self.line(f"row = table + tl.load(owners + program) * {1 + len(names)}")
        self.line(f"program -= tl.load(row).to({self.index_type})")
        kinds = [*map(triton_type, self.kernel.dtypes), "tl.float64"]
        for index, name in enumerate(names):
            kind = (
                f"tl.pointer_type({kinds[index]})"
                if name in self.kernel.pointers
                else self.index_type
            )
            self.line(f"{name} = tl.load(row + {1 + index}).to({kind})")
            if aligned and name in self.kernel.pointers:
                self.line(f"{name} = tl.multiple_of({name}, 16)")

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.line(f"{head}:")
        self._depth += 1
        yield
        self._depth -= 1

    def name(self, expression: str) -> str:
        name = f"v{next(self._names)}"
        self.line(f"{name} = {expression}")
        return name

    def offsets(self, index: str, kind: str, loops: int) -> list[str]:
        """For each operand, where a flat index over the `kind` loops lies."""
        places = []
        for loop in range(loops - 1):
            places.append(self.name(f"{index} % {kind}{loop}"))
            index = self.name(f"{index} // {kind}{loop}")
        return [
            " + ".join(
                f"{at} * {kind}{loop}_stride{operand}" for loop, at in enumerate([*places, index])
            )
            for operand in range(len(self.kernel.dtypes))
        ]

    def compute(
        self, roots: Sequence[Node], offsets: Sequence[str] = (), mask: str = "None"
    ) -> list[str]:
        names = dict(self.known)
        for node in walk(roots, self.known.__contains__):
            if node not in names:
                names[node] = self.name(self._spell(node, names, offsets, mask))
        return [names[root] for root in roots]

    def _spell(
        self, node: Node, names: Mapping[Node, str], offsets: Sequence[str], mask: str
    ) -> str:
        if node.op is Op.INPUT:
            load = f"tl.load(tensor{node.value} + ({offsets[node.value]}), mask={mask})"
            return f"{load}.to({self.arithmetic})"
        if node.op is Op.ATTRIBUTE:
            return f"tl.full((), number{node.value}, {self.arithmetic})"
        if node.uniform and node.op in (Op.LT, Op.LE, Op.EQ):
            # Triton's interpreter mistypes a scalar comparison once it is broadcast.
            first, second = (names[arg] for arg in node.args)
            return _SPELLINGS[node.op].format(f"tl.broadcast_to({first}, (1,))", second)
        if node.op is not Op.CONSTANT:
            return _SPELLINGS[node.op].format(*(names[arg] for arg in node.args))
        if node.is_condition:
            return f"tl.full((), {int(node.value)}, tl.int1)"
        size = self.kernel.arithmetic.itemsize  # by its bits, so that -0.0 and NaN survive
        with np.errstate(over="ignore"):
            bits = np.array(node.value, self.kernel.arithmetic).view(f"i{size}")
        integer = f"tl.full((), {bits}, tl.int{8 * size})"
        return f"{integer}.to({self.arithmetic}, bitcast=True)  # {node.value}"

    def store(self, outputs: Sequence[int], offsets: Sequence[str], mask: str) -> None:
        first = len(self.kernel.dtypes) - len(self.kernel.roots)
        values = self.compute([self.kernel.roots[output] for output in outputs], offsets, mask)
        for output, value in zip(outputs, values, strict=True):
            operand = first + output
            narrowed = f"{value}.to({triton_type(self.kernel.dtypes[operand])})"
            self.line(f"tl.store(tensor{operand} + ({offsets[operand]}), {narrowed}, mask={mask})")
