"""`x[...]` as views: integers, slices, None and `...`, and at most one tensor of indices.

A key's parts arrive as Python integers or as nodes. Bounds that are known only when the operator
runs are wrapped and clamped by nodes, so they stay run-time values.
"""

import math
from collections.abc import Sequence
from typing import Any

from tilewright.errors import FormulaError, ShapeError
from tilewright.ir import movement
from tilewright.ir.movement import SizeLike, shape_of, size_of
from tilewright.ir.nodes import Node, Op
from tilewright.ir.ops import Move
from tilewright.ir.symbols import Symbol, node_of


def subscript(x: Node, rank: int, key: Sequence[Any], index_rank: int) -> Node:
    """`index_rank` is the rank of the tensor in `key`, if it has one."""
    key = _spelled_out(key, rank)
    tensors = [part for part in key if _is_tensor(part)]
    if tensors and sum(part is not None and not isinstance(part, slice) for part in key) > 1:
        raise FormulaError(
            "a tensor of indices stands beside other indices",
            "index in two steps, as in x[0][i], or use lang.gather",
        )
    # Select along each axis at the same rank. One reshape then drops and adds axes.
    parts = [part for part in key if part is not None]
    for axis, part in enumerate(parts):
        x = _selected(x, Move(rank, axis), part, index_rank)
    if all(isinstance(part, slice) for part in key):
        return x
    sizes, shape = iter(shape_of(x, rank)), []
    for part in key:
        size = 1 if part is None else next(sizes)
        if _is_tensor(part):
            shape += shape_of(part, index_rank)
        elif part is None or isinstance(part, slice):
            shape.append(size)
    return movement.reshape(x, rank, shape)


def _is_tensor(part: Any) -> bool:
    return isinstance(part, Node) and not part.uniform


def _spelled_out(key: Sequence[Any], rank: int) -> list[Any]:
    """With whole slices for `...`, or for the axes at the end."""
    named = sum(part is not None and part is not ... for part in key)
    gaps = [at for at, part in enumerate(key) if part is ...]
    if named > rank:
        raise ShapeError(
            f"a tensor of rank {rank} is given {named} indices; pass one of rank {named}"
        )
    if len(gaps) > 1:
        raise FormulaError("an index has ... twice", "keep one")
    at = gaps[0] if gaps else len(key)
    return [*key[:at], *[slice(None)] * (rank - named), *key[at + 1 :]]


def _selected(x: Node, along: Move, part: Any, index_rank: int) -> Node:
    """One part of a key, applied along one axis. An integer leaves that axis with length 1."""
    size = size_of(x, along.axis)
    if isinstance(part, slice):
        return _sliced(x, along, part)
    if not _is_tensor(part):
        return movement.narrow(x, along, _wrapped(part, size), 1)
    count = math.prod(shape_of(part, index_rank))
    flat = movement.reshape(node_of(_wrapped(part, size)), index_rank, [count])
    return movement.gather(x, along, movement.spread(flat, along, x))


def _wrapped(position: int | Node, size: Symbol) -> SizeLike:
    """A negative position counts from the end."""
    if isinstance(position, int):
        return size + position if position < 0 else position
    return (Symbol(position) < 0).where(Symbol(position) + size, Symbol(position))


def _sliced(x: Node, along: Move, part: slice) -> Node:
    size, step = size_of(x, along.axis), 1 if part.step is None else part.step
    if part == slice(None):
        return x
    first = 0 if part.start is None else part.start
    if part.stop is None and isinstance(step, int) and isinstance(first, int) and 0 <= first < step:
        # With no clamp, symbolic sizes show that x[::2] and x[1::2] are halves of an even axis.
        return movement.narrow(x, along, first, (size + (step - 1 - first)) // step, step)
    bounds = [None if each is None else _wrapped(each, size) for each in (part.start, part.stop)]
    if isinstance(step, int) and step < 0:  # as in NumPy; PyTorch has no such slices
        x, step = movement.build(Op.FLIP, along, [x]), -step
        bounds = [None if each is None else size - 1 - each for each in bounds]
    start = 0 if bounds[0] is None else size.minimum(bounds[0]).maximum(0)
    stop = size if bounds[1] is None else size.minimum(bounds[1])
    length = (stop - start).maximum(0)
    if not isinstance(step, int) or step != 1:
        stride = Symbol(movement.as_size(step))
        length = (length + stride - 1) // stride.maximum(1)
    return movement.narrow(x, along, start, length, step)
