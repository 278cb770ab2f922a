"""Compare and Select. A mask holds one bit per element, the least significant first."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import REPEAT, Chip
from tilewright.ascend.isa.instructions.base import (
    BITS,
    NUMBERS,
    REALS,
    SIGNED,
    Barriers,
    Instruction,
    Memory,
    Refusal,
    Where,
    Work,
    either,
    everywhere,
    int8,
    int32,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tilewright.ascend.isa.instructions.lanes import (
    active_lanes,
    banks_clash,
    check_dst_strides,
    check_strides,
    places,
    repeats,
    vector_work,
)
from tilewright.ascend.isa.operands import CMPMODE, SELMODE, Repeat, View
from tilewright.ir.dtypes import Array, DType

_COMPARISONS: dict[CMPMODE, Any] = {
    CMPMODE.LT: np.less,
    CMPMODE.GT: np.greater,
    CMPMODE.EQ: np.equal,
    CMPMODE.LE: np.less_equal,
    CMPMODE.GE: np.greater_equal,
    CMPMODE.NE: lambda a, b: (a < b) | (a > b),
}


def comparison_on(chip: Chip, mode: CMPMODE) -> Any:
    return np.not_equal if mode is CMPMODE.NE and chip.traits.nan_is_unequal else _COMPARISONS[mode]


def _tensors(*operands: Any) -> list[Any]:
    return [operand for operand in operands if hasattr(operand, "space")]


def _second(memory: Memory, operand: Any, where: Where, dtype: DType) -> tuple[Any, Any]:
    if type(operand) is View:
        return memory.read(operand, where)
    value, is_junk = memory.scalar(operand, dtype)
    return value, np.True_ if is_junk else None


def _packed(comparison: Any, a: Array, b: Any) -> Array:
    return np.packbits(comparison(a, b), bitorder="little")


def _work(first: View, second: Any, extent: int | Repeat) -> Work:
    clash = type(second) is View and banks_clash(first, second)
    return vector_work(repeats(extent, first.dtype.itemsize), 1, clash)


def _check_mask(name: str, mask: Any) -> None:
    if mask.dtype.kind != "u":
        raise Refusal(f"the mask of {name} has dtype {mask.dtype}", "use a uint8 tensor", True)


def report_mask_dtype(memory: Memory, name: str, mask: View, allowed: tuple[DType, ...]) -> None:
    """The bits are the same under any type. The vendor's checks refuse it all the same."""
    if mask.dtype not in allowed:
        problem = f"the mask of {name} has dtype {mask.dtype}"
        memory.report("bad-argument", problem, f"reinterpret it as {allowed[0]}", mask, True)


@dataclass(frozen=True, eq=False, repr=False)
class _Compare(Instruction):
    rounds_up = True

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        mask, first, second, mode, extent = args
        self.check_dtype(chip, *(tensor.dtype for tensor in _tensors(first, second)))
        check_strides(self.name, extent, len(_tensors(mask, first, second)))
        if first.dtype == int32 and not chip.traits.orders_int32 and mode is not CMPMODE.EQ:
            raise Refusal(f"chip {chip.name} compares int32 with EQ only", "Cast to float32 first")
        _check_mask(self.name, mask)

    def work(self, *args: Any) -> Work:
        return _work(args[1], args[2], args[4])

    def run(self, memory: Memory, *args: Any) -> None:
        mask, first, second, mode, extent = args
        report_mask_dtype(memory, self.name, mask, (uint8, int8) if self is Compare else (uint8,))
        lanes = REPEAT // first.dtype.itemsize
        if isinstance(extent, Repeat):  # whole repeats, whatever the mask says
            extent = Repeat(lanes, extent.times, extent[2][1:], extent[3][1:])
        elif extent > 0 and extent % lanes and not memory.chip.traits.compares_any_count:
            memory.report(
                "dropped-bytes",
                f"{self.name} of {extent} {first.dtype} elements compares only "
                f"{extent - extent % lanes}: it works in whole repeats of {REPEAT} bytes",
                f"round the count up to a multiple of {lanes}; the extra lanes are harmless",
                first,
            )
            extent -= extent % lanes
        where = places(extent, *_tensors(first, second))
        a, a_unwritten = memory.read(first, where[0])
        b, b_unwritten = _second(memory, second, where[-1], first.dtype)
        unwritten = either(a_unwritten, b_unwritten)
        if unwritten is not None:
            unwritten = np.packbits(np.broadcast_to(unwritten, a.shape), bitorder="little")
        compare = partial(_packed, comparison_on(memory.chip, mode))
        memory.compute(mask.cast(uint8), -(-a.size // 8), compare, [a, b], unwritten)


@dataclass(frozen=True, eq=False, repr=False)
class _Select(Instruction):
    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        dst, mask, first, second, mode, extent = args
        tensors = _tensors(dst, first, second)
        self.check_dtype(chip, *(tensor.dtype for tensor in tensors))
        check_strides(self.name, extent, len(tensors))
        if (len(tensors) == 2) != (mode is SELMODE.VSEL_TENSOR_SCALAR_MODE):
            raise Refusal(
                f"Select is given {mode.name}, which does not suit its second source",
                "use VSEL_TENSOR_SCALAR_MODE for a number, VSEL_TENSOR_TENSOR_MODE for a tensor",
            )
        _check_mask(self.name, mask)

    def work(self, *args: Any) -> Work:
        return _work(args[2], args[3], args[5])

    def barriers(self, chip: Chip, *args: Any) -> Barriers:
        """It waits for the comparison register, which it first loads from its scratch or mask."""
        *_, mode, extent = args
        if not chip.select_scratch:
            return Barriers.NONE
        first = Barriers.WITHIN if mode is SELMODE.VSEL_CMPMASK_SPR else Barriers.BEFORE
        ends_in_one = mode is not SELMODE.VSEL_TENSOR_SCALAR_MODE and not isinstance(extent, Repeat)
        return first | Barriers.AFTER if ends_in_one else first

    def run(self, memory: Memory, *args: Any) -> None:
        dst, mask, first, second, mode, extent = args
        if mode is not SELMODE.VSEL_CMPMASK_SPR:
            memory.check_select_scratch()
        report_mask_dtype(memory, self.name, mask, (uint8, uint16, uint32, uint64))
        where = places(extent, *_tensors(dst, first, second))
        check_dst_strides(memory, self.name, _tensors(dst, first, second), extent)
        lanes = REPEAT // dst.dtype.itemsize
        count = extent.times * lanes if isinstance(extent, Repeat) else extent
        stored = min(count, lanes) if mode is SELMODE.VSEL_CMPMASK_SPR else count

        def unpack(packed: Array) -> Array:
            bits = np.unpackbits(packed, count=stored, bitorder="little").view(bool)
            bits = bits if stored == count else np.resize(bits, count)
            if isinstance(extent, Repeat):
                return bits.reshape(-1, lanes)[:, active_lanes(extent.mask, lanes)]
            return bits

        def select(packed: Array, a: Array, b: Any) -> Array:
            return blend(unpack(packed), a, b)

        packed, unwritten = memory.read(mask.cast(uint8), -(-stored // 8))
        a, a_unwritten = memory.read(first, where[1])
        b, b_unwritten = _second(memory, second, where[-1], dst.dtype)
        unwritten = either(
            None if unwritten is None else unpack(unwritten),
            None if a_unwritten is None else unpack(packed) & (a_unwritten != 0),
            None if b_unwritten is None else ~unpack(packed) & (b_unwritten != 0),
        )
        memory.compute(dst, where[0], select, [packed, a, b], unwritten)


def blend(chosen: Array, a: Array, b: Any) -> Array:
    """`np.where`, without its branch per element, which random masks defeat."""
    bits = BITS[a.itemsize]
    other = np.asarray(b).view(bits)
    result: Array = a.view(bits) ^ other
    result *= chosen.astype(bits)  # a ufunc's own cast is slower
    result ^= other
    return result.view(a.dtype)


_TAIL = "mode: CMPMODE, count: integer|Repeat"
Compare = _Compare(
    "Compare",
    f"mask: LocalTensor, src0: LocalTensor, src1: LocalTensor, {_TAIL}",
    {"910B": (*REALS, int32), "310B": REALS, "950": NUMBERS},
)
CompareScalar = _Compare(
    "CompareScalar",
    f"mask: LocalTensor, src: LocalTensor, scalar: number, {_TAIL}",
    {"910B": (*REALS, int32), "310B": SIGNED, "950": NUMBERS},
)
Select = _Select(
    "Select",
    "dst: LocalTensor, mask: LocalTensor, src0: LocalTensor, src1: LocalTensor|number, "
    "mode: SELMODE, count: integer|Repeat",
    everywhere(*REALS) | {"950": NUMBERS},
)
