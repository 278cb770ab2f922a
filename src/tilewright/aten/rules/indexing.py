"""Gathers and scatters, and PyTorch's indexing by tensors."""

import math
from typing import Any

from tilewright import lang
from tilewright.aten.rules.making import detach
from tilewright.aten.rules.table import rule
from tilewright.aten.rules.views import along, laid_along
from tilewright.aten.stand_ins import rounded_to
from tilewright.errors import FormulaError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.lang.expr import Expr, Operand

_COMBINE = {"add": "sum", "multiply": "prod"}

rule("gather")(lambda x, dim, index, *, sparse_grad: lang.gather(x, dim, index))
rule("index_select")(lang.index_select)
rule("index_add")(lang.index_add)
rule("scatter_reduce")(lang.scatter_reduce)
rule("scatter_add")(lambda x, dim, index, src: lang.scatter_reduce(x, dim, index, src, "sum"))


@rule("scatter")
def scatter(x: Expr, dim: int, index: Expr, src: Operand, *, reduce: str | None = None) -> Expr:
    if reduce is None:
        return lang.scatter(x, dim, index, src)
    return lang.scatter_reduce(x, dim, index, src, _COMBINE[reduce])


def _spread(index: Expr, dim: int, like: Expr) -> Expr:
    """A vector of indices along `dim`, repeated to the shape that `scatter` needs."""
    if not like.ndim:
        return index
    return lang.expand(laid_along(lang.flatten(index), dim, like.ndim), like.shape)


@rule("index_copy")
def index_copy(x: Expr, dim: int, index: Expr, source: Expr) -> Expr:
    return lang.scatter(x, dim, _spread(index, dim, source), source)


@rule("index_fill")
def index_fill(x: Expr, dim: int, index: Expr, value: Operand, *, result: DType) -> Expr:
    size = x.shape[dim] if x.ndim else 1
    index = lang.flatten(lang.where(index < 0, index + size, index))
    hit = lang.scatter(lang.zeros(size, dtype="int32"), 0, index, 1)
    hit = laid_along(hit, dim, x.ndim) if x.ndim else hit[0]
    return lang.where(hit, rounded_to(value, result), x)


@rule("index_reduce")
def index_reduce(
    x: Expr, dim: int, index: Expr, src: Expr, how: str, *, include_self: bool
) -> Expr:
    return lang.scatter_reduce(
        x, dim, _spread(index, dim, src), src, how, include_self=include_self
    )


@rule("embedding")
def embedding(table: Expr, index: Expr, padding: Any, by_frequency: bool, sparse: bool) -> Any:
    rows = lang.index_select(table, 0, lang.flatten(index))
    if by_frequency or padding != -1:  # both change only the gradient
        from_table = lang.flatten(index)[:, None] != padding
        rows = lang.where(from_table, rows, detach(rows))
    return NotImplemented if by_frequency else lang.reshape(rows, (*index.shape, table.shape[1]))


@rule("one_hot")
def one_hot(index: Expr, classes: Any) -> Any:
    if classes < 0:
        return NotImplemented
    # Reading the label from a range refuses one that is no class.
    labels = lang.index_select(lang.arange(classes), 0, lang.flatten(index))
    return lang.reshape(labels, (*index.shape, 1)) == lang.arange(classes)


class _Indexed:
    """A tensor with the axes that `indices` name merged into one, and the positions along that.

    As in NumPy the merged axis stays in place if those axes are neighbours, and else comes first.
    """

    def __init__(self, x: Expr, indices: list[Expr | None]) -> None:
        named = {axis: index for axis, index in enumerate(indices) if index is not None}
        others = [axis for axis in range(x.ndim) if axis not in named]
        self.axis = min(named) if max(named) - min(named) < len(named) else 0
        self.order = [*others[: self.axis], *named, *others[self.axis :]]
        self.moved = lang.permute(x, self.order)
        self.merged = lang.flatten(self.moved, self.axis, self.axis + len(named) - 1)
        position: Any = 0
        inside: Any = True
        for axis, index in named.items():
            size, index = x.shape[axis], lang.cast(index, "int64")
            index = lang.where(index < 0, index + size, index)
            position, inside = position * size + index, inside & (index >= 0) & (index < size)
        # An index beyond its own axis must not pass for a position within the merged one.
        self.positions = index if len(named) == 1 else lang.where(inside, position, -1)
        sizes = self.merged.shape
        self.shape = (*sizes[: self.axis], *self.positions.shape, *sizes[self.axis + 1 :])


def _is_mask(index: Expr | None) -> bool:
    return index is not None and index.dtype in (dtypes.bool_, dtypes.uint8)


def _refuse_masks(indices: list[Expr | None]) -> None:
    if any(map(_is_mask, indices)):
        raise FormulaError(
            "a mask selects elements here, so the size of a tensor would depend on the values",
            "use torch.where or masked_fill",
        )


@rule("index.Tensor _unsafe_index")
def index(x: Expr, indices: list[Expr | None]) -> Expr:
    _refuse_masks(indices)
    *before, last = indices
    if all(each is None for each in before):
        return along(x, len(before), last)
    found = _Indexed(x, indices)
    picked = lang.index_select(found.merged, found.axis, lang.flatten(found.positions))
    return lang.reshape(picked, found.shape)


@rule("index_put _unsafe_index_put")
def index_put(
    x: Expr, indices: list[Expr | None], values: Expr, accumulate: bool, *, result: DType
) -> Expr:
    values, (*before, mask) = rounded_to(values, result), indices
    if mask is not None and _is_mask(mask) and all(each is None for each in before):
        trailing = x.ndim - len(before) - mask.ndim
        if values.ndim <= trailing:  # then every selected element gets the same
            mask = lang.reshape(mask, (*mask.shape, *[1] * trailing))
            return lang.where(mask, x + values if accumulate else values, x)
    _refuse_masks(indices)
    found = _Indexed(x, indices)
    sizes: list[Any] = list(found.merged.shape)
    sizes[found.axis] = math.prod(found.positions.shape)
    source = lang.reshape(lang.expand(values, found.shape), sizes)
    positions = _spread(found.positions, found.axis, source)
    written = scatter(
        found.merged, found.axis, positions, source, reduce="add" if accumulate else None
    )
    back = [found.order.index(axis) for axis in range(x.ndim)]
    return lang.permute(lang.reshape(written, found.moved.shape), back)
