"""Building movement nodes, for the language and for gradients.

A size is given as a Python integer, or as an untyped node that depends on no tensor's values.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from tilewright.ir.nodes import Node, Op, constant, intern
from tilewright.ir.ops import Move
from tilewright.ir.simplify import make
from tilewright.ir.symbols import Symbol

SizeLike: TypeAlias = Any  # an int, a Node or a Symbol


def as_size(size: SizeLike) -> Node:
    size = size.node if isinstance(size, Symbol) else size
    return size if isinstance(size, Node) else constant(size)


def build(op: Op, move: Move, tensors: Sequence[Node], *sizes: SizeLike) -> Node:
    return make(op, *tensors, *map(as_size, sizes), value=move)


def size_of(x: Node, axis: int) -> Symbol:
    return Symbol(intern(Op.SIZE, (x,), Move(0, axis)))


def shape_of(x: Node, rank: int) -> list[SizeLike]:
    return [size_of(x, axis) for axis in range(rank)]


def arange(count: SizeLike) -> Node:
    return build(Op.ARANGE, Move(0), [], count)


def reshape(x: Node, rank: int, shape: Sequence[SizeLike]) -> Node:
    return build(Op.RESHAPE, Move(rank), [x], *shape)


def expand(x: Node, rank: int, shape: Sequence[SizeLike]) -> Node:
    return build(Op.EXPAND, Move(rank), [x], *shape)


def permute(x: Node, order: Sequence[int]) -> Node:
    return build(Op.PERMUTE, Move(len(order), option=tuple(order)), [x])


def narrow(x: Node, along: Move, start: SizeLike, length: SizeLike, step: SizeLike = 1) -> Node:
    return build(Op.NARROW, along._replace(option=None), [x], start, length, step)


def filled_like(x: Node, along: Move, length: SizeLike, value: Node) -> Node:
    """`value` everywhere, in the shape of `x` but `length` long along the axis."""
    shape = shape_of(x, along.rank)
    shape[along.axis] = length
    return expand(value, 0, shape)


def gather(x: Node, along: Move, index: Node) -> Node:
    return build(Op.GATHER, along._replace(option=None), [x, index])


def scatter(x: Node, along: Move, index: Node, source: Node, combine: str | None) -> Node:
    return build(Op.SCATTER, along._replace(option=combine), [x, source, index])


def spread(index: Node, along: Move, model: Node) -> Node:
    """An index of rank 1 laid along the axis, and repeated over the other axes of `model`."""
    count, shape = size_of(index, 0), shape_of(model, along.rank)
    shape[along.axis] = count
    column = reshape(index, 1, [count] + [1] * (along.rank - 1 - along.axis))
    return expand(column, along.rank - along.axis, shape)
