"""Closed-form costs. The timeline adds these up, and host tiling plans with them."""

from typing import NamedTuple

from tilewright.ascend.isa.chips import GRANULE, Timing

VECTOR_START_CYCLES = int(Timing.vector_start_cycles)  # on the default chip
TRANSFER_START_CYCLES = 21  # the least that one copy occupies its pipe
ISSUE_CYCLES = 4  # of the scalar pipe, for each call
LOCAL_ACCESS_CYCLES = 11  # GetValue or SetValue in UB
GLOBAL_ACCESS_CYCLES = 60  # the same in GM, averaged over hits and misses (assumed)
_SMALL_REQUEST = 128  # bytes; a run shorter than a granule is fetched in requests of this size


class RegisterWork(NamedTuple):
    """A vector function's instructions, in cycles of the vendor's table, by how they issue."""

    paired: float  # two at a time
    alone: float
    loads: float  # two at a time, or one beside a store
    stores: float

    @property
    def cycles(self) -> float:
        return max(self.paired / 2 + self.alone, (self.loads + self.stores) / 2, self.stores)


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
