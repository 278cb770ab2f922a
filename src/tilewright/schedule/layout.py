"""From shapes and strides to the fewest loops, in the order that memory prefers.

Axes are sorted by stride. Two neighbours then merge into one loop if, in every operand, the outer
one's stride is the inner one's whole length.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tilewright.ir.dtypes import Array, DType
from tilewright.ir.shapes import Shape

Strides = tuple[int, ...]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple


class View(NamedTuple):
    """An array's layout, without its address. Strides are in bytes."""

    dtype: DType
    shape: Shape
    strides: Strides
    aligned: bool = True

    @staticmethod
    def of(array: Array) -> "View":
        return View(array.dtype, array.shape, array.strides, array.flags.aligned)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def steps(self) -> tuple[tuple[int, int], ...]:
        """(extent, stride) of the axes that are longer than 1."""
        return tuple(pair for pair in zip(self.shape, self.strides, strict=True) if pair[0] > 1)

    @property
    def bounds(self) -> tuple[int, int]:
        """The first byte and the one past the last, relative to the array's address."""
        if not self.size:
            return 0, 0
        reaches = [(extent - 1) * stride for extent, stride in self.steps]
        low = sum(reach for reach in reaches if reach < 0)
        return low, sum(reaches) - low + self.dtype.itemsize

    def broadcast_strides(self, shape: Shape) -> Strides:
        own = (stride if n > 1 else 0 for n, stride in zip(self.shape, self.strides, strict=True))
        return (0,) * (len(shape) - len(self.shape)) + tuple(own)

    def group_strides(self, shape: Shape, axes: Sequence[int]) -> Strides:
        """Strides over `shape` for a result that is reduced over `axes`, and so 0 along those.

        Only axes longer than 1 are matched up, so it does not matter whether it has kept the rest.
        """
        own = (stride for _, stride in self.steps)
        return tuple(0 if n <= 1 or axis in axes else next(own) for axis, n in enumerate(shape))


class Loop(NamedTuple):
    extent: int
    strides: Strides  # one per operand


def axis_order(shape: Shape, candidates: Iterable[Strides]) -> list[int]:
    """The axes longer than 1, innermost first, as in the first operand that spans them all."""
    axes = [axis for axis in reversed(range(len(shape))) if shape[axis] > 1]
    for strides in candidates:
        if all(strides[axis] for axis in axes):
            return sorted(axes, key=lambda axis: abs(strides[axis]))
    return axes


def dense(dtype: DType, shape: Shape, order: Sequence[int] = ()) -> View:
    """A new array's layout. The axes in `order` nest so, innermost first; others stay as in C."""
    chosen = iter(order)
    nesting = [next(chosen) if axis in order else axis for axis in reversed(range(len(shape)))]
    strides, stride = [0] * len(shape), dtype.itemsize
    for axis in nesting:
        strides[axis], stride = stride, stride * max(shape[axis], 1)
    return View(dtype, shape, tuple(strides))


def merge(shape: Shape, axes: Iterable[int], operands: Sequence[Strides]) -> list[Loop]:
    """Loops over `axes`, innermost first, joined wherever every operand allows. At least one."""
    loops: list[Loop] = []
    for axis in axes:
        strides = tuple(operand[axis] for operand in operands)
        if loops and strides == tuple(loops[-1].extent * s for s in loops[-1].strides):
            loops[-1] = Loop(loops[-1].extent * shape[axis], loops[-1].strides)
        else:
            loops.append(Loop(shape[axis], strides))
    return loops or [Loop(1, (0,) * len(operands))]
