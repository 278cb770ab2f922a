"""Turning a gradient's FIT nodes into plain sums and broadcasts, once shapes are known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from tilewright.errors import UnsupportedError
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import HALVES, float32
from tilewright.ir.graph import Graph, Requirement
from tilewright.ir.nodes import ALL_AXES, REDUCTIONS, Axes, Node, Op, intern, walk
from tilewright.ir.shapes import Shape, infer_shapes, pad
from tilewright.ir.simplify import ONE, ZERO, convert, make, rewrite, substitute


def has_fits(roots: Sequence[Node]) -> bool:
    return any(node.op in (Op.FIT, Op.UNSQUEEZE) for node in walk(roots))


def resolve_fits(roots: Sequence[Node], inputs: Mapping[Any, Shape]) -> tuple[Node, ...]:
    """Values stay as small as they can, and are broadcast only where their shape matters."""
    if not has_fits(roots):
        return tuple(roots)
    shapes = infer_shapes(roots, inputs)
    models = {shapes[node]: node for node in shapes if node.op is Op.INPUT}
    new: dict[Node, Node] = {}

    def whole(old: Node) -> Node:
        """The new node, broadcast to the old one's shape."""
        node = new[old]
        if old.op is Op.CAST:
            return make(Op.CAST, whole(old.args[0]), value=old.value)
        if not node.uniform and infer_shapes([node], inputs)[node] == shapes[old]:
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


_forms: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()


def for_any_shape(graph: Graph) -> Graph:
    """A gradient without FIT, for a kernel that is made before shapes are known.

    It sums nothing back to a broadcast input, and it takes the gradient of a reduced result with
    the reduced axes kept. Any other graph comes back as it is.
    """
    if not has_fits(graph.outputs):
        return graph
    if graph not in _forms:
        _forms[graph] = _for_any_shape(graph)
    return _forms[graph]


def _for_any_shape(graph: Graph) -> Graph:
    nodes = walk(graph.outputs)
    settings = {n.args[1:3] for n in nodes if n.op in REDUCTIONS}
    settings |= {n.args[2:] for n in nodes if n.op is Op.UNSQUEEZE}
    all_axes = {axes for axes, _ in settings}
    dropped = [axes for axes, keep in settings if keep is ZERO and axes.value != ALL_AXES]
    if len(all_axes) > 1 or dropped:
        raise UnsupportedError(
            f"{graph.name} has no AI Core kernel; give all reductions of the formula one set of "
            "axes, and keepdim=True"
        )
    # Rows of a 2 x 2 matrix stand for the groups of any tensor.
    rows = intern(Op.AXES, value=Axes((1,)))

    def by_rows(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.UNSQUEEZE:
            return args[0]
        return make(node.op, args[0], rows, ONE, *args[3:]) if node.op in REDUCTIONS else None

    roots = rewrite(graph.outputs, by_rows)
    shapes: dict[Any, Shape] = dict.fromkeys(graph.inputs, (2, 2))
    for fit in walk(roots):  # a gradient that comes in is fitted to its result, first of all
        if fit.op is Op.FIT and fit.value is not None:
            shapes[fit.args[0].value] = infer_shapes(fit.args[1:], shapes)[fit.args[1]]
    outputs = substitute(resolve_fits(roots, shapes), {rows: next(iter(all_axes), rows)})
    needs = [
        Requirement(make(Op.EQ, intern(Op.ATTRIBUTE, value=name), ONE), f"pass {name}=True")
        for name in keepdim_attributes(graph)
    ]
    return replace(graph, outputs=outputs, marked=(), requirements=(*graph.requirements, *needs))


def keepdim_attributes(graph: Graph) -> list[str]:
    keeps = (node.args[3] for node in walk(graph.outputs) if node.op is Op.UNSQUEEZE)
    return list(dict.fromkeys(keep.value for keep in keeps if keep.op is Op.ATTRIBUTE))


def incoming_shapes(
    graph: Graph, values: Mapping[str, Value], kept: Mapping[str, Value], shapes: Sequence[Shape]
) -> list[Shape]:
    """`shapes`, with those of incoming gradients as they are once `kept` replaces `values`."""
    given = dict(zip(graph.inputs, shapes, strict=True))
    wanted = dict(given)
    for fit in walk(graph.outputs):
        if fit.op is Op.FIT and fit.value is not None:
            before, after = (graph.specialise(v, roots=fit.args[1:]) for v in (values, kept))
            if infer_shapes(before, given)[before[0]] == wanted[fit.args[0].value]:
                wanted[fit.args[0].value] = infer_shapes(after, wanted)[after[0]]
    return list(wanted.values())
