"""Formulas that move data, each beside the PyTorch function that it should equal."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from tilewright import lang


class Index(NamedTuple):
    """An integer tensor with values below `limit`."""

    shape: tuple
    limit: int
    dtype: str = "int64"


class Example(NamedTuple):
    formula: object
    reference: object
    shapes: list


def same(formula, *shapes):
    """For a formula that reads the same with `lang` and with `torch` as its library."""
    return Example(
        {
            1: lambda x: formula(lang, x),
            2: lambda x, y: formula(lang, x, y),
            3: lambda x, y, z: formula(lang, x, y, z),
        }[len(shapes)],
        lambda *tensors: formula(Torch(), *tensors),
        list(shapes),
    )


class Torch:
    """PyTorch, with the names that `lang` has."""

    def __getattr__(self, name):
        others = {
            "pad": F.pad,
            "max": torch.amax,
            "sort": lambda *args, **options: torch.sort(args[0], stable=True, **options),
            "cast": lambda x, dtype: x.to(getattr(torch, dtype)),
        }
        return others.get(name) or getattr(torch, name, None) or getattr(torch.Tensor, name)


def swiglu(t, x):
    a, b = t.chunk(x, 2, -1)
    return a * t.sigmoid(a) * b


def rotary(t, x, cos, sin):
    half = x.shape[-1] // 2
    turned = t.cat([-x[..., half:], x[..., :half]], -1)
    return x * t.repeat(cos, 1, 2)[:, None] + turned * t.repeat(sin, 1, 2)[:, None]


def interleaved(t, x, y):
    return x * y + t.flatten(t.stack([-x[..., 1::2], x[..., ::2]], -1), -2)


def group_norm(t, x, weight):
    groups = t.reshape(x, (x.shape[0], 3, x.shape[1] // 3, -1))
    centred = groups - t.mean(groups, (2, 3), True)
    normed = centred * t.rsqrt(t.mean(centred * centred, (2, 3), True) + 0.1)
    return t.reshape(normed, x.shape) * weight[:, None, None]


def cross_entropy(t, x, target):
    logs = x - t.logsumexp(x, 1, True)
    return -t.mean(t.gather(logs, 1, target[:, None]))


def row_scale(t, x):
    top = t.max(abs(x), -1) + 1
    return x / t.unsqueeze(top, -1), top


def reducing(how, keeps=True):
    def formula(t, x, index, source):
        return t.scatter_reduce(x, 0, index, source, how, include_self=keeps)

    return same(formula, (5, 19), Index((7, 18), 5), (7, 18))


def padding(mode):
    return same(lambda t, x: t.pad(x, (2, 1, 0, 3), mode) * 2, (2, 4, 5))


EXAMPLES = {
    "slices": same(lambda t, x: x[1:, None, -3:100:2] + x[-1, :2], (4, 7)),
    "an empty slice": same(lambda t, x: t.sum(x[3:1], 0), (4, 7)),
    "swiglu": same(swiglu, (5, 70)),
    "rotary": same(rotary, (2, 3, 2, 36), (3, 18), (3, 18)),
    "interleaved": same(interleaved, (3, 38), (38,)),
    "group norm": same(group_norm, (2, 6, 3, 7), (6,)),
    "row scale": same(row_scale, (3, 2, 19)),
    "transpose": same(lambda t, x: t.permute(x, (2, 0, 1)), (3, 18, 35)),
    "merged after a transpose": same(lambda t, x: t.flatten(t.transpose(x, 0, 1))[1:], (4, 5)),
    "flip": same(lambda t, x: x + t.flip(x - t.mean(x, 1, True), (0, 1)), (3, 21)),
    "split": same(lambda t, x: (*t.split(x, 4, 1), *t.split(x, [1, 2], 0)), (3, 9)),
    "squeeze": same(lambda t, x: t.squeeze(t.unflatten(x, 1, (-1, 2, 1))), (1, 6)),
    "expand": same(lambda t, x: t.sum(t.expand(x, 4, -1, 5), (0, 2)), (3, 1)),
    "repeat": same(lambda t, x: t.repeat(x, 2, 5, 1), (2, 3)),
    "unfold": same(lambda t, x: t.max(t.unfold(t.pad(x, (1, 1)), 1, 3, 2), -1), (3, 20)),
    "cat": same(lambda t, x, y: t.sum(t.cat([x, y, x * 2], 1), 1), (3, 4), (3, 2)),
    "crop and wrap": same(lambda t, x: t.pad(x, (-1, 2), "circular"), (2, 3, 5)),
    "crop": same(lambda t, x: t.pad(x, (-1, 2), value=2.5), (3, 4)),
    **{f"pad {mode}": padding(mode) for mode in ("constant", "reflect", "replicate", "circular")},
    "positions": same(lambda t, x: x * t.arange(1, x.shape[1] + 1) / x.shape[0], (3, 20)),
    "zeros": same(lambda t, x: t.cat([t.zeros(2, x.shape[1]), x, t.full((1, 4), 3.0)]), (3, 4)),
    "gather rows": same(lambda t, x, i: t.gather(x * 2, 1, i), (4, 9), Index((3, 21), 9)),
    "gather columns": same(lambda t, x, i: t.gather(x, 0, i), (9, 21), Index((4, 20), 9)),
    "index_select": same(lambda t, x, i: t.index_select(x, 0, i), (9, 21), Index((4,), 9, "int32")),
    "a tensor as index": same(lambda t, x, i: x[:, i - 4], (3, 9, 2), Index((2, 5), 9)),
    "cross entropy": same(cross_entropy, (6, 19), Index((6,), 19)),
    "scatter": same(lambda t, x, i, s: t.scatter(x, 1, i, s), (3, 9), Index((3, 1), 9), (3, 1)),
    "scatter a number": same(lambda t, x, i: t.scatter(x, 0, i, 2.5), (5, 9), Index((3, 9), 5)),
    **{f"scatter {how}": reducing(how) for how in ("sum", "prod", "amax", "amin")},
    "scatter mean of others": reducing("mean", keeps=False),
    "index_add": same(
        lambda t, x, i, s: t.index_add(x, 0, i, s, alpha=2), (3, 21), Index((8,), 3), (8, 21)
    ),
    "argmax": same(lambda t, x: (t.argmax(x, 1), t.argmin(x, 0, True), t.argmax(x)), (5, 37)),
    "cumsum": same(lambda t, x: (t.cumsum(x, 0), t.cumsum(x * x, 1) + 1), (5, 37)),
    "cummax": same(lambda t, x: (*t.cummax(x, 0), *t.cummin(x, 1)), (5, 37)),
    "sort": same(lambda t, x: (*t.sort(x, dim=0, descending=True), t.sort(x)[0]), (5, 137)),
    "topk": same(lambda t, x: t.topk(t.exp(x) / t.sum(t.exp(x), 1, True), 3), (2, 300)),
}


def tensors_for(example, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    return [
        rng.integers(0, each.limit, each.shape).astype(each.dtype)
        if isinstance(each, Index)
        else rng.standard_normal(each).astype(dtype)
        for each in example.shapes
    ]


def in_float64(tensors):
    return [
        torch.from_numpy(each.astype(np.int64 if each.dtype.kind in "iu" else np.float64))
        for each in tensors
    ]


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def assert_matches(example, tensors, found, tolerance=1e-5):
    expected = listed(example.reference(*in_float64(tensors)))
    for result, wanted in zip(listed(found), expected, strict=True):
        assert result.shape == tuple(wanted.shape)
        assert (result.dtype == np.int64) == (wanted.dtype == torch.int64)
        np.testing.assert_allclose(result.astype(np.float64), wanted, tolerance, tolerance)
