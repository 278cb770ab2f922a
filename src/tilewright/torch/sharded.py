"""Running a program on DTensors, stage by stage, as `sharded_plans.py` has planned it.

A stage redistributes the operands that are split otherwise, runs programs on this rank's shards
with all-reduces between them, and wraps its results as DTensors. The plan is made once for each
set of dtypes, shapes and placements.
"""

import math
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright.errors import ArgumentTypeError
from tilewright.ir.nodes import Op
from tilewright.ir.shapes import reduced_shape
from tilewright.schedule.specialise import specialise
from tilewright.torch.memo import Memo
from tilewright.torch.programs import Program, Run
from tilewright.torch.sharded_plans import AllReduce, ShardedStage, Sharding, plan_stages

_COLLECTIVES = {Op.SUM: "sum", Op.PROD: "product", Op.MAX: "max", Op.MIN: "min"}
_plans = Memo[list[list[ShardedStage]]]()  # the stages for each position of the lists


def is_sharded(value: object) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(value, module.DTensor)


def run(
    program: Program, flat: Sequence[Tensor], numbers: Sequence[float], run_locally: Run
) -> list[Tensor]:
    graph = program.graph
    if graph.moves_data:
        raise ArgumentTypeError(
            f"{graph.name} has views, indexing or sorts, which are not sharded; "
            "pass tensor.full_tensor() or tensor.to_local()"
        )
    members = [_on_one_mesh(graph.name, each) for each in program.by_position(flat)]
    key = _key(program, members, numbers)
    if (plans := _plans.get(key)) is None:
        values = program.values(numbers)
        plans = [
            plan_stages(
                graph.name,
                specialise(graph, values, result.tensors),
                [Sharding(tuple(tensor.shape), tensor.placements) for tensor in inputs],
            )
            for result, inputs in zip(program.check(flat, numbers), members, strict=True)
        ]
        _plans.put(key, plans)

    found = []
    for stages, inputs in zip(plans, members, strict=True):
        member = _Member(inputs, numbers, run_locally)
        for stage in stages:
            member.run(stage)
        found.append(member.tensors)
    first = len(graph.inputs)
    return [tensors[first + output] for output in range(len(graph.outputs)) for tensors in found]


def _on_one_mesh(name: str, inputs: Sequence[Any]) -> list[Any]:
    """All as DTensors. A plain tensor of rank 0 counts as replicated."""
    from torch.distributed.tensor import DTensor, Replicate

    mesh = next((tensor.device_mesh for tensor in inputs if is_sharded(tensor)), None)
    wrapped = []
    for index, tensor in enumerate(inputs):
        if mesh is not None and not is_sharded(tensor) and tensor.ndim == 0:
            tensor = DTensor.from_local(tensor, mesh, [Replicate()] * mesh.ndim)
        if not is_sharded(tensor) or tensor.device_mesh != mesh:
            raise ArgumentTypeError(
                f"tensor {index} of {name} is no DTensor on the mesh of the others; "
                "wrap it with DTensor.from_local or distribute_tensor"
            )
        wrapped.append(tensor)
    return wrapped


def _key(program: Program, members: list[list[Any]], numbers: Sequence[float]) -> Hashable:
    """None if a size is symbolic, as under torch.compile, which keeps the traced calls itself."""
    outlines = [(t.dtype, t.shape, t.placements, t.device) for inputs in members for t in inputs]
    if any(type(size) is not int for _, shape, _, _ in outlines for size in shape):
        return None
    return program, program.plan_key(numbers), *outlines


class _Member:
    """One set of tensors, with the results and temporaries that its stages have written."""

    def __init__(self, inputs: Sequence[Any], numbers: Sequence[float], run_locally: Run) -> None:
        self.tensors = dict(enumerate(inputs))
        self._mesh, self._numbers, self._run_locally = inputs[0].device_mesh, numbers, run_locally

    def run(self, stage: ShardedStage) -> None:
        from torch.distributed.tensor import DTensor

        local = []
        for number, placements in stage.reads.items():
            tensor = self.tensors[number]
            if tensor.placements != placements:
                tensor = tensor.redistribute(placements=placements)
            local.append(tensor.to_local())
        for step in stage.all_reduces:
            local.extend(self._totals(stage, step, local))
        results = self._run_locally(stage.program, local, self._numbers)
        for write, result in zip(stage.writes, results, strict=True):
            shard = [1 if axis is None else result.shape[axis] for axis in write.source_axes]
            self.tensors[write.tensor] = DTensor.from_local(
                result.reshape(shard).contiguous(),
                self._mesh,
                write.sharding.placements,
                shape=torch.Size(write.sharding.shape),
                stride=write.strides,
            )

    def _totals(self, stage: ShardedStage, step: AllReduce, local: list[Tensor]) -> Tensor:
        """The results of the step's reductions over all ranks, stacked."""
        shard = torch.broadcast_shapes(*(tensor.shape for tensor in local[: len(stage.reads)]))
        if step.program is not None and all(shard[axis] for axis in stage.axes):
            partials = torch.stack(self._run_locally(step.program, local, self._numbers))
        else:
            shape = step.reductions, *reduced_shape(tuple(shard), stage.axes, True)
            partials = torch.full(shape, step.fill, dtype=step.dtype, device=local[0].device)
        if step.program is None:
            return partials
        return self._all_reduce(partials, step.op, stage.mesh_dims)

    def _all_reduce(self, partials: Tensor, op: Op, dims: Sequence[int]) -> Tensor:
        from torch.distributed import _functional_collectives as collectives

        def across_ranks(values: Tensor) -> Tensor:
            for dim in dims:
                pending = collectives.all_reduce(values, _COLLECTIVES[op], (self._mesh, dim))
                values = collectives.wait_tensor(pending)
            return values

        if partials.dtype is torch.int16:  # which neither gloo nor NCCL takes
            return across_ranks(partials.int()).short()
        if op in (Op.SUM, Op.PROD) or not partials.is_floating_point():
            return across_ranks(partials)
        # No backend promises that an extreme keeps NaN, so a flag travels beside each.
        is_nan, winning = partials.isnan(), 1 if op is Op.MAX else -1
        flags = winning * is_nan.to(partials.dtype)
        both = across_ranks(torch.stack([partials.masked_fill(is_nan, 0), flags]))
        return both[0].masked_fill(both[1] != 0, math.nan)
