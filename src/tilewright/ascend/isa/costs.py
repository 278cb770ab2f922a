"""Closed-form costs. The timeline adds these up, and host tiling plans with them."""

from tilewright.ascend.isa.chips import GRANULE, Timing
from tilewright.ascend.program import flow
from tilewright.ascend.program.scalars import Number, Scalar, ceil_div, max_

VECTOR_START_CYCLES = 22  # what a vector instruction costs beyond its repeats
TRANSFER_START_CYCLES = 21  # the least that one copy occupies its pipe
ISSUE_CYCLES = 4  # of the scalar pipe, for each call
LOCAL_ACCESS_CYCLES = 11  # GetValue or SetValue in UB
GLOBAL_ACCESS_CYCLES = 60  # the same in GM, averaged over hits and misses (assumed)
_SMALL_REQUEST = 128


def bus_bytes(address: int, runs: int, length: int, pitch: int) -> int:
    """What moving `runs` runs of `length` bytes, `pitch` apart, costs in GM traffic."""
    if pitch == length:
        runs, length, pitch = 1, runs * length, 0
    if length < GRANULE:
        return runs * -(-length // _SMALL_REQUEST) * _SMALL_REQUEST
    aligned = address % GRANULE == 0 and (runs == 1 or pitch % GRANULE == 0)
    return runs * (length + (0 if aligned else GRANULE))


def launch_cycles(timing: Timing, cores: int) -> float:
    microseconds = timing.launch_microseconds + timing.launch_microseconds_per_core * cores
    return microseconds * timing.megahertz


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
