"""A core's lines, as a script keeps them and as a later core's are compared with them.

Native code runs ahead of the simulator, so a later core's lines can be looked at without acting on
any. The only answers that it may need come before its first data call, and are the script's.
"""

from collections.abc import Callable
from typing import NamedTuple

from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.load import wire
from tilewright.ascend.load.address_space import AddressSpace, SharedUb
from tilewright.ascend.load.child import Child
from tilewright.ascend.sim.scripts import Script


class _Line(NamedTuple):
    text: bytes  # of a copy, what comes before its address in GM
    answer: bytes | None = None
    tail: bytes = b""  # of a copy, what comes after that address
    view: View | None = None  # and where it has reached


class LineRecorder:
    """For the core that writes a script."""

    def __init__(self, script: Script, ub: SharedUb) -> None:
        self._script, self._copies = script, 0
        self._lines: list[_Line] = []
        script.calls = ScriptedLines(ub, self._lines)

    def add(self, line: bytes, answer: bytes | None = None) -> None:
        """After the core has acted on it."""
        script = self._script
        if answer is not None and script.has_data_calls:  # it would say that those are done
            script.is_spoilt = True
        if script.is_spoilt:
            return
        if len(script.copies) == self._copies:
            self._lines.append(_Line(line, answer))
            return
        self._copies += 1
        copy = script.copies[-1]
        head, _, _, tail = wire.around_address(line)
        self._lines.append(_Line(head, None, tail, copy.args[copy.side]))

    def adding(self, act: Callable[[bytes], bool]) -> Callable[[bytes], bool]:
        """`act`, which also adds each line that it has taken."""

        def act_and_add(line: bytes) -> bool:
            if is_known := act(line):
                self.add(line)
            return is_known

        return act_and_add


class ScriptedLines(NamedTuple):
    ub: SharedUb  # the script computes there, so a core that plays it must have been given the same
    lines: list[_Line]

    def match(self, child: Child, space: AddressSpace) -> list[View] | None:
        """If the child's next lines are the same: where each of their copies reaches in GM."""
        views = []
        for (text, answer, tail, view), line in zip(self.lines, child.peek(), strict=False):
            if view is None:
                if line != text:
                    return None
                if answer is not None:
                    child.send_early(answer)
            elif moved := _place_of(line, text, tail, view, space):
                views.append(moved)
            else:
                return None
        return views if child.peeked == len(self.lines) else None


def _place_of(
    line: bytes, head: bytes, tail: bytes, like: View, space: AddressSpace
) -> View | None:
    """Where a copy reaches, if that is all in which its line differs."""
    try:
        own_head, origin, offset, own_tail = wire.around_address(line)
    except ValueError:
        return None
    found = space.find(origin) if own_head == head and own_tail == tail else None
    return View(Space.GM, found[0], found[1] + offset, like.dtype) if found else None
