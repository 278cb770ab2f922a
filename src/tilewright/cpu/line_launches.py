"""Planning a scan, a sort or a scatter: its kernel, and how its lines are shared out as tasks."""

import math
from array import array
from typing import NamedTuple

from tilewright.cpu import compiled
from tilewright.cpu.kernel import CpuLaunch, operand_for
from tilewright.cpu.line_kernel import STATE_ROWS, WIDE_KEY_BYTES, Fill, LineKernel
from tilewright.cpu.machine import Machine
from tilewright.ir.movement_shapes import with_size
from tilewright.ir.nodes import Node, Op
from tilewright.schedule.calls import LineWork, StageWork, line_loops
from tilewright.schedule.layout import Loop, ceil_div, round_up
from tilewright.schedule.steps import Scatter, Sort, renumbered

_MIN_SIDE_BY_SIDE = 4  # fewer lines than this are faster one at a time than in a vector
_MAX_TILE = 1024  # lines; their running values stay in the first-level cache
_MIN_TILE = 64  # so that two threads seldom write to one cache line
_ENOUGH_TASKS = 4  # with fewer, tiles are narrowed
_MIN_FILLED_BYTES = 256  # of a run, to be worth a call of memcpy or memset
_SORT_COST = 8  # of an element, in those of an elementwise kernel
_LINE_COST = 2  # likewise, of a scan or a scatter
_SLICE_WORK = 1 << 22  # between two looks for Ctrl-C
_SORT_SPARE = 64  # elements past a line, which its last vector may touch


def plan_filled_scatter(
    before: StageWork, work: StageWork | LineWork, machine: Machine
) -> CpuLaunch | None:
    """One launch for both, if `before` only clears the scatter's target or copies a tensor to it.

    Each line is then updated while it is in the cache of the core that filled it.
    """
    if not isinstance(work, LineWork) or not isinstance(work.step, Scatter):
        return None
    if len(before.loops.roots) > 1:
        return None
    (root,), (source, _, target), axis = before.loops.roots, work.regions, work.step.axis
    length = target.view.shape[axis]
    reaches_every_line = with_size(source.view.shape, axis, length) == target.view.shape
    if before.regions[-1] != target or not reaches_every_line:
        return None
    along, lines, side_by_side, tile, _, tasks = _shared_out(work)
    run, step = (min(tile, lines[0].extent), lines[0]) if side_by_side else (length, along)
    size = target.view.dtype.itemsize
    if step.strides[-1] != size or run * size < _MIN_FILLED_BYTES or tasks < _ENOUGH_TASKS:
        return None
    if _is_zero(root):
        return plan_lines(work, machine, Fill.ZEROS)
    start = before.regions[0]
    if root.op is Op.INPUT and start.tensor is not None and start.view == target.view:
        return plan_lines(work._replace(regions=(*work.regions, start)), machine, Fill.COPY)
    return None


def _is_zero(node: Node) -> bool:
    """With no bit set. `lang.zeros` gets its shape from a choice between two zeros."""
    if node.op is Op.WHERE:
        return _is_zero(node.args[1]) and _is_zero(node.args[2])
    return node.op is Op.CONSTANT and node.value == 0 and math.copysign(1, node.value) > 0


class _Sharing(NamedTuple):
    along: Loop
    lines: list[Loop]
    side_by_side: bool
    tile: int  # lines per task
    parts: int  # as in `LineKernel`
    tasks: int


def _shared_out(work: LineWork) -> _Sharing:
    along, lines, side_by_side = line_loops(work)
    width, others = lines[0].extent, math.prod(loop.extent for loop in lines[1:])
    if not side_by_side or width < _MIN_SIDE_BY_SIDE or isinstance(work.step, Sort):
        return _Sharing(along, lines, False, 1, 1, width * others)
    pieces, parts = ceil_div(width, _MAX_TILE), 1
    has_whole_rows = isinstance(work.step, Scatter) and lines[0].strides[1] == 0
    if has_whole_rows and _MIN_TILE < width <= _MAX_TILE:
        # Two cores that update pieces of one row would prefetch each other's, and so fight for it.
        parts = ceil_div(_ENOUGH_TASKS, others)
    else:
        pieces = max(pieces, ceil_div(_ENOUGH_TASKS, others))
    tile = round_up(ceil_div(width, pieces), _MIN_TILE)
    return _Sharing(along, lines, True, tile, parts, ceil_div(width, tile) * others * parts)


def plan_lines(work: LineWork, machine: Machine, fill: Fill = Fill.NOTHING) -> CpuLaunch:
    along, lines, side_by_side, tile, parts, tasks = _shared_out(work)
    views, is_sort = [region.view for region in work.regions], isinstance(work.step, Sort)
    width, count = lines[0].extent, views[-1].shape[work.step.axis]
    is_wide = views[0].dtype.itemsize > 4 or along.extent >= 2**32
    kernel = LineKernel(
        renumbered(work.step),
        tuple(operand_for(v.dtype, width, s) for v, s in zip(views, lines[0].strides, strict=True)),
        len(lines),
        side_by_side,
        along.strides[0] == views[0].dtype.itemsize,
        (WIDE_KEY_BYTES if is_wide else 4) * is_sort,
        fill,
        parts,
    )
    line_work = along.extent * (_SORT_COST if is_sort else _LINE_COST)
    line_work += 0 if fill is Fill.NOTHING else count
    loops = [word for loop in (along, *lines) for word in (loop.extent, *loop.strides)]
    # A sort keeps a key for each element, and a pair of key and position.
    sort_bytes = 3 * kernel.key_bytes * round_up(along.extent + _SORT_SPARE, _SORT_SPARE)
    return CpuLaunch(
        kernel,
        compiled.address(kernel, machine),
        array("q", [tile, count, *loops]),
        work.regions,
        tasks,
        ceil_div(line_work * min(tile, width), parts),
        _SLICE_WORK,
        sort_bytes or STATE_ROWS * tile * 8,
    )
