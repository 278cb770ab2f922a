"""Launching planned work on the current stream. Nothing here waits for the device."""

import ctypes
import hashlib
import linecache
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np
import torch

from tilewright.gpu import elementwise, lines, reduction
from tilewright.gpu.kernel import Batch, TritonKernel
from tilewright.gpu.launches import FAULT, GpuLaunch, GpuWork
from tilewright.ir import dtypes
from tilewright.ir.nodes import Node

# Fusing would round x * s differently for its two users in x * s - max(x * s), and with
# flushing, libdevice would take ceil(1e-45) for 0.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False, "enable_reflect_ftz": False}

_Ready = tuple[GpuLaunch, list[torch.Tensor]]


@cache
def function(kernel: TritonKernel, batch: Batch | None) -> Any:
    """The Triton function. Triton reads its source back, so that goes into the line cache."""
    writer = lines if kernel.line else reduction if kernel.reduced_loops else elementwise
    text = writer.write(kernel, batch)
    if os.environ.get("TILEWRIGHT_PRINT_CODE"):
        print(text, file=sys.stderr)
    name = f"tilewright_kernel_{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    namespace = {"__name__": name}
    exec(compile(text, name, "exec"), namespace)
    return namespace["kernel"]


def execute(
    members: Sequence[tuple[GpuWork, tuple[float, ...], Sequence[torch.Tensor]]],
    device: torch.device,
) -> list[dict[int, torch.Tensor]]:
    """A member is its work, its numbers and its inputs. Gives each one's tensors by number.

    Members that need the same kernel share a launch.
    """
    everything, queues = [], []
    for work, numbers, inputs in members:
        tensors = dict(enumerate(inputs))
        if work.needs_fault:
            tensors[FAULT] = torch.zeros(1, dtype=torch.int64, device=device)
        for number, (dtype, shape, strides, _) in work.new.items():
            steps = [stride // dtype.itemsize for stride in strides]
            tensors[number] = torch.empty_strided(
                shape, steps, dtype=getattr(torch, dtype.name), device=device
            )
        everything.append(tensors)
        raw = {i: t.view(torch.uint8) if t.dtype is torch.bool else t for i, t in tensors.items()}
        queues.append([(each, numbers, [raw[i] for i in each.tensors]) for each in work.launches])
    for turn in zip_longest(*queues):
        alike: dict[tuple[TritonKernel, tuple[int, ...], tuple[float, ...]], list[_Ready]] = (
            defaultdict(list)
        )
        for launch, numbers, operands in filter(None, turn):
            alike[launch.kernel, launch.blocks, numbers].append((launch, operands))
        for (kernel, blocks, numbers), group in alike.items():
            batch, arguments = _arguments(group, device)
            grid = (sum(launch.programs for launch, _ in group),)
            attributes = [_rounded(numbers[node.value], node) for node in kernel.numbers]
            function(kernel, batch)[grid](*arguments, *attributes, *blocks, **OPTIONS)
    return everything


def _rounded(number: float, attribute: Node) -> float:
    if attribute.dtype == dtypes.float32:
        return ctypes.c_float(number).value
    return float(number) if attribute.dtype == dtypes.float64 else number


def _arguments(group: Sequence[_Ready], device: torch.device) -> tuple[Batch | None, list[Any]]:
    if len(group) == 1:
        return None, [*group[0][1], *group[0][0].sizes]
    sizes = np.array([launch.sizes for launch, _ in group], np.int64)
    pointers = np.array([[t.data_ptr() for t in operands] for _, operands in group], np.int64)
    programs = np.array([launch.programs for launch, _ in group], np.int64)
    varies = (sizes != sizes[0]).any(axis=0)
    names = tuple(name for name, flag in zip(group[0][0].kernel.sizes, varies, strict=True) if flag)
    table = np.column_stack([np.cumsum(programs) - programs, pointers, sizes[:, varies]])
    words = torch.from_numpy(np.append(table, np.repeat(np.arange(len(group)), programs)))
    if device.type == "cuda":  # from pinned memory, a copy does not wait
        words = words.pin_memory().to(device, non_blocking=True)
    batch = Batch(names, aligned=not (pointers % 16).any())
    return batch, [words, words[table.size :], *sizes[0, ~varies].tolist()]
