"""What advice is drawn from, and what a cause's function makes of it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Buffer
from tilewright.ascend.sim.events import Await, Event, Load
from tilewright.ascend.sim.timeline import Logs

Log: TypeAlias = Sequence[Event]


class Remedy(NamedTuple):
    site: Site
    cause: str
    fix: str
    logs: Sequence[Log]  # one for each core, with the cause removed


@dataclass(frozen=True, eq=False)
class Evidence:
    """Of one launch."""

    logs: Logs
    site: Site  # the line that has chosen the number of cores
    buffers: Sequence[Buffer]  # of core 0
    loads: Sequence[Mapping[int, Load]]  # for each core, by position in its log

    @cached_property
    def distinct(self) -> list[Log]:
        return list({id(log): log for log in self.logs.of_cores}.values())

    @cached_property
    def counts(self) -> Counter[Event]:
        """How often each event occurs in the distinct logs."""
        return Counter(event for log in self.distinct for event in log)

    @property
    def used_bytes(self) -> int:
        """Of UB."""
        return max((buffer.end for buffer in self.buffers), default=0)

    @property
    def has_flags_between_cores(self) -> bool:
        return any(type(event) is Await for event in self.counts)

    def edited(self, edit: Callable[[Log], Log]) -> list[Log]:
        """Every core's log after `edit`. Cores that shared one still do."""
        edited = {id(log): edit(log) for log in self.distinct}
        return [edited[id(log)] for log in self.logs.of_cores]


Cause: TypeAlias = Callable[[Evidence], Iterator[Remedy]]


def plain_name(buffer: str) -> str:
    """The buffers of a queue, and the members of a list, differ only in their [index]."""
    return buffer.split("[")[0]


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
