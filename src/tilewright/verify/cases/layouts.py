"""Finding shapes that a formula with views takes.

If it has examples, they are `resized`. Otherwise shapes are searched for. A `Layout` says how each
further input's shape follows from the first's. The usual ones are tried on one first shape until
the formula takes one, and that layout then serves every size.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, islice, product
from typing import NamedTuple

from tilewright.ir.shapes import Shape

_TRIES = 400  # layouts of each rank; every one costs a trace
_FURTHER_TRIES = 20  # once a layout is known, attributes that it does not suit are mostly bad ones
_RANKS = 2, 3, 4, 5, 1  # a vector beside a vector is too easily read as an outer product
_MAX_FAILED_SEARCHES = 2  # after which only the layouts that are known are tried
# Each divides by the small numbers that attributes are given, and no two are easily confused.
_PROBE = (48, 72, 60, 36, 84)
_SMALL = 6  # of the axes that a case does not ask for
_SMALL_CASE = 1 << 12  # elements: up to here a resized example gets exactly the length asked for


def resized(
    example: tuple[Shape, ...], wanted: Shape, max_elements: int | None
) -> Iterator[tuple[Shape, ...]]:
    """With one size made as long as the longest of `wanted`, wherever it stands; then unchanged.

    Sizes are tried from the end at which `wanted` is long. An example has further axes, so a
    length is cut down to give about as many elements as `wanted` has.
    """
    first, longest = example[0], 0 if 0 in wanted else max(wanted, default=1)
    elements = max(math.prod(wanted), min(_SMALL_CASE, max_elements or _SMALL_CASE))
    for size in dict.fromkeys(first[::-1] if wanted[-1:] == (longest,) else first):
        others = math.prod(first) // size
        length = min(longest, max(elements // others, 1))
        if first.count(size) == 1:  # else the elements would grow with its square
            yield tuple(tuple(length if n == size else n for n in shape) for shape in example)
    yield example


class Size(NamedTuple):
    """`times` halves of the first input's size along `axis`."""

    axis: int
    times: int

    def of(self, first: Shape) -> int:
        return first[self.axis] * self.times // 2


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


def _relatives(rank: int) -> list[tuple[Size, ...]]:
    """The shapes that an input usually has beside a first one of this rank, the likeliest first."""
    whole = tuple(Size(axis, 2) for axis in range(rank))
    half = Size(rank - 1, 1)  # as the angles of a head's features
    found = [whole, *((size,) for size in reversed(whole)), (half,), whole[:-1], whole[1:]]
    found += [whole[:1] + whole[2:], *((size, half) for size in whole[:-1])]
    return list(dict.fromkeys(filter(None, found)))


class LayoutFinder:
    """Remembers the layouts that it has found, since a search takes many traces."""

    def __init__(self, inputs: int) -> None:
        self._others = inputs - 1
        self._found: list[Layout] = []
        self._failed_searches = 0

    def layouts(self, takes: Callable[[tuple[Shape, ...]], bool]) -> list[Layout]:
        """Those that the formula takes with some attributes."""
        suited = [each for each in self._found if takes(each.shapes(_PROBE[: each.rank]))]
        if suited or self._failed_searches >= _MAX_FAILED_SEARCHES:
            return suited
        for layout in self._candidates(_FURTHER_TRIES if self._found else _TRIES):
            if takes(layout.shapes(_PROBE[: layout.rank])):
                self._found.append(layout)
                return [layout]
        self._failed_searches += 1
        return []

    def _candidates(self, tries: int) -> Iterator[Layout]:
        """Inputs that share one relative come first, as a weight and its bias do."""
        for rank in _RANKS:
            relatives, count = _relatives(rank), self._others
            splits = (
                (relatives[0],) * alike + (relative,) * (count - alike)
                for alike in range(count + 1)
                for relative in relatives
            )
            every = chain(splits, product(relatives, repeat=count))
            yield from (Layout(rank, each) for each in dict.fromkeys(islice(every, tries)))
