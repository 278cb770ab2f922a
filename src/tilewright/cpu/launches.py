"""Planning one call's work on one set of tensors: which kernels run, over which loops.

`schedule_call` gives the stages and their loops. For each, this chooses how the kernel reads and
writes (`CpuKernel`), compiles it, and cuts its work into units that threads can share. An
elementwise unit is an element. A reduction's is a *tile* of groups, or one *chunk* of each of a
tile's groups if there are too few tiles to keep the threads busy.
"""

import math
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tilewright.cpu import compiled
from tilewright.cpu.kernel import (
    CACHE_LINE,
    REGISTERS,
    STATE_PADDING,
    TILE_COLUMNS,
    TILE_ROWS,
    Access,
    CpuKernel,
    CpuLaunch,
    Header,
    Operand,
    Pattern,
    operand_for,
)
from tilewright.cpu.line_launches import plan_filled_scatter, plan_lines
from tilewright.cpu.machine import Machine
from tilewright.ir import dtypes
from tilewright.ir.nodes import NORMS, Node, Op, walk
from tilewright.ir.results import dtypes_of
from tilewright.schedule.calls import LineWork, Region, StageWork, schedule_call
from tilewright.schedule.layout import Loop, View, ceil_div, round_up
from tilewright.schedule.passes import schedule, worth_carrying

# No size here depends on the thread count, so neither do the bits of a sum.
_ROW_TILE_ELEMENTS = 8192  # stays in the first-level cache between passes
_LONG_ROW = 2048  # a longer one is a tile by itself, which leaves room to prefetch the next
_MAX_ROW_TILE = 256  # groups; their state stays in the first-level cache beside them
_MAX_COLUMN_TILE = 4096  # likewise, and long enough for memory to be read at full speed
_ENOUGH_TILES = 32  # with fewer, long groups are split into chunks
_MIN_CHUNK_ELEMENTS = 16384  # enough work to pay for starting a task
_CACHED_ROW = 2 * _MIN_CHUNK_ELEMENTS  # a shorter one is never split, and stays in cache
_CHUNK_ROWS = 128, 256  # at least; keeps all chunks' running values a few % of a 16-bit input
_MIN_STREAMED_RUN = 256  # a shorter run is mostly head and tail, which are not streamed
_MIN_SHORT_RUNS = 16384  # elements; for fewer, a kernel for short runs is not worth compiling
_MAX_CARRIED = 4  # rows of carried values; more would push the row itself out of cache
_MIN_TRANSPOSED = 8  # with a shorter side, most lanes of a square would be empty
# Ctrl-C is noticed between calls of a kernel, so one call does a bounded amount of work.
_SLICE_OPERATIONS = 1 << 26  # mostly 10 ms, and a tenth of a second for the dearest operations
_LOOP_COST = 32  # in operations: of one that takes a loop, or goes to libm lane by lane
_MAY_LOOP = frozenset({Op.SIN, Op.COS, Op.FMOD, Op.QUOTIENT, Op.GCD})
_MIN_SLICE_ROWS = 1024  # shorter chunks would have running values as large as their input
_MAX_SHARED_BYTES = 256 << 20  # of running values; past this, chunks grow after all


class CpuWork(NamedTuple):
    launches: tuple[CpuLaunch, ...]  # in order: each needs the one before to have ended
    tensors: tuple[View, ...]  # inputs, results, temporaries
    in_place: frozenset[int]  # results that may overwrite an input of the same layout


class WorkRequest(NamedTuple):
    roots: tuple[Node, ...]
    inputs: tuple[View, ...]
    outs: tuple[View, ...]  # empty if the results are new
    large: bool  # whether the whole call overflows the last-level cache
    machine: Machine
    prefetches: bool = False  # whether it is worth prefetching even if it is not large


@lru_cache(maxsize=4096)
def plan_work(request: WorkRequest) -> CpuWork:
    parts, tensors, alone = schedule_call(request.roots, request.inputs, request.outs)
    launches, in_place = [], set[int]()
    # A product that two stages recompute must round alike in both, if one of them reduces or sorts
    # it: x - max(x) has to reach 0.
    only_maps = all(isinstance(part, StageWork) and not part.loops.reduced for part in parts)
    remaining = list(parts)
    while remaining:
        part = remaining.pop(0)
        if isinstance(part, LineWork):
            launches.append(plan_lines(part, request.machine))
        elif remaining and (both := plan_filled_scatter(part, remaining[0], request.machine)):
            launches.append(both)
            remaining.pop(0)
        else:
            launches += _plan_stage(request, part, only_maps, len(parts) == 1)
            in_place |= {
                write.tensor for write in part.stage.writes if alone and not write.per_group
            }
    return CpuWork(tuple(launches), tensors, frozenset(in_place))


def _plan_stage(
    request: WorkRequest, work: StageWork, only_maps: bool, is_only_stage: bool
) -> list[CpuLaunch]:
    stage, (roots, used, kept, reduced, by_rows), regions = work
    reads = used[: -len(roots)]
    transposed: tuple[int, ...] = ()
    if reduced:
        pattern = Pattern.ROWS if by_rows else Pattern.COLUMNS
    else:
        pattern = Pattern.ELEMENTWISE
        transposed, kept = _across(regions[: len(reads)], kept)
    lanes = reduced[0] if by_rows else kept[0]  # the loop that a vector's lanes run along

    def operand(index: int, loop: Loop) -> Operand:
        dtype = regions[index].view.dtype
        if regions[index].tensor is None:
            return Operand(dtype, Access.POSITIONS)
        if index in transposed:  # the kernel reads its transposed copy
            return Operand(dtype, Access.CONTIGUOUS)
        return operand_for(dtype, loop.extent, loop.strides[index])

    along = [lanes] * len(reads) + [kept[0] if w.per_group else lanes for w in stage.writes]
    operands = tuple(operand(index, loop) for index, loop in enumerate(along))
    streams = lanes.extent >= _MIN_STREAMED_RUN and _may_stream(request, work)
    if transposed:  # a tile's rows are short, so each must fill whole cache lines
        starts = [region.offset for region in regions[len(reads) :]]
        starts += [step for loop in kept[1:] for step in loop.strides[len(reads) :]]
        streams &= not request.outs and not any(start % CACHE_LINE for start in starts)
    stays_cached = by_rows and math.prod(loop.extent for loop in reduced) < _CACHED_ROW
    may_carry = stays_cached and len(reduced) == 1
    is_short = bool(reduced) and lanes.extent < REGISTERS * request.machine.lanes
    kernel = CpuKernel(
        roots,
        operands[: len(reads)],
        operands[len(reads) :],
        pattern,
        len(kept),
        len(reduced),
        prefetches=(request.large or request.prefetches) and not transposed,
        streams=streams,
        mixes=streams and len(reads) == 1 and not transposed and request.machine.mixes_stores,
        overlaps=streams and stays_cached,
        contracts=only_maps or is_only_stage,
        # Another stage could magnify the error of what this one stores, or recompute other bits.
        shortens=is_only_stage and not reduced,
        carries=may_carry and 0 < len(worth_carrying(roots)) <= _MAX_CARRIED,
        short_run=lanes.extent if is_short and math.prod(stage.shape) >= _MIN_SHORT_RUNS else 0,
        dense_lines=tuple(at for at, region in enumerate(regions) if _has_dense_lines(region)),
        transposed=transposed,
    )
    loops = [word for loop in kept + reduced for word in (loop.extent, *loop.strides)]
    indexed = [word for operand in kernel.indexed for word in regions[operand].indexed or ()]
    parameters = array("q", [0] * len(Header) + loops + indexed)
    launch = CpuLaunch(
        kernel,
        compiled.address(kernel, request.machine),
        parameters,
        regions,
        math.prod(stage.shape),
        1,
        _slice_work(kernel),
    )
    if transposed:
        across, down, *outer = (loop.extent for loop in kept)
        tiles = ceil_div(across, TILE_COLUMNS) * ceil_div(down, TILE_ROWS) * math.prod(outer)
        copies = (
            sum(operands[each].dtype.itemsize for each in transposed) * TILE_ROWS * TILE_COLUMNS
        )
        return [launch._replace(units=tiles, unit_work=launch.units // tiles, scratch_bytes=copies)]
    return [launch] if pattern is Pattern.ELEMENTWISE else _tile(launch, kept, reduced)


def _has_dense_lines(region: Region) -> bool:
    return region.indexed is not None and region.indexed.stride == region.view.dtype.itemsize


def _across(reads: Sequence[Region], kept: list[Loop]) -> tuple[tuple[int, ...], list[Loop]]:
    """The inputs that are worth transposing, and the loops with their contiguous one second."""
    inner, *outer = kept
    for at, loop in enumerate(outer):
        found = tuple(
            index
            for index, (view, tensor, _, indexed) in enumerate(reads)
            if tensor is not None
            and indexed is None
            and loop.strides[index] == view.dtype.itemsize
            and abs(inner.strides[index]) > 2 * view.dtype.itemsize
        )
        if found and min(inner.extent, loop.extent) >= _MIN_TRANSPOSED:
            return found, [inner, loop, *outer[:at], *outer[at + 1 :]]
    return (), kept


def _may_stream(request: WorkRequest, work: StageWork) -> bool:
    """Streaming stores need all that a stage writes to start a cache line at the same element."""
    writes = zip(work.stage.writes, work.regions[-len(work.stage.writes) :], strict=True)
    written = [region for write, region in writes if not write.per_group]
    views = [region.view for region in written]
    layouts = {tuple((n, step // view.dtype.itemsize) for n, step in view.steps) for view in views}
    starts_alike = not request.outs and not any(region.offset for region in written)
    in_step = len(written) == 1 or (len(layouts) == 1 and starts_alike)
    results = range(len(request.inputs) + len(request.roots))
    has_result = any(region.tensor in results for region in written)
    return request.large and has_result and in_step and all(view.aligned for view in views)


def _cost(node: Node) -> int:
    in_libm = node.op in (Op.POW, Op.ERF, *NORMS) and node.dtype == dtypes.float64
    return _LOOP_COST if in_libm or node.op in _MAY_LOOP else 1


def _slice_work(kernel: CpuKernel) -> int:
    """How many elements one call of the kernel may take; fewer if each is costly.

    It is a power of two, and never so small that a row which stays in cache would be split.
    """
    cost = sum(map(_cost, walk(kernel.roots)))
    return max(_SLICE_OPERATIONS >> (cost - 1).bit_length(), 2 * _CACHED_ROW)


def _within_slice(
    launch: CpuLaunch, tile: int, chunk: int, group_size: int, bytes_per_chunk: int
) -> tuple[int, int]:
    """Shorten the chunks as far as memory for their running values allows, then narrow the tile."""
    affordable = ceil_div(group_size, max(_MAX_SHARED_BYTES // bytes_per_chunk, 1))
    chunk = min(chunk, round_up(max(launch.slice_work // tile, _MIN_SLICE_ROWS, affordable), 64))
    return min(tile, round_up(ceil_div(launch.slice_work, chunk), 64)), chunk


def _tile(launch: CpuLaunch, kept: Sequence[Loop], reduced: Sequence[Loop]) -> list[CpuLaunch]:
    """Split a reduction into tasks.

    With enough tiles of groups, a task does every pass for one tile, in a single launch. Otherwise
    long groups are cut into chunks, and each sweep and each finish is a launch of its own.
    """
    passes = schedule(launch.kernel.roots)
    group_size, line = math.prod(loop.extent for loop in reduced), kept[0].extent
    if launch.kernel.pattern is Pattern.ROWS:
        most = _ROW_TILE_ELEMENTS // group_size if group_size <= _LONG_ROW else 1
        tile = min(most, _MAX_ROW_TILE, line)
    else:
        tile = min(round_up(ceil_div(line, ceil_div(line, _MAX_COLUMN_TILE)), 64), line)
    lines = math.prod(loop.extent for loop in kept[1:])
    tiles = ceil_div(line, tile) * lines
    chunk = max(
        _CHUNK_ROWS[group_size > 1024],
        _MIN_CHUNK_ELEMENTS // tile,
        group_size * tiles // (2 * _ENOUGH_TILES),
    )
    chunk = round_up(chunk, 64)
    if tiles >= _ENOUGH_TILES or group_size < 2 * chunk:
        chunk = max(group_size, 1)
    if tile * chunk > launch.slice_work:
        bytes_per_chunk = tiles * round_up(tile, STATE_PADDING) * passes.partial_rows * 8
        tile, chunk = _within_slice(launch, tile, chunk, group_size, bytes_per_chunk)
        tiles = ceil_div(line, tile) * lines
    chunks = max(ceil_div(group_size, chunk), 1)
    state_bytes = passes.state_words(chunks) * round_up(tile, STATE_PADDING) * 8
    carried = len(launch.kernel.carried_rows)
    assert chunks == 1 or not (carried or launch.kernel.overlaps)
    # A last vector may start at any element, and is moved without a mask.
    widest = max((dtype.itemsize for dtype in dtypes_of(launch.kernel.carried_rows)), default=0)
    carried_bytes = (round_up(group_size, STATE_PADDING) + STATE_PADDING) * widest
    last_sweep = 2 * len(passes.reductions)

    def steps(first: int, last: int, tasks_per_tile: int, work: int) -> CpuLaunch:
        parameters = launch.parameters[:]
        for word, value in {
            Header.TILE: tile,
            Header.CHUNK: chunk,
            Header.CHUNKS: chunks,
            Header.TASKS_PER_TILE: tasks_per_tile,
            Header.FIRST_STEP: first,
            Header.LAST_STEP: last,
            Header.STATE_BYTES: state_bytes,
            Header.CARRIED_BYTES: carried_bytes,
        }.items():
            parameters[word] = value
        return launch._replace(
            parameters=parameters,
            units=tiles * tasks_per_tile,
            unit_work=tile * work,
            scratch_bytes=state_bytes * (chunks == 1) + carried * tile * carried_bytes,
            shared_bytes=state_bytes * tiles * (chunks > 1),
        )

    if chunks == 1:
        return [steps(0, last_sweep, 1, chunk)]
    writes_elements = any(root not in passes.ready_after for root in launch.kernel.roots)
    return [
        steps(step, step, 1, chunks) if step % 2 else steps(step, step, chunks, chunk)
        for step in range(last_sweep + writes_elements)
    ]
