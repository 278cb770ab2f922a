"""Running a program on CUDA tensors."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, lru_cache, partial
from importlib.util import find_spec

import torch

from tilewright.call import tensors
from tilewright.errors import ArgumentValueError, Error
from tilewright.gpu.execute import execute
from tilewright.gpu.launches import FAULT, GpuWork, plan_work
from tilewright.ir.dtypes import DType
from tilewright.ir.evaluate import refuse_indices
from tilewright.schedule.layout import View
from tilewright.schedule.specialise import specialise
from tilewright.torch.programs import Program

_Layout = tuple[torch.dtype, torch.Size, tuple[int, ...]]


def run(
    program: Program, flat: Sequence[torch.Tensor], numbers: Sequence[float]
) -> list[torch.Tensor]:
    device = tensors.common_device(flat)
    if device.type != "cuda":
        raise ArgumentValueError(f"the tensors are on {device}; move them to the CPU or to CUDA")
    return run_on(device, program, flat, numbers)


def run_on(
    device: torch.device, program: Program, flat: Sequence[torch.Tensor], numbers: Sequence[float]
) -> list[torch.Tensor]:
    """Triton's interpreter takes the CPU for a device too."""
    flat = [
        t.resolve_neg()
        if t.device == device
        else torch.full((), t.item(), dtype=t.dtype, device=device)
        for t in flat
    ]
    layouts = tuple((tensor.dtype, tensor.shape, tensor.stride()) for tensor in flat)
    planned = _plan(program, layouts, tuple(map(float.hex, numbers)))
    inputs = list(zip(*program.by_parameter(flat), strict=True))
    members = [(*work, given) for work, given in zip(planned, inputs, strict=True)]
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        found = execute(members, device)
        # Reading the flags waits for the device, which a graph that is being captured cannot.
        is_capturing = device.type == "cuda" and torch.cuda.is_current_stream_capturing()
    if program.graph.reads_indices and not is_capturing:
        for given, each in zip(inputs, found, strict=True):
            if FAULT in each and each[FAULT].item():
                arrays = [tensors.borrowed("a tensor", t.detach().cpu()) for t in given]
                refuse_indices(program.graph, arrays, program.values(numbers))
    first = len(program.graph.inputs)
    return [each[first + output] for output in range(len(program.graph.outputs)) for each in found]


@lru_cache(maxsize=512)
def _plan(
    program: Program, layouts: tuple[_Layout, ...], spelled: tuple[str, ...]
) -> list[tuple[GpuWork, tuple[float, ...]]]:
    """The numbers come as text, in which 0.0 and -0.0 differ."""
    if find_spec("triton") is None:
        raise Error('CUDA tensors need Triton; in a clone, run pip install ".[gpu]"')
    numbers = tuple(map(float.fromhex, spelled))
    stand_ins = [
        torch.empty_strided(shape, strides, dtype=d, device="meta") for d, shape, strides in layouts
    ]
    results = program.check(stand_ins, numbers)
    values = program.values(numbers)
    specialised = cache(partial(specialise, program.graph, values))
    works = []
    for result, *members in zip(results, *program.by_parameter(stand_ins), strict=True):
        views = tuple(map(_view, members))
        shapes = tuple(view.shape for view in views if program.graph.moves_data)
        roots, attributes = specialised(result.tensors, shapes)
        works.append((plan_work(roots, views), attributes))
    return works


def _view(tensor: torch.Tensor) -> View:
    dtype: DType = tensors.outline("a tensor", tensor).dtype
    return View(
        dtype, tuple(tensor.shape), tuple(dtype.itemsize * step for step in tensor.stride())
    )
