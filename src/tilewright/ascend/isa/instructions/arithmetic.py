"""Elementwise vector instructions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.costs import RegisterWork
from tilewright.ascend.isa.instructions import bit_shadows
from tilewright.ascend.isa.instructions.base import (
    INTEGERS,
    NUMBERS,
    REALS,
    SIGNED,
    STORABLE,
    WORDS,
    Barriers,
    Form,
    Instruction,
    Memory,
    Overlap,
    Refusal,
    Where,
    Work,
    either,
    everywhere,
    int8,
    int16,
    int32,
    int64,
    saturating,
    uint16,
    uint32,
)
from tilewright.ascend.isa.instructions.extrema import maximum, minimum
from tilewright.ascend.isa.instructions.lanes import (
    banks_clash,
    check_dst_strides,
    check_strides,
    indices_of,
    places,
    repeats,
    vector_work,
)
from tilewright.ascend.isa.instructions.subnormals import divide, flushing
from tilewright.ascend.isa.operands import Pipe, Repeat, View
from tilewright.ir.dtypes import Array

_EXTENT = "count: integer|Repeat"
_FILL = f"dst: LocalTensor, scalar: number, {_EXTENT}"
UNARY = f"dst: LocalTensor, src: LocalTensor, {_EXTENT}"
BINARY = f"dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, {_EXTENT}"
WITH_SCALAR = f"dst: LocalTensor, src: LocalTensor, scalar: number, {_EXTENT}"
_FORMS = {
    UNARY: Form.UNARY,
    BINARY: Form.BINARY,
    WITH_SCALAR: Form.WITH_SCALAR,
    UNARY.removesuffix("|Repeat"): Form.FUNCTION,
    BINARY.removesuffix("|Repeat"): Form.BINARY_FUNCTION,
}


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Instruction):
    meaning: Callable[..., Any]
    cycles: tuple[int, int] = (1, 1)  # per repeat of a 2-byte and of a 4-byte type
    reads_dst: bool = False  # then dst is the meaning's first operand
    bitwise: bit_shadows.ShadowRule | None = None  # without one, an element is unwritten as a whole
    shifts: bool = False  # then its unwritten bits are shifted with it
    accumulates: bool = False  # then dst may be src1, in every repeat
    moves: bool = False  # then it computes nothing that could saturate
    max_repeat_stride: int = 255
    needs_scratch: bool = True  # of a library function
    has_steps: bool = False  # then it is a run of instructions, with barriers between them
    is_declared_by_hand: bool = False
    meanings: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # where they differ

    @property
    def form(self) -> Form | None:
        form = None if self.is_declared_by_hand or self.widens else _FORMS.get(self.signature)
        if form is Form.BINARY and self.bitwise:
            return Form.BITWISE
        return Form.PLAIN_FUNCTION if form is Form.FUNCTION and not self.needs_scratch else form

    widens: bool = False  # then float16 sources may accumulate into a float32 dst

    @cached_property
    def ends_in_scalar(self) -> bool:
        return type(self) is Elementwise and self.signature in (_FILL, WITH_SCALAR)

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        is_widening = self.widens and args[0].dtype.itemsize > args[1].dtype.itemsize
        super().check_operands(chip, args[is_widening:])
        check_strides(self.name, args[-1], sum(hasattr(arg, "space") for arg in args))

    def work(self, *args: Any) -> Work:
        size = args[0].dtype.itemsize
        cycles = self.cycles[size > 2]
        reads_two = cycles == 1 and type(args[2]) is View and type(args[1]) is View
        clash = reads_two and banks_clash(args[1], args[2])
        return vector_work(repeats(args[-1], size), cycles, clash)

    def register_cycles(self, size: int) -> int:
        """In the 950's table, where two instructions issue at once."""
        cycles = self.cycles[size > 2]
        return cycles if cycles == 1 else 2 * cycles

    def work_on(self, chip: Chip, *args: Any) -> Work:
        """With registers it is a vector function of one instruction, in whole cycles."""
        if not chip.traits.has_registers:
            return super().work_on(chip, *args)
        size, loads = args[0].dtype.itemsize, sum(type(arg) is View for arg in args[1:])
        step = RegisterWork(self.register_cycles(size), 0, loads + self.reads_dst, 1)
        cycles = repeats(args[-1], size) * math.ceil(step.cycles)
        return Work(Pipe.V, chip.timing.vector_start_cycles + cycles)

    def run(self, memory: Memory, *args: Any) -> None:
        *operands, extent = args
        if extent == 0 and not memory.chip.traits.ignores_empty_calls:
            problem = f"{self.name} has a count of 0, with which this chip need not do nothing"
            memory.report("bad-argument", problem, "skip the call then", operands[0], True)
        if type(extent) is int and extent >= 0:
            self._apply(memory, operands, [extent] * len(operands))
            return
        views = [operand for operand in operands if type(operand) is View]
        where = places(extent, *views, max_repeat_stride=self.max_repeat_stride)
        check_dst_strides(memory, self.name, views, extent, self.accumulates)
        if isinstance(extent, Repeat) and self._feeds_itself(views, extent.repeat_strides):
            for rows in zip(*map(indices_of, where), strict=True):
                self._apply(memory, operands, list(rows))
        else:
            self._apply(memory, operands, where)

    def barriers(self, chip: Chip, *args: Any) -> Barriers:
        return Barriers.WITHIN if self.has_steps else Barriers.NONE

    def _feeds_itself(self, views: list[View], strides: tuple[int, ...]) -> bool:
        """Whether a repeat may read what an earlier one has written, so they must run in turn."""
        return strides[0] == 0 or (self.accumulates and strides[2] == 0 and views[2] == views[0])

    def _apply(self, memory: Memory, operands: list[Any], where: list[Where]) -> None:
        dst, skipped = operands[0], not self.reads_dst
        values, masks = [], []
        for position in range(skipped, len(operands)):  # the tensors come before any scalar
            operand = operands[position]
            if type(operand) is View:
                value, flags = memory.read(operand, where[position])
            else:
                value, is_junk = memory.scalar(operand, dst.dtype)
                flags = np.True_ if is_junk else None  # type: ignore[assignment]
            values.append(value)
            masks.append(flags)
        meaning = self.meanings.get(memory.chip.architecture, self.meaning)
        meaning = meaning if self.moves else saturating(memory, dst.dtype, meaning)
        memory.compute(dst, where[0], meaning, values, self._unwritten(values, masks))

    def _unwritten(self, values: list[Any], masks: list[Any]) -> Any:
        unwritten = either(*masks)
        if unwritten is None or not (self.bitwise or self.shifts):
            return unwritten
        bits = np.dtype(f"u{values[0].itemsize}")
        if self.bitwise:
            known = [bits.type(0) if mask is None else mask for mask in masks]
            return self.bitwise([value.view(bits) for value in values], known)
        if masks[1] is not None:
            return unwritten
        return self.meaning(masks[0].view(values[0].dtype), values[1]).view(bits)


def _estimate(function: Callable[[Array], Array], input_bits: int) -> Callable[[Array], Array]:
    """A table lookup, as Arm's FRECPE and FRSQRTE are. It gives the documented sample results.

    The input's leading bits pick an interval, and the result is that of its middle, to 9 bits.
    """

    def meaning(x: Array) -> Array:
        fraction, exponent = np.frexp(x.astype(np.float64))
        middle = np.floor(np.ldexp(abs(fraction), input_bits)) + 0.5 * (x != 0)
        exact = function(np.ldexp(np.copysign(middle, fraction), exponent - input_bits))
        fraction, exponent = np.frexp(exact)
        result: Array = np.ldexp(np.rint(fraction * 512) / 512, exponent).astype(x.dtype)
        return result

    return meaning


def _shift(direction: np.ufunc) -> Callable[[Array, Any], Array]:
    def meaning(x: Array, bits: Any) -> Array:
        if not 0 <= bits <= 8 * x.itemsize:
            raise Refusal(f"the shift is {bits}", f"shift by 0 to {8 * x.itemsize} bits")
        result: Array = direction(x, bits)
        return result

    return meaning


def _rounding_shift(x: Array, bits: Any) -> Array:
    """Adds the last bit that is shifted out."""
    result: Array = _shift(np.right_shift)(x, bits) + (x >> bits - 1 & 1 if bits else 0)
    return result


def _relu(x: Array) -> Any:
    return np.maximum(x, 0) + x.dtype.type(0)  # the sum turns -0 into +0


def _accumulate(total: Array, a: Array, b: Any) -> Any:
    return total + a.astype(total.dtype) * b


def _fused(total: Array, a: Array, b: Any) -> Any:
    """Rounded once, as the product of two floats is exact in float64."""
    return (total + a.astype(np.float64) * b).astype(total.dtype)


def _slow(
    name: str, exact: Callable[..., Any], signature: str = UNARY, rough_bits: int = 0
) -> Elementwise:
    """The 950 has it in full precision, but flushes subnormals."""
    row = Elementwise(
        name,
        signature,
        _reals | {"950": (*REALS, *_WIDE_INTEGERS)} if signature == BINARY else _reals,
        _estimate(exact, rough_bits) if rough_bits else exact,
        (1, 1) if rough_bits else SLOW,
        meanings={"950": flushing(divide if exact is np.divide else exact)},
    )
    FLUSHED[row] = exact
    return row


FLUSHED: dict[Elementwise, Callable[..., Any]] = {}  # with what each would be, were it not
SLOW = (4, 2)  # 32 elements a cycle
_WIDE_INTEGERS = tuple(dtype for dtype in INTEGERS if dtype.itemsize > 1)
_reals, _signed = everywhere(*REALS), everywhere(*SIGNED) | {"950": NUMBERS}
_factors = _signed | {"950": tuple(dtype for dtype in NUMBERS if dtype.itemsize > 1)}
_words = everywhere(*WORDS) | {"950": STORABLE}
_once = {"950": _fused}
_relus = everywhere(*REALS, int16)
_bits = everywhere(int16, uint16) | {"950": INTEGERS}
_shifts = everywhere(int16, uint16, int32, uint32) | {"950": INTEGERS}

Add = Elementwise("Add", BINARY, _signed, np.add, accumulates=True)
Sub = Elementwise("Sub", BINARY, _signed, np.subtract, accumulates=True)
Mul = Elementwise("Mul", BINARY, _factors, np.multiply, accumulates=True)
Div = _slow("Div", np.divide, BINARY)
Max = Elementwise("Max", BINARY, _signed, maximum, accumulates=True)
Min = Elementwise("Min", BINARY, _signed, minimum, accumulates=True)
And = Elementwise("And", BINARY, _bits, np.bitwise_and, bitwise=bit_shadows.of_and)
Or = Elementwise("Or", BINARY, _bits, np.bitwise_or, bitwise=bit_shadows.of_or)

Adds = Elementwise("Adds", WITH_SCALAR, _signed, np.add)
Muls = Elementwise("Muls", WITH_SCALAR, _factors, np.multiply)
Maxs = Elementwise("Maxs", WITH_SCALAR, _signed, maximum)
Mins = Elementwise("Mins", WITH_SCALAR, _signed, minimum)
ShiftLeft = Elementwise("ShiftLeft", WITH_SCALAR, _shifts, _shift(np.left_shift), shifts=True)
ShiftRight = Elementwise("ShiftRight", WITH_SCALAR, _shifts, _shift(np.right_shift), shifts=True)
RoundingShiftRight = Elementwise(
    "RoundingShiftRight",
    WITH_SCALAR,
    {"910B": (int16, int32)},
    _rounding_shift,
    is_declared_by_hand=True,
)
LeakyRelu = Elementwise(
    "LeakyRelu", WITH_SCALAR, _reals, lambda x, slope: np.where(np.signbit(x), x * slope, x)
)

Abs = Elementwise(
    "Abs", UNARY, {"910B": REALS, "310B": (*REALS, int16), "950": (*SIGNED, int8, int64)}, np.abs
)
Exp = _slow("Exp", np.exp)
Ln = _slow("Ln", np.log)
Sqrt = _slow("Sqrt", np.sqrt)
Relu = Elementwise(
    "Relu", UNARY, everywhere(*REALS, int32) | {"950": (*REALS, int32, int64)}, _relu
)
Reciprocal = _slow("Reciprocal", np.reciprocal, rough_bits=9)
Rsqrt = _slow("Rsqrt", lambda x: 1 / np.sqrt(x), rough_bits=8)
Not = Elementwise("Not", UNARY, _bits, np.invert, bitwise=bit_shadows.of_any)

Duplicate = Elementwise("Duplicate", _FILL, _words, lambda value: value, moves=True)
Copy = Elementwise(
    "Copy",
    UNARY,
    _words,
    lambda x: x,
    bitwise=bit_shadows.of_any,
    moves=True,
    max_repeat_stride=4095,
    is_declared_by_hand=True,
)
AddRelu = Elementwise("AddRelu", BINARY, _relus, lambda a, b: _relu(a + b), accumulates=True)
SubRelu = Elementwise("SubRelu", BINARY, _relus, lambda a, b: _relu(a - b), accumulates=True)
Axpy = Elementwise(
    "Axpy", WITH_SCALAR, _reals, _accumulate, reads_dst=True, widens=True, meanings=_once
)
MulAddDst = Elementwise(
    "MulAddDst", BINARY, _reals, _accumulate, (2, 2), reads_dst=True, widens=True, meanings=_once
)
FusedMulAddRelu = Elementwise(
    "FusedMulAddRelu", BINARY, _reals, lambda d, a, b: _relu(a * d + b), reads_dst=True
)
FusedMulAdd = Elementwise(
    "FusedMulAdd",
    BINARY,
    _reals,
    lambda d, a, b: a * d + b,
    reads_dst=True,
    meanings={"950": lambda d, a, b: _fused(b, a, d)},
)
# A library routine, not one instruction. Its cost is assumed: Ln, Exp and the special cases.
Power = Elementwise(
    "Power",
    "dst: LocalTensor, base: LocalTensor|number, exponent: LocalTensor|number, count: integer",
    {"910B": (*REALS, int32)},
    lambda base, exponent: np.float_power(base, exponent).astype(base.dtype),
    (24, 12),
    overlap=Overlap.POSITIVE,  # it looks at the signs again after it has written dst
    has_steps=True,
)
