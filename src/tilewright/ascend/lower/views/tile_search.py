"""Host code that chooses the tiles of a map or a reduction over windows.

No rule suits a transpose, a slice with steps and a gather alike, so it estimates the time of some
candidates: each extent as the tile's columns, each other as its rows, and a falling series of
sizes. A spare extent of length 1 is always a possible choice of columns. Its tiles are moved
element by element, which is slow but serves any strides and any indices.
"""

from __future__ import annotations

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
)
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.table import SwapExtents, entries
from tilewright.ascend.lower.views.weighing import NEVER, SETUP_CYCLES, Candidate, WeighTile
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.shared import Flags, Int, Ints, SharedFunction

_MERGE_CYCLES = constant("MERGE_CYCLES", 2000, "estimated: for cores to combine one total")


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
    for extent in k.range(table.MAX_EXTENTS, name="extent"):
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
        cycles = k.let("cycles", (tiles - 1) * slowest + load + compute + store + fixed)
        with k.when(cycles < best):
            best.set(cycles)
            tile.splitsSteps.set(splits == 1)
    return best


def _even_part(whole: k.Scalar, largest: k.Scalar) -> k.Scalar:
    """The size of the fewest equal parts of `whole` that are at most `largest`."""
    return k.ceil_div(whole, k.ceil_div(whole, largest))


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
    weighed = candidate, tile, costs, extents, isReduced, windows, windowNum
    estimated = candidate, tile, hardware, costs, extents, isReduced
    fields = candidate.columnExtent, candidate.rowExtent, tile.tileColumns, tile.tileRows
    names = "bestColumnExtent", "bestRowExtent", "bestColumns", "bestRows"
    chosen, best = [k.var(name, 1) for name in names], k.var("best", NEVER)
    count = k.let("count", k.max(extentNum, 1) + 1)
    request = k.let("request", tile.blockLength * (REQUEST_BYTES // BLOCK_BYTES))
    for pair in k.range(count * count, name="pair"):
        candidate.columnExtent.set(pair // count)
        candidate.rowExtent.set(pair % count)
        all_columns = k.let("allColumns", k.max(extents[candidate.columnExtent], 1))
        all_rows = k.let("allRows", k.max(extents[candidate.rowExtent], 1))
        is_useful = (candidate.rowExtent != candidate.columnExtent) & (
            (candidate.rowExtent < extentNum) | (extentNum <= 1)
        )
        is_useful = k.var("isUseful", is_useful)
        for entry in entries(windows, windowNum):
            is_spread = entry.stride(candidate.columnExtent) > 1
            is_useful.set(is_useful & ~(is_spread & (entry[table.ROLE] == table.STORED)))
        widest = k.min(k.align_up(all_columns, request), k.align_down(LONGEST_RECTANGLE, request))
        width, pair_best = k.var("width", k.choose(is_useful, widest, 0)), k.var("pairBest", NEVER)
        with k.loop_while(width >= tile.blockLength):
            fine = k.choose(width >= 2 * LANES, LANES, tile.blockLength)
            unit = k.let("unit", k.choose(width >= 2 * request, request, fine))
            part = k.let("part", _even_part(all_columns, k.align_down(width, unit)))
            tile.tileColumns.set(k.min(k.align_up(part, unit), all_columns))
            most = LONGEST_RECTANGLE // k.align_up(tile.tileColumns, LANES)
            rows, width_best = k.var("rows", k.min(MAX_ROWS, most)), k.var("widthBest", NEVER)
            with k.loop_while(rows > 0):
                tile.tileRows.set(_even_part(all_rows, rows))
                WeighTile(*weighed)
                rows.set(tile.tileRows * 3 // 4)
                with k.when(candidate.ubBytes > hardware.ubBytes):
                    fitting = tile.tileRows * hardware.ubBytes // candidate.ubBytes
                    rows.set(k.min(k.max(fitting, 1), tile.tileRows * 7 // 8))
                with k.otherwise():
                    cycles = EstimateCycles.named("cycles", *estimated)
                    with k.when(cycles < best):
                        best.set(cycles)
                        for kept, field in zip(chosen, fields, strict=True):
                            kept.set(field)
                    width_best.set(k.min(width_best, cycles))
                    rows.set(k.choose(_is_far_behind(cycles, width_best), 0, rows))
            pair_best.set(k.min(pair_best, width_best))
            width.set(k.choose(_is_far_behind(width_best, pair_best), 0, tile.tileColumns * 3 // 4))
            with k.when((width > 0) & (tile.tileColumns > tile.blockLength)):
                width.set(k.max(width, tile.blockLength))
    column_extent, row_extent, columns, rows = chosen
    SwapExtents(extents, isReduced, windows, windowNum, COLUMNS, column_extent)
    moved = k.choose(row_extent == COLUMNS, column_extent, row_extent)
    SwapExtents(extents, isReduced, windows, windowNum, ROWS, moved)
    for field, value in zip(fields, (COLUMNS, ROWS, columns, rows), strict=True):
        field.set(value)
    WeighTile(*weighed)
    with k.when(best < NEVER):
        EstimateCycles(*estimated)
    return best < NEVER


def _is_far_behind(cycles: k.Scalar, best: k.Scalar) -> k.Scalar:
    return cycles - best > best // 2
