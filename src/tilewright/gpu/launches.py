"""Planning a call's work on one set of tensors: kernels, sizes and grids. Needs no GPU.

Each stage or step of the schedule becomes one launch or several. `plan.py` then joins those of a
list's members. No constant here has been tuned on a GPU.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tilewright.gpu.forms import forms_of
from tilewright.gpu.kernel import ALIGNED_ELEMENTS, SortPhase, TritonKernel
from tilewright.ir import dtypes
from tilewright.ir.nodes import Node
from tilewright.schedule import layout
from tilewright.schedule.calls import LineWork, Region, StageWork, line_loops, schedule_call
from tilewright.schedule.layout import Loop, View, ceil_div, round_up
from tilewright.schedule.loops import Nest
from tilewright.schedule.steps import Scan, Scatter, Sort, renumbered

NARROW_LIMIT = 2**31 - 2**20  # offsets past this get 64 bits; the margin is for masked lanes
_BLOCK = 2048  # elements per step of a program: 16 for each thread of 4 warps
_MAX_COLUMNS = 64  # side by side in a program: whole cache lines, and still many programs
_ENOUGH_PROGRAMS = 1024  # several for each multiprocessor of a large GPU
_MIN_CHUNK_STEPS = 4  # a shorter chunk would not pay for storing and merging its partial results
_FEW_ROWS = 64  # a GPU runs a program for each of these at once, so idle lanes cost nothing
_MIN_CUT_WIDTH = 128  # in a narrower row, the edges would be as much work as the body
_MAX_SCATTERED_LINES = 128  # one for each thread
FAULT = -1  # the number of the tensor that kernels set on meeting an index that is out of range


class GpuLaunch(NamedTuple):
    kernel: TritonKernel
    blocks: tuple[int, ...]  # the compile-time block sizes
    tensors: tuple[int, ...]  # for `kernel.pointers`
    sizes: tuple[int, ...]  # for `kernel.sizes`
    programs: int


class GpuWork(NamedTuple):
    launches: tuple[GpuLaunch, ...]
    new: dict[int, View]  # the tensors to allocate; partial results have negative numbers

    @property
    def needs_fault(self) -> bool:
        return any(FAULT in launch.tensors for launch in self.launches)


@lru_cache(maxsize=4096)
def plan_work(roots: tuple[Node, ...], inputs: tuple[View, ...], in_list: bool) -> GpuWork:
    """A member of a list gets kernels that serve many sizes, so that it can share launches."""
    parts, views, _ = schedule_call(roots, inputs, ())
    tensors = dict(enumerate(views))
    launches = []
    for part in parts:
        if isinstance(part, LineWork):
            launches += _plan_lines(part, tensors, in_list)
            continue
        loops = part.loops
        whole = _launch(loops.roots, part.regions, loops.kept, loops.reduced)
        launches += _tile(whole, part, tensors, in_list) if loops.reduced else [whole]
    return GpuWork(
        tuple(launches), {i: view for i, view in tensors.items() if i not in range(len(inputs))}
    )


def _launch(
    roots: tuple[Node, ...],
    regions: Sequence[Region],
    kept: Sequence[Loop],
    reduced: Sequence[Loop],
) -> GpuLaunch:
    """A launch as an elementwise kernel takes it. The other kinds start from that."""
    units = [1 if region.tensor is None else region.view.dtype.itemsize for region in regions]
    starts: list[int] = []
    indexed: list[int] = []
    reach = math.prod(loop.extent for loop in (*kept, *reduced))  # the largest index or offset
    for (view, _, offset, axis), unit in zip(regions, units, strict=True):
        extent, stride = axis or (0, 0)
        starts.append(offset // unit)
        indexed += [extent, stride // unit] * (axis is not None)
        reach = max(reach, (offset + view.bounds[1] + extent * abs(stride)) // unit)
    kernel = TritonKernel(
        roots,
        tuple(region.view.dtype for region in regions),
        len(kept),
        len(reduced),
        step=None,
        wide=reach > NARROW_LIMIT,
        has_starts=any(starts),
        positions=tuple(at for at, region in enumerate(regions) if region.tensor is None),
    )
    groups = math.prod(loop.extent for loop in kept)
    sizes = [groups]
    for loop in (*kept, *reduced):
        sizes += loop.extent, *(step // u for step, u in zip(loop.strides, units, strict=True))
    sizes += starts * kernel.has_starts + indexed
    # An operand without memory still has a pointer, which is never used.
    tensors = [FAULT if region.tensor is None else region.tensor for region in regions]
    tensors += [FAULT] * kernel.may_fault
    return GpuLaunch(kernel, (_BLOCK,), tuple(tensors), tuple(sizes), ceil_div(groups, _BLOCK))


def _plan_lines(work: LineWork, tensors: dict[int, View], in_list: bool) -> list[GpuLaunch]:
    along, lines, side_by_side = line_loops(work)
    whole, step = _launch((), work.regions, lines, [along]), work.step
    kernel = replace(whole.kernel, line=renumbered(step))
    (groups, *strides), length = whole.sizes, along.extent
    count = work.regions[-1].view.shape[step.axis]
    tile, width = _block(groups, length, not side_by_side, in_list)
    is_in_order = isinstance(step, Scan) or (isinstance(step, Scatter) and not kernel.is_atomic)
    if is_in_order and isinstance(step, Scatter):
        tile, width = min(_power_of_two(groups), _MAX_SCATTERED_LINES), 1
    tasks = 1 if is_in_order else ceil_div(length, width)

    def launch(phase: int | None, more: Sequence[int], count: int, side: int = 0) -> GpuLaunch:
        sizes = groups, length, tasks, count, side, *strides
        programs = ceil_div(groups, tile) * tasks
        operands = *whole.tensors, *more
        return GpuLaunch(replace(kernel, step=phase), (tile, width), operands, sizes, programs)

    if not isinstance(step, Sort):
        return [launch(None, [FAULT] * kernel.may_fault, count)]
    keys = _new_partials(tensors, 4 * groups * length)  # keys and positions, on two sides
    merges = (length - 1).bit_length()
    return [
        launch(SortPhase.KEYS, [keys], count),
        *(launch(SortPhase.MERGE, [keys], 2**turn, turn % 2) for turn in range(merges)),
        launch(SortPhase.RESULTS, [keys], count, merges % 2),
    ]


def _new_partials(tensors: dict[int, View], words: int) -> int:
    """Add a temporary of that many int64, and give its number."""
    number = FAULT - 1 - len(tensors)
    tensors[number] = layout.dense(dtypes.int64, (words,))
    return number


def _block(groups: int, length: int, by_rows: bool, in_list: bool) -> tuple[int, int]:
    """How many groups a program takes, and how many elements of each at a time."""
    if in_list and by_rows and groups <= _FEW_ROWS:
        return 1, _BLOCK
    # Neighbouring threads must read neighbouring memory: along a row, or across columns.
    if by_rows:
        tile = _BLOCK // min(_power_of_two(length), _BLOCK)
    else:
        tile = max(min(_power_of_two(groups), _MAX_COLUMNS), _BLOCK // _power_of_two(length))
    return tile, _BLOCK // tile


def _power_of_two(size: int) -> int:
    return 1 << (max(size, 1) - 1).bit_length()


def _aligned_operands(loops: Nest, regions: Sequence[Region], in_list: bool) -> tuple[int, ...]:
    """For `TritonKernel.aligned`: the operands whose rows start as those of the main one do."""
    (row,) = loops.reduced
    starts = {}  # of each contiguous operand's rows, in elements: an offset, then the strides
    for operand, (view, tensor, offset, _) in enumerate(regions):
        if tensor is not None and row.strides[operand] == view.dtype.itemsize:
            in_bytes = offset, *(loop.strides[operand] for loop in loops.kept)
            starts[operand] = [each // view.dtype.itemsize for each in in_bytes]
    if not starts:
        return ()
    main = max(starts.values(), key=lambda start: any(start[1:]))  # not a weight that rows share
    # Triton sees for itself that whole rows are aligned, unless their sizes come from a table.
    if not in_list and not any(size % ALIGNED_ELEMENTS for size in (row.extent, *main)):
        return ()
    return tuple(operand for operand, start in starts.items() if start == main)


def _tile(
    whole: GpuLaunch, work: StageWork, tensors: dict[int, View], in_list: bool
) -> list[GpuLaunch]:
    """The launches of a reduction: one, or with few long groups one for each pass over chunks."""
    _, loops, regions = work
    groups, *strides = whole.sizes
    length = math.prod(loop.extent for loop in loops.reduced)
    tile, width = _block(groups, length, loops.by_rows, in_list)
    if loops.by_rows and len(loops.reduced) == 1 and width >= _MIN_CUT_WIDTH:
        aligned = _aligned_operands(loops, regions, in_list)
        whole = whole._replace(kernel=replace(whole.kernel, aligned=aligned))
    tiles = ceil_div(groups, tile)
    to_fill_the_gpu = _ENOUGH_PROGRAMS // tiles
    long_enough = length // (_MIN_CHUNK_STEPS * width)
    merged_in_one_step = _BLOCK // tile
    chunks = max(min(to_fill_the_gpu, long_enough, merged_in_one_step), 1)
    chunk = round_up(ceil_div(length, chunks), width)
    if chunks == 1:
        return [
            whole._replace(
                blocks=(tile, width, 1),
                sizes=(groups, length, chunk, 1, 1, *strides),
                programs=tiles,
            )
        ]

    chunks, forms = ceil_div(length, chunk), forms_of(loops.roots)
    partials = _new_partials(tensors, forms.slot_count * groups * chunks)
    launches = []
    for step in range(forms.last_step + 1):
        tasks = 1 if all(forms.is_per_group) and step == forms.last_step else chunks
        sizes = groups, length, chunk, chunks, tasks, *strides
        blocks = tile, width, _power_of_two(chunks)
        launches.append(
            GpuLaunch(
                replace(whole.kernel, step=step),
                blocks,
                (*whole.tensors, partials),
                sizes,
                tiles * tasks,
            )
        )
    return launches
