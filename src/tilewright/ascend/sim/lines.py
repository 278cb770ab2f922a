"""What each source line costs, summed from the timeline's tracks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tilewright.ascend.isa.operands import PIPES, Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.tracks import Stay, Track

_Key = tuple[Site, Pipe]


@dataclass(frozen=True)
class Line:
    """One line's work on one pipe. Times are estimated microseconds."""

    file: str
    line: int
    instruction: str  # several are joined by commas
    pipe: str
    calls: int  # of all cores
    busy: float  # on the core where the line takes longest, as is `stalled`
    stalled: float  # for so long its pipe stood idle before it could start
    stalled_on: str | None  # the pipe that it has waited for longest
    stalled_by: Site | None  # and the line there; None while the scalar pipe was still issuing
    critical: float  # its part of the chain of waits that ends last


@dataclass
class _Sums:
    """In cycles."""

    busy: float = 0
    stalls: defaultdict[_Key | None, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def stalled(self) -> float:
        return sum(self.stalls.values())


def lines_of(launches: Iterable[Sequence[Track]], megahertz: float) -> list[Line]:
    totals: defaultdict[_Key, _Sums] = defaultdict(_Sums)
    critical: defaultdict[_Key, float] = defaultdict(float)
    calls: Counter[_Key] = Counter()
    names: defaultdict[_Key, dict[str, None]] = defaultdict(dict)
    for tracks in launches:
        distinct = {id(track.stays): track.stays for track in tracks}
        for identity, cores in Counter(id(track.stays) for track in tracks).items():
            for issue, count in Counter(stay.issue for stay in distinct[identity]).items():
                calls[issue.site, issue.work.pipe] += cores * count * issue.times
                names[issue.site, issue.work.pipe][issue.name] = None
        of_cores = list(map(_sum_core, distinct.values()))
        for key in {key for sums in of_cores for key in sums}:
            worst = max((sums[key] for sums in of_cores), key=lambda s: (s.busy, s.stalled))
            totals[key].busy += worst.busy
            for cause, cycles in worst.stalls.items():
                totals[key].stalls[cause] += cycles
        _add_critical_path(max(tracks, key=lambda track: track.delay + track.length), critical)

    def line(key: _Key) -> Line:
        (site, pipe), sums = key, totals[key]
        cause = max(sums.stalls, key=sums.stalls.__getitem__, default=None)
        by, on = cause or (None, Pipe.S)
        return Line(
            *site,
            instruction=", ".join(names[key]),
            pipe=pipe.name,
            calls=calls[key],
            busy=sums.busy / megahertz,
            stalled=sums.stalled / megahertz,
            stalled_on=on.name if sums.stalls else None,
            stalled_by=by,
            critical=critical[key] / megahertz,
        )

    return list(map(line, sorted(totals)))


def _key(stay: Stay) -> _Key:
    return stay.issue.site, stay.issue.work.pipe


def _sum_core(stays: Sequence[Stay]) -> defaultdict[_Key, _Sums]:
    found: defaultdict[_Key, _Sums] = defaultdict(_Sums)
    idle_since = dict.fromkeys(PIPES, 0.0)
    for stay in stays:
        sums, pipe = found[_key(stay)], stay.issue.work.pipe
        sums.busy += stay.end - stay.start
        if stay.start > idle_since[pipe]:
            sums.stalls[_key(stay.after) if stay.after else None] += stay.start - idle_since[pipe]
        idle_since[pipe] = stay.end
    return found


def _add_critical_path(track: Track, critical: defaultdict[_Key, float]) -> None:
    """Walk back from the end. Each instruction is charged up to the start of the one it held up."""
    stay, until = track.last, track.length
    while stay:
        since = stay.start if stay.after else 0.0
        critical[_key(stay)] += until - since
        stay, until = stay.after, since
