"""What a stage tells host tiling about itself, and how many cores that makes it worth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import Timing
from tilewright.ascend.lower.constants import LANES
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.shared import Int, SharedFunction, struct

MIN_ELEMENTS_PER_CORE = constant("MIN_ELEMENTS_PER_CORE", 1024, "fewer never repay a core's start")
UB_TOO_SMALL = "the chip's UB cannot hold one tile of this formula; use a larger UB"


class Costs(NamedTuple):
    """What a kernel takes of UB and of time, counted from its buffers and its instructions."""

    isMap: Annotated[k.Number, "whether the stage reduces nothing"] = False
    tileBits: Annotated[k.Number, "of UB, per element of a tile"] = 0
    spareBytes: Annotated[k.Number, "UB kept free: Select's scratch, padding, BANK_GAP"] = 0
    cyclesPerRepeat: Annotated[k.Number, "vector cycles for LANES elements"] = 0
    loadBytes: Annotated[k.Number, "read from GM, per element"] = 0
    cyclesPerTile: Annotated[k.Number, "to start a tile's instructions"] = 0
    moveBytes: Annotated[k.Number, "read and written, per element"] = 0
    groupBits: Annotated[k.Number, "per total of a group, over all its buffers"] = 0
    cyclesPerRow: Annotated[k.Number, "to reduce a row, however short"] = 0
    leastColumns: Annotated[k.Number, "in a core's share, to fill a small GM request"] = 32
    totalNum: Annotated[k.Number, "how many totals cores may have to merge"] = 0
    hasAtomics: Annotated[k.Number, "whether atomics can merge all of those"] = True


class TileBits(int):
    """A value of `tileBits` that knows its terms, so that the exported C++ can name them."""

    terms: tuple[int, int, int]

    @staticmethod
    def of(queue_bytes: int, buffer_bytes: int, mask_bits: int) -> TileBits:
        bits = TileBits(8 * (queue_bytes + buffer_bytes) + mask_bits)
        bits.terms = queue_bytes, buffer_bytes, mask_bits
        return bits


def worst_of(options: Sequence[Costs]) -> Costs:
    """Costs under which each of these stages fits, given as plain numbers."""
    most = Costs(*map(max, zip(*options, strict=True)))
    return most._replace(hasAtomics=all(each.hasAtomics for each in options))


def _rates(timing: Timing) -> tuple[int, ...]:
    rates = (
        timing.launch_microseconds_per_core * timing.megahertz,
        timing.memory_gb_per_s * 1000 / timing.megahertz,
        timing.core_memory_bytes_per_cycle,
        timing.core_l2_bytes_per_cycle,
    )
    return tuple(max(1, round(rate)) for rate in rates)


_USUAL = _rates(Timing())


class Hardware(NamedTuple):
    """The rates are a 910B2's, fitted to published timings. They affect speed, never results."""

    cores: Annotated[k.Number, "vector cores"] = 0
    ubBytes: Annotated[k.Number, "of each core"] = 0
    startCycles: Annotated[k.Number, "that each core adds to a launch"] = _USUAL[0]
    chipBytesPerCycle: Annotated[k.Number, "from memory to all cores together"] = _USUAL[1]
    coreBytesPerCycle: Annotated[k.Number, "from memory to one core"] = _USUAL[2]
    cacheBytesPerCycle: Annotated[k.Number, "between L2 and one core"] = _USUAL[3]


def declare_hardware(host: k.Host, timing: Timing) -> Hardware:
    return struct("hardware", Hardware(host.cores, host.ub_bytes, *_rates(timing)))


@SharedFunction
def FastestCoreCount(
    hardware: Hardware, costs: Costs, elements: Int, parts: Int, moreCycles: Int
) -> k.Scalar:
    """More cores share the work, but each takes time to start. Gives the best estimated count.
    Each of `parts` may have a core, however small it is."""
    useful = k.max(parts, k.ceil_div(elements, MIN_ELEMENTS_PER_CORE))
    most = k.let("most", k.min(hardware.cores, useful))
    loaded = elements * costs.loadBytes
    memory = k.let("memoryCycles", k.ceil_div(loaded, hardware.chipBytesPerCycle))
    loads = k.let("loadCycles", k.ceil_div(loaded, hardware.coreBytesPerCycle))
    vector = k.let("vectorCycles", k.ceil_div(elements, LANES) * costs.cyclesPerRepeat + moreCycles)
    best, best_cycles = k.var("best", 1), k.var("bestCycles", hardware.startCycles + loads + vector)
    for cores in k.range(2, most + 1, name="cores"):
        # Loads and arithmetic overlap only in part when a core has few tiles, so they are added.
        start = cores * hardware.startCycles
        cycles = k.let("cycles", start + k.max(memory, loads // cores) + vector // cores)
        best.set(k.choose(cycles < best_cycles, cores, best))
        best_cycles.set(k.min(cycles, best_cycles))
    return best
