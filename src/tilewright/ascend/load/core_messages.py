"""Acts on one core's messages, from its start until its kernel returns.

Native code runs ahead of the simulator, and sends a line for each thing that it does. A line that
is known is acted on without being parsed. Any other goes to the part that knows its kind: calls to
the `Bridge`, and the work of scalar code, vector functions and threads to their own readers.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.load import footprints, vector_functions, wire
from tilewright.ascend.load.address_space import SharedUb
from tilewright.ascend.load.bridge import Bridge
from tilewright.ascend.load.child import Child
from tilewright.ascend.load.diagnostics import missing_api
from tilewright.ascend.load.known_lines import CheckedCalls, KnownLines
from tilewright.ascend.load.operands import Lacked
from tilewright.ascend.load.scripted_lines import CAUGHT_UP, LineRecorder
from tilewright.ascend.load.threads import ThreadMessages
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.machine import Machine
from tilewright.ascend.sim.regions import Region
from tilewright.ascend.sim.scripting import script_of
from tilewright.ascend.sim.threads import ThreadUnit

Message = tuple[str, Site, list[bytes]]  # its name, the place of its call, and its tokens
_NOT_SCRIPTED = {"Footprint", "Turn", "Probe", *ThreadMessages.NAMES}  # of scalars and threads


class CoreMessages:
    """A core that `has_played` a part of a script first catches up: see `scripted_lines`."""

    def __init__(
        self,
        machine: Machine,
        child: Child,
        bridge: Bridge,
        calls: CheckedCalls,
        ub: SharedUb,
        has_played: bool,
    ) -> None:
        self._child, self._bridge, self._ub = child, bridge, ub
        self._polling, datapath = machine.memory.polling, bridge.datapath
        if has_played:
            datapath.catch_up()
        else:
            datapath.share_ub(ub.data, ub.unwritten)
        self._script = LineRecorder(None if has_played else script_of(bridge.core), ub)
        self._known = KnownLines(calls, bridge.bind)
        unit = ThreadUnit(datapath, machine.memory, machine.stated_ub)
        self._threads = ThreadMessages(unit, bridge.places, child.locate)
        self._registers = vector_functions.VectorFunctions(bridge.places, datapath)

    def run(self, receive: Callable[[], Message]) -> Iterator[None]:
        """Yields while the core waits, which native code allows only at a Turn or a Probe."""
        child, core = self._child, self._bridge.core
        while True:
            child.replay(self._script.adding(self._known.act))
            name, site, tokens = receive()
            if name in _NOT_SCRIPTED:
                self._script.spoil()
            if name in ("Turn", "Probe"):
                if core.waiting:
                    yield
                if name == "Probe":
                    self._probe(site, *map(wire.plain, tokens))
                child.send(wire.words(core.index, self._ub.offset))
            elif name == CAUGHT_UP:
                self._bridge.datapath.share_ub(self._ub.data, self._ub.unwritten)
            elif name == "Footprint":
                self._add_footprints(site, tokens)
            elif name in ThreadMessages.NAMES:
                self._polling.show_stores()
                child.send(self._threads.perform(name, site, tokens) or b"")
            elif name in vector_functions.MESSAGES:
                action = self._registers.action(name, site, tokens)
                act = partial(_answer, child, self._script, action)
                self._known.remember(child.last_line, act)
                act()
            elif name != "Return":
                self._call(name, site, tokens)
            self._script.add(child.last_line)
            if name == "Return":
                return

    def _call(self, name: str, site: Site, tokens: list[bytes]) -> None:
        bridge = self._bridge
        try:
            _answer(self._child, self._script, partial(bridge.perform, name, site, tokens))
        except Lacked as lacked:
            raise missing_api(str(lacked), str(site)) from None
        if bridge.repeatable:
            self._known.share(self._child.last_line, bridge.repeatable)

    def _add_footprints(self, site: Site, tokens: list[bytes]) -> None:
        child, datapath = self._child, self._bridge.datapath
        found = footprints.read(self._bridge.places, child.locate, site, tokens)
        if self._threads.made:
            self._threads.add(found)
            return
        self._polling.show_stores()
        for each in found:
            if self._registers.is_running and each.view.space is Space.UB:
                self._registers.touch(each)
                continue
            datapath.touch(each)
            if footprints.is_repeatable(each):
                self._known.remember(child.last_line, partial(datapath.touch, each))

    def _probe(self, site: Site, address: int, size: int, *frames: int) -> None:
        """Native code is about to read so many bytes, where another core has stored."""
        if not size:
            return
        core = self._bridge.core
        if frames[0]:  # it reads through a raw pointer, whose line must be looked up
            site = self._child.locate(frames) or core.site
        tensor, start = self._bridge.places.in_gm(address, address)
        region = Region(View(Space.GM, tensor, start, np.dtype(np.uint8)), size)
        self._polling.hide_stores(core, tensor, region, site)


def _answer(child: Child, script: LineRecorder, action: Callable[[], bytes | None]) -> None:
    """Act on a line, and send its answer if native code waits for one."""
    if answer := action():
        script.answer = answer
        child.send(answer)
