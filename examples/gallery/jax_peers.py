"""Each task of `peers.py` in JAX, with the same arguments and results.

JAX gets its own function wherever it has one. Its integers are of 32 bits, as by default.
"""

import functools

import jax
from jax import lax, nn
from jax import numpy as jnp


def normed(x, weight, epsilon=1e-6):
    return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + epsilon) * weight


def quantised(x):
    scale = jnp.maximum(jnp.abs(x).max(-1, keepdims=True), 1e-12) / 127
    return jnp.round(x / scale).astype(jnp.int8), scale[..., 0]


def cross_entropy_loss(x, labels):
    return jnp.mean(nn.logsumexp(x, -1) - jnp.take_along_axis(x, labels[:, None], -1)[:, 0])


def cummin(x):
    values = lax.cummin(x, 1)
    return values, lax.cummax(jnp.where(x == values, jnp.arange(x.shape[1]), 0), 1)


def grid_sampler_3d(x, grid):
    def sample(volume, places):
        return jax.scipy.ndimage.map_coordinates(volume, list(places), order=1)

    places = jnp.moveaxis((grid[..., ::-1] + 1) * 8 - 0.5, -1, 1)  # the volumes are 16 wide
    return jax.vmap(jax.vmap(sample, (0, None)))(x, places)


def group_norm(x, gamma, beta):
    groups = nn.standardize(x.reshape(len(x), 8, -1), -1, epsilon=1e-5)
    return groups.reshape(x.shape) * gamma[:, None, None] + beta[:, None, None]


def swi_glu(x):
    gate, value = jnp.split(x, 2, -1)
    return nn.silu(gate) * value


def apply_adam_w(weight, grad, m, v):
    m, v = 0.9 * m + 0.1 * grad, 0.99 * v + 0.01 * grad * grad
    return weight * 0.99 - m / (jnp.sqrt(v / 0.01) + 1e-8)


def apply_rotary_pos_emb(query, key, cos, sin):
    cos, sin = cos[:, None], sin[:, None]
    halves = jnp.split(query, 2, -1), jnp.split(key, 2, -1)
    return [jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1) for a, b in halves]


def add_rms_norm_dynamic_quant(a, b, gamma):
    y, scale = quantised(normed(a + b, gamma))
    return y, a + b, scale


def depthwise_conv_2d(x, weight, bias):
    y = lax.conv_general_dilated(x, weight[:, None], (1, 1), "SAME", feature_group_count=32)
    return y + bias[:, None, None]


def dequant_swiglu_quant(x, weight_scale, activation_scale, quant_scale):
    value, gate = jnp.split(x * weight_scale * activation_scale[:, None], 2, -1)
    return quantised(nn.silu(gate) * value * quant_scale)


def dilation_2d(x, weights):
    _, rows, columns, _ = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=-jnp.inf)
    taps = [(i, j) for i in range(3) for j in range(3)]
    terms = (padded[:, i : i + rows, j : j + columns] + weights[i, j] for i, j in taps)
    return functools.reduce(jnp.maximum, terms)


def engram_gate_fusion(keys, queries, value, w1, w2, w3, taps):
    score = (normed(keys, w1, 1e-5) * normed(queries, w2, 1e-5)).sum(-1, keepdims=True) / 32
    gate = nn.sigmoid(jnp.sign(score) * jnp.sqrt(jnp.maximum(jnp.abs(score), 1e-6)))
    gated, steps = gate * value[:, :, None], keys.shape[1]
    x = jnp.pad(normed(gated, w3, 1e-5).reshape(1, steps, -1), ((0, 0), (9, 0), (0, 0)))
    y = nn.silu(sum(x[:, 3 * tap : 3 * tap + steps] * taps[:, 0, tap] for tap in range(4)))
    return gated + y.reshape(gated.shape), x[:, -9:].mT


def mhc_sinkhorn(x):
    x = nn.softmax(x, -1) + 1e-6
    for axis in [-2] + [-1, -2] * 4:
        x = x / (x.sum(axis, keepdims=True) + 1e-6)
    return x


def moe_finalize_routing(rows, routes, skip1, skip2, bias, scales, experts):
    routes = routes.reshape(-1, 4)
    terms = jnp.where(routes[..., None] == -1, 0, rows[routes] + bias[experts])
    return (terms * scales[..., None]).sum(1) + skip1 + skip2


def moe_gating_top_k_softmax(x):
    y, experts = lax.top_k(nn.softmax(x, -1), 8)
    return y, experts, jnp.arange(y.size).reshape(8, -1).T


TASKS = {
    "adaptive_avg_pool_3d": lambda x: x.reshape(1, -1, 8, 4, 8, 4, 8, 4).mean((3, 5, 7)),
    "add_rms_norm_dynamic_quant": add_rms_norm_dynamic_quant,
    "apply_adam_w": apply_adam_w,
    "apply_rotary_pos_emb": apply_rotary_pos_emb,
    "arg_max": lambda x: x.argmax(-1),
    "cross_entropy_loss": cross_entropy_loss,
    "cummin": cummin,
    "depthwise_conv_2d": depthwise_conv_2d,
    "dequant_swiglu_quant": dequant_swiglu_quant,
    "dilation_2d": dilation_2d,
    "dynamic_quant": quantised,
    "engram_gate_fusion": engram_gate_fusion,
    "exp": lambda x: jnp.exp(x * 0.5 + 1),
    "foreach_addcdiv_scalar": lambda *x: [a + 0.5 * (b / c) for a, b, c in zip(*x, strict=True)],
    "foreach_norm": lambda members: [jnp.linalg.norm(x) for x in members],
    "gather": lambda x, index: jnp.take_along_axis(x, index, 1),
    "gcd": jnp.gcd,
    "gelu": lambda x: nn.gelu(x, approximate=False),
    "grid_sampler_3d": grid_sampler_3d,
    "group_norm": group_norm,
    "masked_scale": lambda x, mask: x * mask * 2.5,
    "maximum": jnp.maximum,
    "mhc_sinkhorn": mhc_sinkhorn,
    "mish": nn.mish,
    "moe_finalize_routing": moe_finalize_routing,
    "moe_gating_top_k_softmax": moe_gating_top_k_softmax,
    "resize_bilinear": lambda x: jax.image.resize(x, (*x.shape[:2], 96, 96), "bilinear"),
    "rms_norm": normed,
    "scatter": lambda x, index, updates: x.at[jnp.arange(len(x))[:, None], index].add(updates),
    "sigmoid": nn.sigmoid,
    "softmax": nn.softmax,
    "strided_slice": lambda x: x[1:-1, :-1:2],
    "swi_glu": swi_glu,
    "top_k": lambda x: lax.top_k(x, 32),
    "transpose": lambda x: x.T,
    "unsorted_segment_sum": lambda x, ids: jax.ops.segment_sum(x, ids, 256),
}
