"""A stage as loops over its operands.

The kept axes and the reduced ones are each put in memory order and merged (`layout`). A new result
takes the order of the operands, so that a transposed input gives a transposed result.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from tilewright.errors import ShapeError
from tilewright.ir.nodes import Node, Op, intern, walk
from tilewright.ir.simplify import substitute
from tilewright.schedule import layout
from tilewright.schedule.layout import Loop, View
from tilewright.schedule.stages import KnownStage

_MAX_SIZE_BITS = 56  # so that every count of bytes fits a word


class Nest(NamedTuple):
    roots: tuple[Node, ...]  # an input's value is its place among the operands
    operands: tuple[int, ...]  # the tensors read, then those written
    kept: list[Loop]  # innermost first
    reduced: list[Loop]  # none if the stage is elementwise
    by_rows: bool  # whether the innermost loop in memory is a reduced one


@lru_cache(maxsize=256)
def number_inputs(roots: tuple[Node, ...]) -> tuple[tuple[Node, ...], tuple[int, ...]]:
    """The roots with their inputs numbered from 0, and which tensors those are."""
    used = sorted((n for n in walk(roots) if n.op is Op.INPUT), key=lambda node: node.value)
    renamed = {
        node: intern(Op.INPUT, value=index, dtype=node.dtype) for index, node in enumerate(used)
    }
    return substitute(roots, renamed), tuple(node.value for node in used)


def nest(stage: KnownStage, tensors: dict[int, View]) -> Nest | None:
    """None if there is nothing to write. Adds the layouts of new tensors to `tensors`."""
    shape, axes = stage.shape, stage.axes or ()
    if math.prod(shape) > 1 << _MAX_SIZE_BITS:
        raise ShapeError(
            f"the tensors broadcast to shape {shape}, above the limit of 2**{_MAX_SIZE_BITS} "
            "elements; check their shapes, or work on parts"
        )
    roots, reads = number_inputs(tuple(write.root for write in stage.writes))
    strides = [tensors[tensor].broadcast_strides(shape) for tensor in reads]
    # Gathering is cheaper than scattering, so an elementwise loop follows a given result.
    given = [w.tensor for w in stage.writes if w.tensor in tensors and stage.axes is None]
    order = layout.axis_order(shape, [tensors[tensor].strides for tensor in given] + strides)
    for write in stage.writes:
        is_full = write.shape == shape and not write.per_group
        assert write.root.dtype is not None
        new = layout.dense(write.root.dtype, write.shape, order if is_full else ())
        tensors.setdefault(write.tensor, new)
    if not any(math.prod(write.shape) for write in stage.writes):
        return None
    for write in stage.writes:
        view = tensors[write.tensor]
        skipped = axes if write.per_group else ()
        strides.append(view.group_strides(shape, skipped))

    kept = layout.merge(shape, (axis for axis in order if axis not in axes), strides)
    reduced = layout.merge(shape, (axis for axis in order if axis in axes), strides)
    if 0 in shape:
        reduced = [reduced[0]._replace(extent=0)]
    by_rows = bool(order) and order[0] in axes and 0 not in shape
    operands = reads + tuple(write.tensor for write in stage.writes)
    return Nest(roots, operands, kept, [] if stage.axes is None else reduced, by_rows)
