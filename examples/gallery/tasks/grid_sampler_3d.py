"""A volume (n, c, d, h, w), sampled at the points of a grid whose coordinates run from -1 to 1."""

import itertools

import tilewright as tw
from tilewright import lang

NEAREST = {"interpolation_mode": "nearest", "padding_mode": "reflection"}
EXAMPLES = [[(6, 2, 4, 7, 5), (6, 2, 3, 9, 3), modes] for modes in ({}, NEAREST)]


def position(coordinate, size, padding_mode, align_corners):
    """In elements, from the centre of the first."""
    first, span = (0, size - 1) if align_corners else (-0.5, size)
    offset = (coordinate + 1) / 2 * span
    if padding_mode == "reflection":
        offset = abs(offset) % lang.maximum(2 * span, 1)
        offset = lang.minimum(offset, 2 * span - offset)
    return first + offset if padding_mode == "zeros" else lang.clamp(first + offset, 0, size - 1)


def neighbours(at, mode):
    """The positions along one axis that a point reads, with their weights."""
    if mode == "nearest":
        return [(lang.round(at), 1)]
    below = lang.floor(at)
    return [(below, below + 1 - at), (below + 1, at - below)]


@tw.operator(examples=EXAMPLES)
def grid_sampler_3d(
    x, grid, *, interpolation_mode="bilinear", padding_mode="zeros", align_corners=False
):
    lang.require(interpolation_mode in ("bilinear", "nearest"), 'pass "bilinear" or "nearest"')
    paddings = "zeros", "border", "reflection"
    lang.require(padding_mode in paddings, f"pass one of {paddings}")
    lang.require(grid.shape[4] == 3, "pass a grid with 3 coordinates for each point")
    batch, channels, *sizes = x.shape
    points = lang.flatten(grid, 1, 3)[:, None]
    axes = [  # a point lists its coordinates from the last axis to the first
        neighbours(position(points[..., c], size, padding_mode, align_corners), interpolation_mode)
        for c, size in zip((2, 1, 0), sizes, strict=True)
    ]
    volume = lang.pad(lang.flatten(x, 2), (0, 1))  # a corner that lies outside reads this zero
    y = 0
    for corner in itertools.product(*axes):
        index, weight, inside = 0, 1, True
        for (at, share), size in zip(corner, sizes, strict=True):
            index, weight = index * size + lang.cast(at, "int32"), weight * share
            inside &= (at >= 0) & (at < size)
        index = lang.expand(lang.where(inside, index, volume.shape[2] - 1), batch, channels, -1)
        y += lang.gather(volume, 2, index) * lang.where(inside, weight, 0)
    return lang.cast(lang.unflatten(y, 2, grid.shape[1:4]), x.dtype)
