"""Cast: the pairs of dtypes that exist, and each rounding mode."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions import halves
from tilewright.ascend.isa.instructions.base import (
    Instruction,
    Memory,
    Refusal,
    Work,
    e4m3,
    e5m2,
    e8m0,
    either,
    everywhere,
    int8,
    int16,
    int32,
    int64,
    is_float,
    saturating,
    uint8,
    uint16,
    uint32,
)
from tilewright.ascend.isa.instructions.lanes import (
    check_dst_strides,
    check_strides,
    places,
    repeats,
    vector_work,
)
from tilewright.ascend.isa.operands import RoundMode
from tilewright.ir import meanings
from tilewright.ir.dtypes import Array, DType, bfloat16, float16, float32, float64

_NONE, _RINT, _FLOOR, _CEIL, _ROUND, _TRUNC, _ODD = RoundMode
_ROUNDED = (_RINT, _FLOOR, _CEIL, _ROUND, _TRUNC)

MODES: dict[tuple[DType, DType], tuple[RoundMode, ...]] = {
    (float32, float16): (_NONE, *_ROUNDED, _ODD),
    **{(float32, to): _ROUNDED for to in (float32, bfloat16, int16, int32, int64)},
    (float16, float32): (_NONE,),
    **{(float16, to): (_NONE, *_ROUNDED) for to in (int8, uint8)},
    **{(float16, to): _ROUNDED for to in (int16, int32)},
    (bfloat16, float32): (_NONE,),
    (bfloat16, int32): _ROUNDED,
    (int8, float16): (_NONE,),
    (uint8, float16): (_NONE,),
    (int16, float16): (_NONE, *_ROUNDED),
    (int16, float32): (_NONE,),
    (int32, float32): (_NONE, *_ROUNDED),
    (int32, int16): (_NONE,),
    (int32, int64): (_NONE,),
    (int64, int32): (_NONE,),
    (int64, float32): _ROUNDED,
}
# The 950 has those too. No mode is refused there, as its own operators pass NONE freely.
_MORE_TARGETS: dict[DType, tuple[DType, ...]] = {
    float32: (e4m3, e5m2, float64),
    float16: (float16, bfloat16),
    bfloat16: (bfloat16, float16, e8m0),
    int8: (int16, int32),
    uint8: (uint16, uint32),
    int16: (uint8, int32, uint32),
    uint16: (uint8, uint32),
    int32: (uint8, uint16),
    uint32: (uint8, int16, uint16),
    int64: (float64,),
    float64: (int64, int32, float32, bfloat16),
    e4m3: (float32,),
    e5m2: (float32,),
    e8m0: (bfloat16,),
}
_ANY_MODE = (_NONE, *_ROUNDED)
_MODES_BY_ARCHITECTURE = {
    "950": {(source, to): _ANY_MODE for source, targets in _MORE_TARGETS.items() for to in targets}
    | {pair: tuple(dict.fromkeys((*_ANY_MODE, *modes))) for pair, modes in MODES.items()}
    | {(float32, bfloat16): _ROUNDED, (float32, e4m3): (_RINT,), (float32, e5m2): (_RINT,)}
}

_TO_WHOLE: dict[RoundMode, Callable[..., Any]] = {
    _NONE: np.rint,
    _RINT: np.rint,
    _FLOOR: np.floor,
    _CEIL: np.ceil,
    _ROUND: meanings.round_away,
    _TRUNC: np.trunc,
}
_BY_TABLE: dict[tuple[DType, DType], Callable[[Array], Array]] = {
    (float16, float32): halves.widen,
    (float32, float16): halves.narrow,
}


def convert(values: Array, to: DType, mode: RoundMode) -> Array:
    if not is_float(to):
        return _to_integer(values, to, mode)
    if values.dtype == to:
        whole: Array = _TO_WHOLE[mode](values) + to.type(0)  # the chip gives +0 for -0
        return whole
    if to == e8m0:  # an exponent, and no more
        bits = np.abs(values.astype(float32)).view(uint32) + (0x7FFFFF if mode is _CEIL else 0)
        exponents: Array = (bits >> 23).clip(0, 255).astype(uint8).view(e8m0)
        return exponents
    fast = _BY_TABLE.get((values.dtype, to))
    nearest = fast(values) if fast else values.astype(to)
    return nearest if mode in (_NONE, _RINT) else _directed(values, nearest, mode)


def _to_integer(values: Array, to: DType, mode: RoundMode) -> Array:
    """Saturates, and turns NaN into 0."""
    limits = np.iinfo(to)
    if is_float(values.dtype):
        values = np.nan_to_num(_TO_WHOLE[mode](values.astype(np.float64)))
    inside = (values > limits.min) & (values < limits.max)
    limit = np.where(values > 0, to.type(limits.max), to.type(limits.min))
    return np.where(inside, np.where(inside, values, 0).astype(to), limit)


def _saturated_float8(values: Array, to: DType) -> Array:
    largest = 448 if to == e4m3 else 57344
    result: Array = np.nan_to_num(values).clip(-largest, largest).astype(to)
    return result


def _wrapped(values: Array, to: DType, mode: RoundMode) -> Array:
    """Keeps the low bits."""
    return (_to_integer(values, int64, mode) if is_float(values.dtype) else values).astype(to)


def _directed(values: Array, nearest: Array, mode: RoundMode) -> Array:
    """Step from the nearest float to the neighbour that `mode` asks for."""
    exact = values.astype(np.float64)
    size, bits = np.abs(exact), f"u{nearest.itemsize}"
    found = np.abs(nearest.astype(np.float64))
    inexact = (found != size) & ~np.isnan(size)
    toward_zero = nearest.view(bits) - (found > size).astype(bits)
    if mode is _ODD:
        step = inexact & (toward_zero % 2 == 0)
    elif mode is _ROUND:
        low, high = ((toward_zero + n).view(nearest.dtype).astype(np.float64) for n in (0, 1))
        step = inexact & ((found > size) | (low + high == 2 * exact))
    else:
        step = inexact & {_FLOOR: exact < 0, _CEIL: exact > 0, _TRUNC: False}[mode]
    result: Array = (toward_zero + step.astype(bits)).view(nearest.dtype)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class _Cast(Instruction):
    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        dst, src, mode, extent = args
        check_strides(self.name, extent, 2)
        pairs = _MODES_BY_ARCHITECTURE.get(chip.architecture, MODES)
        modes = pairs.get((src.dtype, dst.dtype))
        if modes is None or (not chip.bfloat16 and bfloat16 in (src.dtype, dst.dtype)):
            targets = " or ".join(str(to) for source, to in pairs if source == src.dtype)
            raise Refusal(
                f"chip {chip.name} has no Cast from {src.dtype} to {dst.dtype}",
                f"go through {targets}" if targets and not modes else "use another dtype",
            )
        if mode not in modes:
            raise Refusal(
                f"chip {chip.name} has no Cast from {src.dtype} to {dst.dtype} with {mode.name}",
                f"use {' or '.join(known.name for known in modes)}",
            )

    def work(self, *args: Any) -> Work:
        dst, src, _, extent = args
        return vector_work(repeats(extent, max(dst.dtype.itemsize, src.dtype.itemsize)))

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, mode, extent = args
        target, source = places(extent, dst, src)
        check_dst_strides(memory, self.name, [dst, src], extent)
        values, unwritten = memory.read(src, source)
        if unwritten is not None and src.dtype == uint8:
            # A byte with only some bits written ends a mask. Kernels add masks up as halves.
            unwritten = unwritten == 0xFF if (unwritten == 0xFF).any() else None
        function = convert if memory.registers.saturates_casts or is_float(dst.dtype) else _wrapped
        cast = saturating(memory, dst.dtype, partial(function, to=dst.dtype, mode=mode))
        if memory.registers.saturates_halves and dst.dtype in (e4m3, e5m2):
            cast = partial(_saturated_float8, to=dst.dtype)
        memory.compute(dst, target, cast, [values], either(unwritten))


@dataclass(frozen=True, eq=False, repr=False)
class _CastDeq(_Cast):
    """Cast from int32 to float16, which multiplies by the scale that SetDeqScale has set."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        check_strides(self.name, args[3], 2)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, scale, extent = args
        if np.isnan(scale):
            problem = "a Cast from int32 to float16 multiplies by a scale that was never set"
            memory.report("bad-argument", problem, "call SetDeqScale first", dst)
            scale = 1
        target, source = places(extent, dst, src)
        values, unwritten = memory.read(src, source)
        memory.write(dst, target, values * np.float64(scale), either(unwritten))


CastDeq = _CastDeq(
    "CastDeq",
    "dst: LocalTensor, src: LocalTensor, scale: number, count: integer|Repeat",
    everywhere(int32),
    cpp="AscendC::SetDeqScale(half({2})), "
    "AscendC::Cast({0}, {1}, AscendC::RoundMode::CAST_NONE, {3})",
)
Cast = _Cast(
    "Cast",
    "dst: LocalTensor, src: LocalTensor, mode: RoundMode, count: integer|Repeat",
    everywhere(*dict.fromkeys(source for source, _ in MODES)),
)


@dataclass(frozen=True, eq=False, repr=False)
class _ComputeAndCast(Instruction):
    """A binary operation in the sources' dtype, whose result is rounded to the nearest in dst's."""

    pairs: tuple[tuple[DType, DType], ...]  # from, to
    meaning: Callable[..., Array]

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        if (args[1].dtype, args[0].dtype) not in self.pairs:
            raise Refusal(
                f"chip {chip.name} has no {self.name} from {args[1].dtype} to {args[0].dtype}",
                f"go from {', or from '.join(f'{a} to {b}' for a, b in self.pairs)}",
            )

    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[3], args[1].dtype.itemsize))

    def run(self, memory: Memory, *args: Any) -> None:
        dst, *sources, extent = args
        target, *where = places(extent, dst, *sources)
        (a, a_unwritten), (b, b_unwritten) = map(memory.read, sources, where)
        result = convert(self.meaning(a, b), dst.dtype, _RINT)
        memory.write(dst, target, result, either(a_unwritten, b_unwritten))


_TWO_SOURCES = "dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: integer|Repeat"
_RECTIFIED = (float16, int8), (int16, int8), (float32, float16)
for _name, _pairs, _meaning in (
    ("MulCast", ((float16, int8), (float16, uint8)), np.multiply),
    ("AddReluCast", _RECTIFIED, lambda a, b: np.maximum(a + b, 0)),
    ("SubReluCast", _RECTIFIED, lambda a, b: np.maximum(a - b, 0)),
):
    _ComputeAndCast(_name, _TWO_SOURCES, everywhere(*dict(_pairs)), _pairs, _meaning)
