"""Planning a scan, a sort or a scatter: its kernel, and how its lines are shared out as tasks."""

import math
from array import array

from tilewright.cpu import compiled
from tilewright.cpu.kernel import CpuLaunch, operand_for
from tilewright.cpu.line_kernel import STATE_ROWS, WIDE_KEY_BYTES, LineKernel
from tilewright.cpu.machine import Machine
from tilewright.schedule.calls import LineWork, line_loops
from tilewright.schedule.layout import ceil_div, round_up
from tilewright.schedule.steps import Sort, renumbered

_MIN_SIDE_BY_SIDE = 4  # fewer lines than this are faster one at a time than in a vector
_MAX_TILE = 1024  # lines; their running values stay in the first-level cache
_MIN_TILE = 64  # so that two threads seldom write to one cache line
_ENOUGH_TASKS = 4  # with fewer, tiles are narrowed
_SORT_COST = 8  # of an element, in those of an elementwise kernel
_LINE_COST = 2  # likewise, of a scan or a scatter
_SLICE_WORK = 1 << 22  # between two looks for Ctrl-C
_SORT_SPARE = 64  # elements past a line, which its last vector may touch


def plan_lines(work: LineWork, machine: Machine) -> CpuLaunch:
    along, lines, side_by_side = line_loops(work)
    views, is_sort = [region.view for region in work.regions], isinstance(work.step, Sort)
    width, others = lines[0].extent, math.prod(loop.extent for loop in lines[1:])
    side_by_side = side_by_side and width >= _MIN_SIDE_BY_SIDE and not is_sort
    is_wide = views[0].dtype.itemsize > 4 or along.extent >= 2**32
    kernel = LineKernel(
        renumbered(work.step),
        tuple(operand_for(v.dtype, width, s) for v, s in zip(views, lines[0].strides, strict=True)),
        len(lines),
        side_by_side,
        along.strides[0] == views[0].dtype.itemsize,
        (WIDE_KEY_BYTES if is_wide else 4) * is_sort,
    )
    tile = 1
    if side_by_side:
        pieces = max(ceil_div(width, _MAX_TILE), ceil_div(_ENOUGH_TASKS, others))
        tile = round_up(ceil_div(width, pieces), _MIN_TILE)
    header = [tile, views[-1].shape[work.step.axis]]
    loops = [word for loop in (along, *lines) for word in (loop.extent, *loop.strides)]
    # A sort keeps a key for each element, and a pair of key and position.
    sort_bytes = 3 * kernel.key_bytes * round_up(along.extent + _SORT_SPARE, _SORT_SPARE)
    return CpuLaunch(
        kernel,
        compiled.address(kernel, machine),
        array("q", header + loops),
        work.regions,
        ceil_div(width, tile) * others,
        along.extent * min(tile, width) * (_SORT_COST if is_sort else _LINE_COST),
        _SLICE_WORK,
        sort_bytes or STATE_ROWS * tile * 8,
    )
