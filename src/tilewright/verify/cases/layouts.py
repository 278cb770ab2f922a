"""Finding shapes that a formula with views takes. It declares none, so they are searched for.

A `Layout` says how each further input's shape follows from the first's. Random ones are tried on a
small first shape until the formula takes one, and that layout then serves every size.
"""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tilewright.ir.shapes import Shape

# Once a layout is known, attributes that it does not suit are mostly just bad ones.
_TRIES, _FURTHER_TRIES = 2500, 60
_MAX_FAILED_SEARCHES = 2
# Each divides by the small numbers that attributes are given, and no two are easily confused.
_PROBE = (6, 12, 18, 30, 42)
_SMALL = 6  # of the axes that a case does not ask for


class Size(NamedTuple):
    """`times` halves of the first input's size along `axis`; without an axis, `times` itself."""

    axis: int | None
    times: int

    def of(self, first: Shape) -> int:
        return self.times if self.axis is None else first[self.axis] * self.times // 2


class Layout(NamedTuple):
    rank: int
    others: tuple[tuple[Size, ...], ...]

    def shapes(self, first: Shape) -> tuple[Shape, ...]:
        return first, *(tuple(size.of(first) for size in other) for other in self.others)

    def near(self, wanted: Shape) -> Iterator[tuple[Shape, ...]]:
        """At this rank, and then with sizes rounded up, since a view may need them to divide."""
        wanted = wanted[-self.rank :] or (1,)
        for filler in 2, _SMALL:
            first = (*wanted[:-1], *[filler] * (self.rank - len(wanted)), wanted[-1])
            yield self.shapes(first)
            for multiple in 2, _SMALL:
                yield self.shapes(tuple(size + -size % multiple for size in first))


class LayoutFinder:
    def __init__(self, inputs: int) -> None:
        self._inputs, self._random = inputs, random.Random(0)
        self._found: list[Layout] = []
        self._failed_searches = 0

    def layouts(self, takes: Callable[[tuple[Shape, ...]], bool]) -> list[Layout]:
        """Those that the formula takes with some attributes."""
        suited = [each for each in self._found if takes(each.shapes(_PROBE[: each.rank]))]
        if suited or self._failed_searches >= _MAX_FAILED_SEARCHES:
            return suited
        tries = _FURTHER_TRIES if self._found else _TRIES
        for layout in dict.fromkeys(self._guess() for _ in range(tries)):
            if takes(layout.shapes(_PROBE[: layout.rank])):
                self._found.append(layout)
                return [layout]
        self._failed_searches += 1
        return []

    def _guess(self) -> Layout:
        choose, rank = self._random.choice, self._random.choice((2, 2, 3, 3, 4, 4, 5, 1))
        others: list[tuple[Size, ...]] = [tuple(Size(axis, 2) for axis in range(rank))]
        for _ in range(self._inputs - 1):
            axes = sorted(self._random.sample(range(rank), choose([1, *range(1, rank + 1)])))
            sizes = [Size(axis, 2) for axis in axes]
            if choose([False, True]):  # as half a head's features, or the taps of a filter
                sizes[-1] = choose([Size(axes[-1], 1), Size(axes[-1], 1), Size(None, 3)])
            others.append(choose([tuple(sizes), tuple(sizes), others[-1], others[0]]))
        return Layout(rank, tuple(others[1:]))
