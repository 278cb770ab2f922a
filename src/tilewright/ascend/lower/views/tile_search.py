"""Host code that chooses the tiles of a map or a reduction over windows.

No rule suits a transpose, a slice with steps and a gather alike, so it estimates the time of some
candidates: each extent as the tile's columns, each other as its rows, and a falling series of
sizes. A spare extent of length 1 is always a possible choice of columns. Its tiles are moved
element by element, which is slow but serves any strides and any indices. Where a map's last
axis is short, it is also tried as a part of each column, so that rows are long all the same.
"""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.constants import (
    BLOCK_BYTES,
    COLUMNS,
    LANES,
    REQUEST_BYTES,
    ROWS,
)
from tilewright.ascend.lower.costs import Costs, Hardware
from tilewright.ascend.lower.rectangle_tiling import (
    LONGEST_RECTANGLE,
    MAX_ROWS,
    Tile,
    even_part,
)
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.table import SwapExtents, entries
from tilewright.ascend.lower.views.weighing import NEVER, SETUP_CYCLES, Candidate, WeighTile
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.shared import Flags, Int, Ints, SharedFunction, struct

_MERGE_CYCLES = constant("MERGE_CYCLES", 2000, "estimated: for cores to combine one total")
_LOCATE_CYCLES = constant("LOCATE_CYCLES", 50, "assumed: for the scalar unit to find a tile")
LONGEST_INNER = constant("LONGEST_INNER", 64, "a longer axis makes rows that are long enough")
MOST_DIVIDED = constant("MOST_DIVIDED", 2047, "columns of INNER, so that Ramp's product fits int32")


class Choice(NamedTuple):
    """The best tile so far."""

    columnExtent: Annotated[Any, "as in Candidate"] = 0
    rowExtent: Annotated[Any, "likewise"] = 1
    innerLength: Annotated[Any, "likewise"] = 1
    tileColumns: Annotated[Any, "as in Tile"] = 1
    tileRows: Annotated[Any, "likewise"] = 1
    cycles: Annotated[Any, "estimated"] = 0


@SharedFunction
def EstimateCycles(
    candidate: Candidate,
    tile: Tile,
    hardware: Hardware,
    costs: Costs,
    extents: Ints,
    isReduced: Flags,
) -> k.Scalar:
    """Of the busiest core, after WeighTile. Also decides whether cores share out the steps."""
    groups, steps = k.var("groups", 1), k.var("steps", 1)
    for extent in k.range(table.INNER, name="extent"):
        rows = k.choose(extent == candidate.rowExtent, tile.tileRows, 1)
        span = k.let("span", k.choose(extent == candidate.columnExtent, tile.tileColumns, rows))
        with k.when(extents[extent] > span):
            for branch, count in (k.when(isReduced[extent]), steps), (k.otherwise(), groups):
                with branch:
                    count.set(count * k.ceil_div(extents[extent], span))
    folding = k.choose(isReduced[candidate.columnExtent], tile.tileRows * costs.cyclesPerRow, 0)
    arithmetic = tile.tileLength // LANES * costs.cyclesPerRepeat + costs.cyclesPerTile
    vector = k.let("vectorCycles", arithmetic + k.let("rowCycles", folding) + candidate.moveCycles)
    best = k.var("best", NEVER)
    for splits in k.range(k.choose(candidate.canMerge & (steps > 1), 2, 1), name="splits"):
        cores = k.let("cores", k.min(hardware.cores, k.choose(splits == 1, steps, groups)))
        own_groups = k.let("ownGroups", k.choose(splits == 1, groups, k.ceil_div(groups, cores)))
        own_steps = k.let("ownSteps", k.choose(splits == 1, k.ceil_div(steps, cores), steps))
        tiles = k.let("tiles", own_groups * own_steps)
        rate = k.min(hardware.coreBytesPerCycle, hardware.chipBytesPerCycle // cores)
        rate = k.let("rate", k.max(rate, 1))
        k.comment("A group of several tiles is loaded anew for each sweep, mostly from the cache.")
        again = k.choose(own_steps > 1, candidate.loadBytes * costs.totalNum, 0)
        load = k.let("load", candidate.loadBytes // rate + again // hardware.cacheBytesPerCycle)
        store = k.let("store", candidate.storeBytes // hardware.cacheBytesPerCycle)
        compute = k.let("compute", vector + candidate.waitBytes // rate)
        slowest = k.let("slowest", k.max(compute, k.max(load, store)))
        tables = k.min(tiles, k.ceil_div(tiles, candidate.tableUses) + 1)
        tables = k.let("tableCycles", tables * (candidate.tableLoadBytes // rate))
        each_group = costs.totalNum * k.choose(splits == 1, _MERGE_CYCLES, SETUP_CYCLES // 2)
        fixed = k.let("fixed", cores * hardware.startCycles + own_groups * each_group + tables)
        walk = k.let("walk", tiles * _LOCATE_CYCLES)
        cycles = k.let("cycles", (tiles - 1) * slowest + load + compute + store + walk + fixed)
        with k.when(cycles < best):
            best.set(cycles)
            tile.splitsSteps.set(splits == 1)
    return best


@SharedFunction
def SearchSizes(
    best: Choice,
    candidate: Candidate,
    tile: Tile,
    hardware: Hardware,
    costs: Costs,
    extents: Ints,
    isReduced: Flags,
    windows: Ints,
    windowNum: Int,
) -> None:
    """Tries ever smaller tiles of the candidate's extents, until they get much slower."""
    all_columns = k.let("allColumns", k.max(extents[candidate.columnExtent], 1))
    all_rows = k.let("allRows", k.max(extents[candidate.rowExtent], 1))
    request = k.let("request", tile.blockLength * (REQUEST_BYTES // BLOCK_BYTES))
    inner = candidate.innerLength
    packed = k.min(MOST_DIVIDED, LONGEST_RECTANGLE // inner)
    longest = k.choose(inner > 1, packed, LONGEST_RECTANGLE)
    width = k.var("width", k.min(k.align_up(all_columns, request), k.let("longest", longest)))
    own_best = k.var("ownBest", NEVER)
    with k.loop_while(width >= tile.blockLength):
        # Widths are whole GM requests, repeats or blocks: the largest of which two fit.
        fine = k.choose(width >= 2 * LANES, LANES, tile.blockLength)
        unit = k.let("unit", k.choose(width >= 2 * request, request, fine))
        part = k.let("part", even_part(all_columns, k.align_down(width, unit)))
        tile.tileColumns.set(k.min(k.align_up(part, unit), all_columns))
        most = LONGEST_RECTANGLE // k.align_up(tile.tileColumns * inner, LANES)
        rows, width_best = k.var("rows", k.min(MAX_ROWS, most)), k.var("widthBest", NEVER)
        with k.loop_while(rows > 0):
            tile.tileRows.set(even_part(all_rows, rows))
            WeighTile(candidate, tile, costs, extents, isReduced, windows, windowNum)
            with k.when(candidate.ubBytes > hardware.ubBytes):
                fitting = tile.tileRows * hardware.ubBytes // candidate.ubBytes
                rows.set(k.min(k.max(fitting, 1), tile.tileRows * 7 // 8))
            with k.otherwise():
                given = candidate, tile, hardware, costs, extents, isReduced
                cycles = EstimateCycles.named("cycles", *given)
                with k.when(cycles < best.cycles):
                    for kept, field in zip(best, (*_chosen(candidate, tile), cycles), strict=True):
                        kept.set(field)
                width_best.set(k.min(width_best, cycles))
                rows.set(k.choose(_is_far_behind(cycles, width_best), 0, tile.tileRows * 3 // 4))
        own_best.set(k.min(own_best, width_best))
        is_last = _is_far_behind(width_best, own_best) | (tile.tileColumns <= tile.blockLength)
        width.set(k.choose(is_last, 0, k.max(tile.tileColumns * 3 // 4, tile.blockLength)))


def _chosen(candidate: Candidate, tile: Tile) -> tuple[Any, ...]:
    """The fields that a `Choice` keeps."""
    extents = candidate.columnExtent, candidate.rowExtent, candidate.innerLength
    return *extents, tile.tileColumns, tile.tileRows


@SharedFunction
def SearchTile(
    candidate: Candidate,
    tile: Tile,
    hardware: Hardware,
    costs: Costs,
    extents: Ints,
    isReduced: Flags,
    extentNum: Int,
    windows: Ints,
    windowNum: Int,
) -> k.Scalar:
    """Finds the fastest tile, and moves its extents to the front. Gives whether any fits in UB."""
    best, tables = struct("best", Choice(cycles=NEVER)), (extents, isReduced, windows, windowNum)
    count = k.let("count", k.max(extentNum, 1) + 1)
    may_pack = costs.isMap & (extentNum > 1) & (extents[0] <= LONGEST_INNER)
    for packs in k.range(k.choose(may_pack, 2, 1), name="packs"):
        with k.when(packs == 1):
            SwapExtents(*tables, 0, table.INNER)
        candidate.innerLength.set(extents[table.INNER])
        for pair in k.range(count * count, name="pair"):
            candidate.columnExtent.set(pair // count)
            candidate.rowExtent.set(pair % count)
            has_rows = (candidate.rowExtent < extentNum) | (extentNum <= 1)
            is_useful = k.var("isUseful", has_rows & (pair // count != pair % count))
            for entry in entries(windows, windowNum):  # a result's rows must be runs
                is_spread = entry.stride(candidate.columnExtent) > candidate.innerLength
                is_useful.set(is_useful & ~(is_spread & (entry[table.ROLE] == table.STORED)))
            with k.when(is_useful):
                SearchSizes(best, candidate, tile, hardware, costs, *tables)
    with k.when(extents[table.INNER] != best.innerLength):
        SwapExtents(*tables, 0, table.INNER)
    SwapExtents(*tables, COLUMNS, best.columnExtent)
    moved_rows = k.choose(best.rowExtent == COLUMNS, best.columnExtent, best.rowExtent)
    SwapExtents(*tables, ROWS, moved_rows)
    chosen = COLUMNS, ROWS, best.innerLength, best.tileColumns, best.tileRows
    for field, value in zip(_chosen(candidate, tile), chosen, strict=True):
        field.set(value)
    WeighTile(candidate, tile, costs, *tables)
    with k.when(best.cycles < NEVER):
        EstimateCycles(candidate, tile, hardware, costs, extents, isReduced)
    fits: k.Scalar = best.cycles < NEVER
    return fits


def _is_far_behind(cycles: k.Scalar, best: k.Scalar) -> k.Scalar:
    """By half. Smaller tiles than such a one seldom catch up again."""
    return cycles - best > best // 2
