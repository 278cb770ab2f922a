"""The lines that a core has sent before, and what each came to.

A tile loop sends the same few lines over and over, apart from the offsets of its copies in GM.
Acting on those without parsing or checking them again is most of what makes loaded code quick.
"""

from collections.abc import Callable, Hashable

_KEPT = 4096
_GLOBAL = b" Global:"  # then the tensor's origin, the offset from it, and the dtype


class KnownLines:
    def __init__(self) -> None:
        self._calls: dict[bytes, Callable[[], object]] = {}
        self._copies: dict[Hashable, tuple[Callable[[int], object], int]] = {}

    def remember(self, line: bytes, again: Callable[[], object]) -> None:
        if len(self._calls) == _KEPT:
            self._calls.clear()
        self._calls[line] = again

    def remember_copy(self, line: bytes, again: Callable[[int], object]) -> None:
        """`again` is told how many bytes further on in GM a later line reaches."""
        if len(self._copies) == _KEPT:
            self._copies.clear()
        key, offset = _without_offset(line)
        self._copies[key] = again, offset

    def act(self, line: bytes) -> bool:
        """False if the line is new."""
        if again := self._calls.get(line):
            again()
            return True
        if _GLOBAL in line:
            key, offset = _without_offset(line)
            if copy := self._copies.get(key):
                copy[0](offset - copy[1])
                return True
        return False


def _without_offset(line: bytes) -> tuple[Hashable, int]:
    head, _, rest = line.partition(_GLOBAL)
    origin, offset, tail = rest.split(b",", 2)
    return (head, origin, tail), int(offset)
