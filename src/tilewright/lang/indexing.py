"""Reading and writing along an axis at positions that a tensor gives.
Indices are integers from 0 to the axis's length, exclusive. The functions give new tensors.
"""

import math

from tilewright.errors import FormulaError, ShapeError
from tilewright.ir import dtypes, movement
from tilewright.ir.nodes import Node
from tilewright.ir.ops import Move
from tilewright.lang import arguments
from tilewright.lang.arguments import RankedTensor, result, tensor
from tilewright.lang.assembling import number_for
from tilewright.lang.elementwise import maximum
from tilewright.lang.expr import Expr, Operand, as_number
from tilewright.lang.views import Int

_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


def gather(x: Expr, dim: Int, index: Expr) -> Expr:
    """For dim=1: out[i, j] = x[i, index[i, j]]."""
    source, positions = tensor("gather", x).with_an_axis, tensor("gather", index)
    _check_rank("index", positions, source)
    found = result(movement.gather(source.node, source.along(dim), positions.with_an_axis.node))
    return found if positions.rank else RankedTensor(found.node, 1).shaped([])


def index_select(x: Expr, dim: Int, index: Expr) -> Expr:
    """For dim=1: out[i, j] = x[i, index[j]]."""
    source = tensor("index_select", x).with_an_axis
    along = source.along(dim)
    positions = movement.spread(_vector("index_select", index), along, source.node)
    return _like(x, movement.gather(source.node, along, positions))


def scatter(x: Expr, dim: Int, index: Expr, src: Operand) -> Expr:
    """For dim=1: out[i, index[i, j]] = src[i, j]. Where indices repeat, the last one stays."""
    return _scatter(x, dim, index, src, None)


def scatter_reduce(
    x: Expr,
    dim: Int,
    index: Expr,
    src: Operand,
    reduce: Expr | str,
    *,
    include_self: Expr | bool = True,
) -> Expr:
    """As `scatter`, combining by "sum", "prod", "mean", "amax" or "amin"."""
    how, keeps = arguments.plain("reduce", reduce), arguments.plain("include_self", include_self)
    if how not in _REDUCTIONS:
        raise FormulaError(f"reduce={how!r} is not valid", f"pass one of {', '.join(_REDUCTIONS)}")
    # To leave an element's own value out, it is first replaced by the identity.
    start = x if keeps else scatter(x, dim, index, _identity(how, x))
    if how != "mean":
        return _scatter(start, dim, index, src, how)
    own = result(movement.expand(as_number(int(keeps)), 0, tensor("scatter", x).shape))
    total = _scatter(start, dim, index, src, "sum")
    count = maximum(_scatter(own, dim, index, 1, "sum"), 1)
    if dtypes.is_float(total.dtype):
        return total / count
    return total // count


def _identity(how: str, x: Expr) -> float:
    if how not in ("amax", "amin"):
        return int(how == "prod")
    lowest, highest = (-math.inf, math.inf) if dtypes.is_float(x.dtype) else dtypes.limits(x.dtype)
    return lowest if how == "amax" else highest


def index_add(x: Expr, dim: Int, index: Expr, source: Expr, *, alpha: Operand = 1) -> Expr:
    """For dim=1: out[i, index[j]] += alpha * source[i, j]."""
    target = tensor("index_add", x).with_an_axis
    terms = tensor("index_add", source if arguments.is_literal(alpha, 1) else source * alpha)
    _check_rank("source", terms, target)
    along, terms = target.along(dim), terms.with_an_axis
    positions = movement.spread(_vector("index_add", index), along, target.node)
    for a, b in zip(movement.shape_of(positions, along.rank), terms.shape, strict=True):
        arguments.require_sizes(
            a == b,
            "give index_add a source with the tensor's shape, but the index's length along dim",
        )
    return _like(x, movement.scatter(target.node, along, positions, terms.node, "sum"))


def _scatter(x: Expr, dim: Int, index: Expr, src: Operand, how: str | None) -> Expr:
    target, positions = tensor("scatter", x).with_an_axis, tensor("scatter", index).with_an_axis
    _check_rank("index", positions, target)
    if as_number(src).uniform:
        source = movement.expand(number_for(x, src), 0, positions.shape)
    else:
        given = tensor("scatter", src).with_an_axis
        _check_rank("src", given, target)
        source = given.node
        for axis, size in enumerate(positions.shape):  # as in PyTorch, the rest of src is not used
            source = movement.narrow(source, Move(target.rank, axis), 0, size)
    return _like(x, movement.scatter(target.node, target.along(dim), positions.node, source, how))


def _like(x: Expr, found: Node) -> Expr:
    """With the rank of `x`, which may be 0."""
    return result(found) if x.ndim else RankedTensor(result(found).node, 1).shaped([])


def _vector(name: str, index: Expr) -> Node:
    positions = tensor(name, index)
    if positions.rank > 1:
        raise ShapeError(f"{name} is given an index of rank {positions.rank}; flatten it")
    return positions.with_an_axis.node


def _check_rank(name: str, given: RankedTensor, model: RankedTensor) -> None:
    if max(given.rank, 1) != model.rank:
        raise ShapeError(
            f"{name} has rank {given.rank}, but the tensor that is indexed has rank {model.rank}; "
            "pass equal ranks"
        )
