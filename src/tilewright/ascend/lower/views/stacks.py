"""A stack along the last axis as one result, which selects among its parts by position.

The vector unit cannot scatter, so parts that lie between each other's elements would be stored one
element at a time. Two parts of 2 or 4 bytes need no selecting: see `pairs`.
"""

from collections.abc import Mapping

from tilewright.ascend.lower.views.tile_search import LONGEST_INNER
from tilewright.ir import dtypes, sizes
from tilewright.ir.dtypes import int32
from tilewright.ir.nodes import REDUCTIONS, Node, Op, constant, intern, walk
from tilewright.ir.simplify import convert, make
from tilewright.schedule.windows import Window


def merge_stacks(roots: Mapping[int, Node], windows: list[Window]) -> dict[int, Node]:
    """`roots` are by the number of the window that each goes to. New windows are appended."""
    numbers, merged = {windows[number]: number for number in roots}, dict(roots)
    for first in numbers:
        count = _part_count(first)
        parts = [numbers.get(first._replace(offset=first.offset + at), -1) for at in range(count)]
        if not parts or not all(part in merged for part in parts):
            continue
        if any(map(_reduces, walk([roots[part] for part in parts]))):
            continue
        windows.append(Window.dense(None, int32, (count,)))
        positions = intern(Op.INPUT, value=len(windows) - 1, dtype=int32)
        wide = dtypes.float32 if first.dtype in (*dtypes.HALVES, dtypes.bool_) else first.dtype
        chosen, *others = (convert(merged.pop(part), wide) for part in parts)
        for at, other in enumerate(others, 1):
            chosen = make(Op.WHERE, make(Op.EQ, positions, constant(at, int32)), other, chosen)
        shape, strides = (*first.shape[:-1], count), (*first.strides[:-1], 1)
        windows.append(first._replace(shape=shape, strides=strides))
        merged[len(windows) - 1] = convert(chosen, first.dtype)
    return merged


def _part_count(window: Window) -> int:
    """How many such windows would fill each other's gaps, or 0 if that is not worth it."""
    if len(window.shape) < 2 or window.shape[-1] != 1 or not sizes.is_known(window.strides[-2]):
        return 0
    count: int = window.strides[-2]
    is_pair = count == 2 and window.dtype.itemsize in (2, 4)
    if window.dtype.kind == "u" and window.dtype not in dtypes.COMPUTED_INTEGERS:
        return 0
    return count if 1 < count <= LONGEST_INNER and not is_pair else 0


def _reduces(node: Node) -> bool:
    """A gradient's FIT counts, since it may become a sum."""
    return node.op in REDUCTIONS or (node.op is Op.FIT and node.value is None)
