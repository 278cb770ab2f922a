"""Placing a typed graph that moves data: filling in its sizes, once its inputs' shapes are given.

Afterwards each size of a movement node is a CONSTANT, whose value is an integer or a polynomial.
A size that the formula uses as a number becomes an attribute. A gradient's FIT becomes sums and
views, unless the sizes are symbolic and leave open which axes it sums.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilewright.ir import movement, sizes
from tilewright.ir.nodes import MOVEMENTS, Axes, Node, Op, constant, intern
from tilewright.ir.shapes import Shape, broadcast_with, infer_shapes, pad
from tilewright.ir.simplify import ONE, make
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing


class PlacedGraph(NamedTuple):
    roots: tuple[Node, ...]
    numbers: dict[str, Size]  # the new attributes


def place(roots: Sequence[Node], inputs: Mapping[Any, Shape], sizing: Sizing) -> PlacedGraph:
    """Choices, flags and axes must be filled in already."""
    shapes = infer_shapes(roots, inputs, sizing=sizing)
    new: dict[Node, Node] = {}
    names: dict[tuple[Node, int], str] = {}
    numbers = {}
    for node, shape in shapes.items():
        args = [new.get(arg, arg) for arg in node.args]
        if node.dtype is None:  # a setting, or something that is only measured
            continue
        if node.op is Op.SIZE:
            name = names.setdefault((node.args[0], node.value.axis), f"size {len(names)}")
            numbers[name] = shapes[node.args[0]][node.value.axis]
            new[node] = intern(Op.ATTRIBUTE, value=name, dtype=node.dtype)
        elif node.op in MOVEMENTS:
            count = len(node.operands)
            found = [sizing.evaluate(size, shapes.__getitem__) for size in node.args[count:]]
            given = shape if node.op is Op.RESHAPE else found
            new[node] = movement.build(node.op, node.value, args[:count], *given)
        elif node.op is Op.UNSQUEEZE:
            new[node] = movement.reshape(args[0], len(shapes[node.args[0]]), shape)
        elif node.op is Op.FIT:
            new[node] = _fitted(node, args[0], shapes[node.args[0]], shape, sizing)
        else:
            new[node] = make(node.op, *args, value=node.value) if args else node
    return PlacedGraph(tuple(new[root] for root in roots), numbers)


def _fitted(fit: Node, value: Node, source: Shape, target: Shape, sizing: Sizing) -> Node:
    """`value`, of shape `source`, summed and broadcast to `target`."""
    if not value.uniform and sizing.same_shape(source, target):
        return value
    if value.uniform or fit.value is not None:  # a gradient that comes in is never summed
        return movement.expand(value, len(source), target)
    common = broadcast_with([source, target], sizing)
    assert common is not None
    wanted = pad(target, len(common))
    differing = [axis for axis, size in enumerate(common) if not sizing.equal(size, wanted[axis])]
    if not all(sizing.holds(sizes.equal(wanted[axis], 1)) for axis in differing):
        # Only a call can tell which axes to sum, so the FIT stays, with a model that has no data.
        blank = movement.expand(constant(0.0, fit.dtype), 0, target)
        return make(Op.FIT, value, blank)
    if not sizing.same_shape(source, common):
        value = movement.expand(value, len(source), common)
    if differing:
        value = make(Op.SUM, value, intern(Op.AXES, value=Axes(tuple(differing))), ONE)
    return value if len(common) == len(target) else movement.reshape(value, len(common), target)
