"""What a stage does, and over which shapes: the data that planning hands to code generation."""

from __future__ import annotations

from typing import NamedTuple

from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node
from tilewright.ir.norms import Forms
from tilewright.schedule.stages import Kind
from tilewright.schedule.symbolic import SymbolicShape, counts_from_the_end


class Operand(NamedTuple):
    """A tensor in GM that a stage reads or writes. An INPUT node of the stage has its `name`."""

    name: str
    tensor: str  # the kernel's member `{tensor}Gm` points to it
    dtype: DType
    slot: int  # operands of one shape share their strides and offsets; this numbers those
    is_whole: bool  # whether it is known to have every axis of the stage
    per_group: bool = False
    is_staged: bool = False  # whether its tile is followed by room for what it is gathered from
    is_taken: bool = False  # whether it is read at computed indices


class Work(NamedTuple):
    """Stages with equal work share their code, whichever temporaries they are run on."""

    kind: Kind
    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    forms: Forms  # with a root for each write
    # The reductions whose operand may lack a reduced axis of the stage, each with its slot.
    partial: tuple[tuple[Node, int], ...] = ()
    # Positions, and what is read at indices: a routine makes their tiles. An INPUT has the operand.
    unqueued: tuple[Operand, ...] = ()

    @property
    def may_broadcast(self) -> bool:
        return not all(operand.is_whole for operand in self.reads + self.writes)


class Segment(NamedTuple):
    """A part of `SliceWork`. It calls the tiles that it reads and writes by their position."""

    roots: tuple[Node, ...]
    axis_sets: tuple[tuple[Node, int], ...]  # each reduction, and its place in `Space.reductions`
    # An operand, or the number of a temporary tile.
    reads: tuple[Operand | int, ...]
    writes: tuple[Operand | int, ...]


class SliceWork(NamedTuple):
    """A whole formula, done in UB on one slice after another."""

    reads: tuple[Operand, ...]
    writes: tuple[Operand, ...]
    segments: tuple[Segment, ...]
    temporaries: tuple[DType, ...]


class AxisSet(NamedTuple):
    """The axes of a reduction, which may depend on the rank of its operand."""

    operand: SymbolicShape
    axes: Node


class Space(NamedTuple):
    """What a stage loops over: the broadcast of `widest`. Host code works out its sizes."""

    kind: Kind | None  # None for slices
    widest: tuple[SymbolicShape, ...]
    slots: tuple[SymbolicShape, ...]
    reductions: tuple[AxisSet, ...] = ()
    dropping: tuple[AxisSet, ...] = ()  # those that may drop an axis from the middle of a shape
    # Shapes that may be smaller than the space.
    computed: tuple[SymbolicShape, ...] = ()  # of operands of reductions, and of full results
    in_place: tuple[SymbolicShape, ...] = ()  # of results that overwrite what the stage reads

    @property
    def axes_agree(self) -> bool:
        """Whether the reductions are known to mean the same axes."""
        if len(self.reductions) <= 1:
            return True
        first, *others = {axes for _, axes in self.reductions}
        return not others and counts_from_the_end(first)

    @property
    def is_proven(self) -> bool:
        """Whether the stage suits every call in which no tensor is empty."""
        return len(self.widest) == 1 and self.axes_agree and not self.in_place
