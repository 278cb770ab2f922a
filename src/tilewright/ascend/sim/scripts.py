"""Lets a core that makes the same calls as an earlier one skip the checks that it would repeat.

Most cores of a launch differ only in where their copies reach in GM. What the sanitizer finds in
UB, queues and flags follows from the calls alone, as long as no data is unwritten and no address
depends on data. So such a core leaves a *script*: its log, the arithmetic of its vector calls, and
its copies. A later core's calls are first only compared with the script's. If all match, it plays
the script at its own addresses, with every check of GM. If not, nothing has been done yet, and it
runs as usual and may leave the next script.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, GRANULE
from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.instructions.base import Unwritten, Where
from tilewright.ascend.isa.instructions.copies import DataCopy, DataCopyPad
from tilewright.ascend.isa.operands import Pipe, Space, View
from tilewright.ascend.sim.clocks import Stamp
from tilewright.ascend.sim.computations import Computation, computation
from tilewright.ascend.sim.core import Core, Shortcut
from tilewright.ascend.sim.datapath import CheckedDatapath, Progress
from tilewright.ascend.sim.events import Event, Issue
from tilewright.ascend.sim.global_memory import GlobalMemory
from tilewright.ascend.sim.polling import POLL_BYTES
from tilewright.ascend.sim.regions import Region
from tilewright.ir.dtypes import Array

# The calls without data whose effects stay within their core.
_OWN_CONTROLS = {
    *("InitQueue", "InitBuffer", "InitBufPool", "Reset", "Get"),
    *("AllocTensor", "EnQue", "DeQue", "FreeTensor"),
    *("SetFlag", "WaitFlag", "PipeBarrier", "Lock", "Unlock"),
    *("SetSaturationFlag", "SetAtomicNone"),
}
# Writing a script slows a core a little, so a launch gives up after so many in a row go unused.
_TRIES = 3


class Copy(NamedTuple):
    """Between GM and UB."""

    computations: list[Computation]  # those since the copy before it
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
        """Whether the copy is as harmless to UB at this other place in GM."""
        own, tensor = self.args[self.side], view.owner
        if view.space is not Space.GM or view.dtype != own.dtype:
            return False
        if (view.address - own.address) % view.dtype.itemsize:
            return False
        if self.side == 0:  # a store to an input would change what the script's loads find
            return not tensor.is_pristine
        start, end = view.address, view.address + self.reach
        if start < 0 or end > tensor.size:
            return False
        if tensor.is_pristine:
            return True
        # It must find only written data, and be too large to be a poll, which could wait.
        return self.tile.nbytes > POLL_BYTES and not np.count_nonzero(tensor.unwritten[start:end])


class Script:
    """What one core has done. It computes in that core's UB, which nothing else uses any more."""

    def __init__(self, log: list[Event]) -> None:
        self.log = log
        self.copies: list[Copy] = []
        self.computations: list[Computation] = []  # those since the last copy
        self.calls: Any = None  # what a later core must match, in the terms of its kernel's kind
        self.has_data_calls = False
        self.is_spoilt = False  # whether the core has done something that cannot be played

    @staticmethod
    def unwanted() -> Script:
        """For a core that writes none."""
        script = Script([])
        script.is_spoilt = True
        return script

    def spoil_by(self, control: Callable[..., Any], *args: Any) -> Any:
        self.is_spoilt = True
        return control(*args)

    def repeat(self, shortcut: Shortcut, scalar: Any) -> Computation | None:
        """Take a shortcut, and note its arithmetic."""
        done = shortcut(scalar)
        if done and not self.is_spoilt:
            self.computations.append(done)
        return done

    def play(self, core: Core, datapath: CheckedDatapath, views: Sequence[View]) -> None:
        """`views` says where each copy reaches in GM."""
        log = core.log
        for copy, view in zip(self.copies, views, strict=True):
            computations, instruction, args, side, where, _, tile, issue, time, complete = copy
            for compute in computations:
                compute()
            log += self.log[len(log) : time]
            own = args[side]
            if view.owner is not own.owner or (view.address - own.address) % GRANULE:
                log[-1] = _issue_at(view, copy, core)
            core.site, core.clocks.complete = issue.site, complete
            datapath.begin(instruction, issue.work.pipe, args)
            if side:
                tile[...] = datapath.load(view.owner, Region(view, where))[0]
            else:
                datapath.store(view.owner, Region(view, where), tile, None, args[1].owner.name)
        log += self.log[len(log) : -1]  # the last event is the barrier that `Core.finish` adds


def _issue_at(view: View, copy: Copy, core: Core) -> Issue:
    """A copy's entry in the log names its tensor, and its cost depends on its alignment."""
    args = (*copy.args[: copy.side], view, *copy.args[copy.side + 1 :])
    work = copy.instruction.work_on(core.chip, *args)
    return Issue(copy.issue.name, copy.issue.site, work, core.datapath.names_in(args))


class ScriptingDatapath(CheckedDatapath):
    """Writes a script while it runs and checks its core's calls."""

    def __init__(self, core: Core, memory: GlobalMemory, progress: Progress | None) -> None:
        super().__init__(core, memory, progress)
        self.script, self.findings_before = Script(core.log), core.finding_count
        self._last_read: tuple[Any, ...] = (None, None, None)  # a view, where in it, and the values
        self._is_in_script = False  # of the instruction being performed
        for name in core.controls.keys() - _OWN_CONTROLS:
            core.controls[name] = partial(self.script.spoil_by, core.controls[name])

    def peek(self, view: View, count: int) -> Array:
        self.script.is_spoilt = True
        return super().peek(view, count)

    def count_holding(self, view: View, value: Any, count: int) -> int:
        self.script.is_spoilt = True
        return super().count_holding(view, value, count)

    def perform(self, instruction: Instruction, pipe: Pipe, args: tuple[Any, ...]) -> Any:
        self._is_in_script, self.script.has_data_calls = False, True
        result = super().perform(instruction, pipe, args)
        if not self._is_in_script or self._writes != 1 or self._junk_count or result is not None:
            self.script.is_spoilt = True
        return result

    def read(self, view: View, where: Where, align: int = BLOCK) -> tuple[Array, Unwritten]:
        found = super().read(view, where, align)
        self._last_read = view, where, found[0]
        return found

    def write(
        self, view: View, where: Where, values: Any, unwritten: Unwritten, align: int = BLOCK
    ) -> None:
        super().write(view, where, values, unwritten, align)
        source, source_where, read = self._last_read
        is_copy = self._instruction in (DataCopy, DataCopyPad) and self._args[:2] == (view, source)
        if not is_copy or values is not read or self.script.is_spoilt:
            return
        self._is_in_script = True
        if view.space is Space.GM:
            self._add_copy(0, where, read)
            return
        tile: Any = self.local.region(view, where).elements
        if tile is None:  # it overruns its buffer
            self._is_in_script = False
        elif source.space is Space.GM:
            self._add_copy(1, source_where, tile)
        else:
            self.script.computations.append(partial(np.copyto, tile, read))

    def _add_copy(self, side: int, where: Where, tile: Array) -> None:
        log, view = self.core.log, self._args[side]
        region, issue = Region(view, where), log[-1]
        assert isinstance(issue, Issue)
        place = side, where, region.end - region.start, tile
        when = issue, len(log), [stamp.copy() for stamp in self.core.clocks.complete]
        copy = Copy(self.script.computations, self._instruction, self._args, *place, *when)
        self.script.copies.append(copy)
        self.script.is_spoilt |= not copy.may_reach(view)
        self.script.computations = []

    def compute(
        self,
        view: View,
        where: Where,
        function: Callable[..., Any],
        operands: list[Any],
        unwritten: Unwritten,
        align: int = BLOCK,
    ) -> None:
        sources = self._sources
        super().compute(view, where, function, operands, unwritten, align)
        if self.shortcut and not self.script.is_spoilt:
            place = self.local.region(view, where)
            gathered = self.local.gathered(sources, operands)
            self.script.computations.append(
                computation(function, operands, gathered, place, self.local.data)
            )
            self.shortcut, self._is_in_script = partial(self.script.repeat, self.shortcut), True


class Scripts:
    """Of one launch. Neighbouring cores are the most alike, so only the latest script is kept."""

    def __init__(self, memory: GlobalMemory, progress: Progress | None, cores: int) -> None:
        self._memory, self._progress, self._cores = memory, progress, cores
        self._tries_left = _TRIES
        self.latest: Script | None = None

    def datapath_for(self, core: Core) -> CheckedDatapath:
        is_wanted = self._tries_left > 0 and core.index < self._cores - 1
        self._tries_left -= 1
        kind = ScriptingDatapath if is_wanted else CheckedDatapath
        return kind(core, self._memory, self._progress)

    def play(self, core: Core, views: Sequence[View]) -> bool:
        """For a core that has matched the latest script. False if `views` do not suit that."""
        assert self.latest
        assert isinstance(core.datapath, CheckedDatapath)
        suits = all(map(Copy.may_reach, self.latest.copies, views))
        if not suits or self._memory.polling.has_polls:
            return False
        self.latest.play(core, core.datapath, views)
        self._tries_left = _TRIES
        return True

    def keep(self, core: Core) -> None:
        """A core has finished. A finding would have to be made again, so it allows no script."""
        script, datapath = script_of(core), core.datapath
        if script and script.calls and not script.is_spoilt:
            assert isinstance(datapath, ScriptingDatapath)
            if datapath.findings_before == core.finding_count:
                self.latest = script


def script_of(core: Core) -> Script | None:
    """The one that it is writing."""
    return core.datapath.script if isinstance(core.datapath, ScriptingDatapath) else None
