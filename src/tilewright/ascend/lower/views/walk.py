"""The tile walk over windows: rectangles with any strides, positions, and loads at indices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower.buffers import Transfer, buffer
from tilewright.ascend.lower.constants import COLUMNS, FLOATS_PER_BLOCK, LANES, ROWS
from tilewright.ascend.lower.rectangle_tiling import span
from tilewright.ascend.lower.rectangles import WIDEST_STRIDE, Rectangles, copy
from tilewright.ascend.lower.views import table
from tilewright.ascend.lower.views.gathering import (
    Gathering,
    continue_rows,
    gathered_bytes,
    placement,
)
from tilewright.ascend.lower.views.spans import Axis, Box, Matrix, Spans, distinct, for_mode
from tilewright.ascend.lower.views.table import Entry, entry_of
from tilewright.ascend.lower.views.transposing import Transposing
from tilewright.ascend.lower.views.weighing import selectable
from tilewright.ascend.lower.work import Operand, Work
from tilewright.ascend.program.definition import kernel_function


@dataclass(frozen=True)
class WindowWalk(Rectangles):
    def entry(self, slot: int) -> Entry:
        return entry_of(self.core.members.tiling, self.core.stage, slot)

    def _entry_at(self, start: k.Scalar) -> tuple[Entry, k.Scalar, k.Scalar]:
        """With its strides from row to row, and from column to column."""
        entry = Entry(self.core.members.tiling.windows, start)
        return entry, k.let("rowStride", entry.stride(ROWS)), k.let("step", entry[table.STEP])

    def strides(self, slot: int) -> tuple[k.Scalar, k.Scalar]:
        return self.entry(slot).stride(ROWS), self.entry(slot)[table.STEP]

    def located(self, slot: int, what: str) -> k.Scalar:
        value: k.Scalar = getattr(self.core.members, f"window{slot}{what}")
        return value

    @kernel_function
    def Locate(self, group: k.Number, step: k.Number) -> None:
        """Find a tile's size, and where it starts in each window."""
        tiling, members = self.core.stage, self.core.members
        works = [work for work in self.core.works if isinstance(work, Work)]
        groups, steps = k.var("groups", group), k.var("steps", step)
        slots = range(max(len(work.reads + work.unqueued + work.writes) for work in works))
        offsets = {slot: k.var(f"start{slot}", self.entry(slot)[table.OFFSET]) for slot in slots}
        # Of a group's tiles, only the first writes its totals.
        totals = sorted({each.slot for work in works for each in work.writes if each.per_group})
        is_first = k.let("isFirst", step == 0) if totals else True
        for turn in k.range(tiling.extentNum, name="turn"):
            extent = k.let("extent", k.choose(tiling.rowsFirst & (turn <= ROWS), ROWS - turn, turn))
            tiles, start = k.let("tiles", tiling.tileNums[extent]), k.var("start", 0)
            is_reduced = tiling.isReduced[extent] & self.core.reduces
            length = k.let("span", span(tiling, extent))
            for branch, counter in ((k.when(is_reduced), steps), (k.otherwise(), groups)):
                with branch:
                    start.set(counter % tiles * length)
                    counter.set(counter // tiles)
            with k.when(extent == COLUMNS):
                columns = k.min(length, tiling.extents[extent] - start)
                members.columns = columns * tiling.extents[table.INNER]
            with k.else_when(extent == ROWS):
                members.rows = k.min(length, tiling.extents[extent] - start)
            for slot, offset in offsets.items():
                offset.set(offset + start * self.entry(slot).stride(extent))
        for slot, offset in offsets.items():
            setattr(members, f"window{slot}Offset", offset)
        for slot in totals:
            setattr(members, f"window{slot}IsDue", is_first)

    # Windows that come through queues. What is to be gathered lies behind the tile.

    def _place(self, operand: Operand) -> tuple[k.Tensor, k.Scalar, k.Number]:
        slot = operand.slot
        return self.core.gm(operand), self.located(slot, "Offset"), self.entry(slot).start

    def _box(self, entry: Entry, row_stride: k.Scalar) -> Box:
        inner = self.core.stage.extents[table.INNER]
        across = Axis(self.columns // inner, entry.stride(COLUMNS))
        return Box.of(entry, Axis(self.rows, row_stride), across, inner)

    @kernel_function
    def CopyInRows(self, inputs: Transfer) -> None:
        inputs.fill(lambda operand, tile: self.LoadWindow(tile, *self._place(operand)))

    @kernel_function
    def LoadWindow(
        self, tile: k.Tensor, source: k.Tensor, offset: k.Scalar, entry: k.Scalar
    ) -> None:
        window, *strides = self._entry_at(entry)
        with k.when(window[table.MODE] == table.DIRECT):
            self.LoadRows(tile, source[offset], *strides)
        with k.otherwise():
            planes, matrix = self._box(window, strides[0]).arranged(window[table.MODE])
            padded = k.let(
                "padded", Spans.of(matrix, tile.dtype.itemsize).padded(tile.dtype.itemsize)
            )
            for plane in k.range(distinct(planes), name="plane"):
                room = tile[self.core.stage.tileLength + plane * padded]
                Gathering(self.core).LoadSpans(
                    room, source, offset + plane * planes.stride, *matrix
                )

    def complete(self, operand: Operand, tile: k.Tensor) -> None:
        self.CompleteTile(tile, self.entry(operand.slot).start)

    @kernel_function
    def CompleteTile(self, tile: k.Tensor, entry: k.Scalar) -> None:
        """Make a whole rectangle of what LoadWindow has loaded."""
        window, *strides = self._entry_at(entry)
        with k.when(window[table.MODE] == table.DIRECT):
            self.expand(tile, *strides)
        if (size := tile.dtype.itemsize) in (2, 4):
            with k.else_when(window[table.MODE] == table.TRANSPOSED):
                spans = Spans.of(Matrix(self.columns, strides[1], self.rows, strides[0]), size)
                lines = tile[self.core.stage.tileLength]
                Transposing(self.core).transpose(tile, lines, spans.pitch)
        with k.otherwise():
            self._gather(tile, self._box(window, strides[0]), k.let("mode", window[table.MODE]))

    def _gather(self, tile: k.Tensor, box: Box, mode: k.Scalar) -> None:
        (planes, matrix), gathering = box.arranged(mode), Gathering(self.core)
        spans, size = Spans.of(matrix, tile.dtype.itemsize), gathered_bytes(tile.dtype)
        first, line = placement(matrix, spans)
        padded = k.let("padded", spans.padded(tile.dtype.itemsize))
        plane = k.let("planeStep", k.choose(planes.stride == 0, 0, padded))
        k.comment("The steps in UB along the tile's rows, its columns and the extent INNER.")
        down = k.let("down", for_mode(mode, line, matrix.step, plane))
        across = k.let("across", for_mode(mode, matrix.step, line, line))
        within = k.choose(box.inner.length > 1, for_mode(mode, plane, plane, matrix.step), across)
        within = k.let("within", within)
        steps = first, down, within, across - box.inner.length * within
        room, length = tile[self.core.stage.tileLength], distinct(planes) * padded
        gathering.widen(room, length)
        gathering.Ramp(gathering.scratch()[0], *(each * size for each in steps))
        gathering.GatherTile(tile, gathering.widened(room, length))

    # The steps of a routine that make a tile from a window.

    def positions(self, tile: k.Tensor, operand: Operand) -> None:
        words, first = tile.ReinterpretCast(k.int32), self.located(operand.slot, "Offset")
        down, step = self.strides(operand.slot)
        inner = self.core.stage.extents[table.INNER]
        jump = self.entry(operand.slot).stride(COLUMNS) - inner * step
        Gathering(self.core).Ramp(words, first, down, step, jump)

    def forget_tables(self, work: Work) -> None:
        """Before a task's first tile."""
        for operand in work.unqueued:
            for what in ("Start", "Rows", "Columns") if operand.is_taken else ():
                setattr(self.core.members, f"table{operand.slot}{what}", -1)

    def take(self, tile: k.Tensor, indices: k.Tensor, operand: Operand) -> None:
        """The tile may be where the indices are. Those are clamped, so none leaves the tensor."""
        members, place = self.core.members, self._place(operand)
        is_in_place = tile is indices
        tile, indices = tile.ReinterpretCast(operand.dtype), indices.ReinterpretCast(k.int32)
        with k.when(self.entry(operand.slot)[table.MODE] == table.DIRECT):
            kept = Gathering(self.core).scratch()[0] if is_in_place else indices
            if is_in_place:  # nothing would order a row's copy after the read of its index
                copy(kept, indices, self.tile_length())
            self.TakeRows(tile, kept, *place)
        with k.otherwise():
            row_stride, step = self.strides(operand.slot)
            wanted = {
                "Start": place[1],
                "Rows": k.let("tableRows", k.choose(row_stride == 0, 1, self.rows)),
                "Columns": k.let("tableColumns", k.choose(step == 0, 1, self.columns)),
            }
            is_loaded: Any = True
            for what, value in wanted.items():
                is_loaded = is_loaded & (getattr(members, f"table{operand.slot}{what}") == value)
            self.TakeFromTable(tile, indices, *place, is_loaded)
            for what, value in wanted.items():
                setattr(members, f"table{operand.slot}{what}", value)

    @kernel_function
    def TakeRows(
        self, tile: k.Tensor, indices: k.Tensor, source: k.Tensor, offset: k.Scalar, entry: k.Scalar
    ) -> None:
        """Each row has one index, and so is one copy. Rows with the same index share one."""
        window, row_stride, step = self._entry_at(entry)
        last, pitch = k.let("last", window[table.INDEXED_LENGTH] - 1), self.core.stage.pitch
        is_shared = k.let("isShared", window[table.IS_SHARED] != 0)
        k.PipeBarrier(k.Pipe.ALL)
        for row in k.range(k.choose(is_shared, 1, self.rows), name="row"):
            index = k.let("index", k.min(k.max(indices.GetValue(row * pitch), 0), last))
            if self.core.chip.architecture in k.SetFlag.dtypes:  # the copy may replace that index
                k.SetFlag(k.HardEvent.S_MTE2, 0)
                k.WaitFlag(k.HardEvent.S_MTE2, 0)
            first = source[offset + row * row_stride + index * window[table.INDEXED_STRIDE]]
            self.LoadRows(tile[row * pitch], first, k.choose(is_shared, row_stride, 0), step)
        k.PipeBarrier(k.Pipe.ALL)
        self.expand(tile, k.choose(is_shared, row_stride, pitch), step)

    @kernel_function
    def TakeFromTable(
        self,
        tile: k.Tensor,
        indices: k.Tensor,
        source: k.Tensor,
        offset: k.Scalar,
        entry: k.Scalar,
        isLoaded: k.Scalar,
    ) -> None:
        """Gather from all that the indices may select, which stays in UB for the next tile."""
        (window, row_stride, step), gathering = self._entry_at(entry), Gathering(self.core)
        matrix = selectable(window, self.rows, self.columns, row_stride, step)
        spans, size = Spans.of(matrix, tile.dtype.itemsize), gathered_bytes(tile.dtype)
        start = self.core.stage.tableStart + window[table.ROOM]
        room = buffer(self.core, "gather", k.uint8)[start].ReinterpretCast(tile.dtype)
        with k.when(~isLoaded):
            k.PipeBarrier(k.Pipe.ALL)
            gathering.LoadSpans(room, source, offset, *matrix)
            k.PipeBarrier(k.Pipe.ALL)
            gathering.widen(room, spans.padded(1))
        (offsets, selected), (first, line_step) = gathering.scratch(), placement(matrix, spans)

        def scale_indices(target: k.Tensor, stride: k.Scalar, count: k.Scalar) -> None:
            k.Maxs(target, indices, 0, count)
            k.Mins(target, target, window[table.INDEXED_LENGTH] - 1, count)
            k.Muls(target, target, stride * size, count)

        with k.when(window[table.IS_SHARED] != 0):
            pitch = self.core.stage.pitch
            with k.when((self.rows > 1) & (self.columns < pitch)):
                k.Duplicate(offsets, first * size, pitch)
            scale_indices(offsets, matrix.step, self.columns)
            with k.when(first != 0):
                k.Adds(offsets, offsets, first * size, self.columns)
            continue_rows(offsets, self.rows, pitch, line_step * size)
        with k.otherwise():
            index_step = k.choose(step == 0, matrix.step, line_step)
            scale_indices(selected, index_step, k.let("count", gathering.count))
            row_step = k.choose(step == 0, line_step, 0)
            gathering.Ramp(offsets, first * size, row_step * size, step * size)
            self._add_within_rows(offsets, selected)
        gathering.GatherTile(tile, gathering.widened(room, spans.padded(1)))

    def _add_within_rows(self, total: k.Tensor, more: k.Tensor) -> None:
        """The padding after each row holds no index, and must keep a valid offset."""
        rows, columns, pitch = self.rows, self.columns, self.core.stage.pitch
        parts, stride = k.let("parts", k.ceil_div(columns, LANES)), pitch // FLOATS_PER_BLOCK
        with k.when(columns == pitch):
            k.Add(total, total, more, rows * pitch)
        with k.else_when((rows <= parts) | (stride > WIDEST_STRIDE)):
            for row in k.range(rows, name="row"):
                k.Add(total[row * pitch], total[row * pitch], more[row * pitch], columns)
        with k.otherwise():
            for part in k.range(parts, name="part"):
                at = k.let("start", part * LANES)
                down = k.Repeat(k.min(LANES, columns - at), rows, (1, 1, 1), (stride,) * 3)
                k.Add(total[at], total[at], more[at], down)
