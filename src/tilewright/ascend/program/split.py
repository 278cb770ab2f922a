"""Sharing a run of elements among cores and tiles, the way most Ascend kernels do."""

from typing import Any

from tilewright.ascend.program import flow
from tilewright.ascend.program.scalars import Number, Scalar, ceil_div, min_


def split_cores(tiling: Any, length: Number, unit: Number, cores: Number) -> None:
    """In Tiling: deal out blocks of `unit` elements. The first cores, the big ones, get one more.

    Sets the fields smallCoreDataNum, bigCoreDataNum and tailBlockNum (the number of big cores).
    """
    blocks = flow.let("blocks", ceil_div(length, unit))
    tiling.smallCoreDataNum = blocks // cores * unit
    tiling.bigCoreDataNum = tiling.smallCoreDataNum + unit
    tiling.tailBlockNum = blocks % cores


def split_tiles(tiling: Any, tile: Number) -> None:
    """In Tiling, after `split_cores`: cut each share into tiles, of which the last is the tail."""
    tiling.tileDataNum = tile
    tile = tiling.tileDataNum
    tiling.finalSmallTileNum = ceil_div(tiling.smallCoreDataNum, tile)
    tiling.finalBigTileNum = ceil_div(tiling.bigCoreDataNum, tile)
    tiling.smallTailDataNum = tiling.smallCoreDataNum - (tiling.finalSmallTileNum - 1) * tile
    tiling.bigTailDataNum = tiling.bigCoreDataNum - (tiling.finalBigTileNum - 1) * tile


def core_offset(tiling: Any, core: Number) -> Scalar:
    """The first element of a core's share, under `split_cores`."""
    extra = tiling.bigCoreDataNum - tiling.smallCoreDataNum
    offset: Scalar = core * tiling.smallCoreDataNum + min_(core, tiling.tailBlockNum) * extra
    return offset
