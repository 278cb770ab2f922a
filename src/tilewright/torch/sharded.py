"""Operators on DTensors. The sharding rules are read off each stage of the graph.

A stage is split as its largest sharded operand is. Where that is along a reduced axis, each
reduction is done on the local shard, and only its per-group results are all-reduced. A norm there
always takes its safe form, so that no rank has to ask the others for a retry.
"""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilewright.errors import ArgumentTypeError
from tilewright.ir.attributes import Attribute, Kind
from tilewright.ir.decompose import decompose
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, Axes, Node, Op, intern, walk
from tilewright.ir.norms import safe_form
from tilewright.ir.shapes import Shape, reduced_shape
from tilewright.ir.simplify import ONE, make, rewrite, substitute
from tilewright.schedule.loops import number_inputs
from tilewright.schedule.specialise import Specialised, is_overridden, norm_orders, specialise
from tilewright.schedule.stages import KnownStage, cut
from tilewright.torch import programs
from tilewright.torch.programs import Program

RunLocally = Callable[[Program, Sequence[Tensor], Sequence[float]], list[Tensor]]

_COLLECTIVES = {Op.SUM: "sum", Op.PROD: "product", Op.MAX: "max", Op.MIN: "min"}


def is_sharded(value: object) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(value, module.DTensor)


def run(
    program: Program, flat: Sequence[Tensor], numbers: Sequence[float], run_locally: RunLocally
) -> list[Tensor]:
    if program.graph.moves_data:
        raise ArgumentTypeError(
            f"{program.graph.name} has views, indexing or sorts, which are not sharded; "
            "pass tensor.full_tensor() or tensor.to_local()"
        )
    results = program.check(flat, numbers)
    found = []
    for result, *members in zip(results, *program.by_parameter(flat), strict=True):
        formula = specialise(program.graph, program.values(numbers), result.tensors)
        found.append(_Member(program.graph.name, formula, members, run_locally).run())
    return [tensor for output in zip(*found, strict=True) for tensor in output]


class _Member:
    """One set of tensors, run stage by stage."""

    def __init__(
        self, name: str, formula: Specialised, inputs: Sequence[Any], run_locally: RunLocally
    ) -> None:
        from torch.distributed.tensor import DTensor, Replicate

        self._name, self._formula, self._run_locally = name, formula, run_locally
        self._mesh = next(tensor.device_mesh for tensor in inputs if is_sharded(tensor))
        self._tensors: dict[int, Any] = {}
        for index, tensor in enumerate(inputs):
            if not is_sharded(tensor) and tensor.ndim == 0:
                tensor = DTensor.from_local(tensor, self._mesh, [Replicate()] * self._mesh.ndim)
            if not is_sharded(tensor) or tensor.device_mesh != self._mesh:
                raise ArgumentTypeError(
                    f"tensor {index} of {name} is no DTensor on the mesh of the others; "
                    "wrap it with DTensor.from_local or distribute_tensor"
                )
            self._tensors[index] = tensor

    def run(self) -> list[Tensor]:
        results = range(len(self._tensors), len(self._tensors) + len(self._formula.roots))
        for stage in cut(self._formula.roots, [tuple(t.shape) for t in self._tensors.values()]):
            self._run_stage(stage)
        return [self._tensors[tensor] for tensor in results]

    def _run_stage(self, stage: KnownStage) -> None:
        from torch.distributed.tensor import DTensor

        roots, reads = number_inputs(tuple(write.root for write in stage.writes))
        operands = [self._tensors[tensor] for tensor in reads]
        split = [_split_of(stage.shape, operands, dim) for dim in range(self._mesh.ndim)]
        local = []
        for operand in operands:
            shift = len(stage.shape) - operand.ndim
            axes = {
                a + shift: a for a, n in enumerate(operand.shape) if n == stage.shape[a + shift]
            }
            local.append(operand.redistribute(placements=_placements(split, axes)).to_local())
        # With every axis kept, results are reshaped here: a shard's axis may have length 1.
        axes_node = intern(Op.AXES, value=_exactly(stage.axes or (), len(stage.shape)))
        roots = rewrite(
            roots,
            lambda n, args: (
                make(n.op, args[0], axes_node, ONE, *args[3:]) if n.op in REDUCTIONS else None
            ),
        )
        across = [dim for dim, (axis, _) in enumerate(split) if axis in (stage.axes or ())]
        if across:
            roots = self._reduce_across(stage, roots, local, across)
        for write, result in zip(stage.writes, self._locally(roots, local), strict=True):
            whole = (
                reduced_shape(stage.shape, stage.axes or (), True)
                if write.per_group
                else stage.shape
            )
            pairs = zip(_long_axes(whole), _long_axes(write.shape), strict=True)
            axes = dict(pairs)
            sizes = {to: result.shape[axis - len(whole)] for axis, to in axes.items()}
            result = result.reshape([sizes.get(axis, 1) for axis in range(len(write.shape))])
            self._tensors[write.tensor] = DTensor.from_local(
                result.contiguous(),
                self._mesh,
                _placements(split, axes),
                shape=torch.Size(write.shape),
                stride=torch.empty(write.shape, device="meta").stride(),
            )

    def _locally(self, roots: Sequence[Node], local: Sequence[Tensor]) -> list[Tensor]:
        """Run typed roots on this rank's shards, as a program, so that torch.compile can see it."""
        numbers = self._formula.numbers
        leaves = {
            n: intern(n.op, value=f"{n.op.name.lower()}{n.value}", dtype=n.dtype)
            for n in walk(roots)
            if n.op in (Op.INPUT, Op.ATTRIBUTE)
        }
        graph = Graph(
            self._name,
            tuple(f"input{index}" for index in range(len(local))),
            tuple(
                Attribute(f"attribute{index}", Kind.NUMBER, keeps_integers=isinstance(number, int))
                for index, number in enumerate(numbers)
            ),
            substitute(roots, leaves),
        )
        return self._run_locally(programs.from_graph(graph, {}), local, programs.as_floats(numbers))

    def _reduce_across(
        self, stage: KnownStage, roots: tuple[Node, ...], local: list[Tensor], dims: list[int]
    ) -> tuple[Node, ...]:
        """Replace each reduction by a new operand, appended to `local`, that holds its result."""
        axes = stage.axes or ()
        roots = safe_form(roots, norm_orders(roots))
        roots = decompose(roots, lambda node: node.op is not Op.MEAN and is_overridden(node))
        shard = torch.broadcast_shapes(*(tensor.shape for tensor in local))

        def filled(like: Sequence[Node], number: float) -> Tensor:
            shape = len(like), *reduced_shape(tuple(shard), axes, True)
            dtype = getattr(torch, str(like[0].dtype))
            return torch.full(shape, number, dtype=dtype, device=local[0].device)

        while ready := _next_reductions(roots):
            op, dtype = ready[0].op, ready[0].dtype
            assert dtype is not None
            if op.row.monoid is None:  # a count
                totals = filled(ready, math.prod(stage.shape[axis] for axis in axes))
            elif all(shard[axis] for axis in axes):
                totals = self._all_reduce(torch.stack(self._locally(ready, local)), op, dims)
            else:
                totals = self._all_reduce(filled(ready, op.row.monoid.identity(dtype)), op, dims)
            leaves = {
                node: intern(Op.INPUT, value=place, dtype=dtype)
                for place, node in enumerate(ready, len(local))
            }
            local.extend(totals)
            roots = substitute(roots, leaves)
        return roots

    def _all_reduce(self, partials: Tensor, op: Op, dims: list[int]) -> Tensor:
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


def _next_reductions(roots: Sequence[Node]) -> list[Node]:
    """Reductions that wait for no other, and can share a collective."""
    found = [node for node in walk(roots) if node.op in REDUCTIONS]
    ready = [node for node in found if set(walk(node.args[:1])).isdisjoint(found)]
    return [node for node in ready if (node.op, node.dtype) == (ready[0].op, ready[0].dtype)]


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def _exactly(axes: tuple[int, ...], rank: int) -> Axes:
    """Named by their complement, so that there may be none."""
    return Axes(tuple(axis for axis in range(rank) if axis not in axes), complement=True)


class _Split(NamedTuple):
    """How one dimension of the mesh divides a stage."""

    axis: int | None  # None if every rank has all of it
    placement: Any = None  # that of the operand which decided


def _split_of(shape: Shape, operands: Sequence[Any], mesh_dim: int) -> _Split:
    for operand in sorted(operands, key=lambda tensor: -tensor.numel()):
        placement = operand.placements[mesh_dim]
        is_shard = placement.is_shard() or _is_strided(placement)
        if is_shard and operand.shape[placement.dim] != 1:
            return _Split(placement.dim % operand.ndim + len(shape) - operand.ndim, placement)
    return _Split(None)


def _is_strided(placement: Any) -> bool:
    """A `_StridedShard`, as FSDP over tensor parallelism makes. It is no kind of `Shard`."""
    return hasattr(placement, "split_factor")


def _placements(splits: Sequence[_Split], axes: dict[int, int]) -> list[Any]:
    """For a tensor that has the stage's axis `a` as its own `axes[a]`."""
    from torch.distributed.tensor import Replicate, Shard

    def placement(axis: int | None, model: Any) -> Any:
        if axis is None or axis not in axes:
            return Replicate()
        if _is_strided(model):
            return type(model)(axes[axis], split_factor=model.split_factor)
        return Shard(axes[axis])

    return [placement(*split) for split in splits]
