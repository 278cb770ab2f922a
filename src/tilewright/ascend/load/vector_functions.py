"""Python's half of the 950's vector functions, which run natively in runtime/registers/.

To the other pipes a vector function is one instruction of pipe V. At its start it is told where the
buffers lie. At its end it sends a footprint for each line and buffer, and a count of its work.
"""

import os
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.costs import RegisterWork
from tilewright.ascend.isa.instructions.base import Where, Work, uint8
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.load import wire
from tilewright.ascend.load.places import Places
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Buffer
from tilewright.ascend.sim.datapath import CheckedDatapath, Footprint
from tilewright.ascend.sim.events import Issue
from tilewright.ascend.sim.findings import describe
from tilewright.ascend.sim.origins import Origin, SkippedStore

_VERBS, _KINDS = ("reads", "writes"), ("VEC_LOAD", "VEC_STORE")
_UB, _V = Space.UB, Pipe.V  # an enum's members are slow to look up
_NO_WORK = Work(Pipe.V, 0)  # an access takes no time beyond that of its function
_Call = tuple[str, Site]  # the name and the line of a load or store


class VectorFunctions:
    """Of one core."""

    def __init__(self, places: Places, datapath: CheckedDatapath) -> None:
        self._places, self._core, self._local = places, places.core, datapath.local
        self._datapath = datapath
        self._buffers: list[Buffer] = []  # as the running function numbers them
        self.is_running = False

    def action(self, name: str, site: Site, tokens: list[bytes]) -> Callable[[], bytes | None]:
        """What a message asks for. It can be done again when a tile loop sends the same line."""
        if name == "VectorAccess":
            number, writes, start, end = wire.split(tokens[1])[1]
            access = wire.plain(tokens[0]), site
            where = _bytes_of(start, end, wire.raw(tokens[2]))
            return partial(self._access, access, number, start, where, bool(writes), tokens[3:])
        method, arguments = MESSAGES[name], list(map(wire.plain, tokens))

        def act() -> bytes | None:
            self._core.site = site
            return method(self, *arguments)

        return act

    def touch(self, footprint: Footprint) -> None:
        """Inside a vector function, following a pointer into UB is the work of pipe V too."""
        access = footprint.name, footprint.site
        self._touch(access, footprint.view, footprint.where, footprint.writes, None)

    def _touch(
        self, access: _Call, view: View, where: Where, writes: bool, junk: Origin | None
    ) -> None:
        self._core.site = access[1]
        self._core.log.append(_issue(*access, view.owner.name))
        self._datapath.observe(*access, view, where, writes, _V)
        region = self._local.region(view, where)
        self._local.touch(view.owner, region, 1, writes, junk is not None, junk, _V)

    def _enter(self) -> bytes:
        self._datapath.begin_block()
        self._buffers, self.is_running = self._places.exposed_buffers(), True
        extents = [address for buffer in self._buffers for address in (buffer.start, buffer.end)]
        return wire.words(self._local.data.size, len(self._buffers), *extents)

    def _leave(self, *counts: int) -> None:
        core, self.is_running = self._core, False
        cycles = core.chip.timing.vector_start_cycles + RegisterWork(*counts).cycles
        core.log.append(Issue("vector function", core.site, Work(Pipe.V, cycles)))

    def _access(
        self, access: _Call, number: int, start: int, where: Where, writes: bool, cause: list[bytes]
    ) -> None:
        view = View(_UB, self._buffers[number], start, uint8)
        self._touch(access, view, where, writes, self._origin(*cause))

    def _origin(self, *cause: bytes) -> Origin | None:
        """From a call's name, file and place; and then those of the call that it has them from."""
        if not cause:
            return None
        name, (line, number, address) = wire.plain(cause[0]), wire.split(cause[2])[1]
        site, index = _site(wire.plain(cause[1]), line), self._core.index
        if earlier := self._origin(*cause[3:]):
            return Origin(name, site, index, "a register", range(address, 256), True, earlier)
        if number < 0:
            return Origin(name, site, index, "a register", range(256), False)
        buffer = self._buffers[number]
        is_inside = buffer.start <= address < buffer.end
        if is_inside and (known := self._local.origins[address // BLOCK]):
            return known  # type: ignore[no-any-return]
        place = buffer.name if is_inside else f"{buffer.name} (which has {buffer.size})"
        first = address - buffer.start
        return Origin(name, site, index, place, range(first, first + BLOCK - first % BLOCK), False)

    def _skip(self, store: str, file: str, line: int, width: int, start: int, end: int) -> None:
        """A faulty mask has kept a store from these bytes."""
        core, problem = self._core, "UpdateMask is given a counter that is 0 already"
        if width:
            problem = f"UpdateMask makes a mask for lanes of {width} bytes, which is too wide"
        problem += f", so {store} at {core.site} leaves lanes out"
        origin = SkippedStore(problem, _site(file, line), core.index, "", range(0), False)
        self._local.origins[start // BLOCK : -(-end // BLOCK)] = origin

    def _race(
        self, name: str, writes: int, rival: str, wrote: int, file: str, line: int, *place: int
    ) -> None:
        buffer, other = self._buffers[place[0]], _site(file, line)
        first = place[1] - buffer.start
        span = range(first, first + BLOCK - first % BLOCK)
        self._core.report(
            "race",
            f"{name} {_VERBS[writes]} {describe(buffer.name, span)}, and no register orders it "
            f"after {rival} at {other}, which {_VERBS[wrote]} them",
            f"put LocalMemBar<MemType::{_KINDS[wrote]}, MemType::{_KINDS[writes]}>() between them",
            buffer=buffer.name,
            bytes=span,
            other=other,
        )

    def _report(self, kind: str, problem: str, fix: str, is_warning: int) -> None:
        self._core.report(kind, problem, fix, harmless=bool(is_warning))

    def _refuse(self, name: str) -> None:
        self._core.halt(
            "bad-argument",
            f"the register call {name} is made outside a vector function",
            "put it in a __simd_vf__ function, or in a __VEC_SCOPE__ block",
        )


@lru_cache(maxsize=512)
def _issue(name: str, site: Site, buffer: str) -> Issue:
    return Issue(name, site, _NO_WORK, (buffer,))


def _bytes_of(start: int, end: int, blocks: bytes) -> Where:
    """An access with gaps has a flag for each block, and one byte then stands for the block."""
    if not blocks:
        return end - start
    firsts = np.flatnonzero(np.frombuffer(blocks, uint8)) * BLOCK - start % BLOCK
    where = np.append(np.maximum(firsts, 0), end - start - 1)
    where.flags.writeable = False  # so that its region is kept
    return where


def _site(file: str, line: int) -> Site:
    return Site(os.path.normpath(file), line)


MESSAGES: dict[str, Callable[..., bytes | None]] = {
    "EnterVectorFunction": VectorFunctions._enter,
    "LeaveVectorFunction": VectorFunctions._leave,
    "VectorAccess": VectorFunctions._access,
    "VectorSkip": VectorFunctions._skip,
    "VectorRace": VectorFunctions._race,
    "VectorFinding": VectorFunctions._report,
    "OutsideVectorFunction": VectorFunctions._refuse,
}
