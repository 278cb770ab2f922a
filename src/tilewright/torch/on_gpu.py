"""Running a program on CUDA tensors: find its plan, launch it, and report a bad index.

While a CUDA graph is captured, launches are only recorded, and the host may not wait for any.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, partial
from importlib.util import find_spec
from typing import NoReturn

import torch

from tilewright.call import tensors
from tilewright.errors import ArgumentValueError, Error
from tilewright.gpu.execute import Launcher
from tilewright.gpu.launches import FAULT, plan_work
from tilewright.gpu.plan import GpuMember, plan_call
from tilewright.ir.evaluate import check_indices, refuse_indices
from tilewright.schedule.layout import View
from tilewright.schedule.specialise import specialise
from tilewright.torch.memo import Memo
from tilewright.torch.programs import Program

_launchers = Memo[Launcher]()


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
    flat = [t if t.device == device and not t.is_neg() else _plain_on(device, t) for t in flat]
    key = program, program.plan_key(numbers), *[(t.dtype, t.shape, t.stride()) for t in flat]
    if (launcher := _launchers.get(key)) is None:
        launcher = _plan(program, flat, numbers)
        _launchers.put(key, launcher)
    graph = program.graph
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        is_capturing = _is_capturing(device)
        if is_capturing and launcher.plan.shares_launches:
            # A replay would copy the table of addresses again, from host memory long since reused.
            raise Error(
                f"{graph.name} is given lists while a CUDA graph is captured, which cannot record "
                "their table of addresses; pass one tensor at a time, or call outside the graph"
            )
        found = launcher.run(flat, tuple(program.values(numbers).values()), device)
        if graph.reads_indices and launcher.plan.needs_fault:
            if is_capturing:  # fails on the device in a replay, as PyTorch's own indexing does
                torch._assert_async(found[FAULT] == 0, "an index is out of range")
            elif found[FAULT].item():
                _refuse_indices(program, flat, numbers)
    results = len(flat) // len(graph.inputs) * len(graph.outputs)
    return found[len(flat) : len(flat) + results]


def _is_capturing(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def _plain_on(device: torch.device, tensor: torch.Tensor) -> torch.Tensor:
    """For a lazily negated view, or a CPU tensor of rank 0, whose plain copy would wait."""
    if tensor.device == device:
        return tensor.resolve_neg()
    return torch.full((), tensor.item(), dtype=tensor.dtype, device=device)


def _plan(program: Program, flat: Sequence[torch.Tensor], numbers: Sequence[float]) -> Launcher:
    if find_spec("triton") is None:
        raise Error('CUDA tensors need Triton; in a clone, run pip install ".[gpu]"')
    graph, values = program.graph, program.values(numbers)
    results = program.check(flat, numbers)
    specialised = cache(partial(specialise, graph, values))
    members = []
    for result, inputs in zip(results, program.by_position(flat), strict=True):
        views = tuple(map(_view, inputs))
        shapes = tuple(view.shape for view in views if graph.moves_data)
        roots, all_numbers = specialised(result.tensors, shapes)
        work = plan_work(roots, views, in_list=len(results) > 1)
        members.append(GpuMember(work, all_numbers[len(values) :]))
    return Launcher(plan_call(members, len(graph.inputs), len(graph.outputs)))


def _view(tensor: torch.Tensor) -> View:
    dtype, shape, _ = tensors.outline("a tensor", tensor)
    return View(dtype, shape, tuple(dtype.itemsize * step for step in tensor.stride()))


def _refuse_indices(
    program: Program, flat: Sequence[torch.Tensor], numbers: Sequence[float]
) -> NoReturn:
    """A kernel has met a bad index, in some member. The evaluator finds which it was."""
    *others, last = [
        [tensors.borrowed("a tensor", tensor.detach().cpu()) for tensor in inputs]
        for inputs in program.by_position(flat)
    ]
    for arrays in others:
        check_indices(program.graph, arrays, program.values(numbers))
    refuse_indices(program.graph, last, program.values(numbers))
