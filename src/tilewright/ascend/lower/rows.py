"""The tile walk of a stage that reduces the last axis of tensors of one shape, and its host tiling.

Such tensors are one dense matrix, so the tables of extents and strides in `extents.py` shrink to
two sizes. A result has that shape too, or one element for each row. The tiles are those that
`rectangle_tiling.py` would choose for any reduction.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower import rectangle_tiling
from tilewright.ascend.lower.constants import BLOCK_BYTES, COLUMNS, ROWS
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.rectangles import Rectangles
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.flow import section
from tilewright.ascend.program.host import Shape
from tilewright.ascend.program.scalars import as_scalar


def view_as_matrix(tiling: Any, shape: Shape) -> None:
    with section("ViewAsMatrix", "The last axis gives the columns, and all the others the rows."):
        columns = k.let("columns", k.choose(shape.rank > 0, shape[shape.rank - 1], 1))
        rows = k.var("rows", 1)
        for axis in k.range(shape.rank - 1, name="axis"):
            rows.set(rows * shape[axis])
        k.comment("Rows of one element have nothing to reduce, and are faster as one long row.")
        tiling.reducesColumns = columns != 1
        tiling.rowNum = k.choose(tiling.reducesColumns, rows, 1)
        tiling.columnNum = k.choose(tiling.reducesColumns, columns, rows)


def cut(host: k.Host, core: Core, tiling: Any, costs: Costs) -> k.Scalar:
    """Share out the tiles and size them. Gives the number of cores."""
    rows, columns, reduces = tiling.rowNum, tiling.columnNum, tiling.reducesColumns
    extents = k.array("extents", 2)
    extents[COLUMNS], extents[ROWS] = columns, rows
    is_reduced = k.array("isReduced", 2, False)
    is_reduced[COLUMNS] = reduces
    kept = k.let("keptNum", k.choose(reduces, rows, columns))
    reduced = k.let("reducedNum", k.choose(reduces, columns, 1))
    tile, cores = rectangle_tiling.size_tile(
        host, core, costs, (extents, is_reduced), (kept, reduced), columns
    )
    tiling.groupNum = k.ceil_div(kept, k.choose(reduces, tile.tileRows, tile.tileColumns))
    tiling.stepNum = k.ceil_div(reduced, tile.tileColumns)
    rectangle_tiling.pass_sizes(core, tiling, tile)
    return rectangle_tiling.busy_cores(tiling, cores)


@dataclass(frozen=True)
class Rows(Rectangles):
    total_slots: frozenset[int]  # of the results that have one element for each row

    def strides(self, slot: int) -> tuple[k.Scalar, k.Scalar]:
        tiling = self.core.stage
        if slot in self.total_slots:
            return as_scalar(1), k.choose(tiling.reducesColumns, 0, 1)
        return tiling.columnNum, as_scalar(1)

    def located(self, slot: int, what: str) -> k.Scalar:
        name = f"totals{what}" if slot in self.total_slots else "offset"
        value: k.Scalar = getattr(self.core.members, name)
        return value

    @kernel_function
    def Locate(self, group: k.Number, step: k.Number) -> None:
        """Find a tile's size, and where it starts."""
        tiling, members = self.core.stage, self.core.members
        row = k.let("row", k.choose(tiling.reducesColumns, group * tiling.tileRows, 0))
        column = k.let("column", k.choose(tiling.reducesColumns, step, group) * tiling.tileColumns)
        members.rows = k.min(tiling.tileRows, tiling.rowNum - row)
        members.columns = k.min(tiling.tileColumns, tiling.columnNum - column)
        members.offset = row * tiling.columnNum + column
        if self.total_slots:
            members.totalsOffset = k.choose(tiling.reducesColumns, row, column)
            members.totalsIsDue = step == 0  # only a group's first tile writes its totals

    def _runs(
        self, size: int, row_stride: k.Scalar, column_stride: k.Scalar, pitch: k.Scalar
    ) -> tuple[k.Scalar, ...]:
        """No tensor lacks the rows, so a copy has a run for each."""
        length = k.let("bytes", k.choose(column_stride == 0, 1, self.columns) * size)
        gm_gap = k.choose(self.rows == 1, 0, row_stride * size - length)
        return self.rows, length, gm_gap, (pitch * size - length) // BLOCK_BYTES
