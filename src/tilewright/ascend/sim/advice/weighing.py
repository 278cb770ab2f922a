"""Replays each remedy, and keeps those that save enough to be worth a change."""

import linecache
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tilewright.ascend.sim.advice import cores, ordering, sizes, waste
from tilewright.ascend.sim.advice.evidence import Cause, Evidence, Log
from tilewright.ascend.sim.events import Await, Meet
from tilewright.ascend.sim.timeline import schedule

_WAITS = Await, Meet
LEAST_SAVING = 0.05  # of the whole time
KINDS: dict[str, Cause] = {
    "idle-cores": cores.idle_cores,
    "uneven-cores": cores.uneven_cores,
    "no-overlap": ordering.no_overlap,
    "small-copies": sizes.small_copies,
    "barrier": ordering.wide_barriers,
    "scalar-loop": waste.scalar_loops,
    "short-vectors": sizes.short_vectors,
    "bank-conflict": waste.bank_conflicts,
    "reread": waste.rereads,
}


@dataclass(frozen=True)
class Advice:
    """A change that would make a kernel faster. It is no finding: the kernel may well be right."""

    kind: str
    file: str
    line: int
    cause: str
    fix: str
    microseconds: float  # the estimated saving, if this change alone is made

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.fix}"

    def __str__(self) -> str:
        source = linecache.getline(self.file, self.line).strip()
        saving = f"saves about {self.microseconds:,.1f} µs"
        heading = f"{self.file}:{self.line}: advice [{self.kind}] ({saving}): {self.cause}"
        return "\n".join(filter(None, [heading, source and f"    {source}", f"Fix: {self.fix}"]))


def advise(launches: Sequence[Evidence]) -> list[Advice]:
    """The largest saving first. Those of one kind at one line add up over the launches."""
    found: dict[object, Advice] = {}
    total = 0.0
    for evidence in launches:
        before = schedule(evidence.logs).microseconds
        total += before
        for kind, cause in KINDS.items():
            for site, problem, fix, logs in cause(evidence):
                if evidence.has_flags_between_cores:
                    logs = _with_waits_moved(evidence.logs.of_cores, logs)
                saving = before - schedule(evidence.logs._replace(of_cores=logs)).microseconds
                known = found.get((kind, site), Advice(kind, *site, problem, fix, 0.0))
                found[kind, site] = replace(known, microseconds=known.microseconds + saving)
    worthwhile = [each for each in found.values() if each.microseconds >= LEAST_SAVING * total]
    return sorted(worthwhile, key=lambda each: -each.microseconds)


def _with_waits_moved(originals: Sequence[Log], edited: Sequence[Log]) -> list[Log]:
    """An `Await` names a position in another core's log, which an edit has shifted.

    It moves to the same share of the way between that core's own waits, so no cycle can form.
    """

    def stretches(log: Log) -> list[int]:
        return [0, *(at + 1 for at, event in enumerate(log) if type(event) in _WAITS), len(log) + 1]

    old, new = list(map(stretches, originals)), list(map(stretches, edited))

    def moved(wait: Await) -> Await:
        before, after = old[wait.core], new[wait.core]
        n = bisect_right(before, wait.time) - 1
        share = (wait.time - before[n]) / max(1, before[n + 1] - 1 - before[n])
        return wait._replace(time=after[n] + round(share * (after[n + 1] - 1 - after[n])))

    return [[moved(event) if type(event) is Await else event for event in log] for log in edited]
