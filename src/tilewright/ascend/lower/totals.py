"""A group's totals: adding tiles to them, merging them across cores, and using them on tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower.constants import FLOATS_PER_BLOCK, LANES, ROWS, WORD_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.folds import Combine, Folds, ReduceColumns, stripes
from tilewright.ascend.lower.rectangles import Rectangles, copy
from tilewright.ascend.lower.steps import Pairing
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.shared import (
    Flag,
    Floats,
    GlobalFloats,
    Int,
    Mask,
    Operation,
    SharedFunction,
)

SLOT_SETS = constant("SLOT_SETS", 2, "groups take turns, as a core may still be reading the last")


def size_exchange(
    tiling: Any, cores: k.Scalar, costs: Costs, may_reduce_rows: bool = True
) -> k.Scalar:
    """In Tiling: lay out the workspace through which cores merge totals, and give its bytes."""
    k.comment("Cores exchange totals through the workspace: a few apiece, or many by atomics.")
    rows = k.choose(may_reduce_rows and tiling.isReduced[ROWS], 1, tiling.tileRows)
    own = k.let("own", rows * tiling.groupPitch)
    tiling.gathers = (own <= LANES) & (cores * own <= tiling.tileLength)
    many = tiling.groupLength * k.choose(costs.hasAtomics, 1, cores)
    tiling.slotLength = k.choose(tiling.gathers, cores * own, many)
    return k.choose(
        tiling.splitsSteps, SLOT_SETS * costs.totalNum * WORD_BYTES * tiling.slotLength, 0
    )


@dataclass(frozen=True)
class Totals:
    core: Core

    @property
    def group_rows(self) -> k.Scalar:
        """How many rows of values the group in hand has."""
        members = self.core.members
        rows: k.Scalar = members.groupRows if self.core.may_reduce_rows else members.rows
        return rows

    @property
    def group_count(self) -> k.Scalar:
        """The elements in those rows, rounded up to whole repeats."""
        count: k.Scalar = self.core.members.groupCount
        return count

    def measure_group(self) -> None:
        """After Locate."""
        tiling, members = self.core.stage, self.core.members
        if self.core.may_reduce_rows:
            members.groupRows = k.choose(self.core.reduces_rows, 1, members.rows)
        members.groupCount = k.align_up(self.group_rows * tiling.groupPitch, LANES)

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
        if spare is tile or (combine.across and not self.core.may_reduce_rows):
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
        if self.core.may_reduce_rows:
            with k.when(self.core.reduces_rows):
                ReduceColumns(combine, tile, rows, tiling.pitch)
        with k.when(self.core.reduces_columns):
            folds.reduce_rows(combine, tile, self.group_rows, columns, tiling.pitch)
            folds.RepeatInBlocks(spare, self.group_rows)
            combine.pairwise(total, total, spare, self.group_count)
        with k.otherwise():
            combine.pairwise(total, total, tile, self.group_count)

    def merge(self, combine: Combine, total: k.Tensor, slot: k.Tensor, spare: k.Tensor) -> None:
        core, gathers = self.core, self.core.stage.gathers
        count = k.choose(gathers, self.group_rows * core.stage.groupPitch, self.group_count)
        MergeTotals(
            combine, total, slot, spare, k.let("count", count), gathers, core.index, core.count
        )

    @kernel_function
    def FindLargest(self, values: k.Tensor) -> None:
        """Of a group's values, which are used up, into the first of rowValues."""
        tiling, folds = self.core.stage, Folds(self.core)
        ReduceColumns(Combine.MAX, values, self.group_rows, tiling.groupPitch)
        columns = k.choose(self.core.reduces_columns, 1, Rectangles(self.core).columns)
        folds.reduce_rows(Combine.MAX, values, 1, columns, tiling.groupPitch)

    @kernel_function
    def Spread(self, tile: k.Tensor, values: k.Tensor) -> None:
        """Broadcast a group's values over a tile."""
        tiling, walk = self.core.stage, Rectangles(self.core)
        with k.when(self.core.reduces_columns):
            Folds(self.core).SpreadColumns(tile, values, self.group_rows)
        with k.otherwise():
            copy(tile, values, self.group_rows * tiling.pitch)
        if self.core.may_reduce_rows:
            walk.SpreadRows(tile, self.group_rows, walk.rows, tiling.pitch)

    def apply(self, result: k.Tensor, tile: k.Tensor, values: k.Tensor, pairing: Pairing) -> None:
        """One instruction between a tile and a group's values."""
        tiling, walk = self.core.stage, Rectangles(self.core)
        size = walk.rows, walk.columns, tiling.pitch
        values_pitch = k.choose(self.core.reduces_rows, 0, tiling.groupPitch)
        Apply(pairing, result, tile, values, *size, values_pitch, self.core.reduces_columns)


@SharedFunction
def Apply(
    pairing: Operation,
    result: Floats,
    tile: Floats,
    values: Floats,
    rows: Int,
    columns: Int,
    pitch: Int,
    valuesPitch: Int,
    onePerRow: Flag,
) -> None:
    """One instruction between a tile and values that its strides broadcast: a block for each row
    if `onePerRow`, and the same for all rows if `valuesPitch` is 0."""
    step = k.let("step", k.choose(onePerRow, 0, 1))
    order = 1 if pairing.tile_first else -1
    with k.when((valuesPitch == pitch) & (~onePerRow | (columns <= FLOATS_PER_BLOCK))):
        length = k.align_up((rows - 1) * pitch + columns, LANES)
        pairing.instruction(result, *(tile, values)[::order], length)
    with k.otherwise():
        for at, values_at, lanes, times, *strides in stripes(
            rows, columns, pitch, valuesPitch, step
        ):
            blocks, repeats = (1, *(1, step)[::order]), (strides[0], *strides[::order])
            sources = (tile[at], values[values_at])[::order]
            pairing.instruction(result[at], *sources, k.Repeat(lanes, times, blocks, repeats))


@SharedFunction
def Carry(total: Floats, carry: Floats, grown: Floats, finite: Mask, count: Int) -> None:
    """Kahan's summation: move `total` into `carry`, but for what rounding would lose."""
    k.Add(grown, carry, total, count)
    k.Sub(carry, grown, carry, count)
    k.Sub(total, total, carry, count)
    copy(carry, grown, count)
    k.Abs(grown, total, count)  # an infinite sum must not turn into NaN through its remainder
    k.CompareScalar(finite, grown, math.inf, k.CMPMODE.LT, count)
    k.Select(total, finite, total, 0.0, k.SELMODE.VSEL_TENSOR_SCALAR_MODE, count)


@SharedFunction
def MergeTotals(
    combine: Operation,
    total: Floats,
    slot: GlobalFloats,
    spare: Floats,
    count: Int,
    gathers: Flag,
    core: Int,
    coreNum: Int,
) -> None:
    """Combine the totals of the first `coreNum` cores. Any other core only takes the result."""
    k.PipeBarrier(k.Pipe.ALL)
    with k.when(gathers):
        k.comment("Each core reads and combines them all, which takes just one SyncAll.")
        with k.when(core < coreNum):
            k.DataCopy(slot[core * count], total, count)
        k.SyncAll()
        k.DataCopy(spare, slot, coreNum * count)
        k.PipeBarrier(k.Pipe.ALL)
        ReduceColumns(combine, spare, coreNum, count)
        copy(total, spare, count)
    with k.otherwise():
        if combine.atomic:
            _merge_by_atomics(combine, total, slot, count, core, coreNum)
        else:
            _merge_in_turn(combine, total, slot, spare, count, core, coreNum)


def _merge_by_atomics(
    combine: Combine, total: k.Tensor, slot: k.Tensor, count: Int, core: Int, cores: Int
) -> None:
    k.comment("Core 0's own total is the slot's start value.")
    with k.when(core == 0):
        k.DataCopy(slot, total, count)
    k.SyncAll()
    with k.when((core != 0) & (core < cores)):
        combine.atomic(total.dtype)
        k.DataCopy(slot, total, count)
        k.SetAtomicNone()
    k.SyncAll()
    k.DataCopy(total, slot, count)
    k.PipeBarrier(k.Pipe.ALL)


def _merge_in_turn(
    combine: Combine,
    total: k.Tensor,
    slot: k.Tensor,
    spare: k.Tensor,
    count: Int,
    core: Int,
    cores: Int,
) -> None:
    k.comment("No atomic does this, so each core reads all the totals, one after another.")
    with k.when(core < cores):
        k.DataCopy(slot[core * count], total, count)
    k.SyncAll()
    k.Duplicate(total, combine.identity, count)
    for other in k.range(cores, name="other"):
        k.DataCopy(spare, slot[other * count], count)
        k.PipeBarrier(k.Pipe.ALL)
        combine.pairwise(total, total, spare, count)
        k.PipeBarrier(k.Pipe.ALL)
