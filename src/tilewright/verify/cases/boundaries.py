"""The lengths at which a kernel's own tiling changes, found by bisection."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

# Of a length: how many cores it takes, or how many transfers the busiest makes. None if refused.
Measure: TypeAlias = Callable[[int], int | None]

_SHORTEST = 64  # some kernels take whole blocks only, and shorter lengths are tried anyway
_ALIGNED = 64  # elements; tilings change just after a multiple of this, or of its half


def find_boundaries(
    cores: Measure, transfers: Measure, longest: int, wanted: int, tiles: int
) -> dict[int, str]:
    """The first length of each new kind of tiling, up to `tiles` more tiles on a full chip.

    Counting transfers is slow, so it stops at the longest length that is `wanted` as a case.
    """
    cores, transfers = cache(cores), cache(transfers)
    few, most = cores(_SHORTEST), cores(longest)
    if few is None:
        return {}

    def next_tile(length: int | None) -> int | None:
        if length is None or length >= wanted:
            return None
        return _first_above(transfers, transfers(length), length, wanted)

    found = {next_tile(_SHORTEST): "a second tile"}
    length: int | None = _SHORTEST
    if most is not None and most > few:
        length = _first_above(cores, most - 1, _SHORTEST, longest)
        found[length] = "all cores"
        found[_first_above(cores, few, _SHORTEST, longest)] = "more cores"
    for _ in range(tiles):
        length = next_tile(length)
        found.setdefault(length, "a further tile")
    return dict(sorted((length, what) for length, what in found.items() if length))


def _first_above(measure: Measure, level: int | None, start: int, longest: int) -> int | None:
    """The first length whose measure is above `level`, or is refused: by doubling, then halving."""

    def is_past(length: int) -> bool:
        found = measure(length)
        return found is None or level is None or found > level

    low, high = start, min(longest, 1 << start.bit_length())
    while not is_past(high):
        if high >= longest:
            return None
        low, high = high, min(longest, 2 * high)
    guessed = False
    while high - low > 1:
        middle = (low + high) // 2
        if high - low > _ALIGNED:
            middle -= middle % (_ALIGNED // 2)
        elif not guessed:  # tilings deal in aligned lengths, so this is usually it
            middle, guessed = low + 1, True
        low, high = (low, middle) if is_past(middle) else (middle, high)
    return high
