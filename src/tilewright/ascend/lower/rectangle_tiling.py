"""Host tiling for tensors that do not line up element by element.

`extents.py` has merged the axes into extents, each kept or reduced, with a stride per tensor. A
tile is a rectangle: extent 0 gives its columns and extent 1 its rows. Tiles that differ along kept
extents belong to different *groups*; those of one group are its *steps*.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK, GRANULE
from tilewright.ascend.isa.instructions.copies import MAX_GAP
from tilewright.ascend.isa.instructions.lanes import MAX_REPEATS
from tilewright.ascend.lower.constants import (
    BITS_PER_BYTE,
    BRCB_ROWS,
    COLUMNS,
    LANES,
    ROWS,
    WORD_BYTES,
)
from tilewright.ascend.lower.core import Core, Slot
from tilewright.ascend.lower.costs import (
    MIN_ELEMENTS_PER_CORE,
    UB_TOO_SMALL,
    Costs,
    FastestCoreCount,
    Hardware,
)
from tilewright.ascend.lower.extents import MIN_EFFICIENT_TILE, strides_of
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.records import Records
from tilewright.ascend.program.shared import Flag, Flags, Int, Ints, SharedFunction, struct

MAX_ROWS = constant("MAX_ROWS", 248, "a repeat count has 8 bits, and Brcb takes rows in eights")
LONGEST_RECTANGLE = constant("LONGEST_RECTANGLE", MAX_REPEATS * LANES, "elements in 255 repeats")
LONGEST_STRIDE = constant("LONGEST_STRIDE", MAX_GAP // 8, "elements; a copy's gap has 32 bits")
_REQUEST_BLOCKS = constant("REQUEST_BLOCKS", GRANULE // BLOCK, "in a request to GM")
USUAL_ROWS = constant("USUAL_ROWS", 32, "tuned: of a tile that cannot hold whole columns")
LONG_ROW = constant("LONG_ROW", 512, "tuned: longer rows are padded to whole repeats")
_WIDE = constant("WIDE_REQUESTS", 8, "tuned: a row of so many GM requests starts on one")
_MIN_SPLIT_WORK = constant("MIN_SPLIT_WORK", 16384, "tuned: elements that repay merging totals")
_SPLIT_GAIN = constant("SPLIT_GAIN", 3, "tuned: splitting groups must multiply the cores by this")
_ROW_SHARE = constant("ROW_SHARE", 16, "tuned: the rows' buffers take at most this part of UB")
_ROOMY_BYTES = constant("ROOMY_BYTES", 1 << 17, "tuned: a larger UB is worth aligning to its banks")


class Tile(NamedTuple):
    """A rectangle of the first two extents. Tiles that differ along a kept extent belong to
    different groups; the tiles of one group are its steps. Lengths count elements."""

    blockLength: Annotated[Any, "given: rows are padded to a multiple of this"] = 0
    rowBytes: Annotated[Any, "given: UB that each row takes for its totals"] = 0
    rowStride: Annotated[Any, "given: the longest step from row to row in GM"] = 0
    grain: Annotated[Any, "buffers hold a multiple of this"] = 0
    rowCapacity: Annotated[Any, "rows for whose totals there is room"] = 0
    splitsSteps: Annotated[Any, "whether cores share out each group's steps, not the groups"] = (
        False
    )
    tileColumns: Annotated[Any, "of a full tile"] = 0
    tileRows: Annotated[Any, "of a full tile"] = 0
    pitch: Annotated[Any, "from row to row in UB"] = 0
    groupPitch: Annotated[Any, "likewise for a group's totals"] = 0
    tileLength: Annotated[Any, "of a tile's buffer"] = 0
    groupLength: Annotated[Any, "of a buffer for a group's totals"] = 0
    groupNum: Annotated[Any, "groups in the call"] = 1
    stepNum: Annotated[Any, "tiles in a group"] = 1


_FOR_MAPS = ("splitsSteps", "tileColumns", "tileRows", "pitch", "tileLength")
_FOR_REDUCTIONS = ("rowCapacity", "groupPitch", "groupLength")


def declare(records: Records, slots: Sequence[Slot], most_extents: int) -> None:
    records.add_array("extents", most_extents, 1)
    records.add_array("isReduced", most_extents, False)
    for slot in slots:
        records.add_array(f"{slot.name}Strides", most_extents, 0)
    records.add_array("tileNums", most_extents, 0)


def cut(
    host: k.Host, core: Core, tiling: Any, costs: Costs, counts: tuple[k.Scalar, k.Scalar]
) -> k.Scalar:
    """Share out the tiles and size them, for so many kept and reduced elements. Gives the cores."""
    extents = tiling.extents, tiling.isReduced
    stride = reduce(k.max, (strides_of(tiling, slot)[ROWS] for slot in core.slots))
    tile, cores = size_tile(host, core, costs, extents, counts, stride)
    CountTiles(tile, *extents, tiling.extentNum, tiling.tileNums)
    tiling.groupNum = tile.groupNum
    if core.reduces:
        tiling.stepNum = tile.stepNum
    pass_sizes(core, tiling, tile)
    return busy_cores(tile, cores)


def size_tile(
    host: k.Host,
    core: Core,
    costs: Costs,
    extents: tuple[k.Array, k.Array],
    counts: tuple[k.Scalar, k.Scalar],
    row_stride: k.Scalar,
) -> tuple[Tile, k.Scalar]:
    """The tile, and the cores that it is sized for. `extents` has the sizes and `isReduced`."""
    kept, reduced = counts
    elements = k.let("elements", kept * reduced)
    rows = elements // k.max(extents[0][COLUMNS], 1)
    row_cycles = k.let("rowCycles", rows * costs.cyclesPerRow)
    most = k.ceil_div(kept, MIN_ELEMENTS_PER_CORE)  # an empty reduction still writes its results
    cores = FastestCoreCount.named("cores", core.hardware, costs, elements, most, row_cycles)
    tile = struct("tile", Tile(core.block_length, row_bytes(core, core.block_length), row_stride))
    capacity = TileCapacity.named("capacity", tile, core.hardware, costs, *extents)
    host.require(capacity // (costs.tileBits + costs.groupBits) >= LANES, UB_TOO_SMALL)
    SizeTile(tile, costs, *extents, capacity, kept, reduced, cores, core.has_sync_all)
    return tile, cores


def pass_sizes(core: Core, tiling: Any, tile: Tile) -> None:
    for name in _FOR_MAPS + _FOR_REDUCTIONS * core.reduces:
        setattr(tiling, name, getattr(tile, name))


def busy_cores(counted: Any, cores: k.Scalar) -> k.Scalar:
    """No more than there are steps or groups to share out."""
    return k.min(cores, k.choose(counted.splitsSteps, k.max(counted.stepNum, 1), counted.groupNum))


def row_bytes(core: Core, block_length: k.Number) -> k.Number:
    """What `Folds.add_buffers` takes for each row of a tile."""
    return WORD_BYTES * (1 + (block_length if core.has_brcb else 2 * block_length))


@SharedFunction
def TileCapacity(
    tile: Tile, hardware: Hardware, costs: Costs, extents: Ints, isReduced: Flags
) -> k.Scalar:
    """Sets UB aside for the rows' totals and for rounding up. Gives the bits that remain."""
    usable = k.let("usableBytes", hardware.ubBytes - costs.spareBytes)
    fitting = k.min(MAX_ROWS, usable // (_ROW_SHARE * tile.rowBytes))
    rows = k.let("rows", k.align_down(fitting, BRCB_ROWS))
    are_long = isReduced[COLUMNS] & (extents[COLUMNS] > LONG_ROW)
    tile.rowCapacity.set(k.max(k.choose(are_long, k.min(rows, USUAL_ROWS), rows), BRCB_ROWS))
    tile.grain.set(k.choose(usable >= _ROOMY_BYTES, 2 * LANES, LANES))
    padding = k.max(LANES, (BRCB_ROWS - 1) * tile.blockLength) + tile.grain - LANES
    rounding = k.let("padding", padding) * (costs.tileBits + costs.groupBits)
    remaining: k.Scalar = BITS_PER_BYTE * (usable - tile.rowCapacity * tile.rowBytes) - rounding
    return remaining


@SharedFunction
def RowsThatFit(tile: Tile, costs: Costs, isReduced: Flags, capacity: Int, pitch: Int) -> k.Scalar:
    """How many rows of this pitch fit into `capacity` bits, with their totals."""
    totals = k.choose(isReduced[COLUMNS], tile.blockLength, pitch)
    group, row = k.let("groupBits", costs.groupBits * totals), costs.tileBits * pitch
    row = k.let("rowBits", row)
    room = k.choose(isReduced[ROWS], (capacity - group) // row, capacity // (row + group))
    most = k.min(tile.rowCapacity, LONGEST_RECTANGLE // pitch)
    return k.max(1, k.min(k.let("room", room), most))


@SharedFunction
def Balanced(largest: Int, step: Int, weight: Int, portion: Int) -> k.Scalar:
    """A smaller part may leave the busiest core less to do. Each unit has `weight` elements."""

    def cost(part: k.Scalar) -> k.Scalar:
        elements: k.Scalar = part * weight
        return k.ceil_div(portion, part) * (elements + MIN_EFFICIENT_TILE // 2)

    best = k.var("best", largest)
    for fewer in k.range(1, k.min(_WIDE, largest // step), name="fewer"):
        part = k.let("part", largest - fewer * step)
        best.set(k.choose(k.let("cost", cost(part)) <= cost(best), part, best))
    return best


@SharedFunction
def SizeTile(
    tile: Tile,
    costs: Costs,
    extents: Ints,
    isReduced: Flags,
    capacity: Int,
    keptNum: Int,
    reducedNum: Int,
    cores: Int,
    canMerge: Flag,
) -> None:
    """Chooses the tile. Cores share out the groups, or if those are few and long, the steps."""
    all_columns = k.let("allColumns", k.max(extents[COLUMNS], 1))
    all_rows = k.let("allRows", k.max(extents[ROWS], 1))
    apiece = k.let("apiece", k.choose(isReduced[COLUMNS], 1, k.min(all_columns, LANES)))
    are_few = _SPLIT_GAIN * k.ceil_div(keptNum, apiece) <= cores
    tile.splitsSteps.set(canMerge & are_few & (reducedNum * apiece >= _MIN_SPLIT_WORK))
    shared_out = k.max(k.choose(tile.splitsSteps, reducedNum, keptNum), 1)
    portion = k.let("portion", k.ceil_div(shared_out, cores))
    shares_columns = k.let("sharesColumns", isReduced[COLUMNS] == tile.splitsSteps)
    shares_rows = k.let("sharesRows", isReduced[ROWS] == tile.splitsSteps)

    k.comment("Columns come first, but leave room for the rows that a core must walk anyway.")
    narrow_rows = RowsThatFit.named("narrowRows", tile, costs, isReduced, capacity, LANES)
    spared = k.choose(all_rows <= narrow_rows, all_rows, k.min(narrow_rows, USUAL_ROWS))
    spared = k.let("sparedRows", spared)
    least_rows = k.let("leastRows", k.choose(shares_columns & ~shares_rows, spared, 1))
    group = k.let("groupBits", costs.groupBits * k.choose(isReduced[ROWS], 1, least_rows))
    column = k.let("columnBits", costs.tileBits * least_rows)
    room = k.choose(
        isReduced[COLUMNS],
        (capacity - group * tile.blockLength) // column,
        capacity // (column + group),
    )
    widest = k.let("widest", k.min(k.let("room", room), LONGEST_RECTANGLE))
    request = k.let("request", tile.blockLength * _REQUEST_BLOCKS)
    multiple = k.choose(widest >= _WIDE * request, request, LANES)
    columns = k.var("columns", k.max(LANES, k.align_down(widest, multiple)))
    with k.when(shares_columns & (portion < all_columns)):
        part = k.let("part", even_part(portion, columns))
        fine = k.let("fine", k.choose(part > LONG_ROW, LANES, costs.leastColumns))
        multiple = k.choose(part >= _WIDE * request, request, fine)
        columns.set(k.min(columns, k.align_up(part, multiple)))
        balanced = Balanced(columns, request, 1, portion)
        columns.set(k.choose(part >= 2 * _WIDE * request, balanced, columns))
    k.comment("A short run that starts inside a request takes two, unless it is a quarter shorter.")
    is_short = (request <= columns) & (columns <= 2 * request) & (columns < all_columns)
    straddles = k.let("isShort", is_short) & (all_rows >= USUAL_ROWS) & (all_columns % request != 0)
    columns.set(k.choose(straddles, request - request // 4, columns))
    tile.tileColumns.set(k.min(columns, all_columns))
    step = k.choose(tile.tileColumns > LONG_ROW, LANES, tile.blockLength)
    tile.pitch.set(k.align_up(tile.tileColumns, step))

    k.comment("Then as many rows as fit, in equal parts, if a copy's stride can span them.")
    fitting = RowsThatFit.named("fittingRows", tile, costs, isReduced, capacity, tile.pitch)
    rows = k.var("rows", k.min(all_rows, fitting))
    with k.when(shares_rows):
        mine = k.ceil_div(portion, k.choose(shares_columns, all_columns, 1))
        mine = k.let("rowPortion", k.min(mine, all_rows))
        even = k.let("even", even_part(mine, rows))
        rows.set(k.choose(tile.splitsSteps, Balanced(even, 1, tile.pitch, mine), even))
    tile.tileRows.set(k.choose(tile.rowStride > LONGEST_STRIDE, 1, rows))
    tile.groupPitch.set(k.choose(isReduced[COLUMNS], tile.blockLength, tile.pitch))
    rows_each = k.choose(isReduced[COLUMNS], BRCB_ROWS, 1)
    totals = k.let("groupRows", k.align_up(k.choose(isReduced[ROWS], 1, tile.tileRows), rows_each))
    tile.groupLength.set(k.align_up(totals * tile.groupPitch, tile.grain))
    tile.tileLength.set(k.max(k.align_up(tile.tileRows * tile.pitch, tile.grain), tile.groupLength))


@SharedFunction
def CountTiles(tile: Tile, extents: Ints, isReduced: Flags, extentNum: Int, tileNums: Ints) -> None:
    """Counts the tiles along each extent, and so the groups and their steps."""
    for extent in k.range(extentNum, name="extent"):
        tiles = k.let("tiles", k.ceil_div(extents[extent], k.let("span", span(tile, extent))))
        tileNums[extent] = k.max(1, tiles)
        tile.stepNum.set(tile.stepNum * k.choose(isReduced[extent], tiles, 1))
        tile.groupNum.set(tile.groupNum * k.choose(isReduced[extent], 1, tileNums[extent]))


def span(tiling: Any, extent: k.Scalar) -> k.Scalar:
    """How much of an extent one tile covers."""
    return k.choose(
        extent == COLUMNS, tiling.tileColumns, k.choose(extent == ROWS, tiling.tileRows, 1)
    )


def even_part(whole: k.Scalar, largest: k.Number) -> k.Scalar:
    """The size of the fewest equal parts of `whole` that are at most `largest`."""
    return k.ceil_div(whole, k.ceil_div(whole, largest))
