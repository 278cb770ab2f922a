"""Kernel code that tasks along lines share: moving rectangles, and filling tiles of words."""

from __future__ import annotations

from dataclasses import dataclass

from tilewright import kernel as k
from tilewright.ascend.isa.instructions.copies import MAX_GAP
from tilewright.ascend.lower.constants import BLOCK_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.views.gathering import continue_rows
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

_WIDEST_GAP = constant("MAX_COPY_GAP", MAX_GAP, "bytes between two runs of one DataCopyPad")


def copy_words(target: k.Tensor, source: k.Tensor, count: k.Number) -> None:
    k.Adds(target.ReinterpretCast(k.int32), source.ReinterpretCast(k.int32), 0, count)


def gather_words(
    target: k.Tensor, source: k.Tensor, offsets: k.Tensor, count: k.Number, base: k.Number = 0
) -> None:
    """The offsets and the base count bytes."""
    ends = target.ReinterpretCast(k.int32), source.ReinterpretCast(k.int32)
    k.Gather(*ends, offsets.ReinterpretCast(k.uint32), base, count)


@dataclass(frozen=True)
class Tiles:
    core: Core

    @kernel_function
    def MoveRows(
        self,
        target: k.Tensor,
        source: k.Tensor,
        rows: k.Number,
        columns: k.Number,
        stride: k.Number,
        pitch: k.Number,
    ) -> None:
        """Copy rows that lie `stride` elements apart in GM, and `pitch` in UB."""
        size, movable = target.dtype.itemsize, self.core.movable
        gap = k.let("gap", (stride - columns) * size)
        blocks = k.let("blocks", (pitch - columns) * size // BLOCK_BYTES)
        is_one_copy = k.let("isOneCopy", (gap >= 0) & (gap <= _WIDEST_GAP))
        runs, gap = k.choose(is_one_copy, rows, 1), k.choose(is_one_copy, gap, 0)
        for row in k.range(k.choose(is_one_copy, 1, rows), name="row"):
            if target.is_local:
                ends = map(movable, (target[row * pitch], source[row * stride]))
                params = k.DataCopyExtParams(runs, columns * size, gap, blocks)
                k.DataCopyPad(*ends, params, k.DataCopyPadExtParams())
            else:
                ends = map(movable, (target[row * stride], source[row * pitch]))
                k.DataCopyPad(*ends, k.DataCopyExtParams(runs, columns * size, blocks, gap))

    @kernel_function
    def CountUp(
        self,
        words: k.Tensor,
        rows: k.Number,
        columns: k.Number,
        pitch: k.Number,
        first: k.Number,
        rowStep: k.Number,
        columnStep: k.Number,
    ) -> None:
        """Fill a tile with first + row * rowStep + column * columnStep. Padding repeats a value."""
        with k.when(columnStep == 0):
            k.Duplicate(words, first, pitch)
        with k.otherwise():
            k.CreateVecIndex(words, 0, pitch)
            with k.when(columns < pitch):
                k.Mins(words, words, columns - 1, pitch)
            k.Muls(words, words, columnStep, pitch)
            k.Adds(words, words, first, pitch)
        continue_rows(words, rows, pitch, rowStep)
