"""The tile walk for tensors that do not line up: find rectangular tiles, and move them.

`rectangle_tiling.py` sizes them on the host. In UB a tile's rows lie `pitch` elements apart. A
tensor that lacks an extent has a stride of 0 along it: one row or column of it is loaded, and
`Expand` fills the tile from that.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.lower.buffers import Transfer
from tilewright.ascend.lower.constants import (
    BLOCK_BYTES,
    BLOCKS_PER_REPEAT,
    COLUMNS,
    FLOATS_PER_BLOCK,
    LANES,
    ROWS,
    WORD_BYTES,
)
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.extents import strides_of
from tilewright.ascend.lower.rectangle_tiling import span
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.scalars import as_scalar

WIDEST_STRIDE = constant("WIDEST_STRIDE", 255, "blocks from repeat to repeat: the field has 8 bits")
_WORDS_PER_BLOCK = constant("SHORTS_PER_BLOCK", BLOCK // 2, "BLOCK_BYTES / sizeof(int16_t)")


class _Kind(NamedTuple):
    """Temporaries have copy functions of their own, whose C++ is the same for every dtype."""

    label: str


_ARGUMENT, _TEMPORARY = _Kind(""), _Kind("OfTemp")


def copy(target: k.Tensor, source: k.Tensor, extent: Any) -> None:
    """Within UB, over a count or a `Repeat`. Not every chip has DataCopy for that."""
    if target.dtype == k.float32:
        k.Muls(target, source, 1.0, extent)
    else:  # unlike a sum, a shift does not mix a row's last byte with the junk after it
        k.ShiftLeft(target, source, 0, extent)


@dataclass(frozen=True)
class Rectangles:
    core: Core

    # The size of the tile in hand.

    @property
    def rows(self) -> k.Scalar:
        rows: k.Scalar = self.core.members.rows
        return rows

    @property
    def columns(self) -> k.Scalar:
        columns: k.Scalar = self.core.members.columns
        return columns

    def tile_length(self) -> k.Scalar:
        return k.align_up((self.rows - 1) * self.core.stage.pitch + self.columns, LANES)

    def strides(self, slot: int) -> tuple[k.Scalar, k.Scalar]:
        """From row to row, and from column to column."""
        strides = strides_of(self.core.stage, self.core.slots[slot])
        return strides[ROWS], strides[COLUMNS]

    def located(self, slot: int, what: str) -> k.Scalar:
        """A slot's "Offset", or its flag "IsDue" or "IsCounted", as Locate last set it."""
        value: k.Scalar = getattr(self.core.members, self.core.slots[slot].name + what)
        return value

    @kernel_function
    def Locate(self, group: k.Number, step: k.Number) -> None:
        """Find a tile's size, and where it starts in each tensor."""
        tiling, members, slots = self.core.stage, self.core.members, self.core.slots
        # A group's number, and a step's, are mixed-radix numbers with a digit for each extent.
        groups, steps = k.var("groups", group), k.var("steps", step)
        offsets = {slot: k.var(f"{slot.name}Start", 0) for slot in slots}
        # Along an extent that a result lacks, only the first tile writes it. Likewise, along a
        # reduced extent that the operand of a sum lacks, only the first tile is added.
        writes = {slot: k.var(f"{slot.name}Writes", True) for slot in slots if slot.is_written}
        counts = {slot: k.var(f"{slot.name}Counts", True) for slot in slots if slot.is_summed}
        members.rows, members.columns = 1, 1
        for extent in k.range(tiling.extentNum, name="extent"):
            tiles = k.let("tiles", tiling.tileNums[extent])
            is_reduced = tiling.isReduced[extent] & self.core.reduces
            length = k.let("span", span(tiling, extent))
            start = k.let("start", k.choose(is_reduced, steps, groups) % tiles * length)
            groups.set(groups // k.choose(is_reduced, 1, tiles))
            if self.core.reduces:
                steps.set(steps // k.choose(is_reduced, tiles, 1))
            with k.when(extent == COLUMNS):
                members.columns = k.min(tiling.tileColumns, tiling.extents[extent] - start)
            with k.else_when(extent == ROWS):
                members.rows = k.min(tiling.tileRows, tiling.extents[extent] - start)
            for slot, offset in offsets.items():
                stride = strides_of(tiling, slot)[extent]
                offset.set(offset + start * stride)
                is_first = (stride != 0) | (start == 0)
                if slot in writes:
                    writes[slot].set(writes[slot] & is_first)
                if slot in counts:
                    counts[slot].set(counts[slot] & (is_first | ~is_reduced))
        for what, values in (("Offset", offsets), ("IsDue", writes), ("IsCounted", counts)):
            for slot, value in values.items():
                setattr(members, slot.name + what, value)

    @kernel_function
    def CopyInRows(self, inputs: Transfer) -> None:
        def load(operand: Operand, tile: k.Tensor) -> None:
            source = self.core.gm(operand)[self.located(operand.slot, "Offset")]
            if self.core.loads_one:
                self._load(tile, source, *self.strides(operand.slot))
            else:
                self.LoadRows(tile, source, *self.strides(operand.slot), self._kind(operand))

        inputs.fill(load)

    @kernel_function
    def CopyOutRows(self, outputs: Transfer, pitch: k.Scalar) -> None:
        def store(operand: Operand, tile: k.Tensor) -> None:
            with k.when(operand.is_whole or self.located(operand.slot, "IsDue")):
                target = self.core.gm(operand)[self.located(operand.slot, "Offset")]
                row_stride, column_stride = self.strides(operand.slot)
                if not self.core.stores_one:
                    self.StoreRows(
                        target, tile, row_stride, column_stride, pitch, self._kind(operand)
                    )
                else:
                    step = as_scalar(1) if operand.is_whole else column_stride
                    self._store(target, tile, row_stride, step, pitch)

        outputs.drain(store)

    def _kind(self, operand: Operand) -> _Kind:
        kernel = self.core.members
        return _ARGUMENT if operand.tensor in (*kernel.inputs, *kernel.outputs) else _TEMPORARY

    def _runs(
        self, size: int, row_stride: k.Scalar, column_stride: k.Scalar, pitch: k.Scalar
    ) -> tuple[k.Scalar, ...]:
        """A copy's number of runs, their bytes, and the gaps between them in GM and in UB."""
        rows = k.let("rows", k.choose(row_stride == 0, 1, self.rows))
        length = k.let("bytes", k.choose(column_stride == 0, 1, self.columns) * size)
        gm_gap = k.choose(rows == 1, 0, row_stride * size - length)
        return rows, length, gm_gap, (pitch * size - length) // BLOCK_BYTES

    @kernel_function
    def LoadRows(
        self,
        tile: k.Tensor,
        source: k.Tensor,
        rowStride: k.Scalar,
        columnStride: k.Scalar,
        kind: _Kind = _ARGUMENT,
    ) -> None:
        """Along an extent that the source lacks, one row or one column is loaded."""
        self._load(tile, source, rowStride, columnStride)

    def _load(
        self, tile: k.Tensor, source: k.Tensor, row_stride: k.Scalar, column_stride: k.Scalar
    ) -> None:
        size, pitch = tile.dtype.itemsize, self.core.stage.pitch
        if self.core.loads_whole:
            column_stride = as_scalar(1)
        rows, length, gm_gap, ub_gap = self._runs(size, row_stride, column_stride, pitch)
        # A gap after the only run moves nothing. It marks one element as a column, not a tail.
        ub_gap = k.choose((rows == 1) & (column_stride == 0), 1, ub_gap)
        params = k.DataCopyExtParams(rows, length, gm_gap, ub_gap)
        target, source = self.core.movable(tile), self.core.movable(source)
        if target is tile:
            k.DataCopyPad(tile, source, params, k.DataCopyPadExtParams())
            return
        with k.when((column_stride != 0) | (self.columns == 1)):
            k.DataCopyPad(target, source, params, k.DataCopyPadExtParams())
        with k.otherwise():
            k.comment("A column's lower words fill each row's first block, its upper the second.")
            params = k.DataCopyExtParams(rows, WORD_BYTES, gm_gap + WORD_BYTES, ub_gap)
            for half in 0, 1:
                block = target[half * FLOATS_PER_BLOCK]
                k.DataCopyPad(block, source[half], params, k.DataCopyPadExtParams())

    @kernel_function
    def StoreRows(
        self,
        target: k.Tensor,
        tile: k.Tensor,
        rowStride: k.Scalar,
        columnStride: k.Scalar,
        pitch: k.Scalar,
        kind: _Kind = _ARGUMENT,
    ) -> None:
        self._store(target, tile, rowStride, columnStride, pitch)

    def _store(self, target: k.Tensor, tile: k.Tensor, *strides: k.Scalar) -> None:
        rows, length, gm_gap, ub_gap = self._runs(tile.dtype.itemsize, *strides)
        params = k.DataCopyExtParams(rows, length, ub_gap, gm_gap)
        k.DataCopyPad(self.core.movable(target), self.core.movable(tile), params)

    def complete(self, operand: Operand, tile: k.Tensor) -> None:
        """Make a whole rectangle of what CopyInRows has loaded."""
        self.expand(tile, *self.strides(operand.slot))

    def expand(self, tile: k.Tensor, row_stride: k.Scalar, column_stride: k.Scalar) -> None:
        """It copies whole blocks as 16-bit words, and so serves every dtype."""
        size, words = tile.dtype.itemsize, tile.ReinterpretCast(k.int16)
        if (halves := self.core.movable(tile)) is not tile:
            with k.when((column_stride == 0) & (self.columns > 1)):
                self.JoinHalves(halves, k.choose(row_stride == 0, 1, self.rows))
        with k.when((row_stride == 0) | (column_stride == 0)):
            self.Expand(words, size, row_stride == 0, column_stride == 0)

    @kernel_function
    def JoinHalves(self, halves: k.Tensor, rows: k.Scalar) -> None:
        """Put the upper words of a 64-bit column, from each row's second block, into its first."""
        pitch = k.let("pitch", 2 * self.core.stage.pitch)
        stride, odd_lanes = pitch // FLOATS_PER_BLOCK, (0b10101010, 0)
        with k.when(stride > WIDEST_STRIDE):
            for row in k.range(rows, name="row"):
                first = halves[row * pitch]
                copy(first, first[FLOATS_PER_BLOCK], k.Repeat(odd_lanes, 1, (1, 1), (0, 0)))
        with k.otherwise():
            copy(
                halves,
                halves[FLOATS_PER_BLOCK],
                k.Repeat(odd_lanes, rows, (1, 1), (stride, stride)),
            )

    @kernel_function
    def Expand(
        self, words: k.Tensor, elementBytes: k.Number, isRow: k.Scalar, isColumn: k.Scalar
    ) -> None:
        """Fill a tile of which LoadRows has loaded only the first row or column."""
        pitch = k.let("pitch", self.core.stage.pitch * elementBytes // 2)
        rows = k.let("rows", k.choose(isRow, 1, self.rows))
        with k.when(isColumn):
            k.comment("DataCopyPad has filled the first block of each row with its element.")
            blocks = k.let("blocks", k.ceil_div(self.columns * elementBytes, BLOCK_BYTES))
            _repeat_first_block(words, rows, blocks, pitch)
        self.SpreadRows(words, rows, self.rows, pitch)

    @kernel_function
    def SpreadRows(self, tile: k.Tensor, given: k.Number, rows: k.Number, pitch: k.Number) -> None:
        """Double the `given` rows until there are `rows`."""
        filled = k.var("filled", given)
        with k.loop_while(filled < rows):
            copy(tile[filled * pitch], tile, k.min(filled, rows - filled) * pitch)
            filled.set(filled * 2)


def _repeat_first_block(words: k.Tensor, rows: k.Scalar, blocks: k.Scalar, pitch: k.Scalar) -> None:
    """Copy each row's first block over its others.

    Along each row, or down each repeat's columns, whichever takes fewer instructions.
    """
    whole = k.let("whole", (blocks - 1) // BLOCKS_PER_REPEAT)
    rest = k.let("rest", (blocks - 1) % BLOCKS_PER_REPEAT * _WORDS_PER_BLOCK)
    stride, lanes = pitch // _WORDS_PER_BLOCK, _WORDS_PER_BLOCK * BLOCKS_PER_REPEAT
    with k.when((stride > WIDEST_STRIDE) | (rows < whole)):
        for row in k.range(rows, name="row"):
            first, along = words[row * pitch], ((1, 0), (BLOCKS_PER_REPEAT, 0))
            with k.when(whole > 0):
                copy(first[_WORDS_PER_BLOCK], first, k.Repeat(lanes, whole, *along))
            with k.when(rest > 0):
                copy(first[_WORDS_PER_BLOCK + whole * lanes], first, k.Repeat(rest, 1, *along))
    with k.otherwise():
        for part in k.range(whole + k.choose(rest > 0, 1, 0), name="part"):
            down = k.Repeat(k.choose(part < whole, lanes, rest), rows, (1, 0), (stride, stride))
            copy(words[_WORDS_PER_BLOCK + part * lanes], words, down)
