"""The tile walk for tensors of one shape: a flat run of elements, dealt out to the cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK, GRANULE
from tilewright.ascend.lower.buffers import Transfer
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import UB_TOO_SMALL, Costs, choose_cores
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.scalars import apply

LONGEST_TILE = 1 << 16  # elements; keeps lengths and strides within the instructions' fields


@dataclass(frozen=True)
class Runs:
    core: Core

    @property
    def share_unit(self) -> int:
        """Shares and tiles start on the boundaries of GM requests."""
        return self.core.block_length * (GRANULE // BLOCK)

    # Host code.

    def cut(
        self, host: k.Host, tiling: Any, costs: Costs, elements: k.Scalar, pieces: k.Number = 0
    ) -> k.Scalar:
        """Share a run among the cores, and size its tiles. Gives the number of cores.

        A run through a list has `pieces`, each of which takes a tile at least.
        """
        chip = self.core.chip
        tiling.totalDataNum = elements
        usable = k.let("usableBytes", host.ub_bytes - costs.spareBytes)
        capacity = k.let("capacity", k.min(LONGEST_TILE, 8 * usable // costs.tileBits))
        host.require(capacity >= LANES, UB_TOO_SMALL)
        starts = pieces * costs.cyclesPerTile if isinstance(pieces, k.Scalar) else 0
        cores = choose_cores(host, chip, costs, elements, pieces, starts)
        k.comment(f"Shares are whole GM requests of {GRANULE} bytes. Big cores get one more.")
        k.split_cores(tiling, elements, self.share_unit, cores)
        k.comment("More tiles cost more starts, but loads, arithmetic and stores overlap sooner.")
        share = k.let("share", k.ceil_div(elements, cores))
        rate = round(chip.timing.core_l2_bytes_per_cycle)
        moving = k.let("moveCycles", share * costs.moveBytes // rate)
        balance = apply("sqrt", moving / costs.cyclesPerTile)
        tiles = k.let("tiles", k.max(1, k.to_int(balance)))
        unit = k.let("unit", k.choose(capacity >= self.share_unit, self.share_unit, LANES))
        wanted = k.align_up(k.ceil_div(share, tiles), unit)
        tiling.tileLength = k.min(wanted, k.align_down(capacity, unit))
        return cores

    # Kernel code.

    def own_share(self) -> tuple[k.Scalar, k.Scalar]:
        """This core's first element, and the one after its last."""
        tiling, index = self.core.stage, k.let("core", self.core.index)
        start = k.let("coreStart", k.core_offset(tiling, index))
        return start, k.let("coreEnd", k.min(k.core_offset(tiling, index + 1), tiling.totalDataNum))

    def tiles(
        self, start: k.Scalar, end: k.Scalar, tile_length: k.Scalar
    ) -> Iterator[tuple[k.Scalar, k.Scalar]]:
        """Each tile's offset and number of elements."""
        for tile in k.range(k.ceil_div(end - start, tile_length), name="tile"):
            offset = k.let("offset", start + tile * tile_length)
            yield offset, k.let("count", k.min(tile_length, end - offset))

    @kernel_function
    def CopyIn(self, inputs: Transfer, offset: k.Scalar, count: k.Scalar) -> None:
        def load(operand: Operand, tile: k.Tensor) -> None:
            params = k.DataCopyExtParams(1, count * operand.dtype.itemsize)
            ends = map(self.core.movable, (tile, self.core.gm(operand)[offset]))
            k.DataCopyPad(*ends, params, k.DataCopyPadExtParams())

        inputs.fill(load)

    @kernel_function
    def CopyOut(self, outputs: Transfer, offset: k.Scalar, count: k.Scalar) -> None:
        def store(operand: Operand, tile: k.Tensor) -> None:
            params = k.DataCopyExtParams(1, count * operand.dtype.itemsize)
            k.DataCopyPad(*map(self.core.movable, (self.core.gm(operand)[offset], tile)), params)

        outputs.drain(store)
