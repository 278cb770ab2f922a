"""Host code that merges a stage's axes into extents, each kept or reduced, and finds their strides.

Neighbouring axes merge if both are reduced or both kept, and each tensor has both or neither.
Extents are numbered from the innermost.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower.constants import COLUMNS, MAX_RANK, ROWS
from tilewright.ascend.lower.core import Slot
from tilewright.ascend.program.constants import constant
from tilewright.ascend.program.shared import Flag, Flags, Int, Ints, SharedFunction

MIN_EFFICIENT_TILE = constant("MIN_EFFICIENT_TILE", 2048, "tuned: a smaller one is mostly overhead")


def strides_of(tiling: Any, slot: Slot) -> k.Array:
    found: k.Array = getattr(tiling, f"{slot.name}Strides")
    return found


def merge_axes(
    tiling: Any,
    space: k.Array,
    reduced: k.Array,
    tensors: Mapping[Slot, k.Array],
    whole: Collection[Slot] = (),
) -> None:
    """The `whole` tensors are known to have every axis of the space."""
    breaks, first_axes = k.array("breaks", MAX_RANK, False), k.array("firstAxes", MAX_RANK, 0)
    for slot, sizes in tensors.items():
        if slot not in whole:
            MarkBreaks(space, sizes, breaks)
    found = tiling.extents, tiling.isReduced, first_axes
    tiling.extentNum = MergeAxes(space, reduced, breaks, *found)
    for slot, sizes in tensors.items():
        FindStrides(sizes, first_axes, tiling.extentNum, strides_of(tiling, slot))


def count_elements(tiling: Any) -> tuple[k.Scalar, k.Scalar]:
    """The products of the kept extents and of the reduced ones."""
    extents = tiling.extents, tiling.isReduced, tiling.extentNum
    kept = CountElements.named("keptNum", *extents, False)
    return kept, CountElements.named("reducedNum", *extents, True)


def _inner_axes_first() -> Iterator[k.Scalar]:
    for inner in k.range(MAX_RANK, name="inner"):
        yield k.let("axis", MAX_RANK - 1 - inner)


@SharedFunction
def MarkBreaks(space: Ints, sizes: Ints, breaks: Flags) -> None:
    """Marks each axis of the space where a tensor starts or stops being broadcast."""
    lacked = k.var("lacked", False)
    for axis in _inner_axes_first():
        with k.when(space[axis] != 1):
            breaks[axis] = breaks[axis] | ((sizes[axis] == 1) != lacked)
            lacked.set(sizes[axis] == 1)


@SharedFunction
def MergeAxes(
    space: Ints, reduced: Flags, breaks: Flags, extents: Ints, isReduced: Flags, firstAxes: Ints
) -> k.Scalar:
    """Merges neighbouring axes that are both reduced or both kept into extents, innermost first.
    Shapes have MAX_RANK sizes, with ones in front. Gives the number of extents."""
    count = k.var("count", 0)
    for axis in _inner_axes_first():
        with k.when(space[axis] != 1):
            with k.when((count == 0) | breaks[axis] | (isReduced[count - 1] != reduced[axis])):
                firstAxes[count] = axis
                count.set(count + 1)
            isReduced[count - 1] = reduced[axis]
            extents[count - 1] = extents[count - 1] * space[axis]
    k.comment("If the first two make a poor tile, take its rows from the longest other extent.")
    longest = k.var("longest", ROWS)
    for extent in k.range(ROWS + 1, count, name="extent"):
        longest.set(k.choose(extents[extent] > extents[longest], extent, longest))
    with k.when((longest != ROWS) & (extents[COLUMNS] * extents[ROWS] < MIN_EFFICIENT_TILE)):
        for name, table in ("size", extents), ("axis", firstAxes):
            held = k.let(name, table[ROWS])
            table[ROWS] = table[longest]
            table[longest] = held
        isReduced[ROWS] = reduced[firstAxes[ROWS]]
        isReduced[longest] = reduced[firstAxes[longest]]
    return count


@SharedFunction
def FindStrides(sizes: Ints, firstAxes: Ints, extentNum: Int, strides: Ints) -> None:
    """A tensor's stride along each extent. It is 0 where the tensor is broadcast."""
    for extent in k.range(extentNum, name="extent"):
        strides[extent] = k.choose(sizes[firstAxes[extent]] == 1, 0, 1)
        for axis in k.range(firstAxes[extent] + 1, MAX_RANK, name="axis"):
            strides[extent] = strides[extent] * k.max(sizes[axis], 1)


@SharedFunction
def CountElements(extents: Ints, isReduced: Flags, extentNum: Int, reduced: Flag) -> k.Scalar:
    """The product of the reduced extents, or of the kept ones."""
    product = k.var("product", 1)
    for extent in k.range(extentNum, name="extent"):
        product.set(product * k.choose(isReduced[extent] == reduced, extents[extent], 1))
    return product
