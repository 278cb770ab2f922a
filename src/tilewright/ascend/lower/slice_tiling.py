"""Host tiling for slices.

It sees the tensors as a batch of matrices, of which each reduction takes the rows, the columns or
both. Axes are merged from the innermost, as in `extents.py`, but into at most three extents.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.constants import (
    BITS_PER_BYTE,
    BRCB_ROWS,
    COLUMNS,
    LANES,
    MAX_RANK,
    ROWS,
)
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs, FastestCoreCount
from tilewright.ascend.lower.extents import strides_of
from tilewright.ascend.lower.host_shapes import HostShapes, any_of
from tilewright.ascend.lower.rectangle_tiling import (
    LONG_ROW,
    LONGEST_RECTANGLE,
    MAX_ROWS,
    row_bytes,
)
from tilewright.ascend.lower.work import Space
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.flow import Var

BATCH = constant("BATCH", 2, "the extent after COLUMNS and ROWS, which counts the matrices")
EXTENTS = BATCH + 1


class Matrices(NamedTuple):
    """Host variables, which become tiling data if the slices are chosen."""

    extents: k.Array
    strides: list[k.Array]  # for each slot
    reduces: list[k.Array]  # for each set of axes, whether it has each extent
    pitch: k.Scalar
    most: k.Scalar  # how many fit in a tile


def find(
    shapes: HostShapes, host: k.Host, core: Core, space: Space, costs: Costs, holds: Var
) -> Matrices:
    """Clears `holds` unless the call is a batch of matrices that each fit in UB."""
    k.comment("Can it all be done in UB, a few matrices at a time?")
    sizes = shapes.sizes_of(space)
    slots = [shapes.of(shape).sizes for shape in space.slots]
    operands = [shapes.of(reduction.operand).sizes for reduction in space.reductions]
    masks = [shapes.mask(reduction) for reduction in space.reductions]
    extents, extent = k.array("sliceExtents", EXTENTS, 1), k.var("extent", -1)
    strides = [k.array("sliceStrides", EXTENTS, 0) for _ in slots]
    reduces = [k.array("reduces", EXTENTS, False) for _ in masks]
    passed = [k.var("stride", 1) for _ in slots]  # each tensor's elements within the axes so far
    for inner in k.range(MAX_RANK, name="inner"):
        axis = k.let("axis", MAX_RANK - 1 - inner)
        for each in (each for each in slots if each is not sizes):
            holds.set(holds & ((each[axis] == 1) | (each[axis] == sizes[axis])))
        with k.when(sizes[axis] != 1):
            is_reduced = k.let("isReduced", any_of(mask[axis] for mask in masks))
            # It joins the last extent if each reduction and each tensor treats the two alike.
            merges = extent >= 0
            for mask, has in zip(masks, reduces, strict=True):
                merges = merges & (has[extent] == mask[axis])
            for each, stride in zip(slots, strides, strict=True):
                merges = merges & ((stride[extent] == 0) == (each[axis] == 1))
            with k.when(~merges):
                holds.set(holds & (extent < BATCH) & ((extent < ROWS) | ~is_reduced))
                extent.set(k.choose(extent < 0, COLUMNS, k.choose(is_reduced, ROWS, BATCH)))
                for mask, has in zip(masks, reduces, strict=True):
                    has[extent] = mask[axis]
                for each, stride, before in zip(slots, strides, passed, strict=True):
                    stride[extent] = k.choose(each[axis] == 1, 0, before)
            extents[extent] = extents[extent] * sizes[axis]
            for each, before in zip(slots, passed, strict=True):
                before.set(before * each[axis])
            for operand, mask in zip(operands, masks, strict=True):
                holds.set(holds & (sizes[axis] > 0) & (~mask[axis] | (operand[axis] != 1)))
    for result in space.computed:  # or else several cores would write it
        holds.set(
            holds & ((extents[BATCH] == 1) | (strides[space.slots.index(result)][BATCH] != 0))
        )

    columns, rows = k.max(extents[COLUMNS], 1), k.max(extents[ROWS], 1)
    pitch = k.let(
        "pitch", k.align_up(columns, k.choose(columns > LONG_ROW, LANES, core.block_length))
    )
    holds.set(holds & (rows <= MAX_ROWS) & (pitch <= LONGEST_RECTANGLE))
    most = k.var("mostMatrices", 0)
    with k.when(holds):
        k.comment("Each row has its share of the row buffers. Rows and tiles are rounded up.")
        per_row = k.let("rowBytes", row_bytes(core, core.block_length))
        usable = host.ub_bytes - costs.spareBytes - BRCB_ROWS * per_row
        room = BITS_PER_BYTE * usable - costs.tileBits * 2 * LANES
        fitting = k.let("fittingRows", room // (costs.tileBits * pitch + BITS_PER_BYTE * per_row))
        most.set(k.min(k.min(fitting, MAX_ROWS), LONGEST_RECTANGLE // pitch) // rows)
    holds.set(holds & (most > 0))
    return Matrices(extents, strides, reduces, pitch, most)


def cut(
    host: k.Host, core: Core, tiling: Any, call: Any, costs: Costs, found: Matrices
) -> k.Scalar:
    """Fill in the tiling data, and give the number of cores."""
    for extent in k.range(EXTENTS, name="extent"):
        tiling.extents[extent] = found.extents[extent]
        for slot, strides in zip(core.slots, found.strides, strict=False):
            strides_of(tiling, slot)[extent] = strides[extent]
    for at, has in enumerate(found.reduces):
        call.reducesColumns[at], call.reducesRows[at] = has[COLUMNS], has[ROWS]
    batch, rows = found.extents[BATCH], found.extents[ROWS]
    all_rows = k.let("allRows", batch * rows)
    wanted = FastestCoreCount(
        core.hardware, costs, all_rows * found.pitch, batch, all_rows * costs.cyclesPerRow
    )
    cores = k.let("sliceCores", k.min(wanted, batch))
    share = k.let("share", k.ceil_div(batch, cores))
    tiling.tileMatrices = k.ceil_div(share, k.ceil_div(share, found.most))
    tiling.pitch = found.pitch
    tiling.rowCapacity = k.align_up(tiling.tileMatrices * rows, BRCB_ROWS)
    tiling.tileLength = k.align_up(tiling.tileMatrices * rows * found.pitch, 2 * LANES)
    return cores
