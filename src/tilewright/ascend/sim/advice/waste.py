"""Work that need not be done: scalar loops, bank conflicts, and loads of what UB has held."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate, groupby

from tilewright.ascend.isa.chips import REPEAT
from tilewright.ascend.isa.costs import GLOBAL_ACCESS_CYCLES, ISSUE_CYCLES, TRANSFER_START_CYCLES
from tilewright.ascend.isa.instructions.base import Work
from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.advice.evidence import Evidence, Log, Remedy, plain_name
from tilewright.ascend.sim.advice.loops import issues
from tilewright.ascend.sim.events import Barrier, Event, Issue, Load
from tilewright.ascend.sim.timeline import is_automatic

_LEAST_ACCESSES = 16  # of one line in a row; fewer are no loop over elements


def scalar_loops(evidence: Evidence) -> Iterator[Remedy]:
    if not any(type(event) is Issue and _is_scalar(event) for event in evidence.counts):
        return
    longest: dict[Site, int] = {}
    for log in evidence.distinct:
        for _, lines in _scalar_runs(log):
            if lines:
                count = max(each.times for each in lines)
                longest[lines[0].site] = max(count, longest.get(lines[0].site, 0))
    for site, count in longest.items():
        yield Remedy(
            site,
            f"the scalar pipe goes through {count:,} elements one at a time",
            "compute on the whole tile in UB with vector instructions; "
            "Compare and Select replace a branch, and Gather an index",
            evidence.edited(partial(_vectorise, evidence, site)),
        )


def _is_scalar(event: Event) -> bool:
    if type(event) is Issue:
        return event.work.pipe is Pipe.S and event.work.moved_bytes > 0
    return is_automatic(event)


def _scalar_runs(log: Log) -> Iterator[tuple[Log, list[Issue]]]:
    """The log in pieces. One that is a scalar loop comes with its accesses, summed by line."""
    for is_scalar, group in groupby(log, _is_scalar):
        run = list(group)
        counts: defaultdict[Issue, int] = defaultdict(int)
        for issue in issues(run) if is_scalar else ():
            cycles = (issue.work.cycles + ISSUE_CYCLES) / issue.times - ISSUE_CYCLES
            size = issue.work.moved_bytes // issue.times
            one = issue.work._replace(cycles=cycles, moved_bytes=size)
            counts[issue._replace(work=one, times=1)] += issue.times
        lines = [issue._replace(times=times) for issue, times in counts.items()]
        is_loop = max(counts.values(), default=0) >= _LEAST_ACCESSES
        yield run, sorted(lines, key=lambda each: (each.site, each.work.stores)) if is_loop else []


def _vectorise(evidence: Evidence, site: Site, log: Log) -> Log:
    """Each line becomes one vector instruction, and in GM one copy too."""
    start = evidence.logs.chip.timing.vector_start_cycles
    edited: list[Event] = []
    for run, lines in _scalar_runs(log):
        if not lines or lines[0].site != site:
            edited += run
            continue
        for line in lines:
            size = line.work.moved_bytes * line.times
            edited.append(Issue(line.name, line.site, Work(Pipe.V, start + size / REPEAT)))
            if line.work.cycles >= GLOBAL_ACCESS_CYCLES:
                pipe = Pipe.MTE3 if line.work.stores else Pipe.MTE2
                copy = Work(pipe, TRANSFER_START_CYCLES, size, size)
                edited += Issue(line.name, line.site, copy), Barrier(Pipe.ALL)
    return edited


def bank_conflicts(evidence: Evidence) -> Iterator[Remedy]:
    """One for each pair of buffers, since one gap between them mends all their instructions."""
    pairs: defaultdict[tuple[str, ...], list[Issue]] = defaultdict(list)
    for issue in issues(list(evidence.counts)):
        if issue.work.conflict_cycles:
            pairs[tuple(sorted(map(plain_name, issue.operands[-2:])))].append(issue)
    for (first, second), clashing in pairs.items():
        worst = max(clashing, key=lambda each: each.work.conflict_cycles * evidence.counts[each])
        sources = f"two parts of {first}" if first == second else f"{first} and {second}"
        mended: dict[Event, Event] = {
            each: each._replace(
                work=each.work._replace(cycles=each.work.cycles - each.work.conflict_cycles)
            )
            for each in clashing
        }
        yield Remedy(
            worst.site,
            f"{worst.name} reads {sources} from the same banks of UB, which halves its speed",
            f"place them an odd multiple of {REPEAT} bytes apart, as by a spare buffer "
            f"of {REPEAT} bytes between them",
            evidence.edited(partial(_replace_events, mended)),
        )


def _replace_events(replacements: Mapping[Event, Event], log: Log) -> Log:
    return [replacements.get(event, event) for event in log]


def rereads(evidence: Evidence) -> Iterator[Remedy]:
    """Only where UB has room to keep the data from its first load to its last."""
    loads = dict(zip(map(id, evidence.logs.of_cores), evidence.loads, strict=True))
    room = evidence.logs.chip.ub_bytes - evidence.used_bytes
    room -= evidence.logs.chip.ub_held_back + evidence.logs.chip.select_scratch
    # For each line and tensor, and in it each log: the positions of the loads that are repeats.
    repeats: defaultdict[tuple[Site, str], dict[int, set[int]]] = defaultdict(dict)
    kept: defaultdict[tuple[Site, str], int] = defaultdict(int)
    for log in evidence.distinct:
        for key, found in _repeated_loads(log, loads[id(log)]).items():
            repeats[key][id(log)] = {at for at, _, _ in found}
            kept[key] = max(kept[key], _most_kept(found))
    for (site, tensor), positions in repeats.items():
        if (size := kept[site, tensor]) <= room:
            yield Remedy(
                site,
                f"this loads bytes of {tensor} that the core has loaded before",
                f"load them once, and keep them in a buffer of {size:,} bytes; UB has room",
                evidence.edited(partial(_without, positions)),
            )


_Repeat = tuple[int, int, Load]  # the position of a load, that of the last like it, and its data


def _repeated_loads(log: Log, loads: Mapping[int, Load]) -> dict[tuple[Site, str], list[_Repeat]]:
    found: defaultdict[tuple[Site, str], list[_Repeat]] = defaultdict(list)
    last: dict[Load, int] = {}
    for at, load in loads.items():
        if load in last and type(issue := log[at]) is Issue:
            found[issue.site, plain_name(load.tensor)].append((at, last[load], load))
        last[load] = at
    return found


def _most_kept(repeats: list[_Repeat]) -> int:
    """The bytes that wait in UB at one time."""
    changes = [(since, load.size) for _, since, load in repeats]
    changes += [(at, -load.size) for at, _, load in repeats]
    return max(accumulate(size for _, size in sorted(changes)))


def _without(positions: Mapping[int, set[int]], log: Log) -> Log:
    dropped = positions.get(id(log), set())
    return [event for at, event in enumerate(log) if at not in dropped]
