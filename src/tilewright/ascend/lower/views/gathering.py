"""Kernel code that puts a tile in order within UB: loading spans, making offsets, and Gather.

Its scratch is the buffer `gather`: the tile's offsets, then spare words, then the tables of the
windows that indices select from. Host code sizes it, and leaves it empty where nothing gathers.
"""

from __future__ import annotations

from dataclasses import dataclass

from tilewright import kernel as k
from tilewright.ascend.isa.instructions.copies import MAX_RUNS
from tilewright.ascend.lower.buffers import buffer
from tilewright.ascend.lower.constants import WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.views.spans import Matrix, Spans
from tilewright.ascend.lower.views.table import INNER
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function
from tilewright.ir.dtypes import DType

MAX_COPY_RUNS = constant("MAX_COPY_RUNS", MAX_RUNS, "of one DataCopyPad")
_FRACTION_BITS = constant("FRACTION_BITS", 20, "of a reciprocal in fixed point")
_FRACTION = constant("FIXED_ONE", 1 << _FRACTION_BITS, "1 in that form")


def gathered_bytes(dtype: DType) -> int:
    """Of an element in the memory that Gather reads."""
    return max(dtype.itemsize, 2)


def placement(matrix: Matrix, spans: Spans) -> tuple[k.Scalar, k.Scalar]:
    """In UB: the matrix's first element, and the step from line to line."""
    is_upward = matrix.lineStride < 0
    first = k.choose(is_upward, (spans.lines - 1) * spans.pitch, 0)
    first = k.let("first", first + k.choose(matrix.step < 0, spans.span - 1, 0))
    return first, k.let("lineStep", k.choose(is_upward, -spans.pitch, spans.pitch))


def continue_rows(words: k.Tensor, rows: k.Number, pitch: k.Number, step: k.Number) -> None:
    """Given row 0, make each row `step` more than the one before. Each round doubles the rows."""
    filled = k.var("filled", 1)
    with k.loop_while(filled < rows):
        k.Adds(words[filled * pitch], words, filled * step, k.min(filled, rows - filled) * pitch)
        filled.set(filled * 2)


@dataclass(frozen=True)
class Gathering:
    core: Core

    def scratch(self) -> tuple[k.Tensor, k.Tensor]:
        """The offsets, and the spare words."""
        offsets = buffer(self.core, "gather", k.int32)
        return offsets, offsets[self.core.stage.tileLength]

    @property
    def count(self) -> k.Scalar:
        """The elements of the tile in hand, up to the end of its last row."""
        members = self.core.members
        count: k.Scalar = (members.rows - 1) * self.core.stage.pitch + members.columns
        return count

    @kernel_function
    def LoadSpans(
        self,
        room: k.Tensor,
        source: k.Tensor,
        offset: k.Scalar,
        lines: k.Scalar,
        lineStride: k.Scalar,
        count: k.Scalar,
        step: k.Scalar,
    ) -> None:
        """Load each line of a matrix from its lowest element to its highest, in GM's order."""
        size, movable = room.dtype.itemsize, self.core.movable
        spans = Spans.of(Matrix(lines, lineStride, count, step), size)
        lowest = offset + k.min((count - 1) * step, 0) + k.min((lines - 1) * lineStride, 0)
        lowest = k.let("lowest", lowest)
        with k.when(spans.is_one_run):
            params = k.DataCopyExtParams(1, spans.length * size)
            k.DataCopyPad(movable(room), movable(source[lowest]), params, k.DataCopyPadExtParams())
        with k.otherwise():
            for copy in k.range(k.ceil_div(spans.lines, MAX_COPY_RUNS), name="copy"):
                line = k.let("line", copy * MAX_COPY_RUNS)
                runs, gap = k.min(spans.lines - line, MAX_COPY_RUNS), spans.apart - spans.span
                params = k.DataCopyExtParams(runs, spans.span * size, gap * size, 0)
                ends = room[line * spans.pitch], source[lowest + line * spans.apart]
                k.DataCopyPad(*map(movable, ends), params, k.DataCopyPadExtParams())

    def widened(self, room: k.Tensor, length: k.Scalar) -> k.Tensor:
        """What Gather reads, once `widen` has run on so many elements, in whole blocks."""
        if room.dtype.itemsize > 1:
            return room
        return room[length].ReinterpretCast(k.float16)

    def widen(self, room: k.Tensor, length: k.Scalar) -> None:
        if room.dtype.itemsize == 1:
            halves, loaded = self.widened(room, length), room.ReinterpretCast(k.uint8)
            k.Cast(halves, loaded, k.RoundMode.CAST_NONE, length)

    @kernel_function
    def Ramp(
        self,
        words: k.Tensor,
        first: k.Number,
        rowStep: k.Number,
        columnStep: k.Number,
        jump: k.Number = 0,
    ) -> None:
        """Fill a tile with first + row * rowStep + column * columnStep. Padding repeats a value.
        After each whole extent INNER, the values rise by `jump` more."""
        members, pitch = self.core.members, self.core.stage.pitch
        k.CreateVecIndex(words, 0, pitch)
        with k.when(members.columns < pitch):
            k.Mins(words, words, members.columns - 1, pitch)
        with k.when(jump != 0):
            k.comment("Divide by multiplying, which is exact for so short a row and extent.")
            spare, inner = self.scratch()[1], self.core.stage.extents[INNER]
            k.Muls(spare, words, k.ceil_div(_FRACTION, inner), pitch)
            k.ShiftRight(spare, spare, _FRACTION_BITS, pitch)
            k.Muls(spare, spare, jump, pitch)
            k.Muls(words, words, columnStep, pitch)
            k.Add(words, words, spare, pitch)
        with k.else_when(columnStep != 1):
            k.Muls(words, words, columnStep, pitch)
        k.Adds(words, words, first, pitch)
        continue_rows(words, members.rows, pitch, rowStep)

    @kernel_function
    def GatherTile(self, tile: k.Tensor, source: k.Tensor) -> None:
        """Fill a tile from the bytes of `source` that the offsets name."""
        (offsets, spare), count = self.scratch(), k.let("count", self.count)
        size = tile.dtype.itemsize

        def gather(target: k.Tensor, origin: k.Tensor, places: k.Tensor, length: k.Number) -> None:
            origin = origin.ReinterpretCast(target.dtype)
            k.Gather(target, origin, places.ReinterpretCast(k.uint32), 0, length)

        if size == 1:  # `widen` has made the source float16
            halves = spare.ReinterpretCast(k.float16)
            gather(halves, source, offsets, count)
            k.Cast(tile.ReinterpretCast(k.uint8), halves, k.RoundMode.CAST_RINT, count)
        elif size <= WORD_BYTES:
            gather(tile.ReinterpretCast(k.int16 if size == 2 else k.int32), source, offsets, count)
        else:
            k.comment("Gather takes at most 32 bits, so each offset is doubled, for two words.")
            words, length = tile.ReinterpretCast(k.int32), 2 * count
            k.CreateVecIndex(words, 0, length)
            k.ShiftRight(words, words, 1, length)
            k.Muls(words, words, WORD_BYTES, length)
            gather(spare, offsets, words, length)
            k.comment("Word i now has 4 * (i / 2), and 4 * i less twice that is 0 or 4.")
            k.Sub(spare, spare, words, length)
            k.Sub(spare, spare, words, length)
            k.CreateVecIndex(words, 0, length)
            k.Muls(words, words, WORD_BYTES, length)
            k.Add(spare, spare, words, length)
            gather(words, source, spare, length)
