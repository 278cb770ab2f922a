"""Reading between a tensor's elements: `interpolate` and `grid_sample`."""

import itertools
from collections.abc import Callable
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import rule
from tilewright.aten.rules.views import laid_along
from tilewright.lang.expr import Expr

_LINEAR, _NEAREST = 0, 1  # ATen's numbers for grid_sample's modes
_ZEROS, _REFLECTION = 0, 2  # and for its paddings


def _resized(x: Expr, lengths: Any, factors: Any, along: Callable[..., Expr]) -> Expr:
    """One axis at a time. An axis is stretched from `old` to `new`, of which one may be a float."""
    for at, size in enumerate(x.shape[2:]):
        if factors is None:
            x = along(x, 2 + at, lengths[at], size, lengths[at])
        else:
            x = along(x, 2 + at, lang.cast(size * factors[at], "int64"), 1, factors[at])
    return x


@rule("upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec")
def linear(x: Expr, lengths: Any, align_corners: bool, factors: Any) -> Expr:
    def along(x: Expr, axis: int, length: Any, old: Any, new: Any) -> Expr:
        # The source position is kept as a fraction, since float32 would lose its last digits.
        last, i = x.shape[axis] - 1, lang.arange(length)
        top, bottom = lang.maximum((2 * i + 1) * old - new, 0), 2 * new
        if align_corners:
            top, bottom = i * last, lang.maximum(length - 1, 1)
        elif factors is not None:  # PyTorch copies an axis whose length stays, whatever the factor
            top = lang.where(length == last + 1, i * bottom, top)
        below = lang.minimum(lang.cast(top // bottom, "int64"), last)
        share = laid_along((top - below * bottom) / bottom, axis, x.ndim)
        high = lang.index_select(x, axis, lang.minimum(below + 1, last))
        return lang.index_select(x, axis, below) * (1 - share) + high * share

    return _resized(x, lengths, factors, along)


def _nearest(offset: float) -> Callable[..., Expr]:
    def along(x: Expr, axis: int, length: Any, old: Any, new: Any) -> Expr:
        # In float32, as in PyTorch: an exact quotient would sometimes pick the neighbour.
        at = (lang.cast(lang.arange(length), "float32") + offset) * lang.cast(old / new, "float32")
        at = lang.cast(lang.cast(at, "float32"), "int64")
        return lang.index_select(x, axis, lang.minimum(at, x.shape[axis] - 1))

    return lambda x, lengths, factors: _resized(x, lengths, factors, along)


for _count in 1, 2, 3:
    rule(f"upsample_nearest{_count}d.vec")(_nearest(0.0))
    rule(f"_upsample_nearest_exact{_count}d.vec")(_nearest(0.5))


def _taps(at: Expr, size: Expr, mode: Any, padding: Any, align_corners: bool) -> list[Any]:
    """Along one axis: each position that a point reads, its weight, and whether it exists."""
    span = size - 1 if align_corners else size
    at = (at + 1) / 2 * span
    if padding == _REFLECTION:
        folded = abs(at) % lang.maximum(2 * span, 1)
        at = lang.where(folded > span, 2 * span - folded, folded)
    at = at if align_corners else at - 0.5
    at = at if padding == _ZEROS else lang.clamp(at, 0, size - 1)
    low = lang.floor(at)
    taps = [(lang.round(at), 1)] if mode == _NEAREST else [(low, low + 1 - at), (low + 1, at - low)]
    return [(lang.cast(n, "int32"), weight, (n >= 0) & (n < size)) for n, weight in taps]


@rule("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sampler(x: Expr, grid: Expr, mode: Any, padding: Any, align_corners: bool) -> Any:
    if mode not in (_LINEAR, _NEAREST):
        return NotImplemented
    batch, channels, *sizes = x.shape
    fits = (grid.shape[0] == batch) & (grid.shape[-1] == len(sizes))
    lang.require(fits, "pass a grid with the input's batch, and a coordinate for each axis")
    points, elements = lang.flatten(grid, 1, -2)[:, None], lang.flatten(x, 2)
    axes = [
        _taps(points[..., len(sizes) - 1 - at], size, mode, padding, align_corners)
        for at, size in enumerate(sizes)
    ]
    terms = []
    for (index, weight, inside), *others in itertools.product(*axes):
        for (own, share, exists), size in zip(others, sizes[1:], strict=True):
            index, weight, inside = index * size + own, weight * share, inside & exists
        index = lang.expand(lang.where(inside, index, 0), batch, channels, -1)
        terms.append(lang.where(inside, lang.gather(elements, 2, index) * weight, 0))
    return lang.unflatten(sum(terms[1:], terms[0]), 2, grid.shape[1:-1])
