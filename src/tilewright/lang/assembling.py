"""Tensors that are joined from parts, or made from nothing.

Only CAT and ARANGE are operations of the graph. A pad is a CAT of margins and the tensor, and a
constant tensor is a number that is expanded.
"""

from collections.abc import Sequence

from tilewright.errors import FormulaError, ShapeError
from tilewright.ir import dtypes, movement
from tilewright.ir.movement import SizeLike
from tilewright.ir.nodes import Node, Op
from tilewright.ir.ops import Move
from tilewright.lang import arguments
from tilewright.lang.arguments import is_literal, result, tensor
from tilewright.lang.elementwise import cast, ceil
from tilewright.lang.expr import Expr, Operand, as_number
from tilewright.lang.views import Int, Ints, unsqueeze

_MAX_JOINED_COPIES = 4  # up to this many, `repeat` is a CAT, which fuses with other joins
_PAD_MODES = ("constant", "reflect", "replicate", "circular")


def cat(tensors: Sequence[Expr], dim: Int = 0) -> Expr:
    parts = [tensor("cat", part) for part in _listed("cat", tensors)]
    ranks = sorted({part.rank for part in parts})
    if len(ranks) > 1 or ranks == [0]:
        raise ShapeError(
            f"cat is given tensors of rank {' and '.join(map(str, ranks))}; "
            "pass one rank of at least 1, or use lang.stack"
        )
    return result(movement.build(Op.CAT, parts[0].along(dim), [part.node for part in parts]))


def stack(tensors: Sequence[Expr], dim: Int = 0) -> Expr:
    return cat([unsqueeze(part, dim) for part in _listed("stack", tensors)], dim)


def _listed(name: str, tensors: Sequence[Expr]) -> Sequence[Expr]:
    if not isinstance(tensors, list | tuple) or not tensors:
        raise FormulaError(f"lang.{name} is given no list of tensors", f"write lang.{name}([a, b])")
    return tensors


def repeat(x: Expr, *repeats: Ints) -> Expr:
    """Tile `x` so many times along each axis, as `Tensor.repeat` does."""
    node, rank = source = tensor("repeat", x)
    counts = [arguments.size(each) for each in arguments.spread_out("repeats", repeats)]
    if len(counts) < rank:
        raise ShapeError(
            f"repeat is given {len(counts)} counts for a tensor of rank {rank}; give each axis one"
        )
    node = movement.reshape(node, rank, [1] * (len(counts) - rank) + source.shape)
    rank = len(counts)
    for axis, count in enumerate(counts):
        if isinstance(count, int) and 0 < count <= _MAX_JOINED_COPIES:
            node = movement.build(Op.CAT, Move(rank, axis), [node] * count) if count > 1 else node
            continue
        # Insert an axis before this one, broadcast along it, and merge the two.
        shape = movement.shape_of(node, rank)
        before, own, after = shape[:axis], shape[axis], shape[axis + 1 :]
        single = movement.reshape(node, rank, [*before, 1, own, *after])
        copies = result(movement.expand(single, rank + 1, [*before, count, own, *after]))
        node = movement.reshape(copies.node, rank + 1, [*before, own * count, *after])
    return result(node)


def pad(x: Expr, pad: Ints, mode: Expr | str = "constant", value: Operand | None = None) -> Expr:
    """`pad` has the amounts before and after the last axis, then for the one before, and so on.

    The modes are "constant", "reflect", "replicate" and "circular". A negative amount crops.
    """
    (node, rank), mode = tensor("pad", x), arguments.plain("mode", mode)
    amounts = [arguments.size(each) for each in arguments.sequence("pad", pad)]
    if mode not in _PAD_MODES:
        raise FormulaError(f"mode={mode!r} is not valid", f"pass one of {', '.join(_PAD_MODES)}")
    if len(amounts) % 2 or len(amounts) > 2 * rank:
        raise ShapeError(
            f"pad has {len(amounts)} amounts for a tensor of rank {rank}; give two for each axis"
        )
    fill = number_for(x, 0 if value is None else value)
    for back, (before, after) in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        node = _padded(node, Move(rank, rank - 1 - back), before, after, str(mode), fill)
    return x if node is x.node else result(node)


def number_for(x: Expr, value: Operand) -> Node:
    """A number that goes into `x`, and so must not change its dtype."""
    node = as_number(value)
    if not node.uniform:
        raise FormulaError("a tensor is given as the value to fill with", "pass a number")
    if node.op is Op.CONSTANT and node.value in (0, 1):  # which every dtype holds
        return as_number(bool(node.value))
    return node if dtypes.is_float(x.dtype) else cast(value, x.dtype).node


def _positive(amount: SizeLike) -> SizeLike:
    return max(amount, 0) if isinstance(amount, int) else amount.maximum(0)


def _padded(x: Node, along: Move, before: SizeLike, after: SizeLike, mode: str, fill: Node) -> Node:
    """One axis: what is left after cropping, between two margins."""
    size = movement.size_of(x, along.axis)
    cut_before, cut_after = _positive(-before), _positive(-after)
    kept = x
    if not (is_literal(cut_before, 0) and is_literal(cut_after, 0)):
        kept = movement.narrow(x, along, cut_before, size - cut_before - cut_after)

    def margin(length: SizeLike, at_end: bool) -> list[Node]:
        if is_literal(length, 0):
            return []
        if mode == "constant":
            return [movement.filled_like(x, along, length, fill)]
        if mode == "circular":  # as in PyTorch, it wraps round what is left after cropping
            start = 0 if at_end else movement.size_of(kept, along.axis) - length
            return [movement.narrow(kept, along, start, length)]
        if mode == "reflect":
            inside = movement.narrow(x, along, size - 1 - length if at_end else 1, length)
            return [movement.build(Op.FLIP, along, [inside])]
        edge = movement.narrow(x, along, size - 1 if at_end else 0, 1)
        shape = movement.shape_of(x, along.rank)
        shape[along.axis] = length
        return [movement.expand(edge, along.rank, shape)]

    parts = [*margin(_positive(before), False), kept, *margin(_positive(after), True)]
    return movement.build(Op.CAT, along, parts) if len(parts) > 1 else kept


def full(size: Ints, fill_value: Operand, *, dtype: object = None) -> Expr:
    """One value throughout. Without a dtype, it takes that of the tensors that it meets."""
    dtype = arguments.plain("dtype", dtype)
    value = as_number(fill_value if dtype is None else cast(fill_value, dtype))
    shape = [arguments.size(each) for each in arguments.sequence("size", size)]
    return result(movement.expand(value, Expr(value).ndim, shape))


def zeros(*size: Ints, dtype: object = None) -> Expr:
    """As `full`, with the value 0."""
    return full(arguments.spread_out("size", size), 0.0, dtype=dtype)


def arange(
    start: Operand, end: Operand | None = None, step: Operand = 1, *, dtype: object = None
) -> Expr:
    """From `start` up to `end`, or from 0 up to `start`. It is int64 if all three are integers."""
    start, end = (0, start) if end is None else (start, end)
    span = Expr(as_number(end)) - start
    if any(isinstance(each, float) for each in (start, end, step)):
        count = cast(ceil(span / step), "int64")
    else:
        count = span if is_literal(step, 1) else -(-span // step)  # rounded up
    positions = result(movement.arange(arguments.size(count)))
    positions = positions if is_literal(step, 1) else positions * step
    positions = positions if is_literal(start, 0) else positions + start
    dtype = arguments.plain("dtype", dtype)
    return positions if dtype is None else cast(positions, dtype)
