"""Stages that fold a rectangular tile into a group's values, and spread such values over one.

Values that belong to whole rows are kept one to a block, repeated across it, which is the form
that a repeat can broadcast from.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.lower.rectangles import RectangleKernel
from tilewright.ascend.lower.routine import LANES

FLOATS_PER_BLOCK = BLOCK // 4
_BLOCKS_PER_REPEAT = LANES // FLOATS_PER_BLOCK
_WIDEST_STRIDE = 255 * FLOATS_PER_BLOCK  # the largest pitch that a repeat stride can step
_BANK_TURN = 2 * LANES  # elements after which the banks repeat
PARTIALS_PER_TILE = 4  # all of ReduceRows' partial results fit in a tile's length over this


class Combine(Enum):
    SUM = k.Add, k.BlockReduceSum, k.WholeReduceSum, k.SetAtomicAdd, 0.0
    MAX = k.Max, k.BlockReduceMax, k.WholeReduceMax, k.SetAtomicMax, -math.inf
    MIN = k.Min, k.BlockReduceMin, k.WholeReduceMin, k.SetAtomicMin, math.inf

    def __init__(
        self, pairwise: Any, in_blocks: Any, across: Any, atomic: Any, identity: float
    ) -> None:
        self.pairwise, self.in_blocks, self.across = pairwise, in_blocks, across
        self.atomic, self.identity, self.label = atomic, identity, self.name.title()


class Sweep(NamedTuple):
    """One instruction's part of a tile, and the group's values for it. Strides count blocks."""

    tile_start: k.Scalar
    values_start: k.Scalar
    lanes: k.Number
    times: k.Number
    tile_stride: k.Number
    values_stride: k.Number


class FoldingKernel(RectangleKernel):
    def add_row_buffers(self) -> None:
        rows = self.tiling.rowCapacity
        self.add_buffer("rowValues", rows * 4)
        self.add_buffer("rowBlocks", rows * self.block_length * 4)
        if not self.has_brcb:  # offsets[i] = i // block_length * 4, for Gather to do Brcb's work
            count = k.let("count", rows * self.block_length)
            self.add_buffer("rowOffsets", count * 4)
            offsets = self.buffer("rowOffsets", k.int32)
            k.CreateVecIndex(offsets, 0, count)
            k.ShiftRight(offsets, offsets, self.block_length.bit_length() - 1, count)
            k.ShiftLeft(offsets, offsets, 2, count)

    def Expand(self, tile: k.Tensor, rowStride: k.Scalar, columnStride: k.Scalar) -> None:
        """Fill a tile of which LoadRows may have loaded only the first row or column."""
        rows = k.let("rows", k.choose(rowStride == 0, 1, self.rows))
        with k.when(columnStride == 0):
            stride = self.tiling.pitch // FLOATS_PER_BLOCK
            k.WholeReduceMax(self.buffer("rowValues"), tile, 1, rows, 1, 1, stride)
            blocks = self.buffer("rowBlocks")
            self.RepeatInBlocks(blocks, rows)
            self.SpreadColumns(tile, blocks, rows)
        self.SpreadRows(tile, rows)

    def sweeps(self, rows: k.Number, values_pitch: k.Number, step: k.Number) -> Iterator[Sweep]:
        """Cover a tile along each row, or down each repeat's columns, whichever takes fewer.

        The values have a `step` of 1 from column to column, or 0 if a row has just one.
        """
        pitch, repeats = self.tiling.pitch, k.let("repeats", k.ceil_div(self.columns, LANES))
        with k.when((pitch > _WIDEST_STRIDE) | ((pitch % LANES == 0) & (rows < repeats))):
            strides: tuple[k.Number, k.Number] = _BLOCKS_PER_REPEAT, step * _BLOCKS_PER_REPEAT
            for row in k.range(rows, name="row"):
                yield Sweep(row * pitch, row * values_pitch, LANES, repeats, *strides)
        with k.otherwise():
            strides = pitch // FLOATS_PER_BLOCK, values_pitch // FLOATS_PER_BLOCK
            for part in k.range(repeats, name="part"):
                start = k.let("start", part * LANES)
                yield Sweep(start, start * step, k.min(LANES, self.columns - start), rows, *strides)

    def SpreadColumns(self, tile: k.Tensor, blocks: k.Tensor, rows: k.Number) -> None:
        """Fill each row with its block's value."""
        for at, block_at, lanes, times, *strides in self.sweeps(rows, self.block_length, 0):
            k.Muls(tile[at], blocks[block_at], 1.0, k.Repeat(lanes, times, (1, 0), tuple(strides)))

    def SpreadRows(self, tile: k.Tensor, rows: k.Number) -> None:
        """Double the first `rows` rows until they fill the tile."""
        pitch, filled = self.tiling.pitch, k.var("filled", rows)
        with k.loop_while(filled < self.rows):
            k.Muls(tile[filled * pitch], tile, 1.0, k.min(filled, self.rows - filled) * pitch)
            filled.set(filled * 2)

    def ReduceColumns(
        self, combine: Combine, tile: k.Tensor, rows: k.Number, pitch: k.Scalar
    ) -> None:
        """Fold the lower half of the rows onto the upper, until the first row has it all."""
        left, odd = k.var("left", rows), k.var("odd", 1)
        k.comment("Rows that lie an odd multiple of this apart are in different banks.")
        with k.loop_while(odd * pitch % LANES != 0):
            odd.set(odd * 2)
        with k.loop_while(left > 1):
            half = k.var("half", k.ceil_div(left, 2))
            parted = k.let("parted", k.align_up(half + odd, 2 * odd) - odd)
            with k.when((pitch % _BANK_TURN != 0) & (4 * parted <= 3 * left)):
                half.set(parted)
            combine.pairwise(tile, tile, tile[half * pitch], (left - half) * pitch)
            left.set(half)

    def ReduceRows(
        self, combine: Combine, tile: k.Tensor, rows: k.Number, columns: k.Number, pitch: k.Scalar
    ) -> None:
        """Reduce each row into rowValues: block by block, until one repeat holds what is left."""
        partials, row_values = self.buffer("partials"), self.buffer("rowValues")
        with k.when(columns <= LANES):
            combine.across(row_values, tile, columns, rows, 1, 1, pitch // FLOATS_PER_BLOCK)
        with k.otherwise():
            self.ReduceBlocks(combine, partials, tile, rows, columns, pitch)
            width, start = k.var("width", k.ceil_div(columns, FLOATS_PER_BLOCK)), k.var("start", 0)
            with k.loop_while(width > LANES):
                narrow = k.let("narrow", k.align_up(width, FLOATS_PER_BLOCK))
                end = k.let("end", start + rows * narrow)
                self.ReduceBlocks(combine, partials[end], partials[start], rows, width, narrow)
                width.set(k.ceil_div(width, FLOATS_PER_BLOCK))
                start.set(end)
            stride = k.ceil_div(width, FLOATS_PER_BLOCK)
            combine.across(row_values, partials[start], width, rows, 1, 1, stride)

    def ReduceBlocks(
        self,
        combine: Combine,
        target: k.Tensor,
        tile: k.Tensor,
        rows: k.Number,
        columns: k.Number,
        pitch: k.Scalar,
    ) -> None:
        """Make one value of each block. Each row of the target is padded to whole blocks."""
        parts, whole = k.let("parts", k.ceil_div(columns, LANES)), k.var("whole", columns // LANES)
        dense = 1, 1, _BLOCKS_PER_REPEAT
        with k.when((pitch == parts * LANES) & (rows > 1)):
            combine.in_blocks(target, tile, LANES, rows * parts, *dense)
        with k.else_when(rows <= whole):
            for row in k.range(rows, name="row"):
                results = target[row * parts * _BLOCKS_PER_REPEAT]
                combine.in_blocks(results, tile[row * pitch], LANES, whole, *dense)
        with k.otherwise():
            whole.set(0)
        k.comment("Go down the columns that remain, which also mends a row's last, partial repeat.")
        for part in k.range(whole, parts, name="part"):
            lanes, stride = k.min(LANES, columns - part * LANES), pitch // FLOATS_PER_BLOCK
            results = target[part * _BLOCKS_PER_REPEAT]
            combine.in_blocks(results, tile[part * LANES], lanes, rows, parts, 1, stride)

    def RepeatInBlocks(self, blocks: k.Tensor, rows: k.Number) -> None:
        """Give each of rowValues a block of its own."""
        values, unit = self.buffer("rowValues"), self.block_length
        if self.has_brcb:
            k.Brcb(blocks, values, k.ceil_div(rows, 8), unit // FLOATS_PER_BLOCK, unit)
        else:
            k.Gather(blocks, values, self.buffer("rowOffsets", k.uint32), 0, rows * unit)
