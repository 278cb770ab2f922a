"""The tile walk for tensors of one shape: a flat run of elements, dealt out to the cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.lower.buffers import Transfer
from tilewright.ascend.lower.constants import BITS_PER_BYTE, LANES, REQUEST_BYTES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import UB_TOO_SMALL, Costs, FastestCoreCount, Hardware
from tilewright.ascend.lower.work import Operand
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.definition import kernel_function
from tilewright.ascend.program.flow import steps
from tilewright.ascend.program.scalars import apply
from tilewright.ascend.program.shared import Int, SharedFunction

LONGEST_TILE = constant("LONGEST_TILE", 1 << 16, "keeps lengths within the instructions' fields")


@SharedFunction
def RunCapacity(hardware: Hardware, costs: Costs) -> k.Scalar:
    """The most elements of a flat run that UB has room for in one tile."""
    usable = hardware.ubBytes - costs.spareBytes
    return k.min(LONGEST_TILE, BITS_PER_BYTE * usable // costs.tileBits)


@SharedFunction
def RunTileLength(hardware: Hardware, costs: Costs, share: Int, request: Int) -> k.Scalar:
    """For a core's `share` of elements, in whole GM requests of `request` elements if UB allows.
    More tiles cost more starts, but loads, arithmetic and stores overlap sooner."""
    capacity = RunCapacity.named("capacity", hardware, costs)
    moving = k.let("moveCycles", share * costs.moveBytes // hardware.cacheBytesPerCycle)
    balance = k.let("balance", apply("sqrt", moving / costs.cyclesPerTile))
    tiles = k.let("tiles", k.max(1, k.to_int(balance)))
    unit = k.let("unit", k.choose(capacity >= request, request, LANES))
    return k.min(k.align_up(k.ceil_div(k.max(share, 1), tiles), unit), k.align_down(capacity, unit))


@dataclass(frozen=True)
class Runs:
    core: Core

    @property
    def share_unit(self) -> int:
        """Shares and tiles start on the boundaries of GM requests."""
        return REQUEST_BYTES // (BLOCK // int(self.core.block_length))

    # Host code.

    def cut(
        self, host: k.Host, tiling: Any, costs: Costs, elements: k.Scalar, pieces: k.Number = 0
    ) -> k.Scalar:
        """Share a run among the cores, and size its tiles. Gives the number of cores.

        A run through a list has `pieces`, each of which takes a tile at least.
        """
        hardware = self.core.hardware
        host.require(RunCapacity.named("capacity", hardware, costs) >= LANES, UB_TOO_SMALL)
        tiling.totalDataNum = elements
        starts = pieces * costs.cyclesPerTile if isinstance(pieces, k.Scalar) else 0
        cores = FastestCoreCount.named("cores", hardware, costs, elements, pieces, starts)
        k.comment("Shares are whole GM requests. Big cores get one more.")
        request = k.var("request", self.share_unit)
        k.split_cores(tiling, elements, request, cores)
        share = k.ceil_div(elements, cores)
        tiling.tileLength = RunTileLength.named("tileLength", hardware, costs, share, request)
        return cores

    # Kernel code.

    def own_share(self) -> tuple[k.Scalar, k.Scalar]:
        """This core's first element, and the one after its last."""
        tiling, index = self.core.stage, k.let("core", self.core.index)
        small, big = tiling.smallCoreDataNum, tiling.bigCoreDataNum
        big_before = k.let("bigBefore", k.min(index, tiling.tailBlockNum))
        start = k.let("coreStart", big_before * big + (index - big_before) * small)
        share = k.let("share", k.choose(index < tiling.tailBlockNum, big, small))
        return start, k.let("coreEnd", k.min(start + share, tiling.totalDataNum))

    def tiles(
        self, start: k.Scalar, end: k.Scalar, tile_length: k.Scalar
    ) -> Iterator[tuple[k.Scalar, k.Scalar]]:
        """Each tile's offset and number of elements."""
        for offset in steps(start, end, tile_length, "offset"):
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
