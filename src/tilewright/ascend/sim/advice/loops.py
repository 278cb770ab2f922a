"""Finding loops in a log, and changing how much work their iterations do.

A log has no loop structure. But a line that occurs again has begun a new iteration, so a log is cut
into *steps* before each occurrence of one line, the loop's *head*.
"""

from collections.abc import Sequence
from itertools import pairwise

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.costs import ISSUE_CYCLES
from tilewright.ascend.isa.instructions.base import Work
from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.advice.evidence import Log
from tilewright.ascend.sim.events import Event, Issue


def issues(log: Log) -> list[Issue]:
    return [event for event in log if type(event) is Issue]


def is_copy(issue: Issue) -> bool:
    """To or from GM."""
    return issue.work.pipe >= Pipe.MTE2


def cut(log: Log, head: Site) -> tuple[Log, list[Log]]:
    """What comes before the loop, and its steps. The last step has all that follows the loop."""
    starts = [at for at, event in enumerate(log) if type(event) is Issue and event.site == head]
    bounds = [*starts, len(log)]
    return log[: bounds[0]], [log[start:end] for start, end in pairwise(bounds)]


def scaled(chip: Chip, log: Log, factor: float) -> list[Event]:
    """The same calls, each on `factor` times the data."""
    return [
        event._replace(work=_scaled_work(chip, event.work, factor))
        if type(event) is Issue
        else event
        for event in log
    ]


def _scaled_work(chip: Chip, work: Work, factor: float) -> Work:
    if work.pipe is Pipe.S:  # as many more calls
        return work._replace(cycles=(work.cycles + ISSUE_CYCLES) * factor - ISSUE_CYCLES)
    is_vector = work.pipe is Pipe.V
    start = min(work.cycles, chip.timing.vector_start_cycles) if is_vector else work.cycles
    # Copies that are joined no longer round each run up to a whole request.
    traffic = work.moved_bytes if factor > 1 and not is_vector else work.bus_bytes
    return work._replace(
        cycles=start + (work.cycles - start) * factor,
        moved_bytes=round(work.moved_bytes * factor),
        bus_bytes=round(traffic * factor),
    )


def weight(chip: Chip, log: Sequence[Event]) -> float:
    """About the cycles that it takes with no overlap. Only ratios of these are used."""
    rate = chip.timing.core_memory_bytes_per_cycle
    return sum(max(each.work.cycles, each.work.bus_bytes / rate) for each in issues(log))
