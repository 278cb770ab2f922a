"""Instructions that rearrange elements within UB."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT, Chip
from tilewright.ascend.isa.instructions.base import (
    SIGNED,
    STORABLE,
    WORDS,
    Instruction,
    Memory,
    Overlap,
    Refusal,
    Work,
    either,
    everywhere,
    int8,
    uint8,
    uint16,
    uint32,
    within,
)
from tilewright.ascend.isa.instructions.lanes import (
    lane_indices,
    repeats,
    report_zero_block_stride,
    vector_work,
)
from tilewright.ascend.isa.instructions.masks import report_mask_dtype
from tilewright.ir.dtypes import Array, bfloat16

_GATHERED_PER_CYCLE = 5
_MATRIX_SIDE = 16
# GatherMask's own patterns: of every so many lanes, which one it keeps.
_PATTERNS = {1: (2, 0), 2: (2, 1), 3: (4, 0), 4: (4, 1), 5: (4, 2), 6: (4, 3), 7: (1, 0)}


@dataclass(frozen=True, eq=False, repr=False)
class _Brcb(Instruction):
    """Each repeat reads eight elements, and fills one block with each."""

    def work(self, *args: Any) -> Work:
        return vector_work(args[2])

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, times, *strides = args
        size = dst.dtype.itemsize
        block_stride, repeat_stride = (within("a stride", stride, 65535) for stride in strides)
        if times and not block_stride:
            report_zero_block_stride(memory, self.name, dst)
        target = lane_indices(
            np.arange(8 * BLOCK // size), times, size, block_stride, repeat_stride
        )
        values, unwritten = memory.read(src, 8 * times)

        def spread(elements: Any) -> Any:
            return (
                None if elements is None else elements.repeat(BLOCK // size).reshape(target.shape)
            )

        memory.write(dst, target, spread(values), spread(unwritten))


@dataclass(frozen=True, eq=False, repr=False)
class _Gather(Instruction):
    """dst[i] is the element at byte base + offsets[i] of src."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)
        if args[2].dtype != uint32:
            raise Refusal(
                f"the offsets of Gather have dtype {args[2].dtype}", "reinterpret them as uint32"
            )

    def work(self, *args: Any) -> Work:
        return vector_work(args[4] / _GATHERED_PER_CYCLE)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, offsets, base, count = args
        places, unwritten_places = memory.read(offsets, within("the count", count, 2**31 - 1))
        if unwritten_places is not None:
            raise Refusal("Gather uses offsets that were never written", "fill all of them first")
        start = within("the base address", base, 2**32 - 1, "pass a byte offset into src")
        indices, rest = np.divmod(places.astype(np.intp) + start, src.dtype.itemsize)
        if rest.any():
            raise Refusal("an offset of Gather falls inside an element", "offsets count bytes")
        values, unwritten = memory.read(src, indices)
        memory.write(dst, count, values, either(unwritten))


@dataclass(frozen=True, eq=False, repr=False)
class _Gatherb(Instruction):
    """Each repeat fetches eight blocks, from the byte offsets in src that `offsets` gives."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)

    def work(self, *args: Any) -> Work:
        return vector_work(args[3], 2)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, offsets, times, block_stride, repeat_stride = args
        size = dst.dtype.itemsize
        starts, unwritten_starts = memory.read(offsets, times * REPEAT // BLOCK)
        if unwritten_starts is not None:
            raise Refusal("Gatherb uses offsets that were never written", "fill all of them first")
        if (starts % BLOCK).any():
            raise Refusal("an offset falls inside a block", f"use multiples of {BLOCK} bytes")
        source = starts.astype(np.intp)[:, None] // size + np.arange(BLOCK // size)
        lanes = np.arange(REPEAT // size)
        target = lane_indices(lanes, times, size, block_stride or 1, repeat_stride)
        memory.write(dst, target, *memory.read(src, source.reshape(target.shape)))


@dataclass(frozen=True, eq=False, repr=False)
class _CreateVecIndex(Instruction):
    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[2], args[0].dtype.itemsize))

    def run(self, memory: Memory, *args: Any) -> None:
        dst, first, count = args
        indices = np.arange(within("the count", count, memory.chip.ub_bytes)) + first
        memory.write(dst, count, indices.astype(dst.dtype), None)


@dataclass(frozen=True, eq=False, repr=False)
class _GatherMask(Instruction):
    """Packs the lanes that a pattern chooses, and gives their number."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)

    def work(self, *args: Any) -> Work:
        return vector_work(args[4] * repeats(args[3], args[0].dtype.itemsize), 2)

    def run(self, memory: Memory, *args: Any) -> int:
        dst, src, pattern, lanes, times, block_stride, repeat_stride, pattern_stride = args
        within("the number of elements", lanes * times, memory.chip.ub_bytes)
        size = src.dtype.itemsize
        first = lane_indices(np.arange(lanes), 1, size, block_stride, 0)
        where = np.arange(times)[:, None] * (repeat_stride * BLOCK // size) + first
        if not isinstance(pattern, int):
            report_mask_dtype(memory, self.name, pattern, (uint16 if size == 2 else uint32,))
            pattern = pattern.cast(uint8)
        chosen = self._chosen(memory, pattern, lanes, times, pattern_stride)
        values, unwritten = memory.read(src, where[np.broadcast_to(chosen, where.shape)])
        memory.write(dst, values.size, values, unwritten)
        return int(values.size)

    def _chosen(self, memory: Memory, pattern: Any, lanes: int, times: int, stride: int) -> Array:
        if isinstance(pattern, int):
            if pattern not in _PATTERNS:
                raise Refusal(f"the pattern is {pattern}", "use 1 to 7, or a tensor of bits")
            period, kept = _PATTERNS[pattern]
            chosen: Array = np.arange(lanes) % period == kept
            return chosen
        step = stride * BLOCK
        packed, unwritten = memory.read(
            pattern, np.arange(times)[:, None] * step + np.arange(-(-lanes // 8))
        )
        if unwritten is not None and np.unpackbits(unwritten, -1, lanes, "little").any():
            raise Refusal("the pattern has bits that were never written", "fill all of them first")
        return np.unpackbits(packed, -1, lanes, "little").view(bool)


@dataclass(frozen=True, eq=False, repr=False)
class _Transpose(Instruction):
    """Of one square matrix, whose rows are blocks."""

    def work(self, *args: Any) -> Work:
        return vector_work(_MATRIX_SIDE * BLOCK // REPEAT)

    def run(self, memory: Memory, *args: Any) -> None:
        def turned(elements: Any) -> Any:
            return None if elements is None else elements.reshape(_MATRIX_SIDE, -1).T.flatten()

        values, unwritten = memory.read(args[1], _MATRIX_SIDE**2)
        memory.write(args[0], values.size, turned(values), turned(unwritten))


@dataclass(frozen=True, eq=False, repr=False)
class _TransDataTo5HD(Instruction):
    """Each repeat transposes the matrix whose rows are 16 blocks, into 16 others."""

    def work(self, *args: Any) -> Work:
        return vector_work(args[2] * _MATRIX_SIDE * BLOCK // REPEAT)

    def run(self, memory: Memory, *args: Any) -> None:
        dst_high, src_high, times, dst_stride, src_stride, *blocks = args
        size = blocks[0].dtype.itemsize
        width = min(BLOCK // size, _MATRIX_SIDE)  # of bytes it takes half a block

        def where(stride: int, is_high: int) -> Array:
            """As documented, a single repeat starts one stride in."""
            starts = (np.arange(times) + (times == 1)) * (stride * BLOCK // size)
            first = width if is_high and size == 1 else 0
            indices: Array = starts[:, None] + np.arange(first, first + width)
            return indices

        def turned(rows: list[Any]) -> Array:
            return np.stack(rows, -1).reshape(times, _MATRIX_SIDE, width)

        if not times:
            return
        read = [memory.read(src, where(src_stride, src_high)) for src in blocks[1::2]]
        values = turned([row for row, _ in read])
        flags = turned([np.zeros(row.shape, bool) if u is None else u != 0 for row, u in read])
        for n, dst in enumerate(blocks[::2]):
            memory.write(dst, where(dst_stride, dst_high), values[:, n], flags[:, n])


TransDataTo5HD = _TransDataTo5HD(
    "TransDataTo5HD",
    "dstHighHalf: integer, srcHighHalf: integer, repeat: integer, dstRepStride: integer, "
    "srcRepStride: integer, "
    + ", ".join(f"dst{n}: LocalTensor, src{n}: LocalTensor" for n in range(_MATRIX_SIDE)),
    everywhere(*(dtype for dtype in WORDS if dtype != bfloat16), int8, uint8),
    # The last two are the lists of the targets and of the sources.
    cpp="AscendC::TransDataTo5HD<{dtype}>({37}, {38}, "
    "AscendC::TransDataTo5HDParams({0}, {1}, {2}, {3}, {4}))",
)
GatherMask = _GatherMask(
    "GatherMask",
    "dst: LocalTensor, src: LocalTensor, pattern: LocalTensor|integer, lanes: integer, "
    "repeat: integer, srcBlkStride: integer, srcRepStride: integer, patternRepStride: integer",
    {"910B": WORDS, "310B": tuple(dtype for dtype in WORDS if dtype != bfloat16)},
    cpp="AscendC::GatherMask({0}, {1}, {2}, true, {3}, "
    "AscendC::GatherMaskParams({5}, {4}, {6}, {7}), {8})",  # the last takes the number kept
    overlap=Overlap.ANY,  # it moves lanes towards the start
)
Transpose = _Transpose(
    "Transpose",
    "dst: LocalTensor, src: LocalTensor",
    everywhere(*(dtype for dtype in WORDS if dtype.itemsize == 2 and dtype != bfloat16)),
)
Brcb = _Brcb(
    "Brcb",
    "dst: LocalTensor, src: LocalTensor, repeat: integer, "
    "dstBlkStride: integer, dstRepStride: integer",
    {"910B": WORDS, "950": STORABLE},
    cpp="AscendC::Brcb({0}, {1}, {2}, AscendC::BrcbRepeatParams({3}, {4}))",
)
Gather = _Gather(
    "Gather",
    "dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, base: integer, count: integer",
    {
        "910B": WORDS,
        "310B": (*(dtype for dtype in WORDS if dtype != bfloat16), int8, uint8),
        "950": STORABLE,
    },
)
Gatherb = _Gatherb(
    "Gatherb",
    "dst: LocalTensor, src: LocalTensor, offsets: LocalTensor, repeat: integer, "
    "dstBlkStride: integer, dstRepStride: integer",
    everywhere(*WORDS),
    overlap=Overlap.NEVER,
)
CreateVecIndex = _CreateVecIndex(
    "CreateVecIndex", "dst: LocalTensor, first: number, count: integer", everywhere(*SIGNED)
)
