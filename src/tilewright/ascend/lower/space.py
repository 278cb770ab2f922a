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
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.program.flow import Var
from tilewright.ir.shapes import MAX_RANK

COLUMNS, ROWS = 0, 1
MAX_ROWS = 248  # a repeat count has 8 bits, and Brcb takes rows in eights
_LONGEST_TILE = MAX_REPEATS * LANES  # elements; one instruction's repeats can cover it
_WORTHY_TILE = 2048  # elements; a smaller tile is mostly overhead
_WORTHY_SPLIT = 16384  # elements of one core's work that outweigh merging across cores
USUAL_ROWS = 32  # of a tile that cannot hold whole columns
LEAST_COLUMNS = 32  # cores share out columns in multiples of this: a small GM request of floats
LONG_ROW = 512  # longer rows are padded to whole repeats


class Footprint(NamedTuple):
    """What UB must hold."""

    tile_bits: k.Scalar  # per element of a tile
    group_bits: k.Scalar  # per element of a group's values
    block_length: k.Scalar  # elements of the tensors' dtype in a block
    grain: k.Scalar  # buffers hold a multiple of so many elements
    least_columns: k.Number  # in a core's share


def declare(tiling: Any, tensors: Sequence[str]) -> None:
    tiling.extentNum = 0
    tiling.array("extents", MAX_RANK, 1)
    tiling.array("isReduced", MAX_RANK, False)
    for name in tensors:
        tiling.array(f"{name}Strides", MAX_RANK, 0)


def strides(tiling: Any, name: str) -> k.Array:
    found: k.Array = getattr(tiling, f"{name}Strides")
    return found


def merge_axes(
    tiling: Any, space: k.Array, reduced: k.Array, tensors: Mapping[str, k.Array]
) -> None:
    k.comment("Axes merge if both are reduced or both kept, and each tensor has both or neither.")
    passed = {name: k.var(f"{name}Stride", 1) for name in tensors}
    for inner in k.range(MAX_RANK, name="inner"):
        axis = k.let("axis", MAX_RANK - 1 - inner)
        with k.when(space[axis] != 1):
            last = k.let("last", tiling.extentNum - 1)
            merges = (last >= 0) & (tiling.isReduced[last] == reduced[axis])
            for name, sizes in tensors.items():
                merges = merges & ((strides(tiling, name)[last] == 0) == (sizes[axis] == 1))
            with k.when(~merges):
                tiling.isReduced[last + 1] = reduced[axis]
                for name, sizes in tensors.items():
                    strides(tiling, name)[last + 1] = k.choose(sizes[axis] == 1, 0, passed[name])
                tiling.extentNum = last + 2
            tiling.extents[tiling.extentNum - 1] = (
                tiling.extents[tiling.extentNum - 1] * space[axis]
            )
            for name, sizes in tensors.items():
                passed[name].set(passed[name] * k.max(sizes[axis], 1))


def count_elements(tiling: Any) -> tuple[k.Scalar, k.Scalar]:
    """The products of the kept extents and of the reduced ones."""
    kept, reduced = k.var("keptNum", 1), k.var("reducedNum", 1)
    for extent in k.range(tiling.extentNum, name="extent"):
        with k.when(tiling.isReduced[extent]):
            reduced.set(reduced * tiling.extents[extent])
        with k.otherwise():
            kept.set(kept * tiling.extents[extent])
    return kept, reduced


def choose_rows(tiling: Any, tensors: Sequence[str]) -> None:
    k.comment("A tile's columns run along extent 0, and its rows along extent 1.")
    k.comment("If those two make a poor tile, take the rows from the longest other one.")
    extents, longest = tiling.extents, k.var("longest", ROWS)
    for extent in k.range(ROWS + 1, tiling.extentNum, name="extent"):
        with k.when(extents[extent] > extents[longest]):
            longest.set(extent)
    with k.when(extents[COLUMNS] * extents[ROWS] < _WORTHY_TILE):
        for table in (extents, tiling.isReduced, *(strides(tiling, name) for name in tensors)):
            held = k.let("held", table[ROWS])
            table[ROWS] = table[longest]
            table[longest] = held


def cut_tiles(
    tiling: Any,
    tensors: Sequence[str],
    footprint: Footprint,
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
    splits = (3 * k.ceil_div(kept, apiece) <= wanted_cores) & (reduced * apiece >= _WORTHY_SPLIT)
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
        most = k.min(tiling.rowCapacity, _LONGEST_TILE // pitch)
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
    widest = k.let("widest", k.min(widest, _LONGEST_TILE))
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
    for name in tensors:
        with k.when(strides(tiling, name)[ROWS] > MAX_GAP // 4):
            rows.set(1)
    tiling.tileRows = rows

    k.comment("Count the tiles, and size the buffers.")
    groups, steps = k.var("groups", 1), k.var("steps", 1)
    tiling.array("tileNums", MAX_RANK, 1)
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
        return k.ceil_div(portion, width) * (width + _WORTHY_TILE // 2)

    widest = k.let("widestEven", columns)
    for fewer in k.range(1, 8, name="fewer"):
        narrower = k.let("narrower", widest - fewer * request)
        with k.when(cost(narrower) < cost(columns)):
            columns.set(narrower)
