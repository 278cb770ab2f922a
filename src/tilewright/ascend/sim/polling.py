"""Cores that wait for each other by reading GM in a loop.

A poll and a race look alike: a read that nothing orders after another core's store. They differ in
what the kernel does on seeing the old value, since a poll reads again. So such a read is shown the
old value, as it may be on a device. A line that keeps reading the same bytes, while its core does
nothing else in GM, is a poll. It then sees every store, and is ordered after those that it sees.
The races of all other lines are reported when the launch ends.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import CACHE_LINE
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.clocks import Release
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.global_tensor import Access, GlobalTensor
from tilewright.ascend.sim.pipes import Waiting
from tilewright.ascend.sim.regions import Region

_FLAG_BYTES = 64  # the largest store whose old value is kept
POLL_BYTES = 4096  # the largest read that may be a poll: a flag for each core
_POLL_ROUNDS = 8  # repeated reads that make a line a poll
_ENDLESS_ROUNDS = 4000  # of all cores together, with nothing else happening in GM
_READS_PER_ROUND = 16384  # from the scalar cache, which are as quick as one read of GM is here
_PLACES_KEPT = 256  # a loop that reads more places than this is no poll
_SEVERAL = 0xFFFF  # in `flag_writers`, which otherwise holds 0 or 1 + a core's index
POLLING = Waiting("a poll", "", lambda: True)


class Contents(NamedTuple):
    """Some bytes of a tensor, with their shadow."""

    start: int
    data: bytes
    unwritten: bytes

    @staticmethod
    def of(tensor: GlobalTensor, start: int, end: int) -> "Contents":
        shadow = tensor.unwritten[start:end]
        return Contents(start, tensor.data[start:end].tobytes(), shadow.tobytes())

    def put(self, tensor: GlobalTensor, within: range) -> None:
        start, end = max(self.start, within.start), min(self.start + len(self.data), within.stop)
        for memory, saved in (tensor.data, self.data), (tensor.unwritten, self.unwritten):
            memory[start:end] = np.frombuffer(saved, np.uint8, end - start, start - self.start)


NOT_KEPT = Contents(0, b"", b"")


class _Store(NamedTuple):
    access: Access
    before: Contents


def is_foreign(core: Core, access: Access) -> bool:
    """Whether another core made it, and `core` has not waited for that."""
    return access.core != core.index and not core.peers.ordered(*access[:3])


class Polling:
    """Of one launch."""

    def __init__(self, cores: int) -> None:
        self._is_alone = cores == 1
        self._polls: set[Site] = set()
        self._races: list[tuple[Site, Callable[[], None]]] = []
        # By tensor and cache line: each core's last small store to each place, the oldest first.
        self._stores: dict[GlobalTensor, dict[int, dict[Hashable, _Store]]] = {}
        self._hidden: tuple[GlobalTensor, Contents] | None = None
        # By core: the places that it has read since it last got on, and how often it came back.
        self._places: defaultdict[int, set[Hashable]] = defaultdict(set)
        self._rounds: dict[int, int] = {}
        self._idle_rounds = 0
        # By tensor and core: the last block of threads that has fenced, and made atomics there.
        self.published: defaultdict[GlobalTensor, dict[int, Release]] = defaultdict(dict)

    @property
    def has_polls(self) -> bool:
        return bool(self._polls)

    def note_progress(self) -> None:
        self._idle_rounds = 0

    def note_place(self, core: Core, tensor: GlobalTensor, region: Region, site: Site) -> bool:
        """Of a read. Whether the core has come back to it."""
        places, place = self._places[core.index], (site, tensor, region.start)
        if region.size > POLL_BYTES or len(places) == _PLACES_KEPT:
            places.clear()
        if place in places:
            return True
        places.add(place)
        self._rounds[core.index] = self._idle_rounds = 0
        return False

    def note_read(
        self, core: Core, tensor: GlobalTensor, region: Region, access: Access, times: int
    ) -> bool:
        """Whether it is a poll. If so, the core may now be `waiting`."""
        if self.note_place(core, tensor, region, access.site) and not tensor.is_pristine:
            rounds = 1 + times // _READS_PER_ROUND
            self._rounds[core.index] += rounds
            self._idle_rounds += rounds
            if self._rounds[core.index] >= max(_POLL_ROUNDS, 2 * len(self._places[core.index])):
                self._polls.add(access.site)
                self._give_way(core, tensor, region, access)
        if access.site not in self._polls:
            return False
        for store in self._stores_within(tensor, region):  # GM's own maps keep one atomic of many
            core.acquire(store.access.release)  # type: ignore[arg-type]
        return True

    def _give_way(self, core: Core, tensor: GlobalTensor, region: Region, access: Access) -> None:
        if self._idle_rounds > _ENDLESS_ROUNDS:
            core.halt(
                "deadlock",
                f"{access.name} polls {describe(tensor.name, region.span())} for ever: "
                "no core that is running changes them",
                "let another core store the value that it waits for, and launch at most host.cores",
                buffer=tensor.name,
                bytes=region.span(),
            )
        core.waiting = POLLING

    def note_write(
        self,
        core: Core,
        tensor: GlobalTensor,
        region: Region,
        access: Access,
        before: Contents | None,
    ) -> None:
        self._places[core.index].clear()
        self._idle_rounds = 0
        if self._is_alone or region.end - region.start > _FLAG_BYTES or before is NOT_KEPT:
            return
        store = _Store(access, before or Contents.of(tensor, region.start, region.end))
        place, own = (core.index, region.start), min(1 + core.index, _SEVERAL)
        for line in _lines(region):
            stores = self._stores.setdefault(tensor, {}).setdefault(line, {})
            stores.pop(place, None)
            stores[place] = store
            tensor.flag_writers[line] = own if tensor.flag_writers[line] in (0, own) else _SEVERAL

    def _stores_within(self, tensor: GlobalTensor, region: Region) -> Iterator[_Store]:
        lines = self._stores.get(tensor)
        for line in _lines(region) if lines and region.end - region.start <= POLL_BYTES else ():
            for store in lines.get(line, {}).values():  # type: ignore[union-attr]
                start, data, _ = store.before
                if start < region.end and region.start < start + len(data):
                    yield store

    def hide_stores(self, core: Core, tensor: GlobalTensor, region: Region, site: Site) -> bool:
        """Undo the small stores that this read need not see, until `show_stores`."""
        if tensor not in self._stores or site in self._polls:
            return False
        foreign: list[Contents] = []
        for access, before in self._stores_within(tensor, region):
            if is_foreign(core, access):
                foreign.append(before)
            else:  # a store that it must see has come after those
                foreign = [earlier for earlier in foreign if earlier.start != before.start]
        if foreign:
            self._hidden = tensor, Contents.of(tensor, region.start, region.end)
            for before in reversed(foreign):
                before.put(tensor, region.span())
        return bool(foreign)

    def show_stores(self) -> None:
        if self._hidden:
            tensor, contents = self._hidden
            contents.put(tensor, range(tensor.data.size))
            self._hidden = None

    def forget_stores(self) -> None:
        """All cores have met, so each sees every store."""
        for tensor, lines in self._stores.items():
            tensor.flag_writers[list(lines)] = 0
        self._stores.clear()
        self._places.clear()

    def unless_polling(self, read: Site, report_race: Callable[[], None]) -> None:
        if read not in self._polls:
            self._races.append((read, report_race))

    def end(self) -> None:
        self.show_stores()
        self.forget_stores()
        for read, report_race in self._races:
            if read not in self._polls:
                report_race()


def _lines(region: Region) -> range:
    return range(region.start // CACHE_LINE, -(-region.end // CACHE_LINE))
