"""Which reads lie behind a scalar, or behind a store of native code.

The simulator sees what scalar code, registers and threads read and write, but not their arithmetic.
So these links are inferred from values and from order, and the chain says so.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewright.ascend.sim.explain.recording import Access, Call, Recording

_MOST_LINKS = 4  # reads that are named as one value's likely sources
_TYPED_DIGITS = 4  # a number with no more digits than this was written in the source


def equal_read(recording: Recording, call: Call, scalar: Any) -> tuple[Access, int] | None:
    """The latest read that gave this very number, and its position there."""
    if scalar in (0, 1):  # which would match by chance
        return None
    for read in reversed(_window(recording, call)):
        if read.values is not None and read.call.block is None:
            values = read.values
            if read.call.instruction is None and isinstance(scalar, float | np.floating):
                values = values.view(f"f{values.itemsize}") if values.itemsize > 1 else values
            if (found := np.flatnonzero(values == scalar)).size:
                return read, int(found[-1])
    return None


def is_constant(recording: Recording, call: Call, scalar: Any) -> bool:
    """Whether it is a round number, or its line has it too after reading something else."""
    number = float(scalar)
    if np.isfinite(number) and np.float32(f"{number:.{_TYPED_DIGITS}g}") == np.float32(number):
        return True
    alike = (other for other in recording.calls[call.site] if scalar in other.scalars)
    return any(_last_read(recording, other) != _last_read(recording, call) for other in alike)


def _last_read(recording: Recording, call: Call) -> bytes | None:
    if not call.direct_reads:
        return None
    values = recording.direct_reads[call.core][call.direct_reads - 1].values
    return None if values is None else values.tobytes()


def likely_reads(recording: Recording, call: Call) -> list[Access]:
    """The last read of each line and buffer that can have led to the call."""
    last = {(read.call.site, read.view.owner): read for read in _window(recording, call)}
    return sorted(last.values(), key=lambda read: read.time)[-_MOST_LINKS:]


def _window(recording: Recording, call: Call) -> Sequence[Access]:
    """The reads in its block, or else the scalar pipe's since its line did something else."""
    reads = recording.direct_reads[call.core]
    if call.block is not None:
        return reads[call.block : call.direct_reads]
    earlier = (
        other.direct_reads
        for other in recording.calls[call.site]
        if other.core is call.core and other.name == call.name and other.writes
        if other.direct_reads < call.direct_reads
        if not call.scalars or other.scalars != call.scalars
    )
    window = reads[max(earlier, default=0) : call.direct_reads]
    return [read for read in window if read.call.block is None]
