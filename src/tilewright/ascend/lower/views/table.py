"""The table of windows in the tiling data: an entry of WINDOW_WORDS integers for each operand.

Host code fills in each window's offset and strides, merges the axes into extents, and notes how
its tiles are to be moved. The kernel only reads it.
"""

from __future__ import annotations

from typing import Any

from tilewright import kernel as k
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.scalars import as_scalar
from tilewright.ascend.program.shared import Flags, Int, Ints, SharedFunction

MAX_EXTENTS = constant(
    "MAX_EXTENTS", 11, "a task's merged axes, a spare one of length 1, and INNER"
)
INNER = constant("INNER", 10, "a short extent that lies whole within each of a tile's columns")

OFFSET = constant("WINDOW_OFFSET", 0, "of a window's entry: its first element in its tensor")
ROLE = constant("WINDOW_ROLE", 1, "LOADED, STORED, COUNTED or TAKEN")
BYTES = constant("WINDOW_BYTES", 2, "of one element")
MODE = constant("WINDOW_MODE", 3, "DIRECT, or along what it is loaded before it is gathered")
ROOM = constant("WINDOW_ROOM", 4, "bytes of UB that this takes; if TAKEN, where those start")
INDEXED_LENGTH = constant("WINDOW_INDEXED_LENGTH", 5, "if TAKEN: of the axis that is indexed")
INDEXED_STRIDE = constant("WINDOW_INDEXED_STRIDE", 6, "likewise")
INDEX_SOURCES = constant("WINDOW_INDEX_SOURCES", 7, "a bit for each window that indices come from")
STEP = constant("WINDOW_STEP", 8, "from one element of a tile's row to the next, if that is even")
IS_UNEVEN = constant("WINDOW_IS_UNEVEN", 9, "whether it steps differently along INNER and COLUMNS")
IS_SHARED = constant("WINDOW_IS_SHARED", 10, "if TAKEN: whether row 0's indices serve every row")
STRIDES = constant("WINDOW_STRIDES", 11, "from here on, its stride along each extent")
WINDOW_WORDS = constant("WINDOW_WORDS", int(STRIDES + MAX_EXTENTS), "integers in a window's entry")
LAST_SOURCE_BIT = constant("LAST_SOURCE_BIT", 62, "stands for all further windows too")

LOADED = constant("LOADED", 0, "a window whose tiles come through a queue")
STORED = constant("STORED", 1, "a window that takes a result")
COUNTED = constant("COUNTED", 2, "a window without memory, whose elements are their own offsets")
TAKEN = constant("TAKEN", 3, "a window that is read at computed indices")

DIRECT = constant("DIRECT", 0, "copies put each row of the tile in its place")
ALONG_COLUMNS = constant("ALONG_COLUMNS", 1, "each row's span is loaded, and the tile gathered")
ALONG_ROWS = constant("ALONG_ROWS", 2, "each column's span is loaded, and the tile gathered")
ALONG_INNER = constant("ALONG_INNER", 3, "likewise for each span along the extent INNER")
ALONG_INDEX = constant("ALONG_INDEX", 4, "all that indices may select is loaded, and gathered from")
TRANSPOSED = constant("TRANSPOSED", 5, "loaded as for ALONG_ROWS, and transposed in patches")


class Entry:
    """The entry that starts at element `start` of a table. Index it with the fields above."""

    def __init__(self, table: k.Array, start: k.Number) -> None:
        self._table, self.start = table, as_scalar(start)

    def __getitem__(self, field: k.Number) -> k.Scalar:
        return self._table[self.start + field]

    def __setitem__(self, field: k.Number, value: k.Number) -> None:
        self._table[self.start + field] = value

    def stride(self, extent: k.Number) -> k.Scalar:
        return self[STRIDES + extent]

    def set_stride(self, extent: int, value: k.Number) -> None:
        self[STRIDES + extent if extent else STRIDES] = value


def start_of(window: int) -> int:
    """The first is a plain 0, which leaves no trace in the C++."""
    return window * WINDOW_WORDS if window else 0


def entry_of(tiling: Any, record: Any, slot: int) -> Entry:
    """Of an operand of the task that `record` describes."""
    return Entry(tiling.windows, record.firstWindow + start_of(slot))


def entries(windows: k.Array, count: k.Scalar) -> Any:
    """A loop of the traced code, over a task's entries."""
    for window in k.range(count, name="window"):
        yield Entry(windows, k.let("entry", window * WINDOW_WORDS))


@SharedFunction
def MergeWindowAxes(
    extents: Ints, isReduced: Flags, axisNum: Int, windows: Ints, windowNum: Int
) -> k.Scalar:
    """Merges axes, given innermost first, into extents, and gives their number. Neighbours merge
    if both are reduced or both kept, and every window steps evenly through both."""
    count = k.var("count", 0)
    for axis in k.range(axisNum, name="axis"):
        with k.when(extents[axis] != 1):
            merges = k.var("merges", (count > 0) & (isReduced[count - 1] == isReduced[axis]))
            for entry in entries(windows, windowNum):
                even = entry.stride(count - 1) * extents[count - 1]
                merges.set(merges & (entry.stride(axis) == even))
            with k.when(merges):
                extents[count - 1] = extents[count - 1] * extents[axis]
            with k.otherwise():
                extents[count], isReduced[count] = extents[axis], isReduced[axis]
                for entry in entries(windows, windowNum):
                    entry[STRIDES + count] = entry.stride(axis)
                count.set(count + 1)
    for spare in k.range(count, MAX_EXTENTS, name="spare"):
        extents[spare], isReduced[spare] = 1, False
        for entry in entries(windows, windowNum):
            entry[STRIDES + spare] = 0
    return count


@SharedFunction
def SwapExtents(
    extents: Ints, isReduced: Flags, windows: Ints, windowNum: Int, first: Int, second: Int
) -> None:
    """Exchanges two extents, with every window's strides along them."""

    def swap(table: Any, a: k.Number, b: k.Number) -> None:
        held = k.let("held", table[a])
        table[a] = table[b]
        table[b] = held

    swap(extents, first, second)
    swap(isReduced, first, second)
    for entry in entries(windows, windowNum):
        swap(entry, STRIDES + first, STRIDES + second)
