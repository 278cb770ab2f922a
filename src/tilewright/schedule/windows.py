"""Windows: the part of a tensor's memory that a view shows, as an offset and a stride per axis.

Every view of a window is a window again, except a reshape that would merge axes which are not
evenly spaced. Sizes, strides and offsets may be symbolic; see `ir.sizes`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tilewright.ir import sizes
from tilewright.ir.dtypes import DType
from tilewright.ir.movement_shapes import Shape, with_size
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing


class Indexed(NamedTuple):
    """The axis along which a TAKE reads. The window itself stays at its first element."""

    extent: Size
    stride: Size


class Window(NamedTuple):
    """Without a `tensor` it has no memory: each element is its own offset, converted to `dtype`.

    That is how `arange` and its views cost nothing.
    """

    tensor: int | None
    dtype: DType
    shape: Shape
    strides: Shape
    offset: Size = 0
    indexed: Indexed | None = None

    @staticmethod
    def dense(tensor: int | None, dtype: DType, shape: Shape, unit: int = 1) -> Window:
        """`unit` is the stride of neighbouring elements."""
        return Window(tensor, dtype, shape, _dense_strides(shape, unit))

    def narrowed(self, axis: int, start: Size, length: Size, step: Size = 1) -> Window:
        return self._replace(
            shape=with_size(self.shape, axis, length),
            strides=with_size(self.strides, axis, self.strides[axis] * step),
            offset=self.offset + start * self.strides[axis],
        )

    def flipped(self, axis: int) -> Window:
        return self.narrowed(axis, self.shape[axis] - 1, self.shape[axis], -1)

    def permuted(self, order: Sequence[int]) -> Window:
        return self._replace(
            shape=tuple(self.shape[axis] for axis in order),
            strides=tuple(self.strides[axis] for axis in order),
        )

    def unfolded(self, axis: int, count: Size, size: Size, step: Size) -> Window:
        starts = self.narrowed(axis, 0, count, step)
        return starts._replace(
            shape=(*starts.shape, size), strides=(*starts.strides, self.strides[axis])
        )

    def expanded(self, shape: Shape, sizing: Sizing) -> Window:
        """Broadcast to `shape`. If only a call tells whether a size is 1, it picks the stride."""
        strides = [0] * (len(shape) - len(self.shape))
        for own, size, stride in zip(self.shape, shape[len(strides) :], self.strides, strict=True):
            if own != 1 and sizing.equal(own, size):
                strides.append(stride)
            else:
                strides.append(sizes.select(sizes.equal(own, 1), 0, stride))
        return self._replace(shape=shape, strides=tuple(strides))

    def shrunk(self) -> Window:
        """With length 1 wherever it repeats one element. It broadcasts to what it was."""
        if 0 in self.shape:  # there may be no element to repeat
            return self
        repeats = [n == 1 or step == 0 for n, step in zip(self.shape, self.strides, strict=True)]
        return self._replace(
            shape=tuple(1 if same else n for same, n in zip(repeats, self.shape, strict=True)),
            strides=tuple(0 if same else s for same, s in zip(repeats, self.strides, strict=True)),
        )

    def reshaped(self, shape: Shape, sizing: Sizing) -> Window | None:
        """None if no strides give that shape. Both shapes have equally many elements.

        The old axes are merged into runs of evenly spaced elements. Each run must then be covered
        exactly by neighbouring new axes, which get dense strides within it.
        """
        if 0 in shape or 0 in self.shape:
            return self._replace(shape=shape, strides=_dense_strides(shape, 1))
        have = [_Run(n, step) for n, step in zip(self.shape, self.strides, strict=True) if n != 1]
        wanted = [axis for axis, size in enumerate(shape) if size != 1]
        strides: list[Size] = [0] * len(shape)

        def give(run: _Run, axes: Sequence[int]) -> None:
            found = _dense_strides(tuple(shape[axis] for axis in axes), run.stride)
            for axis, stride in zip(axes, found, strict=True):
                strides[axis] = stride

        # Axes that stay as they are need no merging, which symbolic strides might not allow.
        for end in 0, -1:
            while have and wanted and have[end].size == shape[wanted[end]]:
                give(have.pop(end), [wanted.pop(end)])
        runs = _merged(have, sizing)
        for end in -1, 0:
            while len(runs) > 1 and (axes := _covering(runs[end].size, shape, wanted, end, sizing)):
                give(runs.pop(end), axes)
                wanted = [axis for axis in wanted if axis not in axes]
        if len(runs) > 1:
            return None
        if runs:  # it must have the elements that are left, even if that cannot be proved
            give(runs[0], wanted)
        return self._replace(shape=shape, strides=tuple(strides))


class _Run(NamedTuple):
    """Evenly spaced elements."""

    size: Size
    stride: Size


def _dense_strides(shape: Shape, unit: Size) -> Shape:
    spans = [max(size, 1) if sizes.is_known(size) else size for size in shape]
    return tuple(unit * sizes.product(spans[axis + 1 :]) for axis in range(len(shape)))


def _merged(axes: Sequence[_Run], sizing: Sizing) -> list[_Run]:
    runs: list[_Run] = []
    for inner in axes:
        if runs and sizing.equal(runs[-1].stride, inner.size * inner.stride):
            runs[-1] = _Run(runs[-1].size * inner.size, inner.stride)
        else:
            runs.append(inner)
    return runs


def _covering(size: Size, shape: Shape, axes: list[int], end: int, sizing: Sizing) -> list[int]:
    """The axes at one end that together have `size` elements, or none."""
    for count in range(1, len(axes) + 1):
        taken = axes[:count] if end == 0 else axes[-count:]
        if sizing.equal(sizes.product([shape[axis] for axis in taken]), size):
            return taken
    return []
