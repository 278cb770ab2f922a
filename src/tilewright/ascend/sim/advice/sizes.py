"""Calls that are too small for what they cost to start: copies, and vector instructions.

Both are replayed by joining like steps of their loop, into fewer steps on more data.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.advice.evidence import Evidence, Log, Remedy
from tilewright.ascend.sim.advice.loops import cut, is_copy, issues, scaled
from tilewright.ascend.sim.events import Await, Issue, Meet

_SMALL_COPY, _GOOD_COPY = 4096, 16384  # bytes
_LEAST_STEPS = 4  # fewer like steps in a row are no loop
_BUFFERS_PER_COPY = 4  # a tile's double buffer, and as much again to compute in

# How many steps like this one may be joined.
_Limit = Callable[[list[Issue]], float]


def small_copies(evidence: Evidence) -> Iterator[Remedy]:
    ub_bytes = evidence.logs.chip.ub_bytes

    def limit(step: list[Issue]) -> float:
        sizes = [issue.work.moved_bytes for issue in step if is_copy(issue)]
        if len(sizes) == len(step):  # they fill parts of a tile that is there already
            return _GOOD_COPY / max(sizes)
        if max(sizes) >= _SMALL_COPY:
            return 1
        room = ub_bytes / min(evidence.used_bytes or ub_bytes, _BUFFERS_PER_COPY * sum(sizes))
        return min(room, _GOOD_COPY / max(sizes))

    def is_small(issue: Issue) -> bool:
        return is_copy(issue) and 0 < issue.work.moved_bytes < _SMALL_COPY

    for head, joined, logs in _loops(evidence, is_small, limit):
        size = head.work.moved_bytes
        yield Remedy(
            head.site,
            f"{head.name} moves only {size:,} bytes at a time, and each copy has a fixed cost",
            f"move about {size * joined:,} bytes a call: take a larger tile, or several rows",
            logs,
        )


def short_vectors(evidence: Evidence) -> Iterator[Remedy]:
    start = evidence.logs.chip.timing.vector_start_cycles

    def limit(step: list[Issue]) -> float:
        """A loop with copies needs larger tiles, which is other advice."""
        return 1 if any(issue.work.bus_bytes for issue in step) else float("inf")

    def is_short(issue: Issue) -> bool:
        return issue.work.pipe is Pipe.V and start < issue.work.cycles < 2 * start

    for head, joined, logs in _loops(evidence, is_short, limit):
        yield Remedy(
            head.site,
            f"{head.name} works for {head.work.cycles - start:g} of its {head.work.cycles:g} "
            f"cycles, and takes the rest to start; the loop calls it {joined:,} times in a row",
            "cover the whole loop's data in one call, by a larger count or by repeats with strides",
            logs,
        )


def _loops(
    evidence: Evidence, is_small: Callable[[Issue], bool], limit: _Limit
) -> Iterator[tuple[Issue, int, list[Log]]]:
    """For each loop with such a call: the call, how many steps become one, and the new logs."""
    small = [event for event in evidence.counts if type(event) is Issue and is_small(event)]
    calls: Counter[Site] = Counter()
    for issue in small:
        calls[issue.site] += evidence.counts[issue]
    covered: set[Site] = set()
    for site, count in calls.items():  # in the order of their first calls
        if count < _LEAST_STEPS or site in covered:
            continue
        joins: list[tuple[list[Issue], int]] = []
        logs = evidence.edited(partial(_join, evidence, site, is_small, limit, joins))
        if joins:
            covered.update(issue.site for step, _ in joins for issue in step)
            step, joined = max(joins, key=lambda join: join[1])
            yield step[0], joined, logs


def _join(
    evidence: Evidence,
    head: Site,
    is_small: Callable[[Issue], bool],
    limit: _Limit,
    joins: list[tuple[list[Issue], int]],
    log: Log,
) -> Log:
    """Adds to `joins` a step of each run that it joins, and how many of those become one."""
    before, steps = cut(log, head)
    shapes = list(map(_shape, steps))
    edited, first = list(before), 0
    while first < len(steps):
        shape, end = shapes[first], first + 1
        while end < len(steps) and shapes[end] == shape:
            end += 1
        # The last step of a loop runs on into whatever follows it.
        end += end < len(steps) and shapes[end][: len(shape)] == shape
        step, count = issues(steps[first]), end - first
        may_join = count >= _LEAST_STEPS and is_small(step[0]) and None not in shape
        joined = int(min(count, limit(step))) if may_join else 1
        if joined < 2:
            end = max(first + 1, end - 1)  # the last of them may begin another run
            edited += (event for each in steps[first:end] for event in each)
            first = end
            continue
        joins.append((step, joined))
        last, rest = _split(steps[end - 1], len(step))
        kept = [*steps[first : first + -(-count // joined) - 1], last]
        for each in kept:
            edited += scaled(evidence.logs.chip, each, count / len(kept))
        edited += rest
        first = end
    return edited


def _shape(step: Log) -> list[object]:
    """What like steps have in common. None stands for a wait for other cores.

    One line of a helper function may make all kinds of calls, so a line alone is not enough.
    """
    return [
        (event.site, event.name, event.work.cycles, event.work.moved_bytes)
        if type(event) is Issue
        else None
        for event in step
        if type(event) in (Issue, Meet, Await)
    ]


def _split(step: Log, count: int) -> tuple[Log, Log]:
    """After its first `count` instructions."""
    ends = [at + 1 for at, event in enumerate(step) if type(event) is Issue]
    return step[: ends[count - 1]], step[ends[count - 1] :]
