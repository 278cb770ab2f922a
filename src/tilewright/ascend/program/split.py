"""Sharing a run of elements among cores and tiles, the way most Ascend kernels do."""

from typing import Any

from tilewright.ascend.isa.chips import Timing
from tilewright.ascend.program import flow
from tilewright.ascend.program.scalars import Number, Scalar, ceil_div, max_, min_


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


def fastest_core_count(
    timing: Timing, most: Number, vector_cycles: Number, loaded_bytes: Number
) -> Scalar:
    """In Tiling: how many of `most` cores finish soonest, given that each takes time to start.

    `vector_cycles` and `loaded_bytes` are the work of all cores together.
    """
    flow.comment("More cores share the work, but each takes time to start. These are estimates.")
    megahertz, var = timing.megahertz, flow.var
    start = var("startCycles", max(1, round(timing.launch_microseconds_per_core * megahertz)))
    shared_rate = var("chipBytesPerCycle", max(1, round(timing.memory_gb_per_s * 1000 / megahertz)))
    core_rate = var("coreBytesPerCycle", max(1, round(timing.core_memory_bytes_per_cycle)))
    loaded_bytes = flow.let("loadedBytes", loaded_bytes)
    memory = flow.let("memoryCycles", ceil_div(loaded_bytes, shared_rate))
    loads = flow.let("loadCycles", ceil_div(loaded_bytes, core_rate))
    vector = flow.let("vectorCycles", vector_cycles)
    best, best_cycles = flow.var("cores", 1), flow.var("bestCycles", start + loads + vector)
    for cores in flow.range_(2, most + 1, name="candidate"):
        # Loads and arithmetic overlap only in part when a core has few tiles, so they are added.
        cycles = flow.let("cycles", cores * start + max_(memory, loads // cores) + vector // cores)
        with flow.when(best_cycles > cycles):
            best.set(cores)
            best_cycles.set(cycles)
    return best
