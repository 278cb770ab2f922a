"""Running a plan on the current stream. Nothing here waits for the device.

A launch for one member takes its tensors as arguments. One that members share takes a table of
their addresses (see `Batch`), which is filled on the host and copied over for each call.
"""

import ctypes
import hashlib
import linecache
import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from tilewright.gpu import elementwise, lines, reduction
from tilewright.gpu.kernel import Batch, TritonKernel
from tilewright.gpu.plan import GpuPlan, SharedLaunch
from tilewright.ir import dtypes
from tilewright.ir.dtypes import Array
from tilewright.ir.nodes import Node

# Fusing would round x * s differently for its two users in x * s - max(x * s), and with
# flushing, libdevice would take ceil(1e-45) for 0.
OPTIONS = {"num_warps": 4, "enable_fp_fusion": False, "enable_reflect_ftz": False}
_WIDE_LOAD_BYTES = 16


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


class Launcher:
    """A plan, with its allocations in PyTorch's terms."""

    def __init__(self, plan: GpuPlan) -> None:
        self.plan = plan
        self._new = [
            (shape, tuple(step // dtype.itemsize for step in strides), getattr(torch, dtype.name))
            for dtype, shape, strides, _ in plan.new
        ]

    def run(
        self, inputs: Sequence[torch.Tensor], numbers: Sequence[float], device: torch.device
    ) -> list[torch.Tensor]:
        """Gives all the call's tensors, as the plan numbers them."""
        tensors = list(inputs)
        tensors += [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype in self._new
        ]
        if self.plan.needs_fault:
            tensors.append(torch.zeros(1, dtype=torch.int64, device=device))
        addresses = np.fromiter(map(torch.Tensor.data_ptr, tensors), np.int64, len(tensors))
        for launch in self.plan.launches:
            if len(launch.programs) == 1:
                batch, pointers = None, [_as_stored(tensors[each]) for each in launch.tensors[0]]
            else:
                batch, pointers = _upload_table(launch, addresses[launch.tensors], device)
            values = *numbers, *launch.size_numbers
            attributes = [_rounded(values[node.value], node) for node in launch.kernel.numbers]
            kernel = function(launch.kernel, batch)[(int(launch.programs.sum()),)]
            kernel(*pointers, *launch.common_sizes, *attributes, *launch.blocks, **OPTIONS)
        return tensors


def _as_stored(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(torch.uint8) if tensor.dtype is torch.bool else tensor


def _rounded(number: float, attribute: Node) -> float:
    """The number as the kernel's parameter will hold it."""
    if attribute.dtype == dtypes.float32:
        return ctypes.c_float(number).value
    return float(number) if attribute.dtype == dtypes.float64 else number


def _upload_table(
    launch: SharedLaunch, addresses: Array, device: torch.device
) -> tuple[Batch, list[torch.Tensor]]:
    """The kernel's `table` and `owners`, in one copy."""
    first_programs = np.cumsum(launch.programs) - launch.programs
    table = np.column_stack([first_programs, addresses, launch.varying_sizes])
    owners = np.repeat(np.arange(len(table)), launch.programs)
    words = torch.from_numpy(np.append(table, owners))
    if device.type == "cuda":  # from pinned memory, a copy does not wait
        words = words.pin_memory().to(device, non_blocking=True)
    batch = Batch(launch.varying_names, aligned=not (addresses % _WIDE_LOAD_BYTES).any())
    return batch, [words, words[table.size :]]
