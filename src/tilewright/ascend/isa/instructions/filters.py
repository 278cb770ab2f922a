"""High-level APIs that choose among elements: TopK, DropOut, and Select with a mask of numbers."""

from typing import Any

import numpy as np

from tilewright.ascend.isa.instructions.base import Overlap, Rows
from tilewright.ascend.isa.instructions.routines import Operands, padded, require, routine
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array

_RUN, _LONGEST_ROW = 32, 4096  # a row of TopK is whole runs, and in small mode only one


def _choose(mask: Array, if_set: Any, if_clear: Any) -> Array:
    return np.where(np.isnan(mask), np.nan, np.where(mask != 0, if_set, if_clear))


@routine("TopK", overlap=Overlap.NEVER)
def top_k(
    ub: Operands,
    values: View,
    indices: View,
    src: View,
    labels: View | float,
    finished: View | float,
    k: int,
    rows: int,
    pitch: int,
    columns: int,
    is_largest: int,
    is_small: int,
) -> None:
    """Equal scores keep their order, and NaN comes first. Only small mode packs its rows."""
    require(1 <= k <= columns, f"k is {k}", f"pass 1 to n, which is {columns}")
    longest = _RUN if is_small else _LONGEST_ROW
    fix = f"pass a multiple of {_RUN}, and at most {longest}"
    require(pitch % _RUN == 0 and pitch <= longest, f"inner is {pitch}", fix)
    where = ub.matrix(src, rows, columns, pitch)
    x = ub.read(src, where)
    order = np.lexsort((-x if is_largest else x, ~np.isnan(x)))[:, :k]
    found: Any = order
    if isinstance(labels, View):
        given = np.broadcast_to(ub.read(labels, where if is_small else columns), x.shape)
        found = np.take_along_axis(given, order, 1)
    found = _choose(ub.read(finished, Rows(rows, 1, 1)), columns, found)
    unknown = np.where(np.isnan(x).any(1, keepdims=True), np.nan, 0) if ub.is_probe else -0.0
    for view, result in (values, np.take_along_axis(x, order, 1)), (indices, found):
        ub.write(view, Rows(rows, k, k if is_small else padded(k, view.dtype)), result + unknown)


@routine("SelectWithBytesMask")
def select_by_numbers(
    ub: Operands,
    dst: View,
    if_clear: View | float,
    if_set: View | float,
    mask: View,
    rows: int,
    columns: int,
    mask_pitch: int,
) -> None:
    where = ub.matrix(dst, rows, columns, columns)
    chosen = ub.read(mask, ub.matrix(mask, rows, columns, mask_pitch))
    ub.write(dst, where, _choose(chosen, ub.read(if_set, where), ub.read(if_clear, where)))


@routine("DropOut")
def drop_out(
    ub: Operands,
    dst: View,
    src: View,
    mask: View,
    kept_share: float,
    rows: int,
    columns: int,
    mask_pitch: int,
    has_bits: int,
) -> None:
    require(0 < kept_share <= 1, f"keepProb is {kept_share}", "pass a number above 0, up to 1")
    where, used = Rows(rows, columns, columns), -(-columns // 8) if has_bits else columns
    require(used <= mask_pitch, f"maskLastAxis is {mask_pitch}", f"pass at least {used}")
    chosen = ub.read(mask, Rows(rows, used, mask_pitch))
    if has_bits:
        chosen = (chosen.repeat(8, 1) // np.tile(1 << np.arange(8), used) % 2)[:, :columns]
    ub.write(dst, where, _choose(chosen, ub.read(src, where) / np.float64(kept_share), 0))
