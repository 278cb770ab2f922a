"""Shapes for a program that is made before any call, and serves every rank and size.

A symbolic shape records how it comes from the inputs' shapes; host code works out its sizes for
each call. Shapes are interned, and a broadcast leaves out whatever is known to add nothing to it,
so `x - max(x, -1, True)` has the very shape of `x`. Two shapes that are one object are equal in
every call. Two that are not may still be equal in most, which gives two ways to cut a graph:
`ProvenRules` fuses only what is right for every call, and `HopefulRules` fuses what usually is.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from tilewright.ir.nodes import ALL_AXES, REDUCTIONS, Axes, Node, Op, walk
from tilewright.ir.simplify import ONE


class InputShape(NamedTuple):
    """The shape of an input. An incoming gradient's is known to broadcast to `within`."""

    name: str
    within: SymbolicShape | None = None


class Broadcast(NamedTuple):
    parts: tuple[SymbolicShape, ...]


class Reduced(NamedTuple):
    operand: SymbolicShape
    axes: Node
    keepdim: Node


class Unsqueezed(NamedTuple):
    """`value`, with an axis of length 1 put back wherever `reduction` dropped one."""

    value: SymbolicShape
    reduction: Reduced


class SumTo(NamedTuple):
    """The value of an AXES node: the axes along which `target` has length 1, or that it lacks."""

    target: SymbolicShape


Origin: TypeAlias = InputShape | Broadcast | Reduced | Unsqueezed


class SymbolicShape:
    """Made by `ShapeTable`. It is the broadcast of its *atoms*: shapes that are not broadcasts.

    An atom may have a *bound*, a shape that it is known to broadcast to, as a reduction with
    keepdim does to its operand. In a broadcast with its bound, the atom adds nothing.
    """

    def __init__(
        self, origin: Origin, atoms: frozenset[SymbolicShape] | None, bound: SymbolicShape | None
    ) -> None:
        self.origin = origin
        self.atoms: frozenset[SymbolicShape] = frozenset([self]) if atoms is None else atoms
        self.bound = bound
        self.roots = self.atoms  # of an atom: the atoms at the end of its chain of bounds
        if bound is not None:
            self.roots = frozenset().union(*(atom.roots for atom in bound.atoms))

    def covers(self, other: SymbolicShape) -> bool:
        """Whether `other` is known to broadcast to this shape."""
        return all(atom in self.atoms or _adds_nothing(atom, self.atoms) for atom in other.atoms)


def _adds_nothing(atom: SymbolicShape, atoms: frozenset[SymbolicShape]) -> bool:
    return atom.bound is not None and (atom.bound.atoms <= atoms or atom.roots <= atoms)


def lines_up(axes: Node, keepdim: Node) -> bool:
    """Whether a reduction drops no axes but leading ones, which moves none of the others."""
    if keepdim.op is Op.CONSTANT and keepdim.value:
        return True
    if not isinstance(axes.value, Axes):
        return False
    dims, complement = axes.value
    if complement:  # `dims` are kept, and must be the last axes
        return sorted(dims) == list(range(-len(dims), 0))
    return sorted(dims) == list(range(len(dims)))


def counts_from_the_end(axes: Node) -> bool:
    """Whether `axes` names the same axes of a broadcast for operands of any rank."""
    return axes.value == ALL_AXES or (isinstance(axes.value, Axes) and max(axes.value.dims) < 0)


def widest(shapes: Iterable[SymbolicShape]) -> tuple[SymbolicShape, ...]:
    """Those of the shapes that no other one covers."""
    found: list[SymbolicShape] = []
    for shape in shapes:
        if not any(other.covers(shape) for other in found):
            found = [*(other for other in found if not shape.covers(other)), shape]
    return tuple(found)


class ShapeTable:
    """The shapes of one program."""

    def __init__(self) -> None:
        self._known: dict[Hashable, SymbolicShape] = {}

    def _atom(self, origin: Origin, bound: SymbolicShape | None) -> SymbolicShape:
        if origin not in self._known:
            self._known[origin] = SymbolicShape(origin, None, bound)
        return self._known[origin]

    def given(self, name: str, within: SymbolicShape | None = None) -> SymbolicShape:
        return self._atom(InputShape(name, within), within)

    def broadcast(self, shapes: Iterable[SymbolicShape]) -> SymbolicShape:
        parts = widest(shapes)
        if len(parts) == 1:
            return parts[0]
        every = frozenset().union(*(part.atoms for part in parts))
        atoms = frozenset(atom for atom in every if not _adds_nothing(atom, every))
        if atoms not in self._known:
            self._known[atoms] = SymbolicShape(Broadcast(parts), atoms, None)
        return self._known[atoms]

    def reduced(self, operand: SymbolicShape, axes: Node, keepdim: Node) -> SymbolicShape:
        if isinstance(axes.value, SumTo):
            return axes.value.target
        keepdim = ONE if keepdim.op is Op.CONSTANT and keepdim.value else keepdim
        inner = operand.origin
        if isinstance(inner, Reduced) and inner.axes is axes and inner.keepdim is keepdim is ONE:
            return operand  # those axes have length 1 already
        bound = operand if lines_up(axes, keepdim) else None
        return self._atom(Reduced(operand, axes, keepdim), bound)

    def unsqueezed(self, value: SymbolicShape, reduction: Reduced) -> SymbolicShape:
        kept = self.reduced(reduction.operand, reduction.axes, ONE)
        if value is self.reduced(*reduction):
            return kept
        return self._atom(Unsqueezed(value, reduction), kept)

    def of(self, node: Node, shapes: Mapping[Node, SymbolicShape]) -> SymbolicShape:
        """The shape of an operation, from those of its arguments."""
        if node.op in REDUCTIONS:
            return self.reduced(shapes[node.args[0]], *node.args[1:3])
        if node.op is Op.FIT:
            return shapes[node.args[1]]
        if node.op is Op.UNSQUEEZE:
            value, model, axes, keepdim = node.args
            return self.unsqueezed(shapes[value], Reduced(shapes[model], axes, keepdim))
        return self.broadcast(shapes[arg] for arg in node.args if not arg.uniform)

    def infer(
        self, roots: Iterable[Node], tensors: Mapping[Any, SymbolicShape]
    ) -> dict[Node, SymbolicShape]:
        shapes: dict[Node, SymbolicShape] = {}
        for node in walk(roots):
            shapes[node] = tensors[node.value] if node.op is Op.INPUT else self.of(node, shapes)
        return shapes


class ProvenRules:
    """`ShapeRules` whose stages are right for every call."""

    def __init__(self, table: ShapeTable) -> None:
        self.infer = table.infer

    def reduced_axes(self, reduction: Node, operand: SymbolicShape) -> Node:
        return reduction.args[1]

    def share_loops(
        self, first: tuple[SymbolicShape, Node], second: tuple[SymbolicShape, Node]
    ) -> bool:
        return first == second

    def fills(self, result: SymbolicShape, space: SymbolicShape) -> bool:
        return result is space

    def lines_up(self, reduction: Node, operand: SymbolicShape) -> bool:
        return lines_up(*reduction.args[1:3])

    def drop_alike(self, first: SymbolicShape, second: SymbolicShape) -> bool:
        return first is second


class HopefulRules(ProvenRules):
    """Takes the tensors to broadcast together, and a `dim` to mean the same axes for all of them.

    A stage then loops over the broadcast of all that it touches. Host code must check each call.
    """

    def share_loops(
        self, first: tuple[SymbolicShape, Node], second: tuple[SymbolicShape, Node]
    ) -> bool:
        if _reductions_of(first[0]) or _reductions_of(second[0]):
            return first == second  # what is reduced already is smaller than the rest
        return _likely_axes(first[1]) is _likely_axes(second[1])

    def fills(self, result: SymbolicShape, space: SymbolicShape) -> bool:
        return bool(_reductions_of(result)) == bool(_reductions_of(space))

    def drop_alike(self, first: SymbolicShape, second: SymbolicShape) -> bool:
        settings = {each[1:] for each in _reductions_of(first) + _reductions_of(second)}
        return len(settings) == 1


def _reductions_of(shape: SymbolicShape) -> list[Reduced]:
    """The reductions that a per-group shape is made of. Empty for any other shape."""
    origins = [atom.origin for atom in shape.atoms if isinstance(atom.origin, Reduced)]
    return origins if len(origins) == len(shape.atoms) else []


def _likely_axes(axes: Node) -> Node | None:
    """A key that is the same for reductions which are likely to be over the same axes.

    Sums back to the shapes of inputs, such as a weight's and a bias's, all give None.
    """
    if not isinstance(axes.value, SumTo):
        return axes
    found = {reduction.axes for reduction in _reductions_of(axes.value.target)}
    return found.pop() if len(found) == 1 else None
