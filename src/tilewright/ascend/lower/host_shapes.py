"""Host code that works out symbolic shapes for one call, and checks that a stage suits them.

Ranks are known only at run time, so each shape is an array of MAX_RANK sizes with ones in front.
Axes then line up from the last, as broadcasting wants, and every loop has the same length.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.constants import MAX_RANK
from tilewright.ascend.lower.uniforms import HostValues
from tilewright.ascend.lower.work import AxisSet, Space
from tilewright.ascend.program.flow import Var
from tilewright.ascend.program.scalars import as_scalar
from tilewright.ir.nodes import Node, Op
from tilewright.schedule.symbolic import (
    Broadcast,
    InputShape,
    Reduced,
    SumTo,
    SymbolicShape,
    Unsqueezed,
)
from tilewright.schedule.symbolic_fitting import Count, Unsummed

_PARTLY_EMPTY = "on the AI Core, an empty tensor may be broadcast only into results that are empty"
_TOO_LARGE = "this formula has too many stages for such unlike shapes; broadcast the tensors first"


class Dims(NamedTuple):
    """A shape: the last `rank` of MAX_RANK sizes, with ones before them."""

    rank: k.Scalar
    sizes: k.Array


def axes() -> Iterator[k.Scalar]:
    return k.range(MAX_RANK, name="axis")


class HostShapes:
    """Each shape is worked out once, in the block where it is first asked for."""

    def __init__(self, host: k.Host, member: k.Number = 0) -> None:
        self._host, self._member, self._values = host, member, HostValues(host)
        self._dims: dict[SymbolicShape | str, Dims] = {}
        self._masks: dict[AxisSet, k.Array] = {}

    def nested(self) -> HostShapes:
        """For an inner block, whose variables the code after it cannot see."""
        inner = HostShapes(self._host, self._member)
        inner._dims, inner._masks = dict(self._dims), dict(self._masks)
        return inner

    def of(self, shape: SymbolicShape) -> Dims:
        pending = [shape]  # a chain of shapes may be too long for recursion
        while pending:
            if missing := [each for each in _needs(pending[-1]) if each not in self._dims]:
                pending += missing
            elif (top := pending.pop()) not in self._dims:
                self._dims[top] = self._work_out(top)
        return self._dims[shape]

    def elements(self, shape: SymbolicShape) -> k.Scalar:
        sizes, product = self.of(shape).sizes, k.var("elements", 1)
        for axis in axes():
            product.set(product * sizes[axis])
        return product

    def count(self, count: Count, result: Var) -> None:
        sizes, mask = self.of(count.operand).sizes, self.mask(AxisSet(*count))
        result.set(1)
        for axis in axes():
            result.set(result * k.choose(mask[axis], sizes[axis], 1))

    def mask(self, reduction: AxisSet) -> k.Array:
        """Which of the MAX_RANK axes are reduced."""
        if reduction not in self._masks:
            operand, node = reduction
            is_sum_to = isinstance(node.value, SumTo)
            dims = self.of(node.value.target if is_sum_to else operand)
            mask = self._masks[reduction] = k.array("reduced", MAX_RANK, False)
            if is_sum_to:
                for axis in axes():
                    mask[axis] = dims.sizes[axis] == 1
            else:
                self._mark(mask, node, dims.rank)
        return self._masks[reduction]

    def require_equal(self, dims: Dims, name: str, what: str) -> None:
        given, message = self._given(name, None), f"pass {name} in the shape of {what}"
        self._host.require(dims.rank == given.rank, message)
        for axis in axes():
            self._host.require(dims.sizes[axis] == given.sizes[axis], message)

    # A stage's space.

    def sizes_of(self, space: Space) -> k.Array:
        """Meaningful only if the shapes broadcast together."""
        first, *others = (self.of(shape).sizes for shape in space.widest)
        if not others:
            return first
        sizes = k.array("spaceSizes", MAX_RANK, 1)
        for axis in axes():
            sizes[axis] = first[axis]
            for other in others:
                sizes[axis] = k.choose(other[axis] == 1, sizes[axis], other[axis])
        return sizes

    def reduced_axes_of(self, space: Space) -> k.Array:
        """The axes that any of the stage's reductions has."""
        masks = [self.mask(reduction) for reduction in space.reductions]
        if len(masks) == 1:
            return masks[0]
        reduced = k.array("reduced", MAX_RANK, False)
        for axis in axes() if masks else ():
            reduced[axis] = any_of(mask[axis] for mask in masks)
        return reduced

    def check_assumptions(self, assumptions: Sequence[Unsummed], holds: Var) -> None:
        pairs = [(self.of(value).sizes, self.of(target).sizes) for value, target in assumptions]
        for axis in axes() if pairs else ():
            for value, target in pairs:
                holds.set(holds & ((target[axis] != 1) | (value[axis] == 1)))

    def check_space(self, space: Space, holds: Var) -> None:
        """Clear `holds` unless one stage over this space gives the right results."""
        if space.is_proven and not space.computed:
            return
        sizes = self.sizes_of(space)
        parts = [self.of(shape).sizes for shape in space.widest] * (len(space.widest) > 1)
        in_place = [self.of(shape).sizes for shape in space.in_place]
        computed = [self.of(shape).sizes for shape in space.computed]
        disputed = () if space.axes_agree else space.reductions
        reduced = self.reduced_axes_of(space) if disputed else sizes
        operands = [(self.of(each.operand).sizes, self.mask(each)) for each in disputed]
        dropping = [self.mask(each) for each in disputed if each in space.dropping]
        for axis in axes():
            for part in (each for each in parts if each is not sizes):
                holds.set(holds & ((part[axis] == 1) | (part[axis] == sizes[axis])))
            for result in in_place:  # otherwise some tiles would read what another has written
                holds.set(holds & (result[axis] == sizes[axis]))
            for shape in computed:
                holds.set(holds & ((sizes[axis] != 0) | (shape[axis] == 0)))
            # Reductions may differ on an axis of size 1, unless dropping it moves the others.
            for operand, mask in operands:
                holds.set(holds & (mask[axis] | ~reduced[axis] | (operand[axis] == 1)))
            for mask in dropping[1:]:
                holds.set(holds & (mask[axis] == dropping[0][axis]))

    def require(self, assumptions: Sequence[Unsummed], spaces: Sequence[Space]) -> None:
        """For the last plan. Unless the proven one was too large, only an empty tensor fails it."""
        is_proven = not assumptions and all(space.is_proven for space in spaces)
        if is_proven and not any(space.computed for space in spaces):
            return
        holds = k.var("suits", True)
        self.check_assumptions(assumptions, holds)
        for space in spaces:
            self.check_space(space, holds)
        self._host.require(holds, _PARTLY_EMPTY if is_proven else _TOO_LARGE)

    # The kinds of shape.

    def _work_out(self, shape: SymbolicShape) -> Dims:
        match shape.origin:
            case InputShape(name, within):
                return self._given(name, within)
            case Broadcast(parts):
                return self._broadcast([self._dims[part] for part in parts])
            case Reduced() as reduction:
                return self._reduced(reduction)
            case Unsqueezed(value, reduction):
                return self._unsqueezed(self._dims[value], reduction)

    def _given(self, name: str, within: SymbolicShape | None) -> Dims:
        if name not in self._dims:
            shape = self._host.shape(name, self._member)
            self._host.require(shape.rank <= MAX_RANK, f"pass {name} with at most {MAX_RANK} axes")
            sizes = k.array(f"{name}Sizes", MAX_RANK, 1)
            for axis in k.range(shape.rank, name="axis"):
                sizes[MAX_RANK - shape.rank + axis] = shape[axis]
            self._dims[name] = Dims(shape.rank, sizes)
        own = self._dims[name]
        if within is not None:
            result, message = self._dims[within], f"pass {name} in the shape of its result"
            self._host.require(own.rank <= result.rank, message)
            for axis in axes():
                fits = (own.sizes[axis] == 1) | (own.sizes[axis] == result.sizes[axis])
                self._host.require(fits, message)
        return own

    def _broadcast(self, parts: Sequence[Dims]) -> Dims:
        rank, sizes = as_scalar(0), k.array("commonSizes", MAX_RANK, 1)
        for axis in axes():
            for part in parts:
                with k.when(part.sizes[axis] != 1):
                    fits = (sizes[axis] == 1) | (sizes[axis] == part.sizes[axis])
                    self._host.require(fits, "pass tensors that broadcast together")
                    sizes[axis] = part.sizes[axis]
        for number, part in enumerate(parts):
            rank = k.max(rank, part.rank) if number else part.rank
        return Dims(k.let("rank", rank), sizes)

    def _keeps(self, reduction: Reduced) -> k.Scalar:
        return self._values.of(reduction.keepdim) != 0

    def _reduced(self, reduction: Reduced) -> Dims:
        operand, mask = self._dims[reduction.operand], self.mask(AxisSet(*reduction[:2]))
        rank, sizes = k.var("rank", 0), k.array("reducedSizes", MAX_RANK, 1)
        for inner in k.range(operand.rank, name="inner"):
            axis = k.let("axis", MAX_RANK - 1 - inner)
            with k.when(~mask[axis] | self._keeps(reduction)):
                rank.set(rank + 1)
                sizes[MAX_RANK - rank] = k.choose(mask[axis], 1, operand.sizes[axis])
        return Dims(rank, sizes)

    def _unsqueezed(self, value: Dims, reduction: Reduced) -> Dims:
        operand, mask = self._dims[reduction.operand], self.mask(AxisSet(*reduction[:2]))
        sizes, taken = k.array("unsqueezedSizes", MAX_RANK, 1), k.var("taken", 0)
        for inner in k.range(operand.rank, name="inner"):
            axis = k.let("axis", MAX_RANK - 1 - inner)
            with k.when(~mask[axis] | self._keeps(reduction)):
                taken.set(taken + 1)
                sizes[axis] = value.sizes[MAX_RANK - taken]
        return Dims(operand.rank, sizes)

    def _mark(self, mask: k.Array, node: Node, rank: k.Scalar) -> None:
        """Set `mask` at the axes that `node` names. An attribute that lists none means all."""
        if node.op is Op.SWITCH:
            for arm, holds in self._values.arms(node):
                with k.when(holds):
                    self._mark(mask, arm, rank)
            return
        dims: Iterable[k.Number]
        if node.op is Op.AXES:
            dims, complement = node.value.dims, as_scalar(node.value.complement)
        else:
            listed = self._host.axes(node.value)
            dims, complement = (listed[i] for i in k.range(listed.length)), listed.length == 0
        if complement.op != "constant" or complement.args[0]:
            for axis in k.range(MAX_RANK - rank, MAX_RANK, name="axis"):
                mask[axis] = complement
        for dim in dims:
            if isinstance(dim, int) and dim < 0:  # it has one place, whatever the rank
                if dim < -1:  # a tensor of rank 0 counts as having one axis
                    self._host.require(rank >= -dim, "pass axes that the tensor has")
                mask[MAX_RANK - min(-dim, int(MAX_RANK))] = ~complement
                continue
            span = k.max(rank, 1)
            self._host.require((-span <= dim) & (span > dim), "pass axes that the tensor has")
            with k.when(rank > 0):
                mask[MAX_RANK - rank + (rank + dim) % rank] = ~complement


def _needs(shape: SymbolicShape) -> Sequence[SymbolicShape]:
    match shape.origin:
        case InputShape(_, within):
            return [within] if within else []
        case Broadcast(parts):
            return parts
        case Reduced(operand):
            return [operand]
        case Unsqueezed(value, reduction):
            return [value, reduction.operand]


def any_of(conditions: Iterable[k.Scalar]) -> k.Scalar:
    holds = as_scalar(False)
    for condition in conditions:
        holds = holds | condition
    return holds
