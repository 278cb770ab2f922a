"""Turning a gradient's FIT nodes into plain sums and broadcasts, once shapes are known.

FIT(value, model) sums `value` over the axes along which the model was broadcast. It should also
broadcast a value that is smaller than the model, but that is put off: values stay as small as they
can, and only results and the operands of reductions are given their whole shape.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from tilewright.ir.dtypes import HALVES, float32
from tilewright.ir.nodes import REDUCTIONS, Axes, Node, Op, intern, walk
from tilewright.ir.shapes import Shape, infer_shapes, pad
from tilewright.ir.simplify import ONE, ZERO, convert, make


def resolve_fits(roots: Sequence[Node], inputs: Mapping[Any, Shape]) -> tuple[Node, ...]:
    """The roots without FIT nodes, and with only those UNSQUEEZE nodes that move an axis."""
    if not any(node.op in (Op.FIT, Op.UNSQUEEZE) for node in walk(roots)):
        return tuple(roots)
    return tuple(map(_Resolver(roots, inputs).whole, roots))


class _Resolver:
    """Rebuilds the graph node by node. A new node's shape broadcasts to that of its old one."""

    def __init__(self, roots: Sequence[Node], inputs: Mapping[Any, Shape]) -> None:
        self._inputs, self._shapes = inputs, infer_shapes(roots, inputs)
        self._input_by_shape = {
            shape: node for node, shape in self._shapes.items() if node.op is Op.INPUT
        }
        self._new_shapes: dict[Node, Shape] = {}
        self._whole: dict[Node, Node] = {}
        self._new: dict[Node, Node] = {}
        for old in self._shapes:
            self._new[old] = self._rebuild(old)

    def whole(self, old: Node) -> Node:
        """The new node, broadcast to the old one's shape."""
        if old not in self._whole:
            self._whole[old] = self._broadcast(old)
        return self._whole[old]

    def _rebuild(self, old: Node) -> Node:
        shapes, args = self._shapes, [self._new[arg] for arg in old.args]
        if old.op is Op.FIT:
            return self._summed(old.args[0], shapes[old])
        if old.op is Op.UNSQUEEZE:
            lines_up = pad(shapes[old.args[0]], len(shapes[old])) == shapes[old]
            if lines_up or args[0].uniform:
                return args[0]
            return make(old.op, self.whole(old.args[0]), self.whole(old.args[1]), *args[2:])
        if old.op in REDUCTIONS:
            return make(old.op, self.whole(old.args[0]), *args[1:])
        if old.op is Op.WHERE and args[0].op is Op.CONSTANT:
            return args[1] if args[0].value else args[2]
        return make(old.op, *args, value=old.value) if args else old

    def _summed(self, old: Node, model: Shape) -> Node:
        """Sum over the leading axes that the model lacks, and those where it has length 1."""
        source = self._shapes[old]
        leading = range(len(source) - len(model))
        inner = [
            axis
            for axis in range(len(leading), len(source))
            if model[axis - len(source)] == 1 and source[axis] != 1
        ]
        node = self.whole(old) if inner or leading else self._new[old]
        if inner:
            node = _sum(node, [*leading, *inner], keepdim=ONE)
        return _sum(node, leading, keepdim=ZERO) if leading else node

    def _broadcast(self, old: Node) -> Node:
        node, shape = self._new[old], self._shapes[old]
        if old.op is Op.CAST:  # the conversion for storing stays outermost
            return make(Op.CAST, self.whole(old.args[0]), value=old.value)
        if not node.uniform and infer_shapes([node], self._inputs, self._new_shapes)[node] == shape:
            return node
        if shape in self._input_by_shape:
            models = [self._input_by_shape[shape]]
        else:
            args = old.args[1:] if old.op is Op.FIT else old.args
            models = [self.whole(arg) for arg in args if not arg.uniform]
        # No elementwise operation only broadcasts. where(model == model, node, node) does: it
        # has the node's values and the model's shape.
        for model in models:
            if model.dtype in HALVES or model.is_condition:  # neither may be compared
                model = convert(model, float32)
            node = make(Op.WHERE, make(Op.EQ, model, model), node, node)
        return node


def _sum(node: Node, axes: Sequence[int], keepdim: Node) -> Node:
    return make(Op.SUM, node, intern(Op.AXES, value=Axes(tuple(axes))), keepdim)
