"""Quantisation, and casts to and from int4. A byte holds two int4, the first in its low bits."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT, Chip
from tilewright.ascend.isa.instructions.base import (
    Instruction,
    Memory,
    Overlap,
    Refusal,
    Where,
    Work,
    either,
    int8,
    uint64,
)
from tilewright.ascend.isa.instructions.casts import convert
from tilewright.ascend.isa.instructions.lanes import (
    active_lanes,
    lane_indices,
    places,
    repeats,
    vector_work,
)
from tilewright.ascend.isa.instructions.routines import Operands, padded, require, routine
from tilewright.ascend.isa.operands import Repeat, RoundMode, View
from tilewright.ir.dtypes import Array, bfloat16, float16, float32


def pack_int4(values: Array) -> Array:
    """Pairs along the last axis, of integers from -8 to 7, into bytes."""
    nibbles = values.astype(np.int8).view(np.uint8) & 15
    packed: Array = nibbles[..., ::2] | nibbles[..., 1::2] << 4
    return packed


def unpack_int4(packed: Array) -> Array:
    signed = packed.astype(np.uint8).view(np.int8)
    return np.stack([signed << 4 >> 4, signed >> 4], -1).reshape(*packed.shape[:-1], -1)


def _to_int4(values: Array, mode: RoundMode) -> Array:
    return pack_int4(convert(values, int8, mode).clip(-8, 7))


@dataclass(frozen=True, eq=False, repr=False)
class _CastInt4(Instruction):
    """Between float16 and int4, whose tensor is given as bytes."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        dst, src, mode, _ = args
        packs = src.dtype == float16
        if not packs and dst.dtype != float16:
            raise Refusal(
                f"chip {chip.name} casts int4 only to and from float16", "go through that"
            )
        if mode is RoundMode.CAST_ODD or not (packs or mode is RoundMode.CAST_NONE):
            raise Refusal(f"chip {chip.name} has no such Cast with {mode.name}", "use CAST_NONE")

    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[3], float16.itemsize))

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, mode, extent = args
        packs = src.dtype == float16
        target, source = places(extent, dst, src)
        flags: Any
        if packs:
            values, unwritten = memory.read(src, source)
            where = self._bytes(extent, 0)
            flags = None if unwritten is None else pack_int4(-1 * (unwritten != 0))
            memory.compute(dst, where, partial(_to_int4, mode=mode), [values], flags)
        else:
            values, unwritten = memory.read(src, self._bytes(extent, 1))
            flags = None if unwritten is None else either(unpack_int4(unwritten))
            memory.compute(dst, target, unpack_int4, [values], flags)

    def _bytes(self, extent: int | Repeat, operand: int) -> Where:
        problem = "only one of the two int4 of a byte is used"
        fix = "use an even count, or a mask that takes lanes in pairs"
        if not isinstance(extent, Repeat):
            require(extent % 2 == 0, problem, fix)
            return extent // 2
        lanes = active_lanes(extent.mask, REPEAT // float16.itemsize)
        used = np.unique(lanes // 2)
        require(2 * used.size == lanes.size, problem, fix)
        strides = extent.block_strides[operand], extent.repeat_strides[operand]
        return lane_indices(used, extent.times, 1, *strides)


CastInt4 = _CastInt4(
    "CastInt4",
    "dst: LocalTensor, src: LocalTensor, mode: RoundMode, count: integer|Repeat",
    {"910B": (float16,)},
)


def _half(values: Any) -> Any:
    return np.asarray(values).astype(float16)


@routine("AscendQuant", (int8,), Overlap.ANY)
def quantise(
    ub: Operands,
    dst: View,
    src: View,
    scale: View | float,
    offset: View | float,
    columns: int,
    channels: int,
) -> None:
    """Each step rounds to float16, as documented. Without `channels`, both are numbers."""
    if channels:
        problem = f"{columns} elements have {channels} scales"
        fix = f"pass a multiple of {BLOCK} scales, and a multiple of that as the count"
        require(channels % BLOCK == 0 and columns % channels == 0, problem, fix)
    x = _half(ub.read(src, columns)).reshape(-1, channels or columns)
    result = x * _half(ub.read(scale, channels)) + _half(ub.read(offset, channels))
    ub.write(dst, columns, result.ravel())


@routine("AscendDequant", (float16, bfloat16, float32), Overlap.DISCOURAGED)
def dequantise(
    ub: Operands, dst: View, src: View, scale: View | float, rows: int, pitch: int, columns: int
) -> None:
    x = ub.read(src, ub.matrix(src, rows, columns, pitch))
    if isinstance(scale, View) and scale.dtype == uint64:  # a float32 is in the low half of each
        factors = ub.read(scale.cast(float32), 2 * np.arange(columns))
    else:
        factors = ub.read(scale, columns)
    result = x.astype(float32) * factors.astype(float32)
    ub.write(dst, ub.matrix(dst, rows, columns, padded(pitch, dst.dtype)), result)


@routine("AscendAntiQuant", (float16, bfloat16), Overlap.NEVER)
def antiquantise(
    ub: Operands,
    dst: View,
    src: View,
    offset: View | float,
    scale: View | float,
    rows: int,
    columns: int,
    scale_rows: int,
    scale_columns: int,
    is_int4: int,
) -> None:
    """Each element of `scale` and `offset` serves a rectangle of the source."""
    problem = f"the scales are {scale_rows} by {scale_columns}, and the source {rows} by {columns}"
    divides = scale_rows * scale_columns > 0 and not (rows % scale_rows or columns % scale_columns)
    require(divides, problem, "give the scales a shape that divides the source's")
    count = rows * columns
    x = ub.read(src, count // 2 if is_int4 else count)
    if is_int4:
        x = unpack_int4(x) + 0 * x.repeat(2)  # the second term keeps a probe's NaN
    x = x.reshape(scale_rows, rows // scale_rows, scale_columns, -1)
    where = np.arange(scale_rows * scale_columns).reshape(scale_rows, 1, scale_columns, 1)
    working = float16 if dst.dtype == float16 else float32
    shifted = (x + ub.read(offset, where)).astype(working)
    ub.write(dst, count, (shifted * ub.read(scale, where).astype(working)).ravel())
