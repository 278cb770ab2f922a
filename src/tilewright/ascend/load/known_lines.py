"""The lines that a launch has sent before, and what each came to.

A tile loop sends the same few lines over and over, apart from the offsets of its copies in GM and
the scalars of its vector calls, and every core sends much the same ones. Acting on those without
parsing or checking them again is most of what makes loaded code quick.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

from tilewright.ascend.isa.instructions import Instruction
from tilewright.ascend.isa.operands import Position
from tilewright.ascend.load import wire
from tilewright.ascend.program.source import Site

_KEPT = 4096  # entries of a table; one that outgrows them starts afresh


class CheckedCall(NamedTuple):
    """One instruction that has passed its checks, in terms that hold on every core."""

    row: Instruction
    site: Site
    args: tuple[Any, ...]
    numbers: list[tuple[int, int]]  # of each argument that is one core's own: position, number
    in_gm: int | None = None  # of a copy: the position of the tensor whose offset may change
    route: Position | None = None  # of a queue's call
    has_scalar: bool = False  # whether its last argument but one is a scalar, which may change


# Runs a call again. That of a copy is told how many bytes further on in GM it is to reach.
# That of a call with a scalar is given the scalar, and gives the call to run.
Again: TypeAlias = Callable[..., Any]
# A launch's calls by their line, less what may change, each with its offset in GM or its scalar's
# dtype, as a number.
CheckedCalls: TypeAlias = dict[Hashable, tuple[CheckedCall, int]]


class KnownLines:
    """Of one core. `bind` puts that core's buffers and queues into a call, if they suit it."""

    def __init__(self, checked: CheckedCalls, bind: Callable[[CheckedCall], Again | None]) -> None:
        self._checked, self._bind = checked, bind
        self._calls: dict[bytes, Again] = {}
        self._varying: dict[Hashable, tuple[Again, int]] = {}

    def remember(self, line: bytes, again: Again) -> None:
        """For this core alone."""
        _keep(self._calls, line, again)

    def share(self, line: bytes, call: CheckedCall) -> None:
        if call.has_scalar:
            key, _ = _without_scalar(line)
            _, (number, _) = wire.split(line.split()[-2])
        else:
            key, number = (line, 0) if call.in_gm is None else _without_offset(line)
        _keep(self._checked, key, (call, number))

    def act(self, line: bytes) -> bool:
        """False if the line is new."""
        if again := self._calls.get(line):
            again()
            return True
        if line.startswith(b"Footprint"):  # no call, and often long
            return False
        if wire.GLOBAL in line:
            key, offset = _without_offset(line)
            if copy := self._varying.get(key) or self._adopt(key):
                copy[0](offset - copy[1])
                return True
        if checked := self._checked.get(line):
            again = self._bind(checked[0])
        else:
            key, bits = _without_scalar(line)
            if call := self._varying.get(key) or self._adopt(key):
                again = call[0](wire.number(call[1], int(bits)))
        if again:
            _keep(self._calls, line, again)
            again()
        return bool(again)

    def _adopt(self, key: Hashable) -> tuple[Again, int] | None:
        if (checked := self._checked.get(key)) and (again := self._bind(checked[0])):
            _keep(self._varying, key, (again, checked[1]))
        return self._varying.get(key)


def _keep(table: dict[Any, Any], key: Hashable, value: object) -> None:
    if len(table) == _KEPT:
        table.clear()
    table[key] = value


def _without_offset(line: bytes) -> tuple[Hashable, int]:
    head, origin, offset, tail = wire.around_address(line)
    return (head, origin, tail), offset


def _without_scalar(line: bytes) -> tuple[Hashable, bytes]:
    """A scalar's token ends in its dtype, a comma and its bits."""
    rest, _, last = line.rpartition(b" ")
    head, _, bits = rest.rpartition(b",")
    return (head, last), bits
