"""Host code for shapes: what the results' shapes are, and how every tensor lines up with them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from tilewright import kernel as k
from tilewright.ascend.lower.uniforms import HostValues
from tilewright.ascend.program.scalars import as_scalar
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.shapes import MAX_RANK

_ONE_SET_OF_AXES = "on the AI Core, all reductions of a formula must run over the same axes"
_KEEP_DIMS = "on the AI Core, a reduction that meets an unreduced tensor needs keepdim=True"


class Sources(NamedTuple):
    """What decides a value's shape: the inputs and reductions that it is made of elementwise."""

    inputs: tuple[str, ...]
    reductions: tuple[Reduced, ...]


class Reduced(NamedTuple):
    operand: Sources
    axes: Node
    keepdim: Node


Geometry: TypeAlias = tuple[Sources, ...]  # one for each output


def geometry_of(roots: Iterable[Node]) -> Geometry:
    roots = tuple(roots)
    known: dict[Node, Reduced] = {}

    def sources(root: Node) -> Sources:
        leaves = walk([root], stop=lambda node: node.op in REDUCTIONS)
        return Sources(
            tuple(sorted(node.value for node in leaves if node.op is Op.INPUT)),
            tuple(dict.fromkeys(known[node] for node in leaves if node.op in REDUCTIONS)),
        )

    for node in walk(roots):
        if node.op in REDUCTIONS:
            known[node] = Reduced(sources(node.args[0]), node.args[1], node.args[2])
    return tuple(map(sources, roots))


def reductions_in(geometry: Iterable[Sources]) -> list[Reduced]:
    """At any depth, the inner ones first."""
    found: dict[Reduced, None] = {}

    def visit(sources: Sources) -> None:
        for reduction in sources.reductions:
            if reduction not in found:
                visit(reduction.operand)
                found[reduction] = None

    for sources in geometry:
        visit(sources)
    return list(found)


class Dims(NamedTuple):
    """A shape: the last `rank` of MAX_RANK sizes, with ones before them."""

    rank: k.Scalar
    sizes: k.Array


def axes() -> Iterator[k.Scalar]:
    return k.range(MAX_RANK, name="axis")


class Shapes:
    """Emits the host code that works out shapes. Each is worked out once."""

    def __init__(self, host: k.Host, values: HostValues) -> None:
        self._host, self._values = host, values
        self._known: dict[object, Dims] = {}
        self._masks: dict[object, k.Array] = {}

    def of(self, sources: Sources) -> Dims:
        if sources not in self._known:
            parts = [*map(self._input, sources.inputs), *map(self._reduced, sources.reductions)]
            self._known[sources] = parts[0] if len(parts) == 1 else self._broadcast(parts)
        return self._known[sources]

    def line_up(
        self, geometry: Geometry, outputs: Sequence[str]
    ) -> tuple[k.Array, k.Array, dict[str, k.Array]]:
        """The sizes of the whole space, which of its axes are reduced, and each tensor's sizes."""
        reductions = reductions_in(geometry)
        tensors = {name: self.of(sources) for name, sources in zip(outputs, geometry, strict=True)}
        for sources in (*geometry, *(reduction.operand for reduction in reductions)):
            tensors |= {name: self._input(name) for name in sources.inputs}
        reduced = self._mask(reductions[0]) if reductions else k.array("reduced", MAX_RANK, False)
        if reductions:
            for name, squeezed in self._squeezed(geometry, outputs, reductions, reduced).items():
                tensors[name] = self._unsqueeze(name, tensors[name], squeezed, reduced)
        space = self._broadcast(list(tensors.values()), "space").sizes
        self._check_axes(reductions, space, reduced)
        return space, reduced, {name: dims.sizes for name, dims in tensors.items()}

    def _check_axes(self, reductions: Sequence[Reduced], space: k.Array, reduced: k.Array) -> None:
        all_keep = as_scalar(True)
        for keepdim in dict.fromkeys(reduction.keepdim for reduction in reductions):
            all_keep = all_keep & (self._values.of(keepdim) != 0)
        for operand, mask in {(r.operand, self._mask(r)): None for r in reductions}:
            rank, sizes = self.of(operand)
            for axis in axes():
                # Reductions may differ on an axis of size 1, unless dropping it moves the others.
                is_moot, same = space[axis] == 1, as_scalar(True)
                if mask is not reduced:
                    is_moot, same = is_moot & all_keep, mask[axis] == reduced[axis]
                if operand.inputs:
                    fits = (~reduced[axis] | (sizes[axis] == space[axis])) & same
                else:  # it is reduced already, so each group has one element
                    fits = same | (axis < MAX_RANK - rank)
                self._host.require(is_moot | fits, _ONE_SET_OF_AXES)

    def _input(self, name: str) -> Dims:
        if name not in self._known:
            shape = self._host.shape(name)
            self._host.require(shape.rank <= MAX_RANK, f"pass {name} with at most {MAX_RANK} axes")
            sizes = k.array(f"{name}Sizes", MAX_RANK, 1)
            for axis in k.range(shape.rank, name="axis"):
                sizes[MAX_RANK - shape.rank + axis] = shape[axis]
            self._known[name] = Dims(shape.rank, sizes)
        return self._known[name]

    def _broadcast(self, parts: Sequence[Dims], name: str = "common") -> Dims:
        rank, sizes = as_scalar(0), k.array(f"{name}Sizes", MAX_RANK, 1)
        parts = list({part.sizes: part for part in parts}.values())
        for axis in axes():
            for part in parts:
                with k.when(part.sizes[axis] != 1):
                    fits = (sizes[axis] == 1) | (sizes[axis] == part.sizes[axis])
                    self._host.require(fits, "on the AI Core, all tensors must broadcast together")
                    sizes[axis] = part.sizes[axis]
        for number, part in enumerate(parts):
            rank = k.max(rank, part.rank) if number else part.rank
        return Dims(rank, sizes)

    def _mask(self, reduction: Reduced) -> k.Array:
        key = reduction.operand, reduction.axes
        if key not in self._masks:
            rank = self.of(reduction.operand).rank
            self._masks[key] = k.array("reduced", MAX_RANK, False)
            self._mark(self._masks[key], reduction.axes, rank)
        return self._masks[key]

    def _mark(self, mask: k.Array, node: Node, rank: k.Scalar) -> None:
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
        if not _never(complement):
            for axis in k.range(MAX_RANK - rank, MAX_RANK, name="axis"):
                mask[axis] = complement
        for dim in dims:
            span = k.max(rank, 1)
            self._host.require((-span <= dim) & (span > dim), "pass axes that the tensor has")
            with k.when(rank > 0):
                mask[MAX_RANK - rank + (rank + dim) % rank] = ~complement

    def _keeps(self, reduction: Reduced) -> k.Scalar:
        return self._values.of(reduction.keepdim) != 0

    def _reduced(self, reduction: Reduced) -> Dims:
        if reduction not in self._known:
            operand, mask = self.of(reduction.operand), self._mask(reduction)
            rank, sizes = k.var("rank", 0), k.array("reducedSizes", MAX_RANK, 1)
            for inner in k.range(operand.rank, name="inner"):
                axis = k.let("axis", MAX_RANK - 1 - inner)
                with k.when(~mask[axis] | self._keeps(reduction)):
                    rank.set(rank + 1)
                    sizes[MAX_RANK - rank] = k.choose(mask[axis], 1, operand.sizes[axis])
            self._known[reduction] = Dims(rank, sizes)
        return self._known[reduction]

    def _squeezed(
        self,
        geometry: Geometry,
        outputs: Sequence[str],
        reductions: Sequence[Reduced],
        reduced: k.Array,
    ) -> dict[str, k.Scalar]:
        """The tensors that may line up with the kept axes alone, with the condition for it."""
        if all(_never(~self._keeps(reduction)) for reduction in reductions):
            return {}
        # Dropping the leading axes moves nothing, as shapes line up from the last axis.
        moves = k.var("movesAxes", False)
        first = MAX_RANK - self.of(reductions[0].operand).rank
        for axis in k.range(first + 1, MAX_RANK, name="axis"):
            moves.set(moves | (reduced[axis] & ~reduced[axis - 1]))
        flags: dict[object, k.Scalar] = {}

        def agree(key: object, flag: k.Scalar) -> None:
            if flags.setdefault(key, flag) is not flag:
                self._host.require(flags[key] == flag, _KEEP_DIMS)

        unsqueezed = as_scalar(False)
        users = [*((None, r.operand) for r in reductions), *zip(outputs, geometry, strict=True)]
        for output, sources in users:
            if output is None or not sources.reductions:
                agree(output, unsqueezed)
            for reduction in sources.reductions:
                agree(output, moves & ~self._keeps(reduction))
            for name in sources.inputs:
                agree(name, flags[output])
        return {n: flag for n, flag in flags.items() if isinstance(n, str) and not _never(flag)}

    def _unsqueeze(self, name: str, dims: Dims, squeezed: k.Scalar, reduced: k.Array) -> Dims:
        sizes, taken = k.array(f"{name}Sizes", MAX_RANK, 1), k.var("taken", 0)
        for inner in k.range(MAX_RANK, name="inner"):
            with k.when(~(squeezed & reduced[MAX_RANK - 1 - inner])):
                taken.set(taken + 1)
                sizes[MAX_RANK - 1 - inner] = dims.sizes[MAX_RANK - taken]
        self._host.require(dims.rank <= taken, f"{name} has too many axes; merge some")
        return Dims(dims.rank, sizes)


def _never(condition: k.Scalar) -> bool:
    return condition.op == "constant" and not condition.args[0]
