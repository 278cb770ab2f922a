"""Random chains of views, indexing, scans and sorts, which run on `lang` and on PyTorch alike.

Every step suits any sizes from 1 up and keeps small integers exact, so results must be equal.
"""

import random

import numpy as np

from tests.movement import Example, Torch
from tilewright import lang


def _slice(x, axis, part):
    return x[(slice(None),) * axis + (part,)]


def _line(x, axis, values):
    return values[(slice(None),) + (None,) * (x.ndim - 1 - axis)]


def _positions(t, x, axis):
    return t.arange(x.shape[axis]) * 3 % x.shape[axis]


def _rotated(t, x, axis):
    half = x.shape[axis] // 2
    return x + t.cat([-_slice(x, axis, slice(half, None)), _slice(x, axis, slice(half))], axis)


def _regrouped(t, x, axis):
    rows = t.reshape(x, (x.shape[axis], -1))
    return t.reshape(rows - t.max(rows, 1, True), x.shape) + x


def _scattered(t, x, axis):
    index = t.expand(_line(x, axis, t.arange(x.shape[axis]) // 2), x.shape)
    return t.scatter_reduce(x, axis, index, x + 1, "amax")


STEPS = [
    lambda t, x, a: _slice(x, a, slice(x.shape[a] // 2, None)),
    lambda t, x, a: _slice(x, a, slice(None, None, 2)),
    lambda t, x, a: _slice(x, a, slice(-3, 9999)),
    lambda t, x, a: _slice(x, a, -1) + x if a == 0 else x * _slice(x, a, slice(1)) % 5,
    lambda t, x, a: x - t.flip(x, (a,)),
    lambda t, x, a: t.transpose(x, a, -1),
    lambda t, x, a: t.flatten(x, a, min(a + 1, x.ndim - 1)),
    lambda t, x, a: t.unsqueeze(x, a),
    lambda t, x, a: t.expand(t.unsqueeze(x, 0), 2, *x.shape),
    lambda t, x, a: t.cat([x, x + 1], a),
    lambda t, x, a: t.flatten(t.stack([x, -x], a + 1), a, a + 1),
    lambda t, x, a: t.pad(x, (0, 0) * (x.ndim - 1 - a) + (2, 1), value=3.0),
    lambda t, x, a: t.repeat(x, [5 if axis == a else 1 for axis in range(x.ndim)]),
    lambda t, x, a: t.unfold(t.cat([x, x], a), a, 2, 2 - a % 2),
    _rotated,
    _regrouped,
    lambda t, x, a: x - t.max(x, a, True),
    lambda t, x, a: t.sum(x, a, x.ndim == 1) % 7,
    lambda t, x, a: x + t.unsqueeze(t.max(x, a), a),
    lambda t, x, a: x + _line(x, a, t.arange(x.shape[a])) - x.shape[a],
    lambda t, x, a: t.index_select(x, a, _positions(t, x, a)),
    lambda t, x, a: t.gather(x, a, t.cast(abs(x), "int64") % x.shape[a]),
    lambda t, x, a: t.index_add(x, a, _positions(t, x, a), x),
    _scattered,
    lambda t, x, a: x + t.argmax(x, a, True),
    lambda t, x, a: t.cumsum(x, a) % 11,
    lambda t, x, a: sum(t.cummin(x, a)),
    lambda t, x, a: t.sort(x, dim=a, descending=True)[0],
    lambda t, x, a: x + t.sort(x, dim=a)[1],
]
_MAX_RANK = 4


def example(seed, length=4):
    """Its shapes hold one that the formula takes. So does any other of that rank."""

    def formula(t, x):
        rng, values = random.Random(seed), [x]
        for _ in range(length):
            x = t.flatten(x, 0, 1) if x.ndim > _MAX_RANK else x
            x = rng.choice(STEPS)(t, x, rng.randrange(x.ndim))
            values.append(x)
        return x, rng.choice(values)

    rng = random.Random(-seed)
    shape = tuple(rng.choice([1, 2, 3, 4, 7, 18]) for _ in range(rng.randint(1, 3)))
    return Example(lambda x: formula(lang, x), lambda x: formula(Torch(), x), [shape])


def small_integers(shape, dtype="float32"):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(dtype)
