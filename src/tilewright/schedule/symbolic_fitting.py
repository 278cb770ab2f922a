"""Prepare a graph for cutting by symbolic shapes: what `ir/fitting.py` does for known ones.

A gradient's FIT becomes a sum over axes that host code finds for each call. Such a sum ends a
stage, so the caller may name shapes that it takes to need none, and have the host check that.

A value that must be broadcast to a wider shape becomes FIT(value, model), where the model is a
tensor that has a shape and no data. A COUNT becomes an attribute, which the host computes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tilewright.ir.nodes import REDUCTIONS, Node, Op, intern
from tilewright.ir.simplify import ONE, make
from tilewright.schedule.symbolic import Reduced, ShapeTable, SumTo, SymbolicShape, lines_up


class FittedInput(NamedTuple):
    """A numbered input of the fitted graph: an argument seen in some shape, or a bare shape."""

    argument: str | None
    shape: SymbolicShape


class Count(NamedTuple):
    """The value of an ATTRIBUTE node: how many elements each group of a reduction has."""

    operand: SymbolicShape
    axes: Node

    def __repr__(self) -> str:
        return f"count {id(self.operand):x} {id(self.axes):x}"  # `intern` compares reprs


class Unsummed(NamedTuple):
    """The assumption that `target` is nowhere shorter than `value`."""

    value: SymbolicShape
    target: SymbolicShape


class Fitted(NamedTuple):
    roots: tuple[Node, ...]
    sources: tuple[FittedInput, ...]
    assumptions: tuple[Unsummed, ...]


def fit(
    table: ShapeTable,
    roots: Sequence[Node],
    inputs: Mapping[str, SymbolicShape],
    needs_no_sum: Callable[[SymbolicShape], bool],
) -> Fitted:
    """`needs_no_sum` is asked about each shape that a gradient might have to be summed to."""
    fitter = _Fitter(table, table.infer(roots, inputs), needs_no_sum)
    fitted = tuple(map(fitter.result, roots))
    return Fitted(fitted, tuple(fitter.sources), tuple(fitter.assumptions))


def count_attribute(count: Node, operand: SymbolicShape) -> Node:
    return intern(Op.ATTRIBUTE, value=Count(operand, count.args[1]), dtype=count.dtype)


class _Fitter:
    """Values stay as small as they can, and are broadcast only where their shape matters."""

    def __init__(
        self,
        table: ShapeTable,
        shapes: Mapping[Node, SymbolicShape],
        needs_no_sum: Callable[[SymbolicShape], bool],
    ) -> None:
        self.sources: dict[FittedInput, int] = {}
        self.assumptions: dict[Unsummed, None] = {}
        self._table, self._needs_no_sum = table, needs_no_sum
        self._old_shapes = shapes
        self._new_shapes: dict[Node, SymbolicShape] = {}
        self._new: dict[Node, Node] = {}
        for old in shapes:
            self._new[old] = self._rebuild(old)

    def result(self, root: Node) -> Node:
        if root.op is Op.CAST:  # the conversion for storing stays outermost
            return make(Op.CAST, self._whole(root.args[0]), value=root.value)
        return self._whole(root)

    def _rebuild(self, old: Node) -> Node:
        shapes = self._old_shapes
        if old.op is Op.INPUT:
            return self._input(FittedInput(old.value, shapes[old]), old)
        if old.uniform:
            return old
        if old.op is Op.FIT:
            return self._incoming(old) if old.value is not None else self._summed(old)
        if old.op is Op.UNSQUEEZE:
            return self._unsqueezed(old)
        if old.op is Op.COUNT:
            return count_attribute(old, shapes[old.args[0]])
        if old.op in REDUCTIONS:
            return make(old.op, self._whole(old.args[0]), *old.args[1:])
        args = [self._new[arg] for arg in old.args]
        if old.op is Op.WHERE and args[0].op is Op.CONSTANT:
            return args[1] if args[0].value else args[2]
        return make(old.op, *args, value=old.value)

    def _input(self, source: FittedInput, like: Node) -> Node:
        number = self.sources.setdefault(source, len(self.sources))
        node = intern(Op.INPUT, value=number, dtype=like.dtype)
        self._new_shapes[node] = source.shape
        return node

    def _shape(self, node: Node) -> SymbolicShape:
        """Of a node of the new graph. Depth first, and without recursion."""
        pending = [node]
        while pending:
            top = pending[-1]
            if missing := [arg for arg in top.args if arg not in self._new_shapes]:
                pending += missing
            elif pending.pop() not in self._new_shapes:
                self._new_shapes[top] = self._table.of(top, self._new_shapes)
        return self._new_shapes[node]

    def _expanded(self, node: Node, shape: SymbolicShape) -> Node:
        if self._shape(node) is shape:
            return node
        return intern(Op.FIT, (node, self._input(FittedInput(None, shape), node)))

    def _whole(self, old: Node) -> Node:
        return self._expanded(self._new[old], self._old_shapes[old])

    def _argument(self, node: Node) -> str | None:
        """The argument that a new node reads, if it does no more than convert it."""
        leaf = node.args[0] if node.op is Op.CAST else node
        return list(self.sources)[leaf.value].argument if leaf.op is Op.INPUT else None

    def _seen_as(self, node: Node, shape: SymbolicShape) -> Node:
        """A node that has an `_argument`, reading the same elements as another shape."""
        if node.op is Op.CAST:
            return make(Op.CAST, self._seen_as(node.args[0], shape), value=node.value)
        return self._input(FittedInput(self._argument(node), shape), node)

    def _incoming(self, old: Node) -> Node:
        """The gradient of a result may be broadcast, but is never summed."""
        node, target = self._new[old.args[0]], self._old_shapes[old]
        name = self._argument(node)
        if name is None or target.covers(self._shape(node)):
            return node
        return self._seen_as(node, self._table.given(name, within=target))

    def _summed(self, old: Node) -> Node:
        """A FIT that may have to sum: nothing, if that is proved or assumed, or else a SUM."""
        node = self._new[old.args[0]]
        value, target = self._old_shapes[old.args[0]], self._old_shapes[old]
        if target.covers(value):
            return node
        if self._needs_no_sum(target):
            self.assumptions[Unsummed(value, target)] = None
            return node
        origin = target.origin
        if isinstance(origin, Reduced) and origin.operand is value and origin.keepdim is ONE:
            axes = origin.axes  # as the formula wrote them, so that the two can share a stage
        else:
            axes = intern(Op.AXES, value=SumTo(target))
        space = self._table.broadcast([value, target])
        return make(Op.SUM, self._expanded(node, space), axes, ONE)

    def _unsqueezed(self, old: Node) -> Node:
        value, model, axes, keepdim = old.args
        node = self._new[value]
        if node.uniform or lines_up(axes, keepdim):
            return node
        if self._argument(node) is not None:  # no copy is needed to read it another way
            reduction = Reduced(self._old_shapes[model], axes, keepdim)
            return self._seen_as(node, self._table.unsqueezed(self._shape(node), reduction))
        bare_model = self._input(FittedInput(None, self._old_shapes[model]), model)
        return intern(Op.UNSQUEEZE, (node, bare_model, axes, keepdim))
