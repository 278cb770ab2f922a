"""The instructions on tensors that only the 950 has. Those on registers run natively."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions import arithmetic
from tilewright.ascend.isa.instructions.arithmetic import BINARY, UNARY, WITH_SCALAR, Elementwise
from tilewright.ascend.isa.instructions.base import (
    INTEGERS,
    NUMBERS,
    REALS,
    STORABLE,
    Instruction,
    Memory,
    Overlap,
    Work,
    either,
    int8,
    int16,
    int32,
    int64,
    is_float,
    uint32,
    within,
)
from tilewright.ascend.isa.instructions.lanes import repeats, vector_work
from tilewright.ascend.isa.instructions.routines import Operands, routine
from tilewright.ascend.isa.instructions.subnormals import divide, flushing
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array

_reals, _integers, _numbers = {"950": REALS}, {"950": INTEGERS}, {"950": NUMBERS}
_divisible = {"950": arithmetic.Div.dtypes["950"]}

Neg = Elementwise("Neg", UNARY, {"950": (*REALS, int8, int16, int32, int64)}, np.negative)
Subs = Elementwise("Subs", WITH_SCALAR, _numbers, np.subtract)
Divs = Elementwise("Divs", WITH_SCALAR, _divisible, flushing(divide), arithmetic.SLOW)
Ands = Elementwise("Ands", WITH_SCALAR, _integers, np.bitwise_and)
Ors = Elementwise("Ors", WITH_SCALAR, _integers, np.bitwise_or)
Prelu = Elementwise("Prelu", BINARY, _reals, lambda x, slope: np.where(x > 0, x, x * slope))
AbsSub = Elementwise("AbsSub", BINARY, _reals, lambda a, b: np.abs(a - b))
ExpSub = Elementwise("ExpSub", BINARY, _reals, lambda a, b: np.exp(a - b), arithmetic.SLOW)

# Forms that C++ tells apart by their arguments.
for _name, _signature, _dtypes, _meaning in (
    ("ReversedSubs", WITH_SCALAR, _numbers, lambda x, scalar: scalar - x),
    ("ReversedDivs", WITH_SCALAR, _divisible, flushing(lambda x, scalar: divide(scalar, x))),
    ("ShiftLeftByTensor", BINARY, _integers, np.left_shift),
    ("ShiftRightByTensor", BINARY, _integers, np.right_shift),
):
    Elementwise(_name, _signature, _dtypes, _meaning, is_declared_by_hand=True)

# With gradual underflow: these keep the subnormal numbers that the plain calls flush to zero.
GRADUAL: dict[Instruction, Elementwise] = {
    plain: Elementwise(
        f"Gradual{plain.name}",
        plain.signature,
        _reals,
        meaning,
        arithmetic.SLOW,
        is_declared_by_hand=True,
    )
    for plain, meaning in arithmetic.FLUSHED.items()
}


@dataclass(frozen=True, eq=False, repr=False)
class _TwoResults(Instruction):
    """Two sources of `count` elements give two results. One source may hold both."""

    meaning: Callable[[Array], tuple[Array, Array]]  # of the sources, one after the other
    moves: bool = True  # then unwritten elements move as the values do

    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[-1], args[0].dtype.itemsize), 2)

    def run(self, memory: Memory, *args: Any) -> None:
        first, second, *sources, count = args
        length = within("the count", count, memory.chip.ub_bytes) * 2 // len(sources)
        found = [memory.read(source, length) for source in sources]
        values = np.concatenate([part for part, _ in found])
        flags = np.concatenate([np.zeros(length, bool) if f is None else f != 0 for _, f in found])
        unwritten = self.meaning(flags) if self.moves else [flags[:count] | flags[count:]] * 2
        for dst, result, junk in zip((first, second), self.meaning(values), unwritten, strict=True):
            memory.write(dst, count, result, junk if junk.any() else None)


def _interleave(both: Array) -> tuple[Array, Array]:
    first, second = both.reshape(2, -1).T.reshape(2, -1)
    return first, second


def _multiply_wide(both: Array) -> tuple[Array, Array]:
    product = both.reshape(2, -1).astype(f"{both.dtype.kind}8").prod(0)
    return product.astype(both.dtype), (product >> 32).astype(both.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class _DuplicateFirst(Instruction):
    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[2], args[0].dtype.itemsize))

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, count = args
        value, unwritten = memory.read(src, 1, src.dtype.itemsize)
        memory.write(dst, within("the count", count, 2**31 - 1), value.copy(), either(unwritten))


@dataclass(frozen=True, eq=False, repr=False)
class _Scatter(Instruction):
    """src[i] goes to byte base + offsets[i] of dst."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)

    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[4], args[0].dtype.itemsize), 2)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, offsets, base, count = args
        values, unwritten = memory.read(src, within("the count", count, memory.chip.ub_bytes))
        places, unwritten_places = memory.read(offsets, count)
        indices = (places.astype(np.intp) + base) // dst.dtype.itemsize
        memory.write(dst, indices, values.copy(), either(unwritten, unwritten_places))


@dataclass(frozen=True, eq=False, repr=False)
class _SortValues(Instruction):
    """A stable sort. With a second result, indices move with the values: by default, positions."""

    reduces = True

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)

    def work(self, *args: Any) -> Work:
        return vector_work(args[2] * args[0].dtype.itemsize * _SORT_CYCLES_PER_BYTE)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, count, descends, *indices = args
        values, unwritten = memory.read(src, within("the count", count, memory.chip.ub_bytes))
        keys = values.astype(np.float32) if is_float(src.dtype) else values
        if descends:  # equal values keep their order here too
            order = count - 1 - keys[::-1].argsort(kind="stable")[::-1]
        else:
            order = keys.argsort(kind="stable")
        numbers, unwritten_numbers = np.arange(count), None
        if len(indices) == 2:
            numbers, unwritten_numbers = memory.read(indices[1], count)
        flags, numbers = either(unwritten, unwritten_numbers), numbers[order]
        flags = None if flags is None else flags[order]
        memory.write(dst, count, values[order], flags)
        if indices:
            memory.write(indices[0], count, numbers, flags)


@routine("Fma", architectures=("950",))
def fused_multiply_add(ub: Operands, dst: View, a: View, b: View, c: View, columns: int) -> None:
    ub.write(dst, columns, ub.read(a, columns) * ub.read(b, columns) + ub.read(c, columns))


_SORT_CYCLES_PER_BYTE = 0.25  # assumed: a radix sort makes a pass for each byte of the dtype
_PAIRS = (
    "dst0: LocalTensor, dst1: LocalTensor, src0: LocalTensor, src1: LocalTensor|integer, "
    "count: integer?"
)
_any = {"950": STORABLE}
_TwoResults("Interleave", _PAIRS, _any, _interleave, overlap=Overlap.ANY)
_TwoResults("DeInterleave", _PAIRS, _any, lambda x: (x[::2], x[1::2]), overlap=Overlap.ANY)
_TwoResults("Mull", _PAIRS, {"950": (int32, uint32)}, _multiply_wide, moves=False)
_DuplicateFirst(
    "DuplicateFirst",
    "dst: LocalTensor, src: LocalTensor, count: integer",
    _any,
    overlap=Overlap.ANY,
)
_SortValues(
    "SortValues",
    "dst: LocalTensor, src: LocalTensor, count: integer, isDescend: integer, "
    "dstIndex: LocalTensor?, srcIndex: LocalTensor?",
    _numbers,
    overlap=Overlap.ANY,
)
_Scatter(
    "Scatter",
    "dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, base: integer, count: integer",
    _any,
)
