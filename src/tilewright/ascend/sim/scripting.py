"""Which cores of a launch write a script (see `scripts`), and the datapath that writes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.base import Unwritten, Where
from tilewright.ascend.isa.instructions.copies import DataCopy, DataCopyPad
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.computations import Computation, computation, gathered_operands
from tilewright.ascend.sim.core import Core, Shortcut
from tilewright.ascend.sim.datapath import CheckedDatapath, Progress
from tilewright.ascend.sim.events import Issue
from tilewright.ascend.sim.global_memory import GlobalMemory
from tilewright.ascend.sim.regions import Region
from tilewright.ascend.sim.scripts import Copy, Player, Script
from tilewright.ir.dtypes import Array

# The calls without data whose effects stay within their core.
_OWN_CONTROLS = {
    *("InitQueue", "InitBuffer", "InitBufPool", "Reset", "Get"),
    *("AllocTensor", "EnQue", "DeQue", "FreeTensor"),
    *("SetFlag", "WaitFlag", "PipeBarrier", "Lock", "Unlock"),
    *("SetSaturationFlag", "SetAtomicNone"),
}
# Writing a script slows a core a little, so a launch gives up after so many in a row play none.
_TRIES = 3


class Scripts:
    """Of one launch. Neighbouring cores are the most alike, so only the latest script is kept."""

    def __init__(self, memory: GlobalMemory, progress: Progress | None, cores: int) -> None:
        self._memory, self._progress, self._cores = memory, progress, cores
        self._tries_left = _TRIES
        self._latest: Script | None = None

    def datapath_for(self, core: Core) -> CheckedDatapath:
        is_wanted = self._tries_left > 0 and core.index < self._cores - 1
        self._tries_left -= 1
        kind = ScriptingDatapath if is_wanted else CheckedDatapath
        return kind(core, self._memory, self._progress)

    def play(self, core: Core, match: Callable[[Player], bool]) -> bool:
        """Play the latest script on a core that starts, if `match` finds its calls to be the same.

        `match` may play a part of it before it finds a difference. Then the core must catch up.
        """
        if not self._latest or self._memory.polling.has_polls:
            return False
        player = Player(self._latest, core)
        if match(player):
            player.finish()
            self._tries_left = _TRIES
            return True
        if player.played:  # this core can leave no script, so the next one should
            self._latest = None
        return False

    def keep(self, core: Core) -> None:
        """A core has finished. A finding would have to be made again, so it allows no script."""
        datapath = core.datapath
        if isinstance(datapath, ScriptingDatapath) and not datapath.has_findings:
            script = datapath.script
            if script.calls and not script.is_spoilt:
                self._latest = script


def script_of(core: Core) -> Script | None:
    """The one that it is writing."""
    return core.datapath.script if isinstance(core.datapath, ScriptingDatapath) else None


class ScriptingDatapath(CheckedDatapath):
    """Writes a script while it runs and checks its core's calls.

    An instruction is a step if all it does is one `compute`, or one plain copy, of written data.
    Any other spoils the script.
    """

    def __init__(self, core: Core, memory: GlobalMemory, progress: Progress | None) -> None:
        super().__init__(core, memory, progress)
        self.script, self._earlier_findings = Script(core.log, core.registers), core.finding_count
        self._last_read: tuple[Any, ...] = (None, None, None)  # a view, where in it, and the values
        self._is_step = False  # of the instruction being performed
        for name in core.controls.keys() - _OWN_CONTROLS:
            core.controls[name] = partial(_spoiling, self.script, core.controls[name])

    @property
    def has_findings(self) -> bool:
        return self.core.finding_count > self._earlier_findings

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any:
        self._is_step = False
        result = super().perform(instruction, pipe, args)
        if not self._is_step or self._writes != 1 or self._junk_count or result is not None:
            self.script.is_spoilt = True
        return result

    def read(self, view: View, where: Where, align: int = BLOCK) -> tuple[Array, Unwritten]:
        found = super().read(view, where, align)
        self._last_read = view, where, found[0]
        return found

    def write(
        self, view: View, where: Where, values: Any, unwritten: Unwritten, align: int = BLOCK
    ) -> None:
        if view.space is Space.UB and not self.script.is_spoilt:
            region = self.local.region(view, where)
            if region.end > view.owner.written_to:  # a vector function will look at the shadow
                self.script.steps.append(partial(region.set_unwritten, self.local.unwritten, None))
        super().write(view, where, values, unwritten, align)
        source, _, read = self._last_read
        is_copy = self._instruction in (DataCopy, DataCopyPad) and self._args[:2] == (view, source)
        if is_copy and values is read and not self.script.is_spoilt:
            self._is_step = self._add_copy(view, where)

    def _add_copy(self, target: View, target_where: Where) -> bool:
        source, where, tile = self._last_read
        if target.space is Space.GM:
            side, where = 0, target_where
        elif (filled := self.local.region(target, target_where).elements) is None:
            return False  # it overruns its buffer
        elif source.space is Space.GM:
            side, tile = 1, filled
        else:
            self.script.steps.append(partial(np.copyto, filled, tile))
            return True
        log, view = self.core.log, self._args[side]
        region, issue = Region(view, where), log[-1]
        assert isinstance(issue, Issue)
        place = side, where, region.end - region.start, tile
        when = issue, len(log), [stamp.copy() for stamp in self.core.clocks.complete]
        copy = self.script.new_copy = Copy(self._instruction, self._args, *place, *when)
        self.script.steps.append(copy)
        return copy.may_reach(view)

    def compute(
        self,
        view: View,
        where: Where,
        function: Callable[..., Any],
        operands: list[Any],
        unwritten: Unwritten,
        align: int = BLOCK,
    ) -> None:
        sources, script = self._sources, self.script
        super().compute(view, where, function, operands, unwritten, align)
        if self.shortcut and not script.is_spoilt:
            place, gathered = self.local.region(view, where), gathered_operands(sources, operands)
            script.steps.append(computation(function, operands, gathered, place, self.local.data))
            self.shortcut, self._is_step = partial(_noting, script, self.shortcut), True

    def observe(
        self, name: str, site: Site, view: View, where: Where, writes: bool, pipe: Pipe
    ) -> None:
        """A vector function's mask can depend on data, so each core's store must leave no gap."""
        if writes and view.space is Space.UB:
            region = Region(view, where)
            self.script.new_shadow = self.local.unwritten[region.start : region.end]
            self.script.is_spoilt |= bool(self.script.new_shadow.any())

    def peek(self, view: View, count: int) -> Array:
        self.script.is_spoilt = True
        return super().peek(view, count)

    def count_holding(self, view: View, value: Any, count: int) -> int:
        self.script.is_spoilt = True
        return super().count_holding(view, value, count)


def _spoiling(script: Script, control: Callable[..., Any], *args: Any) -> Any:
    script.is_spoilt = True
    return control(*args)


def _noting(script: Script, shortcut: Shortcut, scalar: Any) -> Computation | None:
    done = shortcut(scalar)
    if done and not script.is_spoilt:
        script.steps.append(done)
    return done
