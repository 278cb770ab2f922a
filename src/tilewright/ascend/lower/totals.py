"""A group's totals: adding tiles to them, merging them across cores, and using them on tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.folds import FLOATS_PER_BLOCK, Combine, Folds
from tilewright.ascend.lower.rectangle_tiling import COLUMNS, ROWS
from tilewright.ascend.lower.rectangles import Rectangles, copy
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.lower.steps import Pairing
from tilewright.ascend.program.definition import kernel_function


def size_exchange(tiling: Any, cores: k.Scalar, costs: Costs) -> k.Scalar:
    """In Tiling: lay out the workspace through which cores merge totals, and give its bytes."""
    k.comment("Cores exchange totals through the workspace: a few apiece, or many by atomics.")
    own = k.let("own", k.choose(tiling.isReduced[ROWS], 1, tiling.tileRows) * tiling.groupPitch)
    tiling.gathers = (own <= LANES) & (cores * own <= tiling.tileLength)
    many = tiling.groupLength * k.choose(costs.hasAtomics, 1, cores)
    tiling.slotLength = k.choose(tiling.gathers, cores * own, many)
    # There are two sets of slots, which groups take turns with.
    return k.choose(tiling.splitsSteps, 2 * costs.totalNum * 4 * tiling.slotLength, 0)


@dataclass(frozen=True)
class Totals:
    core: Core

    @property
    def group_rows(self) -> k.Scalar:
        """How many rows of values the group in hand has."""
        rows: k.Scalar = self.core.members.groupRows
        return rows

    @property
    def group_count(self) -> k.Scalar:
        """The elements in those rows, rounded up to whole repeats."""
        count: k.Scalar = self.core.members.groupCount
        return count

    def measure_group(self) -> None:
        """After Locate."""
        tiling, members = self.core.stage, self.core.members
        members.groupRows = k.choose(tiling.isReduced[ROWS], 1, members.rows)
        members.groupCount = k.align_up(members.groupRows * tiling.groupPitch, LANES)

    def fold(
        self, combine: Combine, total: k.Tensor, tile: k.Tensor, spare: k.Tensor, slot: int | None
    ) -> None:
        """Reduce a tile into the group's total. `spare` is overwritten, and may be the tile.

        With a `slot`, the tile may be broadcast along reduced extents, where it must count once.
        """
        tiling, walk = self.core.stage, Rectangles(self.core)
        if slot is None:
            self._fold(combine, total, tile, spare, walk.rows, walk.columns)
            return
        row_stride, column_stride = walk.strides(slot)
        with k.when(walk.located(slot, "IsCounted")):
            rows = k.let("rows", k.choose(tiling.isReduced[ROWS] & (row_stride == 0), 1, walk.rows))
            columns = k.let("columns", k.choose(column_stride == 0, 1, walk.columns))
            self._fold(combine, total, tile, spare, rows, columns)

    def _fold(
        self, combine: Combine, total: k.Tensor, tile: k.Tensor, spare: k.Tensor, *size: k.Scalar
    ) -> None:
        # Halving works in place, so a tile that is still needed is copied first.
        if spare is tile:
            self.Fold(combine, total, tile, spare, *size)
            return
        with k.when(size[0] > self.group_rows if combine.across else True):
            copy(spare, tile, Rectangles(self.core).tile_length())
            self.Fold(combine, total, spare, spare, *size)
        with k.otherwise():
            self.Fold(combine, total, tile, spare, *size)

    @kernel_function
    def Fold(
        self,
        combine: Combine,
        total: k.Tensor,
        tile: k.Tensor,
        spare: k.Tensor,
        rows: k.Scalar,
        columns: k.Scalar,
    ) -> None:
        """Combine a tile with the group's total. The tile may be used up."""
        tiling, folds = self.core.stage, Folds(self.core)
        with k.when(tiling.isReduced[ROWS]):
            folds.ReduceColumns(combine, tile, rows, tiling.pitch)
        with k.when(tiling.isReduced[COLUMNS]):
            folds.reduce_rows(combine, tile, self.group_rows, columns, tiling.pitch)
            folds.RepeatInBlocks(spare, self.group_rows)
            combine.pairwise(total, total, spare, self.group_count)
        with k.otherwise():
            combine.pairwise(total, total, tile, self.group_count)

    @kernel_function
    def Carry(self, total: k.Tensor, carry: k.Tensor, grown: k.Tensor, finite: k.Tensor) -> None:
        """Kahan's summation: move `total` into `carry`, but for what rounding would lose."""
        count = self.group_count
        k.Add(grown, carry, total, count)
        k.Sub(carry, grown, carry, count)
        k.Sub(total, total, carry, count)
        copy(carry, grown, count)
        k.Abs(grown, total, count)  # an infinite sum must not turn into NaN through its remainder
        k.CompareScalar(finite, grown, math.inf, k.CMPMODE.LT, count)
        k.Select(total, finite, total, 0.0, k.SELMODE.VSEL_TENSOR_SCALAR_MODE, count)

    @kernel_function
    def Merge(self, combine: Combine, total: k.Tensor, slot: k.Tensor, gathered: k.Tensor) -> None:
        """Combine all cores' totals. A core with no part in the stage only takes the result."""
        core, tiling = self.core, self.core.stage
        k.PipeBarrier(k.Pipe.ALL)
        with k.when(tiling.gathers):
            k.comment("Each core reads and combines them all, which takes just one SyncAll.")
            own = k.let("own", self.group_rows * tiling.groupPitch)
            with k.when(core.is_active):
                k.DataCopy(slot[core.index * own], total, own)
            k.SyncAll()
            k.DataCopy(gathered, slot, core.count * own)
            k.PipeBarrier(k.Pipe.ALL)
            Folds(core).ReduceColumns(combine, gathered, core.count, own)
            copy(total, gathered, own)
        with k.otherwise():
            if combine.atomic:
                self._merge_by_atomics(combine, total, slot)
            else:
                self._merge_in_turn(combine, total, slot, gathered)

    def _merge_by_atomics(self, combine: Combine, total: k.Tensor, slot: k.Tensor) -> None:
        k.comment("Core 0's own total is the slot's start value.")
        with k.when(self.core.index == 0):
            k.DataCopy(slot, total, self.group_count)
        k.SyncAll()
        with k.when((self.core.index != 0) & self.core.is_active):
            combine.atomic(total.dtype)
            k.DataCopy(slot, total, self.group_count)
            k.SetAtomicNone()
        k.SyncAll()
        k.DataCopy(total, slot, self.group_count)
        k.PipeBarrier(k.Pipe.ALL)

    def _merge_in_turn(
        self, combine: Combine, total: k.Tensor, slot: k.Tensor, other: k.Tensor
    ) -> None:
        k.comment("No atomic does this, so each core reads all the totals, one after another.")
        with k.when(self.core.is_active):
            k.DataCopy(slot[self.core.index * self.group_count], total, self.group_count)
        k.SyncAll()
        k.Duplicate(total, combine.identity, self.group_count)
        for core in k.range(self.core.count, name="other"):
            k.DataCopy(other, slot[core * self.group_count], self.group_count)
            k.PipeBarrier(k.Pipe.ALL)
            combine.pairwise(total, total, other, self.group_count)
            k.PipeBarrier(k.Pipe.ALL)

    @kernel_function
    def FindLargest(self, values: k.Tensor) -> None:
        """Of a group's values, which are used up, into the first of rowValues."""
        tiling, folds = self.core.stage, Folds(self.core)
        folds.ReduceColumns(Combine.MAX, values, self.group_rows, tiling.groupPitch)
        columns = k.choose(tiling.isReduced[COLUMNS], 1, Rectangles(self.core).columns)
        folds.ReduceRows(Combine.MAX, values, 1, columns, tiling.groupPitch)

    @kernel_function
    def Spread(self, tile: k.Tensor, values: k.Tensor) -> None:
        """Broadcast a group's values over a tile."""
        tiling, walk = self.core.stage, Rectangles(self.core)
        with k.when(tiling.isReduced[COLUMNS]):
            Folds(self.core).SpreadColumns(tile, values, self.group_rows)
        with k.otherwise():
            copy(tile, values, self.group_rows * tiling.pitch)
        walk.SpreadRows(tile, self.group_rows, walk.rows, tiling.pitch)

    @kernel_function
    def Apply(self, result: k.Tensor, tile: k.Tensor, values: k.Tensor, pairing: Pairing) -> None:
        """One instruction between a tile and a group's values, which its strides broadcast."""
        tiling, walk = self.core.stage, Rectangles(self.core)
        step = k.let("step", k.choose(tiling.isReduced[COLUMNS], 0, 1))
        pitch = k.let("pitch", k.choose(tiling.isReduced[ROWS], 0, tiling.groupPitch))
        order = 1 if pairing.tile_first else -1
        is_one_block = walk.columns <= FLOATS_PER_BLOCK
        with k.when((pitch == tiling.pitch) & ((step == 1) | is_one_block)):
            pairing.instruction(result, *(tile, values)[::order], walk.tile_length())
        with k.otherwise():
            stripes = Folds(self.core).stripes(walk.rows, pitch, step)
            for at, values_at, lanes, times, *strides in stripes:
                blocks, repeats = (1, *(1, step)[::order]), (strides[0], *strides[::order])
                sources = (tile[at], values[values_at])[::order]
                pairing.instruction(result[at], *sources, k.Repeat(lanes, times, blocks, repeats))
