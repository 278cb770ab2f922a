"""Writing Triton source: lines, graph nodes, loads and stores. No user's text ever enters it.

A `Writer` starts a kernel with its parameters, which `TritonKernel` names, and with the values that
are the same for all elements. The caller then writes the loops, and asks for each node's value.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from tilewright.gpu.kernel import Batch, TritonKernel
from tilewright.ir import dtypes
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
    Op.SIN,
    Op.COS,
    Op.RINT,
    Op.FLOOR,
    Op.CEIL,
    Op.TRUNC,
)
_SPELLINGS = {op: f"libdevice.{op.name.lower()}({{}})" for op in _FUNCTIONS} | {
    Op.NEG: "-{}",
    Op.ABS: "tl.abs({})",
    Op.SQRT: "device.sqrt({})",
    Op.ROUND_AWAY: "libdevice.round({})",
    Op.ADD: "{} + {}",
    Op.SUB: "{} - {}",
    Op.MUL: "{} * {}",
    Op.DIV: "device.divide({}, {})",
    Op.UNSCALE: "device.divide({}, {})",
    Op.FMOD: "device.fmod({}, {})",
    Op.QUOTIENT: "{} // {}",  # Triton truncates
    Op.POW: "device.power({}, {})",
    Op.MINIMUM: "device.minimum({}, {})",
    Op.MAXIMUM: "device.maximum({}, {})",
    Op.LT: "{} < {}",
    Op.LE: "{} <= {}",
    Op.EQ: "{} == {}",
    Op.AND: "{} & {}",
    Op.OR: "{} | {}",
    Op.XOR: "{} ^ {}",
    Op.SHL: "{} << {}",
    Op.SHR: "{} >> {}",
    Op.NOT: "~{}",
    Op.WHERE: "tl.where({}, {}, {})",
}


def triton_type(dtype: DType | None) -> str:
    """A bool is stored as a byte."""
    assert dtype is not None
    return "tl.uint8" if dtype.kind == "b" else f"tl.{dtype.name}"


def literal(number: float, dtype: DType) -> str:
    """A constant of exactly this dtype. A float goes by its bits, so that -0.0 and NaN survive."""
    if not dtypes.is_float(dtype):
        kind = "tl.int1" if dtype == dtypes.bool_ else triton_type(dtype)
        return f"tl.full((), {int(number)}, {kind})"
    with np.errstate(over="ignore"):
        bits = np.array(number, dtype).view(f"i{dtype.itemsize}")
    return f"{literal(bits.item(), bits.dtype)}.to({triton_type(dtype)}, bitcast=True)"


def _parameter(attribute: Node) -> str:
    return f"number{attribute.value}_{attribute.dtype}"


class Writer:
    def __init__(
        self,
        kernel: TritonKernel,
        batch: Batch | None,
        blocks: Sequence[str],
        roots: Sequence[Node],
    ) -> None:
        """`roots` are all that the kernel will compute. `blocks` are its compile-time sizes."""
        self.kernel = kernel
        self.index_type = "tl.int64" if kernel.wide else "tl.int32"
        self.known: dict[Node, str] = {}  # names that stay valid to the end of the kernel
        self._lines, self._depth, self._names = [_HEADER], 0, itertools.count()
        from_table = () if batch is None else kernel.pointers + batch.varying
        parameters = ["table", "owners"] * (batch is not None)
        parameters += [name for name in kernel.pointers + kernel.sizes if name not in from_table]
        parameters += [f"{_parameter(node)}: {triton_type(node.dtype)}" for node in kernel.numbers]
        parameters += [f"{block}: tl.constexpr" for block in blocks]
        # Triton would compile anew for an integer that is 1, or a multiple of 16.
        self.line(f"@triton.jit(do_not_specialize={list(map(_parameter, kernel.numbers))})")
        self.line(f"def kernel({', '.join(parameters)}):")
        self._depth = 1
        self.line(f"program = tl.program_id(0).to({self.index_type})")
        if batch is not None:
            self._read_row(from_table, batch.aligned)
        uniform = [n for n in walk(roots) if n.uniform and n.dtype is not None]
        self.known.update(zip(uniform, self.compute(uniform), strict=True))

    def _read_row(self, names: Sequence[str], aligned: bool) -> None:
        """Take these arguments from the member's row of the table; see `Batch`."""
        self.line(f"row = table + tl.load(owners + program) * {1 + len(names)}")
        self.line(f"program -= tl.load(row).to({self.index_type})")
        kinds = [*map(triton_type, self.kernel.dtypes), "tl.int64", "tl.int64"]  # fault, partials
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
        """Assign the expression to a new variable."""
        name = f"v{next(self._names)}"
        self.line(f"{name} = {expression}")
        return name

    def offsets(self, index: str, kind: str, loops: int) -> list[str]:
        """For each operand, where a flat index over the `kind` loops lies."""
        places = []
        for loop in range(loops - 1):
            places.append(self.name(f"{index} % {kind}{loop}"))
            index = self.name(f"{index} // {kind}{loop}")
        places.append(index)
        offsets = []
        for operand in range(len(self.kernel.dtypes)):
            terms = [f"{at} * {kind}{loop}_stride{operand}" for loop, at in enumerate(places)]
            if self.kernel.has_starts and kind == "kept":
                terms.insert(0, f"start{operand}")
            offsets.append(" + ".join(terms))
        return offsets

    def compute(
        self, roots: Sequence[Node], offsets: Sequence[str] = (), mask: str = "None"
    ) -> list[str]:
        """The variables that hold the roots. Operands are loaded at `offsets`, under `mask`."""
        names = dict(self.known)
        for node in walk(roots, self.known.__contains__):
            if node not in names:
                names[node] = self.name(self._spell(node, names, offsets, mask))
        return [names[root] for root in roots]

    def _spell(
        self, node: Node, names: Mapping[Node, str], offsets: Sequence[str], mask: str
    ) -> str:
        args, dtype = [names[arg] for arg in node.args], node.dtype
        assert dtype is not None
        match node.op:
            case Op.INPUT if node.value in self.kernel.positions:
                return f"({offsets[node.value]}).to({triton_type(dtype)})"
            case Op.INPUT | Op.TAKE:
                operand = (node.args[0] if node.op is Op.TAKE else node).value
                at = offsets[operand]
                if node.op is Op.TAKE:
                    index = f"device.checked({args[1]}, indexed{operand}, {mask}, fault)"
                    at += f" + {index}.to({self.index_type}) * indexed{operand}_stride"
                load = f"tl.load(tensor{operand} + ({at}), mask={mask})"
                return f"{load} != 0" if node.is_condition else load
            case Op.ATTRIBUTE:
                return f"tl.full((), {_parameter(node)}, {triton_type(dtype)})"
            case Op.CONSTANT:
                return f"{literal(node.value, dtype)}  # {node.value}"
            case Op.CAST:
                return _cast(args[0], node.args[0].dtype, dtype)
            case Op.REINTERPRET:
                return f"{args[0]}.to({triton_type(dtype)}, bitcast=True)"
            case Op.NEG if dtypes.is_float(dtype):
                return f"{args[0]} * -1.0"  # Triton's minus is 0 - x, which loses a zero's sign
            case Op.GCD:
                return f"device.gcd({args[0]}, {args[1]}, tl.uint{8 * dtype.itemsize})"
            case Op.LT | Op.LE | Op.EQ if node.uniform:
                # Triton's interpreter mistypes a scalar comparison once it is broadcast.
                args[0] = f"tl.broadcast_to({args[0]}, (1,))"
        return _SPELLINGS[node.op].format(*args)

    def store(self, roots: Mapping[int, Node], offsets: Sequence[str], mask: str) -> None:
        """Compute and store `roots`, whose keys are the numbers of their outputs."""
        first = len(self.kernel.dtypes) - len(self.kernel.roots)
        values = self.compute(list(roots.values()), offsets, mask)
        for (output, root), value in zip(roots.items(), values, strict=True):
            operand = first + output
            stored = f"{value}.to(tl.uint8)" if root.is_condition else value
            self.line(f"tl.store(tensor{operand} + ({offsets[operand]}), {stored}, mask={mask})")


def _cast(value: str, source: DType | None, target: DType) -> str:
    """As `meanings.cast`."""
    assert source is not None
    if dtypes.is_float(target) or not dtypes.is_float(source):
        return f"{value}.to({triton_type(target)})"
    low, high = dtypes.limits(target)
    bounds = literal(float(low), source), literal(high + 1.0, source), literal(high, target)
    return f"device.to_integer({value}, {', '.join(bounds)})"
