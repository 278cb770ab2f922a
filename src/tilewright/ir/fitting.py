"""Turning a gradient's FIT nodes into plain sums and broadcasts, once shapes are known."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from tilewright.ir.dtypes import HALVES, float32
from tilewright.ir.nodes import REDUCTIONS, Axes, Node, Op, intern, walk
from tilewright.ir.shapes import Shape, infer_shapes, pad
from tilewright.ir.simplify import ONE, ZERO, convert, make


def has_fits(roots: Sequence[Node]) -> bool:
    return any(node.op in (Op.FIT, Op.UNSQUEEZE) for node in walk(roots))


def resolve_fits(roots: Sequence[Node], inputs: Mapping[Any, Shape]) -> tuple[Node, ...]:
    """Values stay as small as they can, and are broadcast only where their shape matters."""
    if not has_fits(roots):
        return tuple(roots)
    shapes = infer_shapes(roots, inputs)
    models = {shapes[node]: node for node in shapes if node.op is Op.INPUT}
    new: dict[Node, Node] = {}
    new_shapes: dict[Node, Shape] = {}

    @cache
    def whole(old: Node) -> Node:
        """The new node, broadcast to the old one's shape."""
        node = new[old]
        if old.op is Op.CAST:
            return make(Op.CAST, whole(old.args[0]), value=old.value)
        if not node.uniform and infer_shapes([node], inputs, new_shapes)[node] == shapes[old]:
            return node
        if shapes[old] in models:
            parts = [models[shapes[old]]]
        else:
            parts = [
                whole(a) for a in (old.args[1:] if old.op is Op.FIT else old.args) if not a.uniform
            ]
        for part in parts:
            part = convert(part, float32) if part.dtype in HALVES or part.is_condition else part
            node = make(Op.WHERE, make(Op.EQ, part, part), node, node)
        return node

    def total(node: Node, axes: Sequence[int], keepdim: Node) -> Node:
        return make(Op.SUM, node, intern(Op.AXES, value=Axes(tuple(axes))), keepdim)

    for old in shapes:
        args = [new[arg] for arg in old.args]
        if old.op is Op.FIT:
            source = shapes[old.args[0]]
            extra = max(len(source) - len(shapes[old]), 0)
            target = pad(shapes[old], len(source))[len(shapes[old]) + extra - len(source) :]
            inner = [a for a in range(extra, len(source)) if target[a] == 1 and source[a] != 1]
            node = whole(old.args[0]) if inner or extra else args[0]
            if inner:
                node = total(node, [*range(extra), *inner], ONE)
            new[old] = total(node, range(extra), ZERO) if extra else node
        elif old.op is Op.UNSQUEEZE:
            lines_up = pad(shapes[old.args[0]], len(shapes[old])) == shapes[old]
            if lines_up or args[0].uniform:
                new[old] = args[0]
            else:
                new[old] = make(old.op, whole(old.args[0]), whole(old.args[1]), *args[2:])
        elif old.op in REDUCTIONS:
            new[old] = make(old.op, whole(old.args[0]), *args[1:])
        elif old.op is Op.WHERE and args[0].op is Op.CONSTANT:
            new[old] = args[1] if args[0].value else args[2]
        else:
            new[old] = make(old.op, *args, value=old.value) if args else old
    return tuple(map(whole, roots))
