"""A core's lines, as a script keeps them and as a later core's are compared with them.

Native code runs ahead of the simulator, so a later core's lines can be looked at without acting on
any. Where it waits for an answer, as each vector function does, the script is played up to there
and gives the answer. If a line differs after that, the core catches up: the earlier lines are
acted on once more, for the sanitizer's sake, but no data moves.
"""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.load import wire
from tilewright.ascend.load.address_space import AddressSpace, SharedUb
from tilewright.ascend.load.child import Child
from tilewright.ascend.sim.global_tensor import GlobalTensor
from tilewright.ascend.sim.scripts import Copy, Player, Script
from tilewright.ir.dtypes import Array

_GM = Space.GM  # an enum's members are slow to look up
CAUGHT_UP = "CaughtUp"  # our own message, put after the last line that a script has been played to


class _Special(NamedTuple):
    """A line for which it is not enough that its text is the same."""

    text: bytes
    answer: bytes | None
    lines: int  # of the script, up to and with this one
    steps: int  # likewise
    copy: Copy | None
    around_address: tuple[bytes, bytes]  # of a copy: the parts of its text that must be the same
    shadow: Array | None  # of a vector function's store, which must leave all of it written


class _Lines(NamedTuple):
    ub: SharedUb  # the script works there, so a core that plays it must have been given the same
    lines: list[bytes | _Special]


class LineRecorder:
    """Adds each line to the script, if the core writes one, once it has been acted on."""

    def __init__(self, script: Script | None, ub: SharedUb) -> None:
        self._script = script
        self._lines: list[bytes | _Special] = []
        self.answer: bytes | None = None  # to the line that is being acted on
        if script:
            script.calls = _Lines(ub, self._lines)

    def spoil(self) -> None:
        if self._script:
            self._script.is_spoilt = True

    def add(self, line: bytes) -> None:
        script = self._script
        if not script or script.is_spoilt:
            return
        answer, copy, shadow = self.answer, script.new_copy, script.new_shadow
        if answer is None and copy is None and shadow is None:
            self._lines.append(line)
            return
        head, _, _, tail = wire.around_address(line) if copy else (b"", 0, 0, b"")
        lines, steps = len(self._lines) + 1, len(script.steps)
        self._lines.append(_Special(line, answer, lines, steps, copy, (head, tail), shadow))
        self.answer = script.new_copy = script.new_shadow = None

    def adding(self, act: Callable[[bytes], bool]) -> Callable[[bytes], bool]:
        """`act`, which also adds each line that it has taken."""

        def act_and_add(line: bytes) -> bool:
            if is_known := act(line):
                self.add(line)
            return is_known

        return act_and_add if self._script and not self._script.is_spoilt else act


class LineMatcher:
    """Compares the lines of a core that starts with those of a script."""

    def __init__(self, child: Child, space: AddressSpace, ub: SharedUb) -> None:
        self._child, self._space, self._ub = child, space, ub
        self._origins: dict[int, tuple[GlobalTensor, int]] = {}
        self.played = 0  # the number of lines whose data has moved

    def match(self, player: Player) -> bool:
        ub, expected = player.script.calls
        if ub is not self._ub:
            return False
        lines = chain(self._child.peek(), [b""])  # they end early if the child fails
        for own, line in zip(expected, lines, strict=False):
            if type(own) is bytes:
                if own != line:
                    return self._give_up()
            elif not self._matches(own, line, player):
                return self._give_up()
            elif own.answer is not None:
                if own.steps:
                    player.play(own.steps)
                    self.played = own.lines
                self._child.send_early(own.answer)
        self._child.drop(len(expected))
        return True

    def _give_up(self) -> bool:
        if self.played:
            self._child.insert(self.played, f"{CAUGHT_UP} 0:0".encode())
        return False

    def _matches(self, own: _Special, line: bytes, player: Player) -> bool:
        if own.copy is None:
            return line == own.text and (own.shadow is None or not np.count_nonzero(own.shadow))
        try:
            head, origin, offset, tail = wire.around_address(line)
        except ValueError:
            return False
        if (head, tail) != own.around_address:
            return False
        if not (found := self._origins.get(origin) or self._space.find(origin)):
            return False
        tensor, start = self._origins[origin] = found
        dtype = own.copy.args[own.copy.side].dtype
        return player.accept(own.copy, View(_GM, tensor, start + offset, dtype))
