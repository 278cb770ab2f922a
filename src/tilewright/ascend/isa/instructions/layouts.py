"""High-level APIs that change a tensor's layout: padding, transposes and the cube's formats.

In the NZ format a matrix is cut into strips of 16 columns, which lie one after another.
"""

from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK
from tilewright.ascend.isa.instructions.base import WORDS, Overlap, Rows, int8, uint8
from tilewright.ascend.isa.instructions.routines import Operands, as_bits, padded, require, routine
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array

_STRIP = 16  # the side of a fractal in the blocked formats


def _strips(count: int) -> int:
    return -(-count // _STRIP)


def _padded_to_strips(x: Array, *axes: int) -> Array:
    extra = [-size % _STRIP * (axis in axes) for axis, size in enumerate(x.shape)]
    return np.pad(x, [(0, more) for more in extra])


def _nz_places(batches: int, rows: int, columns: int) -> Array:
    """Where each element of a batch of matrices lies in NZ."""
    shape = batches, _strips(columns), _strips(rows) * _STRIP, _STRIP
    places = np.arange(np.prod(shape)).reshape(shape).swapaxes(1, 2)
    return places.reshape(batches, shape[2], -1)[:, :rows, :columns].copy()


@routine("Pad", WORDS, Overlap.ANY)
def pad(
    ub: Operands,
    dst: View,
    src: View,
    rows: int,
    pitch: int,
    columns: int,
    left: int,
    right: int,
    value: float,
) -> None:
    width = padded(pitch, dst.dtype)
    problem = f"a row of {columns} elements is padded with {left} and {right}"
    require(left + columns + right <= width, problem, f"pad it to at most {width}")
    filler = np.array(value).astype(dst.dtype).view(as_bits(dst).dtype)
    x = ub.read(as_bits(src), Rows(rows, columns, pitch))
    x = np.pad(x, [(0, 0), (left, right)], constant_values=filler)
    ub.write(as_bits(dst), Rows(rows, x.shape[1], width), x)


@routine("UnPad", WORDS, Overlap.ANY)
def unpad(ub: Operands, dst: View, src: View, rows: int, columns: int, right: int) -> None:
    limit = min(BLOCK // dst.dtype.itemsize, columns)
    require(right < limit, f"rightPad is {right}", f"pass less than {limit}")
    x = ub.read(as_bits(src), ub.matrix(src, rows, columns - right, columns))
    ub.write(as_bits(dst), x.size, x.ravel())


@routine("TransposeBatches", (*WORDS, int8, uint8), Overlap.NEVER)
def transpose_batches(
    ub: Operands, dst: View, src: View, batches: int, rows: int, columns: int
) -> None:
    x = ub.read(as_bits(src), batches * rows * columns).reshape(batches, rows, columns)
    ub.write(as_bits(dst), x.size, x.swapaxes(1, 2).ravel())


@routine("TransposeHeads", WORDS, Overlap.NEVER)
def transpose_heads(
    ub: Operands, dst: View, src: View, case: int, batches: int, heads: int, rows: int, columns: int
) -> None:
    """Moves the axis of attention heads, from a source in NZ. Cases are numbered as documented."""
    require(1 <= case <= 6, f"the TransposeType is {case}", "use one that the chip supports")
    if case in (3, 4):  # the heads lie side by side
        source = _nz_places(batches, rows, heads * columns).reshape(batches, rows, heads, columns)
    else:
        source = _nz_places(batches * heads, rows, columns).reshape(batches, heads, rows, columns)
        source = source.swapaxes(1, 2)
    x = ub.read(as_bits(src), source)
    if case in (1, 2):
        x = x.reshape(-1, heads, columns)
    elif case in (3, 4):
        x = x.swapaxes(1, 2).reshape(-1, rows, columns)
    else:
        x = x.reshape(batches, rows, -1)
    target: Any = _nz_places(*x.shape)
    if case in (1, 4, 5):  # to rows, each of whole strips
        starts = np.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], 1)
        target = starts * _strips(x.shape[2]) * _STRIP + np.arange(x.shape[2])
    ub.write(as_bits(dst), target, x)


@routine("TransData", tuple(dtype for dtype in WORDS if dtype.itemsize == 2), Overlap.NEVER)
def trans_data(
    ub: Operands,
    dst: View,
    src: View,
    is_fractal: int,
    to_plain: int,
    batches: int,
    rows: int,
    depth: int,
    columns: int,
) -> None:
    """Between NCDHW, with `rows` channels and planes of `columns`, and NDC1HWC0 or FRACTAL_Z_3D."""
    starts = np.arange(batches * rows * depth).reshape(batches, rows, depth, 1)
    plain = starts * padded(columns, dst.dtype) + np.arange(columns)
    # Each place of the blocked format names its place in the plain one, counted from 1.
    blocked = _padded_to_strips(plain + 1, *((0, 1) if is_fractal else (1,)))
    blocked = blocked.reshape(len(blocked), -1, _STRIP, depth, columns)
    blocked = blocked.transpose((3, 1, 4, 0, 2) if is_fractal else (0, 3, 1, 4, 2)).ravel()
    used = np.flatnonzero(blocked)
    if to_plain:
        ub.write(as_bits(dst), blocked[used] - 1, ub.read(as_bits(src), used))
    else:
        result = np.zeros(blocked.size)
        result[used] = ub.read(as_bits(src), blocked[used] - 1)
        ub.write(as_bits(dst), result.size, result)
