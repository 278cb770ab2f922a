"""Planning a call on DTensors. The sharding rules are read off each stage of the graph.

A stage is split as its largest sharded operand is. Where that is along a reduced axis, each
reduction is done on the local shard, and only its per-group results are all-reduced. A norm there
always takes its safe form, so that no rank has to ask the others for a retry.

A plan depends on the whole tensors' shapes and placements, and never on the size of a shard. Its
local work is programs, so that torch.compile can see it.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from tilewright.ir.attributes import Attribute, Kind
from tilewright.ir.decompose import decompose
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS, Axes, Node, Op, intern, walk
from tilewright.ir.norms import safe_form
from tilewright.ir.shapes import Shape, reduced_shape
from tilewright.ir.simplify import ONE, make, rewrite, substitute
from tilewright.schedule.loops import number_inputs
from tilewright.schedule.specialise import Specialised, is_overridden, norm_orders
from tilewright.schedule.stages import KnownStage, Write, cut
from tilewright.torch import programs
from tilewright.torch.programs import Program

Placements = tuple[Any, ...]  # one for each dimension of the mesh


class Sharding(NamedTuple):
    shape: Shape  # of the whole tensor
    placements: Placements


class AllReduce(NamedTuple):
    """Reductions along a sharded axis that share a collective. Their totals become operands."""

    op: Op
    dtype: torch.dtype
    reductions: int  # how many
    program: Program | None  # gives the shard's partial results; None for a COUNT, which is known
    fill: float  # the size of a group for a COUNT, and else the result for an empty shard


class ShardedWrite(NamedTuple):
    tensor: int
    sharding: Sharding
    strides: tuple[int, ...]
    # The local result keeps its reduced axes, since a shard's own axis may have length 1 too. For
    # each axis of the tensor, this is the result's, counted from the end; None for a length of 1.
    source_axes: tuple[int | None, ...]


class ShardedStage(NamedTuple):
    reads: dict[int, Placements]  # the tensors, each with the placements that it must have
    axes: tuple[int, ...]  # the reduced ones
    mesh_dims: tuple[int, ...]  # those that split a reduced axis
    all_reduces: list[AllReduce]
    program: Program
    writes: list[ShardedWrite]


class _Split(NamedTuple):
    """How one dimension of the mesh divides a stage."""

    axis: int | None  # None if every rank has all of it
    placement: Any = None  # that of the operand which decided


def plan_stages(name: str, formula: Specialised, inputs: Sequence[Sharding]) -> list[ShardedStage]:
    """For one set of tensors, which are numbered as in `schedule.stages`."""
    planner = _Planner(name, formula, inputs)
    return [planner.plan(stage) for stage in cut(formula.roots, [each.shape for each in inputs])]


class _Planner:
    def __init__(self, name: str, formula: Specialised, inputs: Sequence[Sharding]) -> None:
        self._name, self._tensors = name, dict(enumerate(inputs))
        self._mesh_rank = len(inputs[0].placements)
        self._attributes = tuple(
            Attribute(f"attribute{index}", Kind.NUMBER, keeps_integers=isinstance(number, int))
            for index, number in enumerate(formula.numbers)
        )

    def plan(self, stage: KnownStage) -> ShardedStage:
        roots, reads = number_inputs(tuple(write.root for write in stage.writes))
        operands, axes = [self._tensors[tensor] for tensor in reads], stage.axes or ()
        splits = [_split_of(stage.shape, operands, dim) for dim in range(self._mesh_rank)]
        placements = {
            tensor: _placements(splits, _spanned_axes(stage.shape, operand.shape))
            for tensor, operand in zip(reads, operands, strict=True)
        }
        roots = _keeping_axes(roots, axes, len(stage.shape))
        mesh_dims = tuple(dim for dim, split in enumerate(splits) if split.axis in axes)
        all_reduces: list[AllReduce] = []
        if mesh_dims:
            group_size = math.prod(stage.shape[axis] for axis in axes)
            roots, all_reduces = self._take_out_reductions(roots, len(reads), group_size)
        program = self._program(roots, len(reads) + sum(each.reductions for each in all_reduces))
        writes = [_plan_write(stage, write, splits) for write in stage.writes]
        self._tensors.update((write.tensor, write.sharding) for write in writes)
        return ShardedStage(placements, axes, mesh_dims, all_reduces, program, writes)

    def _take_out_reductions(
        self, roots: tuple[Node, ...], operands: int, group_size: int
    ) -> tuple[tuple[Node, ...], list[AllReduce]]:
        """Replace each reduction by a further operand, which holds its total."""
        roots = safe_form(roots, norm_orders(roots))
        roots = decompose(roots, lambda node: node.op is not Op.MEAN and is_overridden(node))
        all_reduces = []
        while ready := _next_reductions(roots):
            op, dtype = ready[0].op, ready[0].dtype
            assert dtype is not None
            monoid = op.row.monoid
            program = None if monoid is None else self._program(ready, operands)
            fill = group_size if monoid is None else monoid.identity(dtype)
            all_reduces.append(AllReduce(op, getattr(torch, dtype.name), len(ready), program, fill))
            totals = {
                node: intern(Op.INPUT, value=place, dtype=dtype)
                for place, node in enumerate(ready, operands)
            }
            roots, operands = substitute(roots, totals), operands + len(ready)
        return roots, all_reduces

    def _program(self, roots: Sequence[Node], operands: int) -> Program:
        """The roots are typed, and know inputs and attributes by number. A graph names them."""
        named = {
            node: intern(node.op, value=f"{node.op.name.lower()}{node.value}", dtype=node.dtype)
            for node in walk(roots)
            if node.op in (Op.INPUT, Op.ATTRIBUTE)
        }
        inputs = tuple(f"input{index}" for index in range(operands))
        graph = Graph(self._name, inputs, self._attributes, substitute(roots, named))
        return programs.from_graph(graph, {})


def _plan_write(stage: KnownStage, write: Write[Shape], splits: Sequence[_Split]) -> ShardedWrite:
    whole = reduced_shape(stage.shape, stage.axes or (), True) if write.per_group else stage.shape
    own_axes = dict(zip(_long_axes(whole), _long_axes(write.shape), strict=True))
    sources = {own: axis - len(whole) for axis, own in own_axes.items()}
    return ShardedWrite(
        write.tensor,
        Sharding(write.shape, _placements(splits, own_axes)),
        torch.empty(write.shape, device="meta").stride(),
        tuple(sources.get(axis) for axis in range(len(write.shape))),
    )


def _keeping_axes(roots: Sequence[Node], axes: tuple[int, ...], rank: int) -> tuple[Node, ...]:
    """The roots, with every reduction over exactly `axes`, and keeping them."""
    others = tuple(axis for axis in range(rank) if axis not in axes)
    named = intern(Op.AXES, value=Axes(others, complement=True))  # so that there may be none

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        return make(node.op, args[0], named, ONE, *args[3:]) if node.op in REDUCTIONS else None

    return rewrite(roots, rule)


def _next_reductions(roots: Sequence[Node]) -> list[Node]:
    """Reductions that wait for no other, and can share a collective."""
    found = [node for node in walk(roots) if node.op in REDUCTIONS]
    ready = [node for node in found if set(walk(node.args[:1])).isdisjoint(found)]
    return [node for node in ready if (node.op, node.dtype) == (ready[0].op, ready[0].dtype)]


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def _spanned_axes(stage: Shape, operand: Shape) -> dict[int, int]:
    """For each axis of the stage that the operand is not broadcast along, the operand's own."""
    shift = len(stage) - len(operand)
    return {own + shift: own for own, size in enumerate(operand) if size == stage[own + shift]}


def _split_of(shape: Shape, operands: Sequence[Sharding], mesh_dim: int) -> _Split:
    for own, placements in sorted(operands, key=lambda operand: -math.prod(operand.shape)):
        placement = placements[mesh_dim]
        if (placement.is_shard() or _is_strided(placement)) and own[placement.dim] != 1:
            return _Split(placement.dim % len(own) + len(shape) - len(own), placement)
    return _Split(None)


def _is_strided(placement: Any) -> bool:
    """A `_StridedShard`, as FSDP over tensor parallelism makes. It is no kind of `Shard`."""
    return hasattr(placement, "split_factor")


def _placements(splits: Sequence[_Split], own_axes: dict[int, int]) -> Placements:
    """For a tensor that has the stage's axis `a` as its `own_axes[a]`."""
    from torch.distributed.tensor import Replicate, Shard

    def placement(axis: int | None, model: Any) -> Any:
        if axis is None or axis not in own_axes:
            return Replicate()
        if _is_strided(model):
            return type(model)(own_axes[axis], split_factor=model.split_factor)
        return Shard(own_axes[axis])

    return tuple(placement(*split) for split in splits)
