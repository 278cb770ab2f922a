"""Stages that find rectangular tiles and move them. In UB, rows lie `pitch` elements apart."""

from __future__ import annotations

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.lower import space
from tilewright.ascend.lower.formula import FormulaKernel, Names
from tilewright.ascend.lower.geometry import Shapes
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.lower.space import COLUMNS, MAX_ROWS, ROWS, Footprint
from tilewright.ascend.lower.uniforms import HostValues

_ROOMY_BYTES = 1 << 17  # a smaller UB is not worth rounding buffers up to whole turns of its banks


class RectangleKernel(FormulaKernel):
    # The size of the tile that Locate found last.
    rows: k.Number
    columns: k.Number

    @property
    def tensors(self) -> tuple[str, ...]:
        return (*self.used_inputs, *self.outputs)

    @property
    def can_merge(self) -> bool:
        """Whether cores can combine their parts of one reduction."""
        return self.chip.architecture in k.SyncAll.dtypes

    @property
    def has_brcb(self) -> bool:
        return self.chip.architecture in k.Brcb.dtypes

    # Host code.

    def lay_out_space(self, host: k.Host) -> tuple[k.Scalar, k.Scalar]:
        """Fill in the extents and strides. Gives the numbers of kept and of reduced elements."""
        k.comment("Line the shapes up from their last axis, and merge the axes into extents.")
        space.declare(self.tiling, self.tensors)
        for geometry in self.each_geometry(host):
            sizes, reduced, tensors = Shapes(host, HostValues(host)).line_up(geometry, self.outputs)
            used = {name: dims for name, dims in tensors.items() if name in self.tensors}
            space.merge_axes(self.tiling, sizes, reduced, used)
        kept, reduced_count = space.count_elements(self.tiling)
        host.require(kept > 0, "on the AI Core, either all results are empty or none is")
        return kept, reduced_count

    def cut_rectangles(
        self,
        host: k.Host,
        usable_bytes: k.Scalar,
        bits: tuple[k.Number, k.Number],
        counts: tuple[k.Scalar, k.Scalar],
        wanted_cores: k.Scalar,
        least_columns: k.Number = space.LEAST_COLUMNS,
    ) -> k.Scalar:
        """`bits` are needed per element of a tile and of a group. Gives the number of cores."""
        k.comment("UB holds so many bits for each element of a tile, and of a group's values.")
        tile_bits, group_bits = k.var("tileBits", bits[0]), k.var("groupBits", bits[1])
        unit = k.var("blockLength", self.block_length)
        k.comment("The row buffers take a value and blocks for each row, in a sixteenth of UB.")
        row_bytes = k.let("rowBytes", 4 + (4 if self.has_brcb else 8) * unit)
        rows = k.let("rowRoom", k.align_down(k.min(MAX_ROWS, usable_bytes // (16 * row_bytes)), 8))
        long_rows = k.choose(self.tiling.isReduced[COLUMNS], self.tiling.extents[COLUMNS], 0)
        rows = k.choose(long_rows > space.LONG_ROW, k.min(rows, space.USUAL_ROWS), rows)
        self.tiling.rowCapacity = k.max(rows, 8)
        k.comment("The bits that remain, less what rounding up to repeats or to 8 rows can take.")
        grain = k.let("grain", k.choose(usable_bytes >= _ROOMY_BYTES, 2 * LANES, LANES))
        most_added = k.max(LANES, 7 * unit) + (grain - LANES)
        rounding = k.let("rounding", (tile_bits + group_bits) * most_added)
        capacity = k.let(
            "capacity", 8 * (usable_bytes - self.tiling.rowCapacity * row_bytes) - rounding
        )
        self.require_room(host, capacity // (tile_bits + group_bits))
        space.choose_rows(self.tiling, self.tensors)
        footprint = Footprint(tile_bits, group_bits, unit, grain, least_columns)
        return space.cut_tiles(
            self.tiling, self.tensors, footprint, capacity, counts, wanted_cores, self.can_merge
        )

    # Kernel code.

    def share(self, total: k.Number) -> tuple[k.Scalar, k.Scalar]:
        """This core's part of `total` things, from the first up to the second number."""
        core, cores = k.GetBlockIdx(), k.GetBlockNum()
        small, big_cores = k.let("smallShare", total // cores), k.let("bigCores", total % cores)
        first = k.let("first", core * small + k.min(core, big_cores))
        return first, first + small + k.choose(core < big_cores, 1, 0)

    def strides(self, name: str) -> tuple[k.Scalar, k.Scalar]:
        """From row to row, and from column to column. 0 means that the tensor is broadcast."""
        strides = space.strides(self.tiling, name)
        return strides[ROWS], strides[COLUMNS]

    def Locate(self, group: k.Number, step: k.Number) -> None:
        """Find a tile's size, and where it starts in each tensor."""
        tiling = self.tiling
        groups, steps = k.var("groups", group), k.var("steps", step)
        offsets = {name: k.var(f"{name}Start", 0) for name in self.tensors}
        # Along an extent that an output lacks, only the first tile writes.
        writes = {name: k.var(f"{name}Writes", True) for name in self.outputs}
        self.rows, self.columns = 1, 1
        for extent in k.range(tiling.extentNum, name="extent"):
            tiles, start = k.let("tiles", tiling.tileNums[extent]), k.var("start", 0)
            for branch, counter in (
                (k.when(tiling.isReduced[extent]), steps),
                (k.otherwise(), groups),
            ):
                with branch:
                    start.set(counter % tiles * space.span(tiling, extent))
                    counter.set(counter // tiles)
            with k.when(extent == COLUMNS):
                self.columns = k.min(tiling.tileColumns, tiling.extents[extent] - start)
            with k.else_when(extent == ROWS):
                self.rows = k.min(tiling.tileRows, tiling.extents[extent] - start)
            for name, offset in offsets.items():
                stride = space.strides(tiling, name)[extent]
                offset.set(offset + start * stride)
                if name in writes:
                    writes[name].set(writes[name] & ((stride != 0) | (start == 0)))
        for name, offset in offsets.items():
            setattr(self, f"{name}Offset", offset)
        for name, flag in writes.items():
            setattr(self, f"{name}IsDue", flag)

    def tile_length(self) -> k.Scalar:
        return k.align_up((self.rows - 1) * self.tiling.pitch + self.columns, LANES)

    def _runs(
        self, row_stride: k.Scalar, column_stride: k.Scalar, pitch: k.Scalar
    ) -> tuple[k.Scalar, ...]:
        """A copy's number of runs, their bytes, and the gaps between them in GM and in UB."""
        rows = k.let("rows", k.choose(row_stride == 0, 1, self.rows))
        size = k.let("bytes", k.choose(column_stride == 0, 1, self.columns) * self.size)
        gm_gap = k.choose(rows == 1, 0, row_stride * self.size - size)
        return rows, size, gm_gap, (pitch * self.size - size) // BLOCK

    def LoadRows(
        self, tile: k.Tensor, source: k.Tensor, rowStride: k.Scalar, columnStride: k.Scalar
    ) -> None:
        """Along an extent that the source lacks, one row or one column is loaded."""
        rows, size, gm_gap, ub_gap = self._runs(rowStride, columnStride, self.tiling.pitch)
        params = k.DataCopyExtParams(rows, size, gm_gap, ub_gap)
        k.DataCopyPad(tile, source, params, k.DataCopyPadExtParams())

    def StoreRows(
        self,
        target: k.Tensor,
        tile: k.Tensor,
        rowStride: k.Scalar,
        columnStride: k.Scalar,
        pitch: k.Scalar,
    ) -> None:
        rows, size, gm_gap, ub_gap = self._runs(rowStride, columnStride, pitch)
        k.DataCopyPad(target, tile, k.DataCopyExtParams(rows, size, ub_gap, gm_gap))

    def CopyInRows(self, inputs: Names) -> None:
        for name in inputs.names:
            tile = self.queue(name).AllocTensor(self.dtype)
            self.LoadRows(tile, self.gm(name)[getattr(self, f"{name}Offset")], *self.strides(name))
            self.queue(name).EnQue(tile)

    def CopyOutRows(self, outputs: Names, pitch: k.Scalar) -> None:
        for name in outputs.names:
            tile = self.queue(name).DeQue(self.dtype)
            with k.when(getattr(self, f"{name}IsDue")):
                target = self.gm(name)[getattr(self, f"{name}Offset")]
                self.StoreRows(target, tile, *self.strides(name), pitch)
            self.queue(name).FreeTensor(tile)
