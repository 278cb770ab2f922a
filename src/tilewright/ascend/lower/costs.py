"""What a stage tells host tiling about itself, and how many cores that makes it worth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tilewright import kernel as k
from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.lower.routine import LANES
from tilewright.ascend.program.split import fastest_core_count

MIN_ELEMENTS_PER_CORE = 1024
UB_TOO_SMALL = "the chip's UB cannot hold one tile of this formula; use a larger UB"


class Costs(NamedTuple):
    """Plain numbers for one stage. In host code, variables of these names hold the chosen one's."""

    isMap: k.Number
    tileBits: k.Number  # of UB, for each element of a tile
    spareBytes: k.Number  # of UB, which buffers must leave free
    cyclesPerRepeat: k.Number
    loadBytes: k.Number  # per element
    # Of a map.
    cyclesPerTile: k.Number = 0
    moveBytes: k.Number = 0  # loaded and stored, per element
    # Of a reduction.
    groupBits: k.Number = 0  # of UB, for each element of a group's values
    cyclesPerRow: k.Number = 0
    leastColumns: k.Number = 32  # in a core's share; so many floats are a small GM request
    totalNum: k.Number = 0  # how many totals cores may have to merge
    hasAtomics: k.Number = True  # for all of those


def worst_of(options: Sequence[Costs]) -> Costs:
    """Costs under which each of these stages fits, given as plain numbers."""
    most = Costs(*map(max, zip(*options, strict=True)))
    return most._replace(hasAtomics=all(each.hasAtomics for each in options))


def choose_cores(
    host: k.Host,
    chip: Chip,
    costs: Costs,
    elements: k.Scalar,
    most: k.Number,
    more_cycles: k.Number,
) -> k.Scalar:
    """Of at most `most`, or one for every MIN_ELEMENTS_PER_CORE if that is more."""
    most = k.min(host.cores, k.max(most, k.ceil_div(elements, MIN_ELEMENTS_PER_CORE)))
    cycles = k.ceil_div(elements, LANES) * costs.cyclesPerRepeat + more_cycles
    return fastest_core_count(chip.timing, most, cycles, elements * costs.loadBytes)
