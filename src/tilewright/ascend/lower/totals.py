"""Stages on a group's values: adding tiles to them, merging them across cores, and using them."""

from __future__ import annotations

import math

from tilewright import kernel as k
from tilewright.ascend.lower.folds import FLOATS_PER_BLOCK, Combine, FoldingKernel
from tilewright.ascend.lower.passes import Total
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.lower.space import COLUMNS, ROWS
from tilewright.ascend.lower.steps import Pairing


class TotalsKernel(FoldingKernel):
    # Of the group in hand: its rows of values, and their elements in whole repeats.
    groupRows: k.Scalar
    groupCount: k.Scalar

    def size_slots(self, cores: k.Scalar) -> None:
        k.comment("Cores exchange totals through the workspace: a few apiece, or many by atomics.")
        tiling = self.tiling
        own = k.let("own", k.choose(tiling.isReduced[ROWS], 1, tiling.tileRows) * tiling.groupPitch)
        tiling.gathers = (own <= LANES) & (cores * own <= tiling.tileLength)
        tiling.slotLength = k.choose(tiling.gathers, cores * own, tiling.groupLength)

    def fold(self, spare: k.Tensor, tile: k.Tensor, total: Total) -> None:
        """Reduce a tile into the group's total. `spare` is overwritten, and may be the tile."""
        combine, target = total.combine, self.buffer(f"total{total.number}")
        if spare is tile:
            self.Fold(combine, target, tile, spare)
            return
        with k.when(self.rows > self.groupRows):
            k.Muls(spare, tile, 1.0, self.tile_length())
            self.Fold(combine, target, spare, spare)
        with k.otherwise():
            self.Fold(combine, target, tile, spare)

    def Fold(self, combine: Combine, total: k.Tensor, tile: k.Tensor, spare: k.Tensor) -> None:
        """Combine a tile with the group's total. If its rows are reduced, the tile is used up."""
        with k.when(self.tiling.isReduced[ROWS]):
            self.ReduceColumns(combine, tile, self.rows, self.tiling.pitch)
        with k.when(self.tiling.isReduced[COLUMNS]):
            self.ReduceRows(combine, tile, self.groupRows, self.columns, self.tiling.pitch)
            self.RepeatInBlocks(spare, self.groupRows)
            combine.pairwise(total, total, spare, self.groupCount)
        with k.otherwise():
            combine.pairwise(total, total, tile, self.groupCount)

    def Carry(self, total: k.Tensor, carry: k.Tensor) -> None:
        """Kahan's summation: move `total` into `carry`, but for what rounding would lose."""
        count, finite = self.groupCount, self.buffer("carryMask", k.uint8)
        grown = self.buffer("scratch0")
        k.Add(grown, carry, total, count)
        k.Sub(carry, grown, carry, count)
        k.Sub(total, total, carry, count)
        k.Muls(carry, grown, 1.0, count)
        k.Abs(grown, total, count)  # an infinite sum must not turn into NaN through its remainder
        k.CompareScalar(finite, grown, math.inf, k.CMPMODE.LT, count)
        k.Select(total, finite, total, 0.0, k.SELMODE.VSEL_TENSOR_SCALAR_MODE, count)

    def Merge(self, combine: Combine, total: k.Tensor, slot: k.Tensor) -> None:
        """Combine all cores' totals."""
        k.PipeBarrier(k.Pipe.ALL)
        with k.when(self.tiling.gathers):
            k.comment("Each core reads and combines them all, which takes just one SyncAll.")
            own = k.let("own", self.groupRows * self.tiling.groupPitch)
            gathered = self.buffer("scratch0")
            k.DataCopy(slot[k.GetBlockIdx() * own], total, own)
            k.SyncAll()
            k.DataCopy(gathered, slot, k.GetBlockNum() * own)
            k.PipeBarrier(k.Pipe.ALL)
            self.ReduceColumns(combine, gathered, k.GetBlockNum(), own)
            k.Muls(total, gathered, 1.0, own)
        with k.otherwise():
            k.comment("Core 0's own total is the slot's start value.")
            with k.when(k.GetBlockIdx() == 0):
                k.DataCopy(slot, total, self.groupCount)
            k.SyncAll()
            with k.when(k.GetBlockIdx() != 0):
                combine.atomic(k.float32)
                k.DataCopy(slot, total, self.groupCount)
                k.SetAtomicNone()
            k.SyncAll()
            k.DataCopy(total, slot, self.groupCount)
            k.PipeBarrier(k.Pipe.ALL)

    def FindLargest(self, values: k.Tensor) -> None:
        """Of a group's values, which are used up, into the first of rowValues."""
        pitch = self.tiling.groupPitch
        self.ReduceColumns(Combine.MAX, values, self.groupRows, pitch)
        columns = k.choose(self.tiling.isReduced[COLUMNS], 1, self.columns)
        self.ReduceRows(Combine.MAX, values, 1, columns, pitch)

    def Spread(self, tile: k.Tensor, values: k.Tensor) -> None:
        """Broadcast a group's values over a tile."""
        with k.when(self.tiling.isReduced[COLUMNS]):
            self.SpreadColumns(tile, values, self.groupRows)
        with k.otherwise():
            k.Muls(tile, values, 1.0, self.groupRows * self.tiling.pitch)
        self.SpreadRows(tile, self.groupRows)

    def Apply(self, result: k.Tensor, tile: k.Tensor, values: k.Tensor, pairing: Pairing) -> None:
        """One instruction between a tile and a group's values, which its strides broadcast."""
        step = k.let("step", k.choose(self.tiling.isReduced[COLUMNS], 0, 1))
        pitch = k.let("pitch", k.choose(self.tiling.isReduced[ROWS], 0, self.tiling.groupPitch))
        order = 1 if pairing.tile_first else -1
        is_one_block = self.columns <= FLOATS_PER_BLOCK
        with k.when((pitch == self.tiling.pitch) & ((step == 1) | is_one_block)):
            pairing.instruction(result, *(tile, values)[::order], self.tile_length())
        with k.otherwise():
            for at, values_at, lanes, times, *strides in self.sweeps(self.rows, pitch, step):
                blocks, repeats = (1, *(1, step)[::order]), (strides[0], *strides[::order])
                sources = (tile[at], values[values_at])[::order]
                pairing.instruction(result[at], *sources, k.Repeat(lanes, times, blocks, repeats))
