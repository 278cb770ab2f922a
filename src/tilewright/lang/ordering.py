"""Scans, sorts and the positions of extremes, along one axis. Indices are int64.
As in PyTorch, NaN sorts above everything, and is both the largest and the smallest element.
"""

import math
from typing import NamedTuple

from tilewright.ir import movement
from tilewright.ir.movement import SizeLike
from tilewright.ir.nodes import Node, Op
from tilewright.lang import arguments
from tilewright.lang.arguments import RankedTensor, result, tensor
from tilewright.lang.elementwise import cast
from tilewright.lang.expr import Expr
from tilewright.lang.reductions import Flag
from tilewright.lang.views import Int


class Ordered(NamedTuple):
    values: Expr
    indices: Expr


def argmax(x: Expr, dim: Int | None = None, keepdim: Flag = False) -> Expr:
    """Where the largest element is, the first of equals. Without `dim`, in the flattened `x`."""
    return _position(Op.ARGMAX, tensor("argmax", x), dim, keepdim)


def argmin(x: Expr, dim: Int | None = None, keepdim: Flag = False) -> Expr:
    """Where the smallest element is, the first of equals. Without `dim`, in the flattened `x`."""
    return _position(Op.ARGMIN, tensor("argmin", x), dim, keepdim)


def _position(op: Op, source: RankedTensor, dim: Int | None, keepdim: Flag) -> Expr:
    dim, keeps = arguments.plain("dim", dim), arguments.plain("keepdim", keepdim)
    if dim is None or not source.rank:
        flat = RankedTensor(source.shaped([math.prod(source.shape)]).node, 1)
        found = movement.build(op, flat.along(dim or 0), [flat.node])
        return RankedTensor(found, 1).shaped([1] * source.rank if keeps else [])
    along = source.along(dim)
    kept = result(movement.build(op, along, [source.node]))
    shape = [size for axis, size in enumerate(source.shape) if axis != along.axis]
    return kept if keeps else RankedTensor(kept.node, source.rank).shaped(shape)


def cumsum(x: Expr, dim: Int, *, dtype: object = None) -> Expr:
    """The running sum. Integers and bools add up as int64."""
    dtype = arguments.plain("dtype", dtype)
    source = tensor("cumsum", x if dtype is None else cast(x, dtype))
    line = source.with_an_axis
    total = _like(source, movement.build(Op.CUMSUM, line.along(dim), [line.node]))
    return total if dtype is None else cast(total, dtype)


def cummax(x: Expr, dim: Int) -> Ordered:
    """The running maximum, and where it stands: at the last of equals."""
    return _ordered(Op.CUMARGMAX, tensor("cummax", x), dim, None)


def cummin(x: Expr, dim: Int) -> Ordered:
    """The running minimum, and where it stands: at the last of equals."""
    return _ordered(Op.CUMARGMIN, tensor("cummin", x), dim, None)


def sort(x: Expr, dim: Int = -1, descending: Flag = False, *, stable: Flag = True) -> Ordered:
    """Values and indices. Equal elements keep their order, whatever `stable` is."""
    source = tensor("sort", x)
    arguments.plain("stable", stable)  # it changes nothing, but a tensor is still refused
    line = source.with_an_axis
    count = line.shape[line.along(dim).axis]
    return _ordered(Op.ARGSORT, source, dim, bool(arguments.plain("descending", descending)), count)


def topk(x: Expr, k: Int, dim: Int = -1, largest: Flag = True, sorted: Flag = True) -> Ordered:
    """The first `k` of the stable sort, whatever `sorted` is."""
    descending = arguments.plain("largest", largest)
    arguments.plain("sorted", sorted)  # it changes nothing, but a tensor is still refused
    return _ordered(Op.ARGSORT, tensor("topk", x), dim, bool(descending), arguments.size(k))


def _ordered(
    op: Op, source: RankedTensor, dim: Int, option: bool | None, *sizes: SizeLike
) -> Ordered:
    line = source.with_an_axis
    along = line.along(dim)
    indices = movement.build(op, along._replace(option=option), [line.node], *sizes)
    values = movement.gather(line.node, along, indices)
    return Ordered(_like(source, values), _like(source, indices))


def _like(source: RankedTensor, found: Node) -> Expr:
    """With the rank of `source`, which may be 0."""
    return result(found) if source.rank else RankedTensor(found, 1).shaped([])
