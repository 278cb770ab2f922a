"""Pipes that wait for each other more than the data needs: single buffers, and wide barriers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from functools import partial

from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.advice.evidence import Evidence, Log, Remedy, listed
from tilewright.ascend.sim.events import Barrier, Event, Issue, Signal, Wait

# The flags by which a pipe hands a buffer back to the one that fills it.
_RETURNS = ("V_MTE2 ", "MTE3_V ", "MTE3_MTE2 ")
_LINES_NAMED = 5


def no_overlap(evidence: Evidence) -> Iterator[Remedy]:
    waits = [event for event in evidence.counts if type(event) is Wait]
    refilled = {wait.flag for wait in waits}
    singles = [each for each in evidence.buffers if each.is_single and each.freed in refilled]
    if singles:
        names = listed(list(dict.fromkeys(each.name for each in singles)))
        fits = (
            evidence.used_bytes + sum(each.size for each in singles) <= evidence.logs.chip.ub_bytes
        )
        yield Remedy(
            singles[0].laid_out_at or evidence.site,
            f"with one buffer in {names}, the next tile waits until this one is done with",
            "pass 2 as the number of buffers to InitBuffer" + ", and halve the tile" * (not fits),
            evidence.edited(partial(_double, {each.freed for each in singles})),
        )
    if any(each.consumer is not None for each in evidence.buffers):
        return
    # Without queues, a kernel that has two buffers takes turns with two event ids.
    returns = [w for w in waits if isinstance(w.flag, str) and w.flag.startswith(_RETURNS)]
    ids: defaultdict[str, set[Hashable]] = defaultdict(set)
    for wait in returns:
        ids[str(wait.flag).split()[0]].add(wait.flag)
    lone = [w for w in returns if len(ids[str(w.flag).split()[0]]) == 1]
    if lone:
        yield Remedy(
            max(lone, key=evidence.counts.__getitem__).site or evidence.site,
            "each tile waits here until the one before is done with their one buffer",
            "take turns with two buffers, each with its own event id, or use a TQue with 2",
            evidence.edited(partial(_double, {wait.flag for wait in lone})),
        )


def _double(flags: Collection[Hashable], log: Log) -> Log:
    """Each wait for one of these flags is for the signal before the last."""
    signals: Counter[Hashable] = Counter()
    edited = list(log)
    for at, event in enumerate(log):
        if type(event) is Signal and event.flag in flags:
            signals[event.flag] += 1
            edited[at] = event._replace(flag=(event.flag, signals[event.flag]))
        elif type(event) is Wait and event.flag in flags:
            edited[at] = event._replace(flag=(event.flag, signals[event.flag] - 1))
    return edited


def wide_barriers(evidence: Evidence) -> Iterator[Remedy]:
    """All are narrowed at once: while one of them stays in a loop, the others cost nothing."""
    barriers = [event for event in evidence.counts if _is_wide(event)]
    if not barriers:
        return
    barriers.sort(key=lambda barrier: -evidence.counts[barrier])
    first, *others = (each.site for each in barriers if type(each) is Barrier and each.site)
    needed: dict[str, None] = {}
    logs = evidence.edited(partial(_narrow, needed))
    fix = "remove it: the queues and flags order all that shares a buffer"
    if needed:
        flags = listed(list(needed))
        fix = f"order only the pipes that share a buffer, by queues or by the flags {flags}"
    if others:
        fix += f"; likewise at {_lines(others, first.file)}"
    cause = "PipeBarrier<PIPE_ALL> stops every pipe, so copies and computation cannot overlap"
    yield Remedy(first, cause, fix, logs)


def _lines(sites: list[Site], file: str) -> str:
    names = [f"line {site.line}" if site.file == file else str(site) for site in sites]
    more = len(names) - _LINES_NAMED
    return listed(names[:_LINES_NAMED] + [f"{more} more"] * (more > 0))


def _is_wide(event: Event) -> bool:
    return type(event) is Barrier and event.pipe is Pipe.ALL and event.site is not None


def _narrow(needed: dict[str, None], log: Log) -> Log:
    """Drop the barriers. Put a flag wherever two pipes then share a buffer with nothing between.

    Adds those flags' names to `needed`. As in the sanitizer, times are positions in the log.
    """
    known = {pipe: dict.fromkeys(Pipe, -1) for pipe in Pipe}  # what each pipe knows to be complete
    raised: dict[Hashable, dict[Pipe, int]] = {}
    last_use: defaultdict[str, dict[Pipe, int]] = defaultdict(dict)
    added: defaultdict[int, list[Event]] = defaultdict(list)  # before each position
    dropped = -1  # the last barrier; what came after it did not need it

    def learn(pipe: Pipe, stamp: dict[Pipe, int]) -> None:
        known[pipe] = {
            other: max(time, stamp.get(other, -1)) for other, time in known[pipe].items()
        }

    for at, event in enumerate(log):
        if type(event) is Signal:
            raised[event.flag] = known[event.pipe] | {event.pipe: at}
        elif type(event) is Wait:
            learn(event.pipe, raised.pop(event.flag, {}))
        elif _is_wide(event):
            dropped = at
        elif type(event) is Barrier and event.pipe is Pipe.ALL:
            last_use.clear()
        elif type(event) is Issue:
            pipe = event.work.pipe
            for name in event.operands:
                for other, time in last_use[name].items():
                    if other is not pipe and known[pipe][other] < time < dropped:
                        flag = time, at
                        added[time + 1].insert(0, Signal(other, flag))
                        added[at].append(Wait(pipe, flag))
                        learn(pipe, {other: time})
                        needed[f"{other.name}_{pipe.name}"] = None
                last_use[name][pipe] = at
    edited: list[Event] = []
    for at, event in enumerate(log):
        edited += added.get(at, ())
        if not _is_wide(event):
            edited.append(event)
    return edited
