"""Host code that works out how one tile of each window would be moved, and what that would take.

A window is copied straight into its tile if its rows are runs. Otherwise the spans that hold its
elements are loaded, and put in order: by `transposing` if its columns are runs, or else by Gather.
`tile_search` weighs many tiles in this way.
"""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.costs import TRANSFER_START_CYCLES
from tilewright.ascend.lower.constants import (
    BITS_PER_BYTE,
    BLOCK_BYTES,
    BRCB_ROWS,
    LANES,
    REQUEST_BYTES,
    WORD_BYTES,
)
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.rectangle_tiling import (
    LONG_ROW,
    LONGEST_STRIDE,
    Tile,
)
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.spans import Axis, Box, Matrix, Spans, distinct, magnitude
from tilewright.ascend.lower.views.table import Entry, entries
from tilewright.ascend.lower.views.transposing import PATCH
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.scalars import apply
from tilewright.ascend.program.shared import Flags, Int, Ints, SharedFunction

NEVER = constant("NEVER", 1 << 60, "the cycles, or the bytes, of a tile that cannot be moved")
_SMALL_REQUEST = constant("SMALL_REQUEST_BYTES", 128, "a shorter run takes GM as long")
_COPY_CYCLES = constant("COPY_CYCLES", TRANSFER_START_CYCLES, "the least that a copy takes")
_GATHER_RATE = constant("GATHERED_PER_CYCLE", 5, "elements")
_PATCH_CYCLES = constant("PATCH_CYCLES", 2, "of one repeat of TransDataTo5HD")
SETUP_CYCLES = constant("SETUP_CYCLES", 200, "estimated: a few short instructions, or a wait")


class Candidate(NamedTuple):
    """A choice of extents for the tile, and what moving one such tile takes."""

    columnExtent: Annotated[Any, "given"] = 0
    rowExtent: Annotated[Any, "given"] = 0
    innerLength: Annotated[Any, "given: elements within each column; see INNER"] = 1
    canMerge: Annotated[Any, "given: whether cores can combine their totals"] = False
    ubBytes: Annotated[Any, "for all buffers"] = 0
    scratchWords: Annotated[Any, "that gathers need for each element of the tile"] = 0
    tableBytes: Annotated[Any, "of UB, for all that indices may select"] = 0
    loadBytes: Annotated[Any, "of traffic, which overlaps the arithmetic"] = 0
    storeBytes: Annotated[Any, "likewise"] = 0
    waitBytes: Annotated[Any, "of traffic that the arithmetic waits for"] = 0
    tableLoadBytes: Annotated[Any, "likewise, but only for a tile that needs other tables"] = 0
    tableUses: Annotated[Any, "tiles in a row that need the same tables"] = 0
    rowsFirst: Annotated[Any, "whether those follow each other down the rows"] = False
    moveCycles: Annotated[Any, "of the vector and the scalar unit"] = 0


# The fields of a candidate that start at 0, and that each window may raise.
_ADDED_UP = (
    "scratchWords",
    "tableBytes",
    "loadBytes",
    "storeBytes",
    "waitBytes",
    "tableLoadBytes",
    "moveCycles",
)


@SharedFunction
def BusBytes(runs: Int, bytes: Int, apart: Int) -> k.Scalar:
    """The traffic of one copy, whose runs start so many bytes apart."""
    is_one = k.let("isOne", (runs == 1) | (apart == bytes))
    length = k.let("length", k.choose(is_one, runs * bytes, bytes))
    is_aligned = (length % REQUEST_BYTES == 0) & (is_one | (apart % REQUEST_BYTES == 0))
    long = k.let("longRun", length + k.choose(is_aligned, 0, REQUEST_BYTES))
    each = k.choose(length < REQUEST_BYTES, k.align_up(length, _SMALL_REQUEST), long)
    traffic: k.Scalar = k.choose(is_one, 1, runs) * each
    return traffic


def _traffic(spans: Spans, size: k.Scalar) -> k.Scalar:
    runs = k.let("runs", k.choose(spans.is_one_run, 1, spans.lines))
    length = k.choose(runs == 1, spans.length, spans.span)
    return BusBytes.named("traffic", runs, length * size, spans.apart * size)


def _grow(total: Any, more: k.Number) -> None:
    """It stops at NEVER, so that no sum overflows."""
    total.set(k.min(total + more, NEVER))


def _note_gather(candidate: Candidate, tile: Tile, size: k.Scalar, least_words: k.Number) -> None:
    """A 64-bit element takes two gathers of two words."""
    words = k.choose(size > WORD_BYTES, 3, k.max(least_words, k.choose(size == 1, 2, 1)))
    candidate.scratchWords.set(k.max(candidate.scratchWords, words))
    gathered = tile.tileRows * tile.pitch * k.choose(size > WORD_BYTES, 4, 1)
    _grow(candidate.moveCycles, gathered // _GATHER_RATE + SETUP_CYCLES)


def _strides(candidate: Candidate, tile: Tile, entry: Entry) -> tuple[k.Scalar, k.Scalar]:
    row_stride = k.choose(tile.tileRows == 1, 0, entry.stride(candidate.rowExtent))
    return k.let("rowStride", row_stride), k.let("step", entry[table.STEP])


@SharedFunction
def IsTransposed(candidate: Candidate, tile: Tile, windows: Ints, start: Int) -> k.Scalar:
    """Whether the window's columns are runs that TransDataTo5HD can turn into the tile's."""
    entry, rows = Entry(windows, start), tile.tileRows
    size, apart = k.let("size", entry[table.BYTES]), entry.stride(candidate.columnExtent)
    is_load = (entry[table.ROLE] == table.LOADED) & ((size == 2) | (size == WORD_BYTES))
    has_runs = (entry.stride(candidate.rowExtent) == 1) & (candidate.innerLength == 1)
    k.comment("Each run must be loaded to a block of its own, and fill half a patch.")
    is_apart = (apart >= k.align_up(rows, BLOCK_BYTES // size)) & (apart <= LONGEST_STRIDE)
    is_large = k.min(rows, tile.tileColumns) >= PATCH // 2
    suits: k.Scalar = k.let("isLoad", is_load) & k.let("hasRuns", has_runs) & is_apart & is_large
    return suits


def _weigh_transpose(candidate: Candidate, tile: Tile, entry: Entry, size: k.Scalar) -> None:
    rows, columns = tile.tileRows, tile.tileColumns
    apart = entry.stride(candidate.columnExtent)
    down = k.let("down", k.ceil_div(rows * size, BLOCK_BYTES))
    across = k.let("across", k.ceil_div(columns, PATCH))
    entry[table.MODE], entry[table.ROOM] = table.TRANSPOSED, down * across * PATCH * BLOCK_BYTES
    _grow(candidate.ubBytes, 2 * entry[table.ROOM])
    _grow(candidate.loadBytes, BusBytes.named("traffic", columns, rows * size, apart * size))
    starts = k.min(down, across) * (SETUP_CYCLES // 2)  # each call has 32 addresses to work out
    _grow(candidate.moveCycles, down * across * _PATCH_CYCLES + starts)


@SharedFunction
def WeighCopy(candidate: Candidate, tile: Tile, windows: Ints, start: Int) -> None:
    """For a window that is loaded or stored. Only a load can be put in order in UB."""
    entry, rows = Entry(windows, start), tile.tileRows
    columns = k.let("columns", tile.tileColumns * candidate.innerLength)
    size, is_stored = k.let("size", entry[table.BYTES]), entry[table.ROLE] == table.STORED
    row_stride, step = _strides(candidate, tile, entry)
    run = k.let("run", k.choose(step == 0, 1, columns))
    is_run = k.let("isRun", (entry[table.IS_UNEVEN] == 0) & ((step == 0) | (step == 1)))
    is_transposed = IsTransposed.named("isTransposed", candidate, tile, windows, start)
    with k.when(is_run & ((row_stride == 0) | (row_stride >= run))):
        runs = k.choose(row_stride == 0, 1, rows)
        traffic = BusBytes.named("traffic", runs, run * size, row_stride * size)
        with k.when(is_stored):
            _grow(candidate.storeBytes, traffic)
        with k.otherwise():
            _grow(candidate.loadBytes, traffic)
            with k.when((run < columns) | (runs < rows)):
                _grow(candidate.moveCycles, rows * tile.pitch // LANES + SETUP_CYCLES // 2)
    with k.else_when(is_stored):
        candidate.ubBytes.set(NEVER)
    with k.else_when(is_transposed):
        _weigh_transpose(candidate, tile, entry, size)
    with k.otherwise():
        across = Axis(tile.tileColumns, entry.stride(candidate.columnExtent))
        box = Box.of(entry, Axis(rows, row_stride), across, candidate.innerLength)
        least_room, traffic = k.var("leastRoom", NEVER), k.var("leastTraffic", 0)
        last = k.choose(entry[table.IS_UNEVEN] != 0, table.ALONG_INNER, table.ALONG_ROWS)
        for mode in k.range(table.ALONG_COLUMNS, last + 1, name="mode"):
            planes, matrix = box.arranged(mode)
            spans, copies = Spans.of(matrix, size), distinct(planes)
            room = k.let("room", copies * spans.room(size))
            with k.when((room < least_room) & (spans.is_one_run | (spans.apart <= LONGEST_STRIDE))):
                entry[table.MODE] = mode
                least_room.set(room)
                traffic.set(copies * _traffic(spans, size))
        entry[table.ROOM] = least_room
        _grow(candidate.ubBytes, 2 * least_room)
        _grow(candidate.loadBytes, traffic)
        _note_gather(candidate, tile, size, 1 + entry[table.IS_UNEVEN])


def selectable(entry: Entry, rows: k.Scalar, columns: k.Scalar, *strides: k.Scalar) -> Matrix:
    """What a tile's indices may select: a line for each row, or else one for each index."""
    row_stride, step = strides
    length, stride = entry[table.INDEXED_LENGTH], entry[table.INDEXED_STRIDE]
    options = Matrix(rows, row_stride, length, stride), Matrix(length, stride, columns, step)
    chosen = zip(Matrix._fields, *options, strict=True)
    return Matrix(*(k.let(name, k.choose(step == 0, a, b)) for name, a, b in chosen))


@SharedFunction
def WeighTake(
    candidate: Candidate, tile: Tile, extents: Ints, windows: Ints, windowNum: Int, start: Int
) -> None:
    """A row with one index is copied. Otherwise all that indices may select must fit in UB."""
    entry, rows, columns = Entry(windows, start), tile.tileRows, tile.tileColumns
    size = k.let("size", entry[table.BYTES])
    row_stride, step = _strides(candidate, tile, entry)
    is_copied = k.var("isCopied", (step == 0) | (step == 1))
    is_shared = k.var("isShared", True)
    for other in k.range(windowNum, name="other"):
        bits = apply("shift_right", entry[table.INDEX_SOURCES], k.min(other, table.LAST_SOURCE_BIT))
        with k.when(bits % 2 == 1):
            source = Entry(windows, other * table.WINDOW_WORDS)
            is_copied.set(is_copied & (source.stride(candidate.columnExtent) == 0))
            is_shared.set(is_shared & ((source.stride(candidate.rowExtent) == 0) | (rows == 1)))
    with k.when(is_copied):
        run = k.let("run", k.choose(step == 0, 1, columns))
        is_shared.set(is_shared & ((row_stride == 0) | (row_stride >= run)))
        copies = k.let("copies", k.choose(is_shared, 1, rows))
        runs = k.choose(is_shared & (row_stride != 0), rows, 1)
        traffic = BusBytes.named("traffic", runs, run * size, row_stride * size)
        _grow(candidate.waitBytes, copies * traffic)
        _grow(candidate.moveCycles, copies * _COPY_CYCLES + 2 * SETUP_CYCLES)
        with k.when(size == WORD_BYTES):  # the tile may take the place of its indices
            candidate.scratchWords.set(k.max(candidate.scratchWords, 1))
    with k.otherwise():
        spans = Spans.of(selectable(entry, rows, columns, row_stride, step), size)
        with k.when(((step != 0) & (row_stride != 0)) | (spans.apart > LONGEST_STRIDE)):
            candidate.ubBytes.set(NEVER)
        entry[table.MODE], entry[table.ROOM] = table.ALONG_INDEX, candidate.tableBytes
        _grow(candidate.tableBytes, spans.room(size))
        _grow(candidate.tableLoadBytes, _traffic(spans, size))
        is_shared.set(is_shared & (step == 0))
        _note_gather(candidate, tile, size, k.choose(is_shared, 1, 2))
        across = k.choose(step == 0, k.ceil_div(extents[candidate.columnExtent], columns), 1)
        has_one_table = entry.stride(candidate.rowExtent) == 0
        down = k.choose(has_one_table, k.ceil_div(extents[candidate.rowExtent], rows), 1)
        uses = k.max(k.let("across", across) * k.let("down", down), 1)
        candidate.tableUses.set(k.min(candidate.tableUses, uses))
        candidate.rowsFirst.set(candidate.rowsFirst | (step != 0))
    entry[table.IS_SHARED] = k.choose(is_shared, 1, 0)


@SharedFunction
def WeighTile(
    candidate: Candidate,
    tile: Tile,
    costs: Costs,
    extents: Ints,
    isReduced: Flags,
    windows: Ints,
    windowNum: Int,
) -> None:
    """Given the tile's rows and columns, sizes its buffers and sets the mode of each window."""
    inner = candidate.innerLength
    width = k.let("width", tile.tileColumns * inner)
    tile.pitch.set(k.align_up(width, k.choose(width > LONG_ROW, LANES, tile.blockLength)))
    padded_rows = k.var("paddedRows", tile.tileRows)
    for entry in entries(windows, windowNum):
        with k.when(IsTransposed.named("isTransposed", candidate, tile, windows, entry.start)):
            tile.pitch.set(k.align_up(tile.pitch, PATCH))
            padded_rows.set(k.align_up(padded_rows, BLOCK_BYTES // entry[table.BYTES]))
    across = k.let("reducesColumns", isReduced[candidate.columnExtent])
    tile.rowCapacity.set(k.align_up(tile.tileRows, BRCB_ROWS))
    tile.groupPitch.set(k.choose(across, tile.blockLength, tile.pitch))
    totals = k.let("groupRows", k.choose(isReduced[candidate.rowExtent], 1, tile.tileRows))
    totals = k.align_up(totals, k.choose(across, BRCB_ROWS, 1)) * tile.groupPitch
    tile.groupLength.set(k.choose(costs.isMap, 0, k.align_up(totals, tile.grain)))
    tile.tileLength.set(k.max(k.align_up(padded_rows * tile.pitch, tile.grain), tile.groupLength))
    bits = k.let("bits", costs.tileBits * tile.tileLength + costs.groupBits * tile.groupLength)
    rows = k.choose(costs.isMap, 0, tile.rowCapacity * tile.rowBytes)
    for name in _ADDED_UP:
        getattr(candidate, name).set(0)
    candidate.tableUses.set(NEVER)
    candidate.rowsFirst.set(False)
    candidate.ubBytes.set(costs.spareBytes + bits // BITS_PER_BYTE + rows)
    for entry in entries(windows, windowNum):
        entry[table.MODE], entry[table.ROOM] = table.DIRECT, 0
        stride = k.let("stride", entry.stride(candidate.columnExtent))
        entry[table.STEP] = k.choose(inner > 1, entry.stride(table.INNER), stride)
        entry[table.IS_UNEVEN] = k.choose(stride == entry[table.STEP] * inner, 0, 1)
        with k.when((entry[table.ROLE] == table.TAKEN) & (inner > 1)):
            candidate.ubBytes.set(NEVER)
        with k.else_when(entry[table.ROLE] == table.TAKEN):
            WeighTake(candidate, tile, extents, windows, windowNum, entry.start)
        with k.else_when(entry[table.ROLE] != table.COUNTED):
            WeighCopy(candidate, tile, windows, entry.start)
        with k.else_when(entry[table.IS_UNEVEN] != 0):  # Ramp then needs the spare words
            candidate.scratchWords.set(k.max(candidate.scratchWords, 2))
        is_too_far = magnitude(entry.stride(candidate.rowExtent)) > LONGEST_STRIDE
        with k.when((tile.tileRows > 1) & is_too_far):
            candidate.ubBytes.set(NEVER)
    scratch = candidate.scratchWords * WORD_BYTES * tile.tileLength
    _grow(candidate.ubBytes, scratch + candidate.tableBytes + BLOCK_BYTES)
