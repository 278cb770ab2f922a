"""Each rule beside PyTorch. The graphs are evaluated, so nothing is compiled."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves

import tilewright as tw
from tilewright.ir.evaluate import evaluate

X = torch.randn(2, 4, 5, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
N = torch.tensor([[3, -1, 0, 2], [1, 1, -4, 3]])

ELEMENTWISE = """
    abs exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sin cos tan asin acos atan sinh cosh tanh
    asinh acosh atanh erf erfc sigmoid sign floor ceil trunc round frac neg reciprocal relu isinf
"""
ACTIVATIONS = (
    "gelu silu mish softplus elu selu leaky_relu hardtanh hardsigmoid hardswish logsigmoid"
)
BINARY = "add sub rsub mul div fmod remainder floor_divide hypot maximum fmin atan2 ge logical_xor"


def put(x, n, accumulate):
    return x.index_put((n[:, :1] % 2, n[0]), x[0, 0], accumulate)


CALLS = {
    "elementwise": lambda x, n: [getattr(torch, name)(x) for name in ELEMENTWISE.split()],
    "activations": lambda x, n: [getattr(F, name)(4 * x) for name in ACTIVATIONS.split()],
    "binary": lambda x, n: [getattr(torch, name)(x, x[0, 1]) for name in BINARY.split()],
    "integers": lambda x, n: (
        n.div(3, rounding_mode="trunc"),
        n.fmod(-3),
        n << 2,
        ~n,
        n.gcd(n + 2),
    ),
    "ternary": lambda x, n: (x.lerp(x[0], 0.7), x.addcmul(x, x, value=2), x.where(x > 0, 3)),
    "reductions": lambda x, n: (x.max(1), x.std((0, 2)), x.norm(3, -1), x.prod(0), n.all(0)),
    "order": lambda x, n: (x.sort(1, True), x.cummax(2), n.cumsum(1), x.argmin(), x.argsort(0)),
    "views": lambda x, n: (x.roll((2, -1), (1, 3)), x.diagonal(1, 1, 3), x.split([1, 3], 1)),
    "joins": lambda x, n: (x.repeat(1, 2, 1, 1), x.repeat_interleave(2, 1), x.tril(1), x.unbind()),
    "pads": lambda x, n: [F.pad(x, (1, 2, 2, 0), mode) for mode in ("reflect", "circular")],
    "making": lambda x, n: (torch.eye(3) * torch.linspace(0, 1, 3), torch.tensor([1, 5]) + n[:, 0]),
    "index": lambda x, n: (
        x[:, n],
        x[n % 2, :, n],
        x[0, n[0], n[1]],
        F.embedding(n.abs(), x[0, 0]),
    ),
    "put": lambda x, n: (put(x, n, True), put(x, n, False), F.one_hot(n.abs(), 5)),
    "fill": lambda x, n: (x.index_fill(2, n[0], 5), x[0].diagonal_scatter(x[0, 0, :4].T, 0, 0, 1)),
    "bicubic": lambda x, n: F.interpolate(x, (7, 4), mode="bicubic"),
    "native": lambda x, n: torch.native_layer_norm(x, (6,), None, None, 0.1),
    "signs": lambda x, n: (x.copysign(-0.0), x.round(decimals=2), n.lcm(n + 2), x.kthvalue(2)),
    "groups": lambda x, n: torch.native_group_norm(x, None, None, 2, 4, 30, 2, 0.1),
    "softmax": lambda x, n: (x.log_softmax(1), F.nll_loss(x[0, 0, :4], n[0], ignore_index=-1)),
    "smoothed": lambda x, n: F.cross_entropy(x[0, 0, :4], n[0].abs(), label_smoothing=0.1),
    "norms": lambda x, n: (F.layer_norm(x, (5, 6), x[0, 0]), F.instance_norm(x), F.normalize(x)),
    "batch_norm": lambda x, n: F.batch_norm(x, x[0, :, 0, 0], x[1, :, 0, 0].abs()),
    "convolution": lambda x, n: F.conv2d(x, x.reshape(8, 1, 5, 6)[..., :2, :3], None, 2, 1, 1, 4),
    "max_pool": lambda x, n: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "avg_pool": lambda x, n: [F.avg_pool2d(x, 3, 2, 1, True, counts) for counts in (False, True)],
    "adaptive": lambda x, n: F.adaptive_avg_pool2d(x, (3, 2)),
    "im2col": lambda x, n: F.unfold(x, (2, 3), 2, 1, 2),
    "resize": lambda x, n: [
        F.interpolate(x, (7, 4), mode=mode) for mode in ("nearest", "bilinear")
    ],
    "grid_sample": lambda x, n: F.grid_sample(x, x[..., :2], "bilinear", "reflection", False),
}


@pytest.mark.parametrize("name", CALLS)
def test_it_has_pytorchs_values(name):
    def function(x, n):
        return tree_leaves(CALLS[name](x, n))

    found = evaluate(tw.from_torch(function, X, N)._graph, [X.numpy(), N.numpy()], {})
    for result, expected in zip(found, function(X, N), strict=True):
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected, rtol=1e-7, atol=1e-9)
