"""For each task of the gallery: a typical call of about `n` elements, and the task in PyTorch.

PyTorch gets its own fused operator wherever it has one.
"""

import math

import torch
from torch import randn
from torch.nn import functional as F

TASKS = {}


def task(name, tensors, **attributes):
    """`tensors(n, side)` makes the inputs; `side` is that of a square of n elements."""
    return lambda peer: TASKS.update({name: (tensors, attributes, peer)})


def squares(count):
    return lambda n, side: [randn(side, side) for _ in range(count)]


def lists(count):
    return lambda n, side: [[randn(n // 4) for _ in range(4)] for _ in range(count)]


def below(limit, *shape, dtype=torch.int64):
    return torch.randint(limit, shape, dtype=dtype)


def images(n, channels=32):
    return randn(n // (channels * 64 * 64), channels, 64, 64)


def quantised(x):
    scale = x.abs().amax(-1, True).clamp(min=1e-12) / 127
    return (x / scale).round().to(torch.int8), scale[..., 0]


task("exp", squares(1), scale=0.5, shift=1.0)(lambda x: torch.exp(x * 0.5 + 1))
task("foreach_addcdiv_scalar", lists(3), scalar=0.5)(lambda *x: torch._foreach_addcdiv(*x, 0.5))
task("foreach_norm", lists(1))(torch._foreach_norm)
task("gelu", squares(1))(F.gelu)
task("masked_scale", lambda n, s: [randn(s, s), below(2, s, s, dtype=torch.uint8)], scale=2.5)(
    lambda x, mask: x * mask * 2.5
)
task("mish", squares(1))(F.mish)
task("sigmoid", squares(1))(torch.sigmoid)
task("arg_max", squares(1), dim=-1)(lambda x: x.argmax(-1))
task("cross_entropy_loss", lambda n, s: [randn(s, s), below(s, s)])(F.cross_entropy)
task("cummin", squares(1), dim=-1)(lambda x: x.cummin(-1))
task("dynamic_quant", squares(1))(quantised)
task("gather", lambda n, s: [randn(s, s), below(s, s, s)], dim=1)(lambda x, i: x.gather(1, i))
task("gcd", lambda n, s: [below(10**4, s, s, dtype=torch.int32) for _ in range(2)])(torch.gcd)
task("grid_sampler_3d", lambda n, s: [randn(n >> 17, 32, 16, 16, 16), grids(n >> 17)])(
    lambda x, grid: F.grid_sample(x, grid, align_corners=False)
)
task("group_norm", lambda n, s: [images(n), randn(32), randn(32)], num_groups=8)(
    lambda x, gamma, beta: F.group_norm(x, 8, gamma, beta)
)
task("maximum", squares(2))(torch.maximum)
task("resize_bilinear", lambda n, s: [images(n, 4)], output_size=(96, 96))(
    lambda x: F.interpolate(x, (96, 96), mode="bilinear")
)
task("rms_norm", lambda n, s: [randn(s, s), randn(s)])(lambda x, g: F.rms_norm(x, g.shape, g, 1e-6))
task("scatter", lambda n, s: [randn(s, s), below(s, s, s), randn(s, s)], dim=1, reduce="add")(
    lambda x, index, updates: x.scatter_add(1, index, updates)
)
task("softmax", squares(1))(lambda x: x.softmax(-1))
task("unsorted_segment_sum", lambda n, s: [randn(s, s), below(256, s)], num_segments=256)(
    lambda x, ids: x.new_zeros(256, x.shape[1]).index_add_(0, ids, x)
)
task("adaptive_avg_pool_3d", lambda n, s: [randn(1, n >> 15, 32, 32, 32)], output_size=(8, 8, 8))(
    lambda x: F.adaptive_avg_pool3d(x, 8)
)
task("strided_slice", squares(1), begin=(1, 0), end=(-1, -1), strides=(1, 2))(
    lambda x: x[1:-1, :-1:2].clone()
)
task("top_k", squares(1), k=32, dim=-1)(lambda x: x.topk(32))
task("transpose", squares(1), perm=(1, 0))(lambda x: x.T.contiguous())


def grids(batch):
    return torch.rand(batch, 16, 16, 16, 3) * 2 - 1


@task("swi_glu", squares(1))
def _(x):
    gate, value = x.chunk(2, -1)
    return F.silu(gate) * value


@task(
    "apply_adam_w",
    lambda n, s: [*squares(3)(n, s), torch.rand(s, s)],
    **{"lr": 0.1, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.1},
)
def _(weight, grad, m, v):
    m, v = grad.lerp(m, 0.9), grad.square().lerp(v, 0.99)
    return torch.addcdiv(weight * 0.99, m, (v / 0.01).sqrt() + 1e-8, value=-1)


@task(
    "apply_rotary_pos_emb",
    lambda n, s: [*randn(2, 1, n // 2048, 8, 128), *randn(2, n // 2048, 64)],
)
def _(query, key, cos, sin):
    cos, sin = cos[:, None], sin[:, None]
    halves = query.chunk(2, -1), key.chunk(2, -1)
    return [torch.cat([a * cos - b * sin, b * cos + a * sin], -1) for a, b in halves]


@task("add_rms_norm_dynamic_quant", lambda n, s: [randn(s, s), randn(s, s), randn(s)])
def _(a, b, gamma):
    total = a + b
    y, scale = quantised(F.rms_norm(total, gamma.shape, gamma, 1e-6))
    return y, total, scale


@task(
    "depthwise_conv_2d",
    lambda n, s: [images(n), randn(32, 3, 3), randn(32)],
    **{"kernelSize": (3, 3), "stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "groups": 32},
)
def _(x, weight, bias):
    return F.conv2d(x, weight[:, None], bias, padding=1, groups=32)


@task(
    "dequant_swiglu_quant",
    lambda n, s: [below(99, s, s, dtype=torch.int32), randn(1, s), randn(s), randn(1, s // 2)],
)
def _(x, weight_scale, activation_scale, quant_scale):
    value, gate = (x * weight_scale * activation_scale[:, None]).chunk(2, -1)
    return quantised(F.silu(gate) * value * quant_scale)


@task(
    "dilation_2d",
    lambda n, s: [images(n, 64), randn(3, 3, 64)],
    **{"strides": (1, 1, 1, 1), "rates": (1, 1, 1, 1)},
)
def _(x, weights):
    windows = F.pad(x, (0, 0, 1, 1, 1, 1), value=-math.inf).unfold(1, 3, 1).unfold(2, 3, 1)
    return (windows + weights.permute(2, 0, 1)).amax((-1, -2))


def streams(n, side):
    steps = n // 4096
    weights = *randn(3, 4, 1024), randn(4096, 1, 4)
    return [*randn(2, 1, steps, 4, 1024), randn(1, steps, 1024), *weights]


@task("engram_gate_fusion", streams)
def _(keys, queries, value, w1, w2, w3, taps):
    def normed(x, weight):
        return F.rms_norm(x, [1024], eps=1e-5) * weight

    score = (normed(keys, w1) * normed(queries, w2)).sum(-1, True) / 32
    gated = (score.sign() * score.abs().clamp(min=1e-6).sqrt()).sigmoid() * value[:, :, None]
    x = F.pad(normed(gated, w3).flatten(2).mT, (9, 0))
    y = F.silu(F.conv1d(x, taps, dilation=3, groups=4096))
    return gated + y.mT.reshape(gated.shape), x[..., -9:].contiguous()


@task("mhc_sinkhorn", lambda n, s: [randn(n // 64, 8, 8)], iter_step=5)
def _(x):
    x = x.softmax(-1) + 1e-6
    for dim in [-2] + [-1, -2] * 4:
        x = x / (x.sum(dim, True) + 1e-6)
    return x


def routed(n, side):
    tokens, routes = side // 4, torch.randperm(side)
    weights = randn(16, side), randn(tokens, 4), below(16, tokens, 4)
    return [randn(side, side), routes, *randn(2, tokens, side), *weights]


@task("moe_finalize_routing", routed, drop_pad_mode=2)
def _(rows, routes, skip1, skip2, bias, scales, experts):
    routes = routes.reshape(-1, 4)
    terms = (rows[routes] + bias[experts]).masked_fill(routes[..., None] == -1, 0)
    return (terms * scales[..., None]).sum(1) + skip1 + skip2


@task("moe_gating_top_k_softmax", lambda n, s: [randn(n // 256, 256)], k=8)
def _(x):
    y, experts = x.softmax(-1).topk(8)
    return (
        y,
        experts.int(),
        torch.arange(y.numel(), dtype=torch.int32).reshape(8, -1).T.contiguous(),
    )
