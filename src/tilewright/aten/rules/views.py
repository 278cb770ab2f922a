"""Views, joins and pads; and what a write into a view does to its base."""

import math
from collections.abc import Callable
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import Operands, rule
from tilewright.aten.stand_ins import rounded_to
from tilewright.ir.dtypes import DType
from tilewright.lang.arguments import axis_of, is_literal
from tilewright.lang.expr import Expr

_NO_END = 2**62  # PyTorch writes x[a:] with the largest int64


def along(x: Expr, dim: Any, part: Any) -> Expr:
    found: Expr = x[(slice(None),) * axis_of(dim, x.ndim) + (part,)]
    return found


def laid_along(vector: Expr, dim: Any, rank: int) -> Expr:
    """So that it broadcasts against a tensor of that rank."""
    return lang.reshape(vector, [vector.shape[0]] + [1] * (rank - 1 - axis_of(dim, rank)))


def write_through(view: Callable[[Expr], Expr], old: Expr, new: Expr) -> Expr:
    """For any view: the same view of the base's positions tells where each new element goes."""
    positions = lang.reshape(lang.arange(math.prod(old.shape)), old.shape)
    index = lang.flatten(view(positions))
    return lang.reshape(lang.scatter(lang.flatten(old), 0, index, lang.flatten(new)), old.shape)


def _reshaped_back(old: Expr, new: Expr, *arguments: Any) -> Expr:
    return lang.reshape(new, old.shape)


for _names, _function in {
    "view.default reshape _unsafe_view": lang.reshape,
    "flatten.using_ints": lang.flatten,
    "unflatten.int": lang.unflatten,
    "unsqueeze": lang.unsqueeze,
    "squeeze": lang.squeeze,
}.items():
    rule(_names, inverse=_reshaped_back)(_function)

rule("expand")(lambda x, shape: lang.expand(x, shape))
rule("permute")(lambda x, dims: lang.permute(x, dims))
rule("transpose.int", inverse=lambda old, new, a, b: lang.transpose(new, a, b))(lang.transpose)
rule("t")(lambda x: lang.transpose(x, 0, -1))
rule("repeat")(lambda x, counts: lang.repeat(x, counts))
rule("flip")(lambda x, dims: lang.flip(x, dims) if dims else x)
rule("unfold")(lang.unfold)
rule("chunk")(lang.chunk)
rule("split split_with_sizes")(lang.split)
rule("unbind.int")(lambda x, dim: [along(x, dim, at) for at in range(x.shape[dim])])
rule("stack", Operands.CONVERTED)(lang.stack)


@rule("cat.default", Operands.CONVERTED)
def cat(parts: list[Expr], dim: int) -> Expr:
    """PyTorch skips an empty vector among tensors of a higher rank."""
    rank = max(part.ndim for part in parts)
    return lang.cat([part for part in parts if part.ndim == rank or part.shape[0] != 0], dim)


def _slice(start: Any, end: Any, step: Any) -> slice:
    is_open = isinstance(end, int) and end >= _NO_END
    return slice(None if is_literal(start, 0) else start, None if is_open else end, step)


@rule("slice_scatter", Operands.CONVERTED)
def slice_scatter(x: Expr, source: Expr, dim: int, start: Any, end: Any, step: Any) -> Expr:
    part = _slice(start, end, step)
    first = 0 if part.start is None else along(x, dim, slice(part.start)).shape[dim]
    count = along(x, dim, part).shape[dim]
    if is_literal(step, 1):
        before = [] if part.start is None else [along(x, dim, slice(first))]
        after = [] if part.stop is None else [along(x, dim, slice(first + count, None))]
        return lang.cat([*before, source, *after], dim) if before or after else source
    if count == 0:
        return x
    offset = lang.arange(x.shape[dim]) - first
    is_written = (offset >= 0) & (offset % step == 0) & (offset // step < count)
    spread = lang.index_select(source, dim, lang.clamp(offset // step, 0, count - 1))
    return lang.where(laid_along(is_written, dim, x.ndim), spread, x)


@rule("select_scatter", Operands.CONVERTED)
def select_scatter(x: Expr, source: Expr, dim: int, index: Any) -> Expr:
    at = lang.where(index < 0, index + x.shape[dim], index)
    return slice_scatter(x, lang.unsqueeze(source, dim), dim, at, at + 1, 1)


rule("select.int", inverse=select_scatter)(along)


@rule("slice.Tensor", inverse=slice_scatter)
def sliced(x: Expr, dim: int, start: Any, end: Any, step: Any) -> Expr:
    return along(x, dim, _slice(start, end, step))


@rule("pad")
def pad(x: Expr, amounts: list[Any], mode: str, value: Any, *, result: DType) -> Expr:
    return lang.pad(x, amounts, mode, None if value is None else rounded_to(value, result))


@rule("constant_pad_nd")
def constant_pad(x: Expr, amounts: list[Any], value: Any, *, result: DType) -> Expr:
    return pad(x, amounts, "constant", value, result=result)


rule("reflection_pad1d reflection_pad2d reflection_pad3d")(lambda x, n: lang.pad(x, n, "reflect"))
rule("replication_pad1d replication_pad2d replication_pad3d")(
    lambda x, n: lang.pad(x, n, "replicate")
)


@rule("roll")
def roll(x: Expr, shifts: list[Any], dims: list[int]) -> Expr:
    if not dims:
        return lang.reshape(roll(lang.flatten(x), shifts, [0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        cut = -shift % lang.maximum(x.shape[dim], 1)
        x = lang.cat([along(x, dim, slice(cut, None)), along(x, dim, slice(cut))], dim)
    return x


@rule("diagonal.default")
def diagonal(x: Expr, offset: Any, first: int, second: int) -> Expr:
    axes, offset = [axis_of(first, x.ndim), axis_of(second, x.ndim)], int(offset)
    x = lang.permute(x, [axis for axis in range(x.ndim) if axis not in axes] + axes)
    x = x[..., max(-offset, 0) :, max(offset, 0) :]
    found: Expr = lang.flatten(x, -2)[..., :: x.shape[-1] + 1][..., : lang.minimum(*x.shape[-2:])]
    return found


@rule("diagonal_scatter", Operands.CONVERTED)
def diagonal_scatter(x: Expr, source: Expr, offset: Any, first: int, second: int) -> Expr:
    return write_through(lambda whole: diagonal(whole, offset, first, second), x, source)


def _above_diagonal(x: Expr) -> Any:
    return lang.arange(x.shape[-1]) - lang.arange(x.shape[-2])[:, None]


rule("tril")(lambda x, diagonal: lang.where(_above_diagonal(x) <= diagonal, x, False))
rule("triu")(lambda x, diagonal: lang.where(_above_diagonal(x) >= diagonal, x, False))
