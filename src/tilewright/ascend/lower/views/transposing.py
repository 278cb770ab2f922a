"""Kernel code that transposes a tile within UB, a patch at a time.

TransDataTo5HD takes one block from each of 16 lines, and writes that patch transposed. It is many
times quicker than Gather, but only serves elements of 2 or 4 bytes in lines that start on blocks.
`weighing` chooses it, and pads the tile and its source to whole patches.
"""

from __future__ import annotations

from dataclasses import dataclass

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.gathers import TransDataTo5HD
from tilewright.ascend.isa.instructions.lanes import MAX_REPEATS
from tilewright.ascend.lower.core import Core
from tilewright.ascend.program import flow
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function

PATCH = constant("PATCH_LINES", 16, "lines of which TransDataTo5HD takes a block each")


@dataclass(frozen=True)
class Transposing:
    core: Core

    def transpose(self, tile: k.Tensor, lines: k.Tensor, line_pitch: k.Scalar) -> None:
        """Make each of the `lines` a column of the tile."""
        bits = k.int16 if tile.dtype.itemsize == 2 else k.int32
        self.TransposeTile(tile.ReinterpretCast(bits), lines.ReinterpretCast(bits), line_pitch)

    @kernel_function
    def TransposeTile(self, tile: k.Tensor, lines: k.Tensor, linePitch: k.Scalar) -> None:
        """An instruction's repeats go down the tile or across it, whichever has more patches."""
        members, pitch = self.core.members, self.core.stage.pitch
        per_block = BLOCK // tile.dtype.itemsize  # also the rows of a patch in the tile
        down = k.let("down", k.ceil_div(members.rows, per_block))
        across = k.let("across", k.ceil_div(members.columns, PATCH))
        goes_down = k.let("goesDown", down >= across)
        patches = k.let("patches", k.max(down, across))
        # From one repeat to the next, in blocks.
        target_step = k.let("targetStep", k.choose(goes_down, pitch, PATCH // per_block))
        source_step = k.let("sourceStep", k.choose(goes_down, 1, linePitch * PATCH // per_block))
        for strip in k.range(k.min(down, across), name="strip"):
            for first in flow.steps(0, patches, MAX_REPEATS, "patch"):
                row = k.let("row", k.choose(goes_down, first, strip) * per_block)
                column = k.let("column", k.choose(goes_down, strip, first) * PATCH)
                target = k.let("target", row * pitch + column)
                source = k.let("source", column * linePitch + row)
                repeats = k.let("repeats", k.min(patches - first, MAX_REPEATS))
                k.comment("A single repeat would start one step in.")
                steps = [k.choose(repeats == 1, 0, step) for step in (target_step, source_step)]
                blocks = []
                for line in range(PATCH):
                    own_row, own_column = divmod(line * per_block, int(PATCH))
                    blocks.append(tile[target + own_row * pitch + own_column])
                    blocks.append(lines[source + line * linePitch])
                TransDataTo5HD(0, 0, repeats, *steps, *blocks)
