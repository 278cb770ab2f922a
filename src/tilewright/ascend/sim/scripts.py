"""Lets a core that makes the same calls as an earlier one skip the checks that it would repeat.

Most cores of a launch differ only in where their copies reach in GM. What the sanitizer finds in
UB, queues and flags follows from the calls alone, as long as no data is unwritten and no address
depends on data. So such a core leaves a *script*: its log, the arithmetic of its vector calls, and
its copies. A later core's calls are first only compared with the script's. If they match, it plays
the script at its own addresses, with every check of GM. If not, it runs as usual.

`scripting` writes a script. `scripted_calls` compares a tile program's calls with it, and
`load/scripted_lines` those of native code.
"""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import GRANULE
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.base import Registers, Where
from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.sim.clocks import Stamp
from tilewright.ascend.sim.computations import Computation
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.datapath import CheckedDatapath
from tilewright.ascend.sim.events import Event, Issue
from tilewright.ascend.sim.polling import POLL_BYTES
from tilewright.ascend.sim.regions import Region
from tilewright.ir.dtypes import Array

_GM = Space.GM  # an enum's members are slow to look up


class Copy(NamedTuple):
    """Between GM and UB."""

    instruction: Instruction
    args: tuple[Any, ...]
    side: int  # which argument is in GM: 0 for a store, 1 for a load
    where: Where  # in GM
    reach: int  # the bytes from its first in GM to the end of its last
    tile: Array  # its elements in UB
    issue: Issue
    time: int  # the length of the log, which then ends in `issue`
    complete: list[Stamp]  # the core's clocks

    def may_reach(self, view: View) -> bool:
        """Whether UB would be checked in the same way, were the copy made at this place in GM."""
        _, _, own_start, own_dtype = self.args[self.side]
        space, tensor, start, dtype = view
        if space is not _GM or dtype != own_dtype or (start - own_start) % dtype.itemsize:
            return False
        if self.side == 0:  # a store to an input would change what later loads find
            return not tensor.is_pristine
        end = start + self.reach
        if start < 0 or end > tensor.size:
            return False
        if tensor.is_pristine:
            return True
        # It must find only written data, and be too large to be a poll, which could wait.
        is_large = min(self.tile.nbytes, self.reach) > POLL_BYTES  # its runs may overlap in GM
        return is_large and not np.count_nonzero(tensor.unwritten[start:end])


class Script:
    """What one core has done. Its steps work in that core's UB and registers, which live on."""

    def __init__(self, log: list[Event], registers: Registers) -> None:
        self.log, self.registers = log, registers
        self.steps: list[Computation | Copy] = []
        self.calls: Any = None  # what a later core must match, in the terms of its kind of kernel
        self.is_spoilt = False  # whether the core has done something that cannot be played
        # What the call that has just been made adds, for the one who notes it in `calls` to take.
        self.new_copy: Copy | None = None
        self.new_shadow: Array | None = None  # of the bytes that a vector function has stored


class Player:
    """Plays a script on a later core."""

    def __init__(self, script: Script, core: Core) -> None:
        assert isinstance(core.datapath, CheckedDatapath)
        self.script, self._core, self._datapath = script, core, core.datapath
        self.played = 0  # steps
        script.registers.searched = None  # the one register that a step can set
        self._views: deque[View] = deque()  # of the copies that are matched but not yet played

    def accept(self, copy: Copy, view: View) -> bool:
        """The core's next copy reaches `view`. False if the script cannot go there."""
        self._views.append(view)
        return copy.may_reach(view)

    def play(self, until: int) -> None:
        """Up to a step that the core's calls have been matched to."""
        clocks = self._core.clocks
        own = clocks.complete
        for step in self.script.steps[self.played : until]:
            if type(step) is Copy:
                clocks.complete = step.complete
                self._copy(step, self._views.popleft())
            else:
                step()  # type: ignore[operator]
        self.played, clocks.complete = until, own
        self._core.registers.searched = self.script.registers.searched

    def finish(self) -> None:
        """All the core's calls have matched."""
        self.play(len(self.script.steps))
        log = self._core.log
        log += self.script.log[len(log) : -1]  # the last is the barrier that `Core.finish` adds

    def _copy(self, copy: Copy, view: View) -> None:
        instruction, args, side, where, _, tile, issue, time, _ = copy
        core, datapath, own = self._core, self._datapath, args[side]
        core.log += self.script.log[len(core.log) : time]
        # Its entry in the log names its tensor, and its cost depends on its alignment.
        if view.owner is not own.owner or (view.address - own.address) % GRANULE:
            args = (*args[:side], view, *args[side + 1 :])
            work = instruction.work_on(core.chip, *args)
            core.log[-1] = Issue(issue.name, issue.site, work, datapath.names_in(args))
        core.site = issue.site
        datapath.begin(instruction, issue.work.pipe, args)
        if side:
            tile[...] = datapath.load(view.owner, Region(view, where))[0]
        else:
            datapath.store(view.owner, Region(view, where), tile, None, args[1].owner.name)
