"""Planning a call's work on one set of tensors: kernels, sizes and grids. Needs no GPU."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tilewright.gpu.forms import forms_of
from tilewright.gpu.kernel import TritonKernel
from tilewright.ir import dtypes
from tilewright.ir.nodes import Node
from tilewright.schedule import layout
from tilewright.schedule.layout import View, ceil_div, round_up
from tilewright.schedule.loops import Nest, nest
from tilewright.schedule.stages import cut

NARROW_LIMIT = 2**31 - 2**20  # offsets past this get 64 bits; the margin is for masked lanes
_BLOCK = 2048  # elements per step of a program: 16 for each thread of 4 warps
_MAX_COLUMNS = 64
_ENOUGH_PROGRAMS = 1024  # several for each multiprocessor of a large GPU
_MIN_CHUNK_STEPS = 4


class GpuLaunch(NamedTuple):
    kernel: TritonKernel
    blocks: tuple[int, ...]  # the compile-time block sizes
    tensors: tuple[int, ...]  # for `kernel.pointers`
    sizes: tuple[int, ...]  # for `kernel.sizes`
    programs: int


class GpuWork(NamedTuple):
    launches: tuple[GpuLaunch, ...]
    new: dict[int, View]  # the tensors to allocate; partial results have negative numbers


@lru_cache(maxsize=4096)
def plan_work(roots: tuple[Node, ...], inputs: tuple[View, ...]) -> GpuWork:
    tensors = dict(enumerate(inputs))
    launches = []
    for stage in cut(roots, [view.shape for view in inputs]):
        if (loops := nest(stage, tensors)) is None:
            continue
        views = [tensors[tensor] for tensor in loops.operands]
        reach = max(math.prod(stage.shape), *(v.bounds[1] // v.dtype.itemsize for v in views))
        kernel = TritonKernel(
            loops.roots,
            tuple(view.dtype for view in views),
            len(loops.kept),
            len(loops.reduced),
            step=None,
            wide=reach > NARROW_LIMIT,
        )
        strides = tuple(
            size
            for loop in loops.kept + loops.reduced
            for size in (
                loop.extent,
                *(s // v.dtype.itemsize for s, v in zip(loop.strides, views, strict=True)),
            )
        )
        groups = math.prod(loop.extent for loop in loops.kept)
        whole = GpuLaunch(
            kernel, (_BLOCK,), loops.operands, (groups, *strides), ceil_div(groups, _BLOCK)
        )
        launches += _tile(whole, loops, tensors) if loops.reduced else [whole]
    return GpuWork(
        tuple(launches), {i: view for i, view in tensors.items() if i not in range(len(inputs))}
    )


def _power_of_two(size: int) -> int:
    return 1 << (max(size, 1) - 1).bit_length()


def _tile(whole: GpuLaunch, loops: Nest, tensors: dict[int, View]) -> list[GpuLaunch]:
    groups, *strides = whole.sizes
    length = math.prod(loop.extent for loop in loops.reduced)
    # Neighbouring threads must read neighbouring memory: along a row, or across columns.
    if loops.by_rows:
        tile = _BLOCK // min(_power_of_two(length), _BLOCK)
    else:
        tile = max(min(_power_of_two(groups), _MAX_COLUMNS), _BLOCK // _power_of_two(length))
    width, tiles = _BLOCK // tile, ceil_div(groups, tile)
    chunks = max(
        min(_ENOUGH_PROGRAMS // tiles, length // (_MIN_CHUNK_STEPS * width), _BLOCK // tile), 1
    )
    chunk = round_up(ceil_div(length, chunks), width)
    if chunks == 1:
        return [
            whole._replace(
                blocks=(tile, width, 1),
                sizes=(groups, length, chunk, 1, 1, *strides),
                programs=tiles,
            )
        ]

    chunks, forms, partials = ceil_div(length, chunk), forms_of(loops.roots), -1 - len(tensors)
    tensors[partials] = layout.dense(dtypes.int64, (forms.slot_count * groups * chunks,))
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
