"""Work that is badly spread: cores that are not launched, or that have less to do than others.

Both are replayed with the *average* core: the busiest one's log, shortened to an equal share.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.advice.evidence import Evidence, Log, Remedy
from tilewright.ascend.sim.advice.loops import cut, is_copy, issues, scaled, weight
from tilewright.ascend.sim.events import Event, Issue, Meet
from tilewright.ascend.sim.timeline import schedule

_UNEVEN = 1.1  # the busiest core's work over the average, from which it is worth a replay


def idle_cores(evidence: Evidence) -> Iterator[Remedy]:
    logs = evidence.logs
    used, available = len(logs.of_cores), logs.chip.vector_cores
    if used >= available or evidence.has_flags_between_cores:
        return

    def microseconds(of_cores: list[Log]) -> float:
        return schedule(logs._replace(of_cores=of_cores)).microseconds

    # Each core adds to the time of the launch, so a small call is fastest on fewer than all.
    counts = {min(available, used * 2**n) for n in range(1, available.bit_length() + 1)}
    best = min((_spread(evidence, count) for count in sorted(counts)), key=microseconds)
    yield Remedy(
        evidence.site,
        f"the launch uses {used} of the {available} vector cores",
        f"launch {len(best)}, and give each its own part of the data by GetBlockIdx",
        best,
    )


def uneven_cores(evidence: Evidence) -> Iterator[Remedy]:
    chip, logs = evidence.logs.chip, evidence.logs.of_cores
    of_distinct = {id(log): weight(chip, log) for log in evidence.distinct}
    weights = [of_distinct[id(log)] for log in logs]
    # Cores beyond the chip's number run after the others, on the same hardware.
    used = min(len(logs), chip.vector_cores)
    totals = [sum(weights[core::used]) for core in range(used)]
    average, busiest = sum(totals) / used, totals.index(max(totals))
    if totals[busiest] <= _UNEVEN * average or evidence.has_flags_between_cores:
        return
    head = _head(logs[busiest])
    fix = "give each core an equal share, and spread the remainder over them"
    if len(logs) > used:
        fix = f"launch {used} cores in place of {len(logs)}, each with an equal share"
    yield Remedy(
        head.site if head and len(logs) == used else evidence.site,
        f"core {busiest} has {totals[busiest] / average:.1f} times the work of the average core",
        fix,
        _spread(evidence, used),
    )


def _spread(evidence: Evidence, cores: int) -> list[Log]:
    """The work between each two SyncAlls is shared out by itself."""
    chip = evidence.logs.chip
    copies = Counter(map(id, evidence.logs.of_cores))
    average: list[Event] = []
    for phase in zip(*map(_phases, evidence.distinct), strict=False):
        weights = [weight(chip, part) for part in phase]
        total = sum(w * copies[id(log)] for w, log in zip(weights, evidence.distinct, strict=True))
        average += _resized(chip, phase[weights.index(max(weights))], total / cores)
    return [average] * cores


def _phases(log: Log) -> list[Log]:
    ends = [at + 1 for at, event in enumerate(log) if type(event) is Meet]
    return [log[start:end] for start, end in pairwise([0, *ends, len(log)])]


def _head(log: Log) -> Issue | None:
    """The first copy that is made again, or else the first instruction."""
    made = issues(log)
    calls = Counter(issue.site for issue in made)
    return next((i for i in made if is_copy(i) and calls[i.site] > 1), made[0] if made else None)


def _resized(chip: Chip, log: Log, share: float) -> Log:
    """With the weight `share`: fewer steps of its tile loop, or else smaller ones."""
    head, whole = _head(log), weight(chip, log)
    if head is None or not whole:
        return log
    before, steps = cut(log, head.site)
    if len(steps) < 3 or not is_copy(head) or share > whole:
        return scaled(chip, log, share / whole)
    # What follows the loop starts at the last step's first line that no other step has.
    looped = {issue.site for step in steps[:-1] for issue in issues(step)}
    ends = (at for at, event in enumerate(steps[-1]) if _is_outside(event, looped))
    end = next(ends, len(steps[-1]))
    steps[-1], after = steps[-1][:end], steps[-1][end:]
    kept, left = list(before), sum(weight(chip, step) for step in steps) * share / whole
    for step in steps:
        own = weight(chip, step)
        kept += step if own <= left else scaled(chip, step, left / own)
        if (left := left - own) <= 0:
            break
    return [*kept, *after]


def _is_outside(event: Event, looped: set[Site]) -> bool:
    return type(event) is Meet or (type(event) is Issue and event.site not in looped)
