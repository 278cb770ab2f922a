"""The lines that a launch has sent before, and what each came to.

A tile loop sends the same few lines over and over, apart from the offsets of its copies in GM, and
every core sends much the same ones. Acting on those without parsing or checking them again is most
of what makes loaded code quick.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.operands import Position
from tilewright.ascend.program.source import Site

_KEPT = 4096
_GLOBAL = b" Global:"  # then the tensor's origin, the offset from it, and the dtype


class CheckedCall(NamedTuple):
    """One instruction that has passed its checks, in terms that hold on every core."""

    row: Instruction
    site: Site
    args: tuple[Any, ...]
    numbers: list[tuple[int, int]]  # of each argument that is one core's own: position, number
    in_gm: int | None = None  # of a copy: the position of the tensor whose offset may change
    route: Position | None = None  # of a queue's call


# Runs a call again. That of a copy is told how many bytes further on in GM it is to reach.
Again: TypeAlias = Callable[..., object]
# A launch's calls by their line, each with its offset in GM. A copy's key leaves that out.
CheckedCalls: TypeAlias = dict[Hashable, tuple[CheckedCall, int]]


class KnownLines:
    """Of one core. `bind` puts that core's buffers and queues into a call, if they suit it."""

    def __init__(self, checked: CheckedCalls, bind: Callable[[CheckedCall], Again | None]) -> None:
        self._checked, self._bind = checked, bind
        self._calls: dict[bytes, Again] = {}
        self._copies: dict[Hashable, tuple[Again, int]] = {}

    def remember(self, line: bytes, again: Again) -> None:
        """For this core alone."""
        _keep(self._calls, line, again)

    def share(self, line: bytes, call: CheckedCall) -> None:
        key, offset = (line, 0) if call.in_gm is None else _without_offset(line)
        _keep(self._checked, key, (call, offset))

    def act(self, line: bytes) -> bool:
        """False if the line is new."""
        if again := self._calls.get(line):
            again()
            return True
        if _GLOBAL in line:
            key, offset = _without_offset(line)
            if copy := self._copies.get(key) or self._adopt_copy(key):
                copy[0](offset - copy[1])
                return True
        if (checked := self._checked.get(line)) and (again := self._bind(checked[0])):
            self.remember(line, again)
            again()
            return True
        return False

    def _adopt_copy(self, key: Hashable) -> tuple[Again, int] | None:
        if (checked := self._checked.get(key)) and (again := self._bind(checked[0])):
            _keep(self._copies, key, (again, checked[1]))
        return self._copies.get(key)


def _keep(table: dict[Any, Any], key: Hashable, value: object) -> None:
    if len(table) == _KEPT:
        table.clear()
    table[key] = value


def _without_offset(line: bytes) -> tuple[Hashable, int]:
    head, _, rest = line.partition(_GLOBAL)
    origin, offset, tail = rest.split(b",", 2)
    return (head, origin, tail), int(offset)
