"""A whole call's plan: the tensors to allocate, and launches that the members of a list share.

Launch k of every member is taken together, and those with the same kernel become one launch.
Everything but the addresses is worked out here, once, so a call does little for each member.

The call's tensors are numbered: the inputs, then the results, both flat (each parameter's or
output's members in turn), then the temporaries. The last, `FAULT`, serves all members.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tilewright.gpu.kernel import TritonKernel
from tilewright.gpu.launches import FAULT, GpuLaunch, GpuWork
from tilewright.ir.dtypes import Array
from tilewright.schedule.layout import View

_Sharing = tuple[TritonKernel, tuple[int, ...], tuple[float, ...]]  # what must be equal to share


class GpuMember(NamedTuple):
    work: GpuWork
    size_numbers: tuple[float, ...]  # sizes that the formula computes with; after its attributes


class SharedLaunch(NamedTuple):
    """The arrays have a row for each member that takes part."""

    kernel: TritonKernel
    blocks: tuple[int, ...]
    size_numbers: tuple[float, ...]
    programs: Array
    tensors: Array  # for `kernel.pointers`
    common_sizes: list[int]  # those of `kernel.sizes` that all members agree on
    varying_names: tuple[str, ...]  # the others
    varying_sizes: Array


class GpuPlan(NamedTuple):
    launches: list[SharedLaunch]
    new: list[View]  # the results, then the temporaries
    needs_fault: bool

    @property
    def shares_launches(self) -> bool:
        return any(len(launch.programs) > 1 for launch in self.launches)


def plan_call(members: Sequence[GpuMember], inputs: int, outputs: int) -> GpuPlan:
    """`inputs` and `outputs` count one member's."""
    length, results = len(members), range(inputs, inputs + outputs)
    new = [member.work.new[tensor] for tensor in results for member in members]
    queues = []
    for position, (work, size_numbers) in enumerate(members):
        numbers = {tensor: tensor * length + position for tensor in range(inputs + outputs)}
        numbers[FAULT] = FAULT
        for tensor, view in work.new.items():
            if tensor not in results:
                numbers[tensor] = inputs * length + len(new)
                new.append(view)
        queues.append([(_renumbered(launch, numbers), size_numbers) for launch in work.launches])

    launches = []
    for turn in zip_longest(*queues):
        alike: dict[_Sharing, list[GpuLaunch]] = defaultdict(list)
        for launch, size_numbers in filter(None, turn):
            # A third block size is only an upper bound, so the members can share the largest.
            alike[launch.kernel, launch.blocks[:2], size_numbers].append(launch)
        launches += [_share(group, size_numbers) for (*_, size_numbers), group in alike.items()]
    return GpuPlan(launches, new, any(member.work.needs_fault for member in members))


def _renumbered(launch: GpuLaunch, numbers: dict[int, int]) -> GpuLaunch:
    return launch._replace(tensors=tuple(numbers[tensor] for tensor in launch.tensors))


def _share(group: Sequence[GpuLaunch], size_numbers: tuple[float, ...]) -> SharedLaunch:
    kernel = group[0].kernel
    sizes = np.array([launch.sizes for launch in group], np.int64)
    _agree_on_unused_strides(kernel, sizes)
    varies = (sizes != sizes[0]).any(axis=0)
    return SharedLaunch(
        kernel,
        max(launch.blocks for launch in group),
        size_numbers,
        np.array([launch.programs for launch in group], np.int64),
        np.array([launch.tensors for launch in group]),
        sizes[0, ~varies].tolist(),
        tuple(name for name, flag in zip(kernel.sizes, varies, strict=True) if flag),
        sizes[:, varies],
    )


def _agree_on_unused_strides(kernel: TritonKernel, sizes: Array) -> None:
    """Any strides suit a loop of one step, so it takes those of the member with the longest.

    Triton loads widely only with a stride that it knows to be 1. Otherwise one scalar in a list
    would cost all the members that.
    """
    for loop in range(kernel.kept_loops):
        extent = kernel.sizes.index(f"kept{loop}")
        strides = slice(extent + 1, extent + 1 + len(kernel.dtypes))
        sizes[sizes[:, extent] == 1, strides] = sizes[sizes[:, extent].argmax(), strides]
