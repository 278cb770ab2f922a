"""Views of one tensor. They have PyTorch's names and meanings, and cost no pass over memory."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from tilewright.errors import FormulaError, ShapeError
from tilewright.ir import movement
from tilewright.ir.nodes import Axes, Op
from tilewright.ir.ops import Move
from tilewright.ir.shapes import resolve_axes
from tilewright.ir.symbols import Symbol
from tilewright.lang import arguments
from tilewright.lang.arguments import axis_of, in_python, integer, is_literal, result, tensor
from tilewright.lang.expr import Expr

Int: TypeAlias = Expr | int
Ints: TypeAlias = Expr | int | Sequence[Expr | int]


def reshape(x: Expr, shape: Ints) -> Expr:
    """The same elements, in C order, in another shape. One size may be -1."""
    sizes = [arguments.size(each) for each in arguments.sequence("shape", shape)]
    return tensor("reshape", x).shaped(sizes)


def flatten(x: Expr, start_dim: Int = 0, end_dim: Int = -1) -> Expr:
    source = tensor("flatten", x)
    first, last, shape = source.along(start_dim).axis, source.along(end_dim).axis, source.shape
    if first > last:
        raise ShapeError(f"flatten has start_dim {first} after end_dim {last}; swap them")
    return source.shaped([*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]])


def unflatten(x: Expr, dim: Int, sizes: Ints) -> Expr:
    """Split the axis `dim` into several. One size may be -1."""
    source = tensor("unflatten", x).with_an_axis
    axis, shape = source.along(dim).axis, source.shape
    parts = [arguments.size(each) for each in arguments.sequence("sizes", sizes)]
    others = [part for part in parts if not is_literal(part, -1)]
    if len(others) == len(parts) - 1:
        parts = [shape[axis] // math.prod(others) if is_literal(p, -1) else p for p in parts]
    return source.shaped([*shape[:axis], *parts, *shape[axis + 1 :]])


def squeeze(x: Expr, dim: Ints | None = None) -> Expr:
    """Drop those of the axes that have length 1. By default all axes are looked at."""
    source, dims = tensor("squeeze", x), arguments.plain("dim", dim)
    axes = range(source.rank) if dims is None else _axes(dims, source.rank)
    kept = [n for axis, n in enumerate(source.shape) if axis not in axes or not in_python(n == 1)]
    return source.shaped(kept)


def _axes(dims: Any, rank: int) -> tuple[int, ...]:
    named = tuple(integer("dim", dim) for dim in arguments.sequence("dims", dims))
    return resolve_axes(Axes(named), rank)


def unsqueeze(x: Expr, dim: Int) -> Expr:
    source = tensor("unsqueeze", x)
    axis, shape = axis_of(dim, source.rank + 1), source.shape
    return source.shaped([*shape[:axis], 1, *shape[axis:]])


def expand(x: Expr, *sizes: Ints) -> Expr:
    """Broadcast to a shape, in which -1 keeps a size."""
    source = tensor("expand", x)
    wanted = [arguments.size(each) for each in arguments.spread_out("sizes", sizes)]
    if len(wanted) < source.rank:
        raise ShapeError(
            f"expand is given {len(wanted)} sizes for a tensor of rank {source.rank}; "
            "give each axis one"
        )
    own = [-1] * (len(wanted) - source.rank) + source.shape
    shape = [old if is_literal(new, -1) else new for old, new in zip(own, wanted, strict=True)]
    return result(movement.expand(source.node, source.rank, shape))


def permute(x: Expr, *dims: Ints) -> Expr:
    source = tensor("permute", x)
    named = [integer("dims", dim) for dim in arguments.spread_out("dims", dims)]
    order = [axis_of(dim, source.rank) for dim in named]
    if sorted(order) != list(range(source.rank)):
        raise ShapeError(
            f"{named} is no order of the axes of a tensor of rank {source.rank}; name each once"
        )
    return result(movement.permute(source.node, order))


def transpose(x: Expr, dim0: Int, dim1: Int) -> Expr:
    rank = tensor("transpose", x).rank
    first, second = axis_of(dim0, rank), axis_of(dim1, rank)
    swapped = {first: second, second: first}
    return permute(x, [swapped.get(axis, axis) for axis in range(rank)])


def flip(x: Expr, dims: Ints) -> Expr:
    rank = tensor("flip", x).rank
    for axis in _axes(dims, rank):
        x = result(movement.build(Op.FLIP, Move(rank, axis), [x.node]))
    return x


def chunk(x: Expr, chunks: Int, dim: Int = 0) -> tuple[Expr, ...]:
    """Parts of one size, but for a shorter last one. As in PyTorch, there may be fewer."""
    source, wanted = tensor("chunk", x).with_an_axis, integer("chunks", chunks)
    if wanted < 1:
        raise FormulaError(f"chunks={wanted} is not valid", "pass 1 or more")
    along = source.along(dim)
    total = source.shape[along.axis]
    length = (total + (wanted - 1)) // wanted
    count = (total == 0).where(wanted, (total + length - 1) // length.maximum(1))
    return _parts(source, along, length, in_python(count))


def split(x: Expr, split_size_or_sections: Ints, dim: Int = 0) -> tuple[Expr, ...]:
    """Parts of the sizes in a list; or of one size, but for a shorter last one."""
    source, given = tensor("split", x).with_an_axis, split_size_or_sections
    along = source.along(dim)
    total = source.shape[along.axis]
    if isinstance(given, Expr) and given.node.op is Op.ATTRIBUTE:
        given = arguments.plain("split_size_or_sections", given)
    if not isinstance(given, list | tuple):
        length = arguments.size(given)
        if isinstance(length, int) and length < 1:
            raise FormulaError(f"lang.split is given the size {length}", "pass 1 or more")
        count = ((total + length - 1) // length).maximum(1)
        return _parts(source, along, length, in_python(count))
    lengths = [arguments.size(each) for each in given]
    arguments.require_sizes(
        total == sum(lengths), "make the sizes of lang.split add up to the axis"
    )
    return tuple(
        result(movement.narrow(source.node, along, sum(lengths[:at]), length))
        for at, length in enumerate(lengths)
    )


def _parts(
    source: arguments.RankedTensor, along: Move, length: Symbol, count: int
) -> tuple[Expr, ...]:
    last = source.shape[along.axis] - length * (count - 1)
    return tuple(
        result(movement.narrow(source.node, along, length * at, length if at < count - 1 else last))
        for at in range(count)
    )


def unfold(x: Expr, dimension: Int, size: Int, step: Int) -> Expr:
    """Windows of `size` elements, one every `step`. A new last axis runs along each."""
    source = tensor("unfold", x).with_an_axis
    sizes = arguments.size(size), arguments.size(step)
    return result(movement.build(Op.UNFOLD, source.along(dimension), [source.node], *sizes))
