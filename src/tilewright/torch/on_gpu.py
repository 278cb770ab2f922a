"""Running a program on CUDA tensors."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from importlib.util import find_spec

import torch

from tilewright.call import tensors
from tilewright.errors import ArgumentValueError, Error
from tilewright.gpu.execute import execute
from tilewright.gpu.launches import GpuWork, plan_work
from tilewright.ir.dtypes import DType
from tilewright.schedule.layout import View
from tilewright.schedule.specialise import numbers_of, specialise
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
    works, attributes = _plan(program, layouts, tuple(map(float.hex, numbers)))
    members = list(zip(works, zip(*program.by_parameter(flat), strict=True), strict=True))
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        found = execute(members, attributes, device)
    first = len(program.graph.inputs)
    return [each[first + output] for output in range(len(program.graph.outputs)) for each in found]


@lru_cache(maxsize=512)
def _plan(
    program: Program, layouts: tuple[_Layout, ...], spelled: tuple[str, ...]
) -> tuple[list[GpuWork], tuple[float, ...]]:
    """The numbers come as text, in which 0.0 and -0.0 differ."""
    if find_spec("triton") is None:
        raise Error('CUDA tensors need Triton; in a clone, run pip install ".[gpu]"')
    numbers = tuple(map(float.fromhex, spelled))
    stand_ins = [
        torch.empty_strided(shape, strides, dtype=d, device="meta") for d, shape, strides in layouts
    ]
    results = program.check(stand_ins, numbers)
    values = program.values(numbers)
    typings = {result.tensors for result in results}
    roots = {types: specialise(program.graph, values, types).roots for types in typings}
    works = [
        plan_work(roots[result.tensors], tuple(map(_view, members)))
        for result, *members in zip(results, *program.by_parameter(stand_ins), strict=True)
    ]
    return works, tuple(numbers_of(program.graph, values).values())


def _view(tensor: torch.Tensor) -> View:
    dtype: DType = tensors.outline("a tensor", tensor).dtype
    return View(
        dtype, tuple(tensor.shape), tuple(dtype.itemsize * step for step in tensor.stride())
    )
