"""Host tiling for tensors that do not line up element by element.

Axes merge into at most eight extents, each kept or reduced, with a stride per tensor. A tile is
a rectangle: extent 0 gives its columns and extent 1 its rows. Tiles that differ along kept
extents belong to different *groups*; those of one group are its *steps*.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK, GRANULE
from tilewright.ascend.isa.instructions.copies import MAX_GAP
from tilewright.ascend.isa.instructions.lanes import MAX_REPEATS
from tilewright.ascend.lower.core import Core, Slot
from tilewright.ascend.lower.costs import MIN_ELEMENTS_PER_CORE, UB_TOO_SMALL, Costs, choose_cores
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.program.flow import Var
from tilewright.ascend.program.records import Records
from tilewright.ir.shapes import MAX_RANK

COLUMNS, ROWS = 0, 1
MAX_ROWS = 248  # a repeat count has 8 bits, and Brcb takes rows in eights
LONGEST_RECTANGLE = MAX_REPEATS * LANES  # elements; one instruction's repeats can cover it
MIN_EFFICIENT_TILE = 2048  # elements; a smaller tile is mostly overhead
_MIN_SPLIT_WORK = 16384  # elements of one core's work that outweigh merging across cores
USUAL_ROWS = 32  # of a tile that cannot hold whole columns
LONG_ROW = 512  # longer rows are padded to whole repeats
_ROOMY_BYTES = 1 << 17  # a smaller UB is not worth rounding buffers up to whole turns of its banks


class _Footprint(NamedTuple):
    """What UB must hold."""

    tile_bits: k.Number  # per element of a tile
    group_bits: k.Number  # per element of a group's values
    block_length: k.Scalar  # rows are padded to a multiple of so many elements
    grain: k.Scalar  # buffers hold a multiple of so many elements
    least_columns: k.Number  # in a core's share


def declare(records: Records, slots: Sequence[Slot], most_extents: int) -> None:
    records.add_array("extents", most_extents, 1)
    records.add_array("isReduced", most_extents, False)
    for slot in slots:
        records.add_array(f"{slot.name}Strides", most_extents, 0)
    records.add_array("tileNums", most_extents, 1)


def strides_of(tiling: Any, slot: Slot) -> k.Array:
    found: k.Array = getattr(tiling, f"{slot.name}Strides")
    return found


def merge_axes(
    tiling: Any, space: k.Array, reduced: k.Array, tensors: Mapping[Slot, k.Array]
) -> None:
    k.comment("Axes merge if both are reduced or both kept, and each tensor has both or neither.")
    passed = {slot: k.var(f"{slot.name}Stride", 1) for slot in tensors}
    tiling.extentNum = 0
    for inner in k.range(MAX_RANK, name="inner"):
        axis = k.let("axis", MAX_RANK - 1 - inner)
        with k.when(space[axis] != 1):
            last = k.let("last", tiling.extentNum - 1)
            merges = (last >= 0) & (tiling.isReduced[last] == reduced[axis])
            for slot, sizes in tensors.items():
                merges = merges & ((strides_of(tiling, slot)[last] == 0) == (sizes[axis] == 1))
            with k.when(~merges):
                tiling.isReduced[last + 1] = reduced[axis]
                for slot, sizes in tensors.items():
                    strides_of(tiling, slot)[last + 1] = k.choose(sizes[axis] == 1, 0, passed[slot])
                tiling.extentNum = last + 2
            tiling.extents[tiling.extentNum - 1] = (
                tiling.extents[tiling.extentNum - 1] * space[axis]
            )
            for slot, sizes in tensors.items():
                passed[slot].set(passed[slot] * k.max(sizes[axis], 1))


def count_elements(tiling: Any) -> tuple[k.Scalar, k.Scalar]:
    """The products of the kept extents and of the reduced ones."""
    kept, reduced = k.var("keptNum", 1), k.var("reducedNum", 1)
    for extent in k.range(tiling.extentNum, name="extent"):
        with k.when(tiling.isReduced[extent]):
            reduced.set(reduced * tiling.extents[extent])
        with k.otherwise():
            kept.set(kept * tiling.extents[extent])
    return kept, reduced


def cut(
    host: k.Host, core: Core, tiling: Any, costs: Costs, counts: tuple[k.Scalar, k.Scalar]
) -> k.Scalar:
    """Share out the tiles and size them, for so many kept and reduced elements. Gives the cores."""
    kept, reduced = counts
    elements = k.let("elements", kept * reduced)
    row_cycles = elements // k.max(tiling.extents[COLUMNS], 1) * costs.cyclesPerRow
    most = k.ceil_div(kept, MIN_ELEMENTS_PER_CORE)  # an empty reduction still writes its results
    wanted = choose_cores(host, core.chip, costs, elements, most, row_cycles)
    usable = k.let("usableBytes", host.ub_bytes - costs.spareBytes)
    unit = k.var("blockLength", core.block_length)
    k.comment("The row buffers take a value and blocks for each row, in a sixteenth of UB.")
    per_row = k.let("rowBytes", row_bytes(core, unit))
    rows = k.let("rowRoom", k.align_down(k.min(MAX_ROWS, usable // (16 * per_row)), 8))
    long_rows = k.choose(tiling.isReduced[COLUMNS], tiling.extents[COLUMNS], 0)
    tiling.rowCapacity = k.max(k.choose(long_rows > LONG_ROW, k.min(rows, USUAL_ROWS), rows), 8)
    k.comment("The bits that remain, less what rounding up to repeats or to 8 rows can take.")
    grain = k.let("grain", k.choose(usable >= _ROOMY_BYTES, 2 * LANES, LANES))
    bits = costs.tileBits + costs.groupBits
    rounding = k.let("rounding", bits * (k.max(LANES, 7 * unit) + (grain - LANES)))
    capacity = k.let("capacity", 8 * (usable - tiling.rowCapacity * per_row) - rounding)
    host.require(capacity // bits >= LANES, UB_TOO_SMALL)
    _choose_rows(tiling, core.slots)
    footprint = _Footprint(costs.tileBits, costs.groupBits, unit, grain, costs.leastColumns)
    return _cut_tiles(tiling, core.slots, footprint, capacity, counts, wanted, core.has_sync_all)


def row_bytes(core: Core, block_length: k.Number) -> k.Number:
    """What `Folds.add_buffers` takes for each row of a tile."""
    return 4 + (4 if core.has_brcb else 8) * block_length


def _choose_rows(tiling: Any, slots: Sequence[Slot]) -> None:
    k.comment("A tile's columns run along extent 0, and its rows along extent 1.")
    k.comment("If those two make a poor tile, take the rows from the longest other one.")
    extents, longest = tiling.extents, k.var("longest", ROWS)
    for extent in k.range(ROWS + 1, tiling.extentNum, name="extent"):
        with k.when(extents[extent] > extents[longest]):
            longest.set(extent)
    with k.when(extents[COLUMNS] * extents[ROWS] < MIN_EFFICIENT_TILE):
        for table in (extents, tiling.isReduced, *(strides_of(tiling, slot) for slot in slots)):
            held = k.let("held", table[ROWS])
            table[ROWS] = table[longest]
            table[longest] = held


def _cut_tiles(
    tiling: Any,
    slots: Sequence[Slot],
    footprint: _Footprint,
    capacity: k.Scalar,
    counts: tuple[k.Scalar, k.Scalar],
    wanted_cores: k.Scalar,
    can_merge: bool,
) -> k.Scalar:
    """Size the tiles, and give the number of cores. `capacity` counts bits of UB."""
    kept, reduced = counts
    tile_bits, group_bits, unit, grain, least_columns = footprint
    k.comment("Tiles that differ along kept extents are groups; those of a group are its steps.")
    k.comment("Cores share out the groups, unless those are few and long: then the steps.")
    all_columns = k.let("allColumns", k.max(tiling.extents[COLUMNS], 1))
    all_rows = k.let("allRows", k.max(tiling.extents[ROWS], 1))
    columns_reduced = k.let("columnsReduced", tiling.isReduced[COLUMNS])
    rows_reduced = k.let("rowsReduced", tiling.isReduced[ROWS])
    apiece = k.let("apiece", k.choose(columns_reduced, 1, k.min(all_columns, LANES)))
    splits = (3 * k.ceil_div(kept, apiece) <= wanted_cores) & (reduced * apiece >= _MIN_SPLIT_WORK)
    tiling.splitsSteps = splits & can_merge
    portion = k.let(
        "portion", k.ceil_div(k.choose(tiling.splitsSteps, reduced, kept), wanted_cores)
    )
    shares_columns = k.let("sharesColumns", columns_reduced == tiling.splitsSteps)
    shares_rows = k.let("sharesRows", rows_reduced == tiling.splitsSteps)

    def rows_that_fit(name: str, pitch: k.Number) -> k.Scalar:
        group = k.let(f"{name}GroupBits", group_bits * k.choose(columns_reduced, unit, pitch))
        row = k.let(f"{name}RowBits", tile_bits * pitch)
        room = k.choose(rows_reduced, (capacity - group) // row, capacity // (row + group))
        most = k.min(tiling.rowCapacity, LONGEST_RECTANGLE // pitch)
        return k.let(f"{name}Rows", k.max(1, k.min(k.let(f"{name}Room", room), most)))

    k.comment("Columns come first, but leave room for the rows that a core must walk anyway.")
    narrow_rows = rows_that_fit("narrow", LANES)
    spared = k.choose(all_rows <= narrow_rows, all_rows, k.min(narrow_rows, USUAL_ROWS))
    least_rows = k.let("leastRows", k.choose(shares_columns & ~shares_rows, spared, 1))
    group = k.let("columnGroupBits", group_bits * k.choose(rows_reduced, 1, least_rows))
    widest = k.choose(
        columns_reduced,
        (capacity - group * unit) // (tile_bits * least_rows),
        capacity // (tile_bits * least_rows + group),
    )
    widest = k.let("widest", k.min(widest, LONGEST_RECTANGLE))
    request = k.let("request", unit * (GRANULE // BLOCK))
    k.comment("Wide tiles start on the boundaries of GM requests.")
    multiple = k.choose(widest >= 8 * request, request, LANES)
    columns = k.var("columns", k.max(LANES, k.align_down(widest, multiple)))
    with k.when(shares_columns & (portion < all_columns)):
        part = k.let("part", _even_part(portion, columns))
        fine = k.choose(part > LONG_ROW, LANES, least_columns)
        columns.set(k.min(columns, k.align_up(part, k.choose(part >= 8 * request, request, fine))))
        with k.when(part >= 16 * request):
            _balance(columns, portion, request)
    k.comment("A short run that starts inside a request takes two, unless it is shorter still.")
    is_short = (request <= columns) & (columns <= 2 * request) & (columns < all_columns)
    with k.when(is_short & (all_rows >= USUAL_ROWS) & (all_columns % request != 0)):
        columns.set(request - request // 4)
    tiling.tileColumns = k.min(columns, all_columns)
    step = k.choose(tiling.tileColumns > LONG_ROW, LANES, unit)
    tiling.pitch = k.align_up(tiling.tileColumns, step)

    k.comment("Then as many rows as fit, in equal parts, if a copy's stride can span them.")
    rows = k.var("rows", k.min(all_rows, rows_that_fit("fitting", tiling.pitch)))
    with k.when(shares_rows):
        mine = k.ceil_div(portion, k.choose(shares_columns, all_columns, 1))
        rows.set(_even_part(k.let("rowPortion", k.min(mine, all_rows)), rows))
    for slot in slots:
        with k.when(strides_of(tiling, slot)[ROWS] > MAX_GAP // 8):
            rows.set(1)
    tiling.tileRows = rows

    k.comment("Count the tiles, and size the buffers.")
    groups, steps = k.var("groups", 1), k.var("steps", 1)
    for extent in k.range(tiling.extentNum, name="extent"):
        tiling.tileNums[extent] = k.max(1, k.ceil_div(tiling.extents[extent], span(tiling, extent)))
        with k.when(tiling.isReduced[extent]):
            steps.set(steps * tiling.tileNums[extent])
        with k.otherwise():
            groups.set(groups * tiling.tileNums[extent])
    tiling.groupNum = groups
    tiling.stepNum = k.choose(reduced == 0, 0, steps)

    tiling.groupPitch = k.choose(columns_reduced, unit, tiling.pitch)
    group_rows = k.let("groupRows", k.choose(rows_reduced, 1, rows))
    group_rows = k.choose(columns_reduced, k.align_up(group_rows, 8), group_rows)
    tiling.groupLength = k.align_up(group_rows * tiling.groupPitch, grain)
    tiling.tileLength = k.max(k.align_up(rows * tiling.pitch, grain), tiling.groupLength)
    return k.min(wanted_cores, k.choose(tiling.splitsSteps, steps, groups))


def span(tiling: Any, extent: k.Scalar) -> k.Scalar:
    """How much of an extent one tile covers."""
    return k.choose(
        extent == COLUMNS, tiling.tileColumns, k.choose(extent == ROWS, tiling.tileRows, 1)
    )


def _even_part(whole: k.Scalar, largest: k.Scalar) -> k.Scalar:
    """The size of the fewest equal parts of `whole` that are at most `largest`."""
    return k.ceil_div(whole, k.ceil_div(whole, largest))


def _balance(columns: Var, portion: k.Scalar, request: k.Scalar) -> None:
    k.comment("A somewhat narrower tile may leave the busiest core less to do.")

    def cost(width: k.Scalar) -> k.Scalar:
        return k.ceil_div(portion, width) * (width + MIN_EFFICIENT_TILE // 2)

    widest = k.let("widestEven", columns)
    for fewer in k.range(1, 8, name="fewer"):
        narrower = k.let("narrower", widest - fewer * request)
        with k.when(cost(narrower) < cost(columns)):
            columns.set(narrower)
