"""Elementwise vector instructions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.base import (
    REALS,
    SIGNED,
    WORDS,
    Instruction,
    Memory,
    Refusal,
    Where,
    Work,
    either,
    everywhere,
    int16,
    int32,
    uint16,
    uint32,
)
from tilewright.ascend.isa.instructions.lanes import (
    banks_clash,
    check_strides,
    indices_of,
    places,
    repeats,
    vector_work,
)
from tilewright.ascend.isa.operands import Repeat, View
from tilewright.ir.dtypes import Array

_EXTENT = "count: integer|Repeat"
_FILL = f"dst: LocalTensor, scalar: number, {_EXTENT}"
_UNARY = f"dst: LocalTensor, src: LocalTensor, {_EXTENT}"
_BINARY = f"dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, {_EXTENT}"
_WITH_SCALAR = f"dst: LocalTensor, src: LocalTensor, scalar: number, {_EXTENT}"


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Instruction):
    meaning: Callable[..., Any]
    cycles: tuple[int, int] = (1, 1)  # per repeat of a 2-byte and of a 4-byte type
    reads_dst: bool = False  # then dst is the meaning's first operand
    bitwise: bool = False  # then a written bit stays written, whatever its neighbours are
    widens: bool = False  # then float16 sources may accumulate into a float32 dst

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        is_widening = self.widens and args[0].dtype.itemsize > args[1].dtype.itemsize
        super().check_operands(chip, args[is_widening:])
        check_strides(self.name, args[-1], sum(hasattr(arg, "space") for arg in args))

    def work(self, *args: Any) -> Work:
        size = args[0].dtype.itemsize
        cycles = self.cycles[size > 2]
        if cycles == 1 and type(args[2]) is View and type(args[1]) is View:
            cycles += banks_clash(args[1], args[2])
        return vector_work(repeats(args[-1], size), cycles)

    def run(self, memory: Memory, *args: Any) -> None:
        *operands, extent = args
        if type(extent) is int and extent >= 0:
            self._apply(memory, operands, [extent] * len(operands))
            return
        where = places(extent, *(operand for operand in operands if type(operand) is View))
        if isinstance(extent, Repeat) and extent.repeat_strides[0] == 0:
            # Every repeat writes the same place, and may read what the last one left there.
            for rows in zip(*map(indices_of, where), strict=True):
                self._apply(memory, operands, list(rows))
        else:
            self._apply(memory, operands, where)

    def _apply(self, memory: Memory, operands: list[Any], where: list[Where]) -> None:
        dst, skipped = operands[0], not self.reads_dst
        values, unwritten, masks = [], None, []
        for position in range(skipped, len(operands)):  # the tensors come before any scalar
            operand = operands[position]
            if type(operand) is View:
                value, flags = memory.read(operand, where[position])
            else:
                value, is_junk = memory.scalar(operand, dst.dtype)
                flags = np.True_ if is_junk else None  # type: ignore[assignment]
            values.append(value)
            if flags is not None and self.bitwise:
                masks.append(flags)
                unwritten = flags if unwritten is None else unwritten | flags
            elif flags is not None:
                unwritten = either(unwritten, flags)
        if masks and self.meaning is np.bitwise_and:
            unwritten = _unwritten_after_and(values, masks)
        memory.compute(dst, where[0], self.meaning, values, unwritten)


def _unwritten_after_and(values: list[Array], masks: list[Any]) -> Any:
    """Kernels clear fresh memory with x & ~x. It shows as operands that differ in every bit."""
    a, b = (value.view(masks[0].dtype) for value in values)
    if len(masks) == 2 and np.array_equal(*masks) and not np.count_nonzero(masks[0] & ~(a ^ b)):
        return None
    return masks[0] | masks[-1]


def _approximate(exact: Array) -> Array:
    """Keep about 8 bits, so that a kernel that leans on these instructions shows it."""
    fraction, exponent = np.frexp(exact.astype(np.float32))
    result: Array = np.ldexp(np.rint(fraction * 256) / 256, exponent).astype(exact.dtype)
    return result


def _shift(direction: np.ufunc) -> Callable[[Array, Any], Array]:
    def meaning(x: Array, bits: Any) -> Array:
        if not 0 <= bits <= 8 * x.itemsize:
            raise Refusal(f"the shift is {bits}", f"shift by 0 to {8 * x.itemsize} bits")
        result: Array = direction(x, bits)
        return result

    return meaning


def _accumulate(total: Array, a: Array, b: Any) -> Any:
    return total + a.astype(total.dtype) * b


_SLOW = (4, 2)  # 32 elements a cycle
_reals, _signed = everywhere(*REALS), everywhere(*SIGNED)
_relus = everywhere(*REALS, int16)
_bits, _shifts = everywhere(int16, uint16), everywhere(int16, uint16, int32, uint32)

Add = Elementwise("Add", _BINARY, _signed, np.add)
Sub = Elementwise("Sub", _BINARY, _signed, np.subtract)
Mul = Elementwise("Mul", _BINARY, _signed, np.multiply)
Div = Elementwise("Div", _BINARY, _reals, np.divide, _SLOW)
Max = Elementwise("Max", _BINARY, _signed, np.maximum)
Min = Elementwise("Min", _BINARY, _signed, np.minimum)
And = Elementwise("And", _BINARY, _bits, np.bitwise_and, bitwise=True)
Or = Elementwise("Or", _BINARY, _bits, np.bitwise_or, bitwise=True)

Adds = Elementwise("Adds", _WITH_SCALAR, _signed, np.add)
Muls = Elementwise("Muls", _WITH_SCALAR, _signed, np.multiply)
Maxs = Elementwise("Maxs", _WITH_SCALAR, _signed, np.maximum)
Mins = Elementwise("Mins", _WITH_SCALAR, _signed, np.minimum)
ShiftLeft = Elementwise("ShiftLeft", _WITH_SCALAR, _shifts, _shift(np.left_shift))
ShiftRight = Elementwise("ShiftRight", _WITH_SCALAR, _shifts, _shift(np.right_shift))
LeakyRelu = Elementwise(
    "LeakyRelu", _WITH_SCALAR, _reals, lambda x, slope: np.where(x > 0, x, x * slope)
)

Abs = Elementwise("Abs", _UNARY, {"910B": REALS, "310B": (*REALS, int16)}, np.abs)
Exp = Elementwise("Exp", _UNARY, _reals, np.exp, _SLOW)
Ln = Elementwise("Ln", _UNARY, _reals, np.log, _SLOW)
Sqrt = Elementwise("Sqrt", _UNARY, _reals, np.sqrt, _SLOW)
Relu = Elementwise("Relu", _UNARY, everywhere(*REALS, int32), lambda x: np.maximum(x, 0))
Reciprocal = Elementwise("Reciprocal", _UNARY, _reals, lambda x: _approximate(1 / x))
Rsqrt = Elementwise("Rsqrt", _UNARY, _reals, lambda x: _approximate(1 / np.sqrt(x)))
Not = Elementwise("Not", _UNARY, _bits, np.invert, bitwise=True)

Duplicate = Elementwise("Duplicate", _FILL, everywhere(*WORDS), lambda value: value)
Copy = Elementwise("Copy", _UNARY, everywhere(*WORDS), lambda x: x, bitwise=True)
AddRelu = Elementwise("AddRelu", _BINARY, _relus, lambda a, b: np.maximum(a + b, 0))
SubRelu = Elementwise("SubRelu", _BINARY, _relus, lambda a, b: np.maximum(a - b, 0))
Axpy = Elementwise("Axpy", _WITH_SCALAR, _reals, _accumulate, reads_dst=True, widens=True)
MulAddDst = Elementwise(
    "MulAddDst", _BINARY, _reals, _accumulate, (2, 2), reads_dst=True, widens=True
)
FusedMulAddRelu = Elementwise(
    "FusedMulAddRelu", _BINARY, _reals, lambda d, a, b: np.maximum(a * d + b, 0), reads_dst=True
)
FusedMulAdd = Elementwise("FusedMulAdd", _BINARY, _reals, lambda d, a, b: a * d + b, reads_dst=True)
# A library routine, not one instruction. Its cost is assumed: Ln, Exp and the special cases.
Power = Elementwise(
    "Power",
    "dst: LocalTensor, base: LocalTensor|number, exponent: LocalTensor|number, count: integer",
    {"910B": (*REALS, int32)},
    lambda base, exponent: np.float_power(base, exponent).astype(base.dtype),
    (24, 12),
)
