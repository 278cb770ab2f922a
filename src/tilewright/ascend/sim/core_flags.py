"""Flags between cores.

Each flag is a list of posts, and a wait names the posts that it needs. The machine runs other cores
until they are all there. The waiting core then learns what each poster had completed.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from tilewright.ascend.isa.instructions.base import Refusal, within
from tilewright.ascend.isa.operands import Pipe, View
from tilewright.ascend.sim.clocks import Release
from tilewright.ascend.sim.core import Core
from tilewright.ascend.sim.pipes import Waiting

_FLAG_IDS, _MAX_COUNT = 16, 15  # a cross-core flag's id and its counter have four bits each
_ALL_CORES, _PAIR = 0, 1  # modes of CrossCoreSetFlag


class CoreFlags:
    """Of one launch."""

    def __init__(self, cores: int, schedule_mode: int | None) -> None:
        self._cores = cores
        self._lacks_batch_mode = cores > 1 and schedule_mode == 0
        self._posts: defaultdict[Hashable, list[Release]] = defaultdict(list)
        self._waits: Counter[Hashable] = Counter()
        self._modes: dict[tuple[int, int], int] = {}  # by core and id

    def controls(self, core: Core) -> dict[str, Callable[..., Any]]:
        methods: dict[str, Callable[..., None]] = {
            "CrossCoreSetFlag": self._set_flag,
            "CrossCoreWaitFlag": self._wait_flag,
            "IBSet": self._fill_mailbox,
            "IBWait": self._empty_mailbox,
            "NotifyNextBlock": self._notify_next,
            "WaitPreBlock": self._wait_for_previous,
            "GroupArrive": self._arrive,
            "GroupWait": self._wait_for_group,
            "SyncSome": self._sync_some,
        }
        return {name: partial(method, core) for name, method in methods.items()}

    def check_batch_mode(self, core: Core, name: str) -> None:
        """At a call that needs all cores at once. One warning is enough for a launch."""
        if self._lacks_batch_mode:
            self._lacks_batch_mode = False
            core.report(
                "schedule-mode",
                f"{name} needs all cores at once, but without batch mode a kernel on another "
                "stream can hold some of them, and both then wait for ever",
                "call context->SetScheduleMode(1) in the tiling function",
            )

    def _post(self, core: Core, flag: Hashable, pipe: Pipe = Pipe.ALL) -> None:
        if pipe is Pipe.ALL:
            core.barrier(pipe)
            pipe = Pipe.S
        core.barrier(Pipe.S)  # takes a place in the log, so that no two posts have one time
        release = core.release(pipe)
        release.stamp[pipe] = release.time
        self._posts[flag].append(release)

    def _turn(self, flag: Hashable) -> int:
        """How many waits of this flag have come before."""
        self._waits[flag] += 1
        return self._waits[flag] - 1

    def _wait(
        self,
        core: Core,
        name: str,
        fix: str,
        needs: Sequence[tuple[Hashable, int]],
        then: Callable[[], None] = lambda: None,
    ) -> None:
        def try_to_end() -> bool:
            if any(len(self._posts[flag]) <= turn for flag, turn in needs):
                return False
            for flag, turn in needs:
                core.acquire(self._posts[flag][turn])
            then()
            return True

        core.waiting = Waiting(name, fix, try_to_end)

    def _set_flag(self, core: Core, mode: int, pipe: Pipe, number: int) -> None:
        within("the mode", mode, _PAIR, "use mode 0 among vector cores")
        if pipe in (Pipe.S, Pipe.ALL):
            raise Refusal(f"the pipe is PIPE_{pipe.name}", "name the pipe whose work must be done")
        if mode == _ALL_CORES:
            self.check_batch_mode(core, "CrossCoreSetFlag")
        number %= _FLAG_IDS  # as the chip does
        self._modes[core.index, number] = mode
        flag = ("cross", core.index, number)
        self._post(core, flag, pipe)
        if len(self._posts[flag]) - self._waits[flag] > _MAX_COUNT:
            problem = f"cross-core flag {number} is set more than {_MAX_COUNT} times without a wait"
            core.report("flag-misuse", problem, "pair each set with a CrossCoreWaitFlag")

    def _wait_flag(self, core: Core, number: int) -> None:
        number %= _FLAG_IDS
        group = range(self._cores)
        if self._modes.get((core.index, number)) == _PAIR:
            group = group[core.index // 2 * 2 :][:2]
        turn = self._turn(("cross", core.index, number))
        fix = f"let every core that takes part call CrossCoreSetFlag({number}) first"
        self._wait(core, "CrossCoreWaitFlag", fix, [(("cross", i, number), turn) for i in group])

    def _fill_mailbox(self, core: Core, flags: View, *slot: int) -> None:
        """The flag holds one post, so a second waits until the first has been taken."""
        full, empty = ("full", flags, slot), ("empty", flags, slot)
        turn = self._turn(empty)
        needs = [(empty, turn - 1)] if turn else []
        fix = "let another core take each IBSet with an IBWait"
        self._wait(core, "IBSet", fix, needs, lambda: self._post(core, full))

    def _empty_mailbox(self, core: Core, flags: View, *slot: int) -> None:
        full, empty = ("full", flags, slot), ("empty", flags, slot)
        fix = "let another core call IBSet with the same workspace, blockIdx and eventID"
        self._wait(core, "IBWait", fix, [(full, self._turn(full))], lambda: self._post(core, empty))

    def _notify_next(self, core: Core, flags: View) -> None:
        self._post(core, ("next", flags, core.index))

    def _wait_for_previous(self, core: Core, flags: View) -> None:
        """From its second round on, core 0 follows the last core."""
        previous = ("next", flags, (core.index - 1) % self._cores)
        turn = self._turn(previous) - (core.index == 0)
        fix = "let each core call NotifyNextBlock after each WaitPreBlock"
        core.barrier(Pipe.ALL)
        self._wait(core, "WaitPreBlock", fix, [(previous, turn)] if turn >= 0 else [])

    def _arrive(self, core: Core, flags: View, index: int) -> None:
        self._post(core, ("arrived", flags, index), Pipe.MTE3)

    def _wait_for_group(self, core: Core, flags: View, index: int, arrivers: int) -> None:
        within("arriveSize", arrivers, self._cores, "pass at most GetBlockNum()")
        turn = self._turn(("group", flags, index))
        needs = [(("arrived", flags, i), turn) for i in range(arrivers)]
        self._wait(core, "Wait", f"let {arrivers} cores call Arrive, each with its index", needs)

    def _sync_some(self, core: Core, flags: View, count: int) -> None:
        within("usedCores", count, self._cores, "pass at most GetBlockNum()")
        own = ("some", flags, core.index)
        self._post(core, own)
        turn, fix = self._turn(own), f"let each of the first {count} cores call it equally often"
        self._wait(core, "SyncAll", fix, [(("some", flags, i), turn) for i in range(count)])
