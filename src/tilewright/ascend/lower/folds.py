"""Fold a rectangular tile along its rows or its columns, and spread the results over one again.

Values that belong to whole rows are kept one to a block, repeated across it, which is the form
that a repeat can broadcast from.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.instructions.row_broadcast import BroadcastRows
from tilewright.ascend.lower.buffers import Buffer, add_buffer, buffer
from tilewright.ascend.lower.constants import (
    BLOCKS_PER_REPEAT,
    BRCB_ROWS,
    FLOATS_PER_BLOCK,
    LANES,
    WORD_BYTES,
)
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.rectangles import WIDEST_STRIDE, copy
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.shared import Floats, Int, Operation, SharedFunction
from tilewright.ir.nodes import Node

# All of ReduceRows' partial results fit in a quarter of a tile of floats: 8 bits an element.
PARTIALS = Buffer("partials", 8, may_be_pooled=False)
_WIDEST_PITCH = WIDEST_STRIDE * FLOATS_PER_BLOCK
_BANK_TURN = 2 * LANES  # elements after which the banks repeat


class Combine(Enum):
    """The reductions that the AI Core does itself: their instructions, where it has them."""

    SUM = k.Add, 0.0, k.SetAtomicAdd, k.BlockReduceSum, k.WholeReduceSum
    MAX = k.Max, -math.inf, k.SetAtomicMax, k.BlockReduceMax, k.WholeReduceMax
    MIN = k.Min, math.inf, k.SetAtomicMin, k.BlockReduceMin, k.WholeReduceMin
    PROD = k.Mul, 1.0
    INT_SUM = k.Add, 0, k.SetAtomicAdd
    INT_MAX = k.Max, -(2**31), k.SetAtomicMax
    INT_MIN = k.Min, 2**31 - 1, k.SetAtomicMin

    def __init__(
        self,
        pairwise: Any,
        identity: float,
        atomic: Any = None,
        in_blocks: Any = None,
        across: Any = None,
    ) -> None:
        self.pairwise, self.identity, self.atomic = pairwise, identity, atomic
        self.in_blocks, self.across = in_blocks, across
        self.dtype = k.int32 if isinstance(identity, int) else k.float32
        self.template_argument = f"Op::{pairwise.name.upper()}" if across else ""
        self.label = self.name.title().replace("_", "")

    @staticmethod
    def of(reduction: Node) -> Combine:
        return Combine["INT_" * (reduction.dtype == k.int32) + reduction.op.name]


class Stripe(NamedTuple):
    """One instruction's part of a tile, and the group's values for it. Strides count blocks."""

    tile_start: k.Scalar
    values_start: k.Scalar
    lanes: k.Number
    times: k.Number
    tile_stride: k.Number
    values_stride: k.Number


def stripes(
    rows: k.Number, columns: k.Scalar, pitch: k.Scalar, values_pitch: k.Number, step: k.Number
) -> Iterator[Stripe]:
    """Cover a tile along each row, or down each repeat's columns, whichever takes fewer.

    The values have a `step` of 1 from column to column, or 0 if a row has just one.
    """
    repeats = k.let("repeats", k.ceil_div(columns, LANES))
    with k.when((pitch > _WIDEST_PITCH) | ((pitch % LANES == 0) & (rows < repeats))):
        strides: tuple[k.Number, k.Number] = BLOCKS_PER_REPEAT, step * BLOCKS_PER_REPEAT
        for row in k.range(rows, name="row"):
            yield Stripe(row * pitch, row * values_pitch, LANES, repeats, *strides)
    with k.otherwise():
        strides = pitch // FLOATS_PER_BLOCK, values_pitch // FLOATS_PER_BLOCK
        for part in k.range(repeats, name="part"):
            start = k.let("start", part * LANES)
            yield Stripe(start, start * step, k.min(LANES, columns - start), rows, *strides)


@SharedFunction
def ReduceColumns(combine: Operation, tile: Floats, rows: Int, pitch: Int) -> None:
    """Fold the lower half of the rows onto the upper, until the first row has it all."""
    left, odd = k.var("left", rows), k.var("odd", 1)
    k.comment("Rows that lie an odd multiple of this apart are in different banks of UB.")
    with k.loop_while(odd * pitch % LANES != 0):
        odd.set(odd * 2)
    with k.loop_while(left > 1):
        half = k.var("upper", k.ceil_div(left, 2))
        k.comment("Fold between banks, if that still takes off a quarter of the rows.")
        parted = k.let("parted", k.align_up(half + odd, 2 * odd) - odd)
        with k.when((pitch % _BANK_TURN != 0) & (4 * parted <= 3 * left)):
            half.set(parted)
        combine.pairwise(tile, tile, tile[half * pitch], (left - half) * pitch)
        left.set(half)


@SharedFunction
def ReduceBlocks(
    combine: Operation,
    target: Floats,
    tile: Floats,
    rows: Int,
    columns: Int,
    pitch: Int,
) -> None:
    """Make one value of each block. Each row of the target is padded to whole blocks."""
    parts, whole = k.let("parts", k.ceil_div(columns, LANES)), k.var("whole", columns // LANES)
    dense = 1, 1, BLOCKS_PER_REPEAT
    with k.when((pitch == parts * LANES) & (rows > 1)):
        combine.in_blocks(target, tile, LANES, rows * parts, *dense)
    with k.else_when(rows <= whole):
        for row in k.range(rows, name="row"):
            results = target[row * parts * BLOCKS_PER_REPEAT]
            combine.in_blocks(results, tile[row * pitch], LANES, whole, *dense)
    with k.otherwise():
        whole.set(0)
    k.comment("Go down the columns that remain, which also mends a row's last, partial repeat.")
    for part in k.range(whole, parts, name="part"):
        lanes, stride = k.min(LANES, columns - part * LANES), pitch // FLOATS_PER_BLOCK
        results = target[part * BLOCKS_PER_REPEAT]
        combine.in_blocks(results, tile[part * LANES], lanes, rows, parts, 1, stride)


@SharedFunction
def ReduceRows(
    combine: Operation,
    rowValues: Floats,
    tile: Floats,
    partials: Floats,
    rows: Int,
    columns: Int,
    pitch: Int,
) -> None:
    """Reduce each row into rowValues: block by block, until one repeat holds what is left."""
    with k.when(columns <= LANES):
        combine.across(rowValues, tile, columns, rows, 1, 1, pitch // FLOATS_PER_BLOCK)
    with k.otherwise():
        ReduceBlocks(combine, partials, tile, rows, columns, pitch)
        width, start = k.var("width", k.ceil_div(columns, FLOATS_PER_BLOCK)), k.var("start", 0)
        with k.loop_while(width > LANES):
            narrow = k.let("narrow", k.align_up(width, FLOATS_PER_BLOCK))
            end = k.let("end", start + rows * narrow)
            ReduceBlocks(combine, partials[end], partials[start], rows, width, narrow)
            width.set(k.ceil_div(width, FLOATS_PER_BLOCK))
            start.set(end)
        stride = k.ceil_div(width, FLOATS_PER_BLOCK)
        combine.across(rowValues, partials[start], width, rows, 1, 1, stride)


@dataclass(frozen=True)
class Folds:
    core: Core

    def add_buffers(self, with_blocks: bool) -> None:
        """Those for the rows' values. A stage that folds also has PARTIALS in its layout."""
        core = self.core
        rows, unit = core.stage.rowCapacity, core.block_length
        add_buffer(core, "rowValues", rows * WORD_BYTES)
        if with_blocks:
            add_buffer(core, "rowBlocks", rows * unit * WORD_BYTES)
        if not core.has_brcb:  # offsets[i] = i // unit * 4, for Gather to do Brcb's work
            count = k.let("count", rows * unit)
            add_buffer(core, "rowOffsets", count * WORD_BYTES)
            offsets = buffer(core, "rowOffsets", k.int32)
            k.CreateVecIndex(offsets, 0, count)
            k.ShiftRight(offsets, offsets, k.var("log2BlockLength", unit.bit_length() - 1), count)
            k.ShiftLeft(offsets, offsets, 2, count)  # from elements to bytes

    @kernel_function
    def SpreadColumns(self, tile: k.Tensor, blocks: k.Tensor, rows: k.Number) -> None:
        """Fill each row with its block's value."""
        core, pitch = self.core, self.core.stage.pitch
        if not core.chip.traits.has_registers:
            self._copy_blocks(tile, blocks, rows)
            return
        with k.when(pitch % LANES == 0):
            BroadcastRows(tile, blocks, rows, pitch, core.block_length)
        with k.otherwise():
            self._copy_blocks(tile, blocks, rows)

    def _copy_blocks(self, tile: k.Tensor, blocks: k.Tensor, rows: k.Number) -> None:
        """A source's block stride of 0 repeats one block along a row."""
        size = rows, self.core.members.columns, self.core.stage.pitch
        for at, block_at, lanes, times, *strides in stripes(*size, self.core.block_length, 0):
            copy(tile[at], blocks[block_at], k.Repeat(lanes, times, (1, 0), tuple(strides)))

    def reduce_rows(
        self, combine: Combine, tile: k.Tensor, rows: k.Number, columns: k.Number, pitch: k.Scalar
    ) -> None:
        """Reduce each row into rowValues. Without `combine.across`, the tile is used up."""
        if combine.across:
            values, partials = buffer(self.core, "rowValues"), buffer(self.core, "partials")
            ReduceRows(combine, values, tile, partials, rows, columns, pitch)
        else:
            self.HalveRows(combine, tile, rows, columns, pitch)

    @kernel_function
    def HalveRows(
        self, combine: Combine, tile: k.Tensor, rows: k.Number, columns: k.Number, pitch: k.Scalar
    ) -> None:
        """Fold the right half of each row onto the left, and gather the last block's columns."""
        width, stride = k.var("width", columns), pitch // FLOATS_PER_BLOCK
        with k.loop_while(width > FLOATS_PER_BLOCK):
            half = k.let("half", k.align_up(k.ceil_div(width, 2), FLOATS_PER_BLOCK))
            parts = k.let("parts", k.ceil_div(width - half, LANES))
            with k.when((pitch > _WIDEST_PITCH) | (rows <= parts)):
                for row in k.range(rows, name="row"):
                    left = tile[row * pitch]
                    combine.pairwise(left, left, left[half], width - half)
            with k.otherwise():
                for part in k.range(parts, name="part"):
                    left, lanes = tile[part * LANES], k.min(LANES, width - half - part * LANES)
                    down = k.Repeat(lanes, rows, (1, 1, 1), (stride, stride, stride))
                    combine.pairwise(left, left, left[half], down)
            width.set(half)
        k.comment("An operand must start on a block, so single columns are moved by Gather.")
        starts = buffer(self.core, "partials", k.int32)
        k.CreateVecIndex(starts, 0, rows)
        k.Muls(starts, starts, pitch * WORD_BYTES, rows)
        totals, column = (
            buffer(self.core, name, tile.dtype) for name in ("rowValues", "rowBlocks")
        )
        offsets = starts.ReinterpretCast(k.uint32)
        k.Gather(totals, tile, offsets, 0, rows)
        for at in k.range(1, width, name="column"):
            k.Gather(column, tile, offsets, at * WORD_BYTES, rows)
            combine.pairwise(totals, totals, column, rows)

    @kernel_function
    def RepeatInBlocks(self, blocks: k.Tensor, rows: k.Number) -> None:
        """Give each of rowValues a block of its own."""
        values, unit = buffer(self.core, "rowValues", blocks.dtype), self.core.block_length
        if self.core.has_brcb:
            k.Brcb(blocks, values, k.ceil_div(rows, BRCB_ROWS), unit // FLOATS_PER_BLOCK, unit)
        else:
            k.Gather(blocks, values, buffer(self.core, "rowOffsets", k.uint32), 0, rows * unit)
