"""Small calls of the gallery's tasks, each with a PyTorch function that gives its results."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from tests.support import assert_accurate, normal
from tilewright.files.operators import find_operator

FOLDER = Path(__file__).parents[1] / "examples" / "gallery" / "tasks"


class Example(NamedTuple):
    name: str
    reference: Any
    tensors: tuple
    attributes: dict

    @property
    def op(self):
        return find_operator(f"{FOLDER / self.name}.py:{self.name}")

    def assert_gives(self, found):
        """Floats are held to the reference in float64, and integers to its exact values."""
        expected = self.reference(*map(_double, self.tensors), **self.attributes)
        for result, wanted in zip(_flat(found), _flat(expected), strict=True):
            if wanted.is_floating_point():
                assert_accurate(result, wanted, 2e-5)
            else:
                np.testing.assert_array_equal(result, wanted.numpy(), strict=True)


def _double(given):
    if given is None or isinstance(given, list):
        return given and list(map(_double, given))
    return torch.from_numpy(given.astype(float) if given.dtype.kind == "f" else given)


def _flat(results):
    return results if isinstance(results, list | tuple) else [results]


EXAMPLES = []


def task(name, *tensors, each=({},), **attributes):
    """`each` has the attributes that differ from one call to the next."""

    def add(reference):
        EXAMPLES.extend(Example(name, reference, tensors, attributes | own) for own in each)

    return add


def floats(*shape, seed=0, dtype=np.float32):
    return normal(shape, dtype, seed, scale=1)


def integers(low, high, *shape, dtype=np.int32):
    return np.random.default_rng(1).integers(low, high, shape).astype(dtype)


def quantised(x, least_peak=1e-12):
    scale = x.abs().amax(-1).clamp(min=least_peak) / 127
    return (x / scale[..., None]).round().to(torch.int8), scale


X, Y, ROW = floats(6, 20), floats(6, 20, seed=1), floats(20, seed=2)
IMAGES, VOLUMES = floats(2, 4, 7, 9), floats(2, 3, 4, 7, 5)
INDEX = integers(0, 6, 4, 20)

task("exp", X, each=[{"base": -1.0}, {"base": 10.0}], scale=0.5, shift=1.0)(
    lambda x, base, scale, shift: (base if base > 0 else math.e) ** (x * scale + shift)
)
task("foreach_addcdiv_scalar", [X, ROW], [Y, ROW], [abs(X) + 1, ROW], scalar=0.5)(
    lambda a, b, c, scalar: torch._foreach_addcdiv(a, b, c, scalar)
)
task("foreach_norm", [X, ROW], scalar=3.0)(lambda x, scalar: torch._foreach_norm(x, scalar))
task("gelu", X * 3, each=[{"approximate": "none"}, {"approximate": "tanh"}])(
    lambda x, approximate: functional.gelu(x, approximate=approximate)
)
task("masked_scale", X.astype(np.float16), integers(0, 2, 6, 20, dtype=np.uint8), scale=2.5)(
    lambda x, mask, scale: x * mask * scale
)
task("mish", X * 30)(lambda x: functional.mish(x))
task("sigmoid", X)(lambda x: x.sigmoid())
task("arg_max", X.round(), each=[{"dim": 0, "keepdim": False}, {"dim": -1, "keepdim": True}])(
    lambda x, dim, keepdim: x.argmax(dim, keepdim)
)
task("cummin", X.round(), dim=1)(lambda x, dim: x.cummin(dim))
task("dynamic_quant", X.astype(np.float16))(lambda x: quantised(x))
task("gather", X, INDEX, dim=0)(lambda x, index, dim: x.gather(dim, index.long()))
task("gcd", integers(-99, 99, 6, 20), integers(0, 30, 20))(lambda a, b: a.gcd(b))
task("group_norm", IMAGES, ROW[:4], ROW[4:8], num_groups=2, epsilon=1e-3)(
    lambda x, gamma, beta, num_groups, epsilon: torch.group_norm(
        x, num_groups, gamma, beta, epsilon
    )
)
task("maximum", X, ROW)(lambda a, b: a.maximum(b))
task("rms_norm", X, ROW, epsilon=1e-3)(
    lambda x, gamma, epsilon: functional.rms_norm(x, gamma.shape, gamma, epsilon)
)
task("softmax", X, dim=0)(lambda x, dim: x.softmax(dim))
task("unsorted_segment_sum", X, integers(0, 4, 6), num_segments=5)(
    lambda x, ids, num_segments: x.new_zeros(num_segments, x.shape[1]).index_add(0, ids, x)
)
task(
    "adaptive_avg_pool_3d", VOLUMES, each=[{"output_size": (2, 3, 8)}, {"output_size": (3, 1, 2)}]
)(lambda x, output_size: functional.adaptive_avg_pool3d(x, output_size))
task("top_k", X, k=3, each=[{"dim": 0, "largest": False}, {"dim": 1, "largest": True}])(
    lambda x, k, dim, largest: x.topk(k, dim, largest)
)
task("transpose", IMAGES, perm=(3, 0, 2, 1))(lambda x, perm: x.permute(perm))


@task("swi_glu", X, each=[{"dim": 0}, {"dim": -1}])
def _(x, dim):
    gate, value = x.chunk(2, dim)
    return functional.silu(gate) * value


@task("apply_adam_w", X, Y, -X, abs(Y), lr=0.1, beta1=0.8, beta2=0.9, weight_decay=0.2, step=3)
def _(weight, grad, m, v, lr, beta1, beta2, weight_decay, step):
    m, v = grad.lerp(m, beta1), grad.square().lerp(v, beta2)
    spread = (v / (1 - beta2**step)).sqrt() + 1e-8
    return weight * (1 - lr * weight_decay) - lr / (1 - beta1**step) * m / spread


@task(
    "apply_rotary_pos_emb",
    *(floats(2, 3, 3, 8, seed=seed) for seed in (1, 2)),
    *(turn(floats(3, 4)) for turn in (np.cos, np.sin)),
    each=[{"layout": 0, "rotaryMode": "half"}, {"layout": 1, "rotaryMode": "interleaved"}],
)
def _(query, key, cos, sin, layout, rotaryMode):
    cos, sin = (cos, sin) if layout else (cos[:, None], sin[:, None])
    first, second = slice(4), slice(4, 8)
    if rotaryMode != "half":
        first, second = slice(0, 8, 2), slice(1, 8, 2)

    def turned(x):
        y = x * 0
        y[..., first] = x[..., first] * cos - x[..., second] * sin
        y[..., second] = x[..., first] * sin + x[..., second] * cos
        return y

    return turned(query), turned(key)


_REDUCTIONS = [{"reduction": "mean"}, {"reduction": "none"}]


@task("cross_entropy_loss", IMAGES, integers(0, 4, 2, 7, 9), each=_REDUCTIONS, ignore_index=2)
def _(x, target, reduction, ignore_index):
    return functional.cross_entropy(x, target.long(), None, None, ignore_index, None, reduction)


task("cross_entropy_loss", X, abs(Y) / 20)(lambda x, target: functional.cross_entropy(x, target))


@task(
    "grid_sampler_3d",
    VOLUMES,
    floats(2, 2, 3, 5, 3),
    each=[
        {"interpolation_mode": "bilinear", "padding_mode": "zeros", "align_corners": False},
        {"interpolation_mode": "nearest", "padding_mode": "border", "align_corners": True},
        {"interpolation_mode": "nearest", "padding_mode": "reflection", "align_corners": False},
    ],
)
def _(x, grid, interpolation_mode, padding_mode, align_corners):
    return functional.grid_sample(x, grid, interpolation_mode, padding_mode, align_corners)


@task(
    "resize_bilinear",
    IMAGES,
    each=[
        {"output_size": (3, 20)},
        {"output_size": (10, 4), "align_corners": True},
        {"scale_factor": (0.5, 1.5)},
    ],
)
def _(x, output_size=None, align_corners=False, scale_factor=None):
    return functional.interpolate(x, output_size, scale_factor, "bilinear", align_corners)


@task("scatter", X, INDEX, Y[:4], dim=0, each=[{"reduce": None}, {"reduce": "multiply"}])
def _(x, index, updates, dim, reduce):
    if reduce is None:
        return x.scatter(dim, index.long(), updates)
    return x.scatter_reduce(dim, index.long(), updates, "prod")


@task("add_rms_norm_dynamic_quant", X, Y, ROW)
def _(a, b, gamma):
    y, scale = quantised(functional.rms_norm(a + b, gamma.shape, gamma, 1e-6))
    return y, a + b, scale


@task(
    "depthwise_conv_2d",
    *(IMAGES, floats(4, 3, 2), ROW[:4]),
    **{"kernelSize": (3, 2), "stride": (2, 1), "padding": (1, 2), "dilation": (1, 3), "groups": 4},
)
def _(x, weight, bias, kernelSize, stride, padding, dilation, groups):
    return functional.conv2d(x, weight[:, None], bias, stride, padding, dilation, groups)


@task("dequant_swiglu_quant", integers(-9, 9, 6, 20), Y[:1], ROW[:6], Y[:1, :10])
def _(x, weight_scale, activation_scale, quant_scale):
    value, gate = (x * weight_scale * activation_scale[:, None]).chunk(2, -1)
    return quantised(functional.silu(gate) * value * quant_scale, 127e-12)


@task("dilation_2d", IMAGES, floats(2, 3, 9), strides=(1, 1, 2, 1), rates=(1, 2, 1, 1))
def _(x, weights, strides, rates):
    padded = functional.pad(x, (0, 0, 1, 1, 1, 1), value=-math.inf)
    windows = padded.unfold(1, 3, 1).unfold(2, 3, 2)[..., ::2, :]
    return (windows + weights.permute(2, 0, 1)).amax((-1, -2))


_STREAMS = [floats(2, 5, 2, 8, seed=1), floats(2, 5, 2, 8, seed=2), floats(2, 5, 8)]
_WEIGHTS = [*floats(3, 2, 8), floats(16, 1, 3)]
_ENGRAM = {"hc_mult": 2, "hidden_size": 8, "kernel_size": 3, "dilation": 2}


def engram(keys, queries, value, w1, w2, w3, taps, state, hc_mult, hidden_size, **sizes):
    def normed(x, weight):
        return functional.rms_norm(x, [hidden_size], eps=1e-5) * weight

    score = (normed(keys, w1) * normed(queries, w2)).sum(-1, True) / hidden_size**0.5
    gated = (score.sign() * score.abs().clamp(min=1e-6).sqrt()).sigmoid() * value[:, :, None]
    x = normed(gated, w3).flatten(2).mT
    x = functional.pad(x, (4, 0)) if state is None else torch.cat([state, x], 2)
    y = functional.silu(functional.conv1d(x, taps, dilation=sizes["dilation"], groups=16))
    return gated + y.mT.reshape(gated.shape), x[..., -4:]


for _state in None, floats(2, 16, 4):
    task("engram_gate_fusion", *_STREAMS, *_WEIGHTS, _state, **_ENGRAM)(engram)


@task("mhc_sinkhorn", floats(6, 4, 4), iter_step=3, eps=1e-3)
def _(x, iter_step, eps):
    x = x.softmax(-1) + eps
    for dim in [-2] + [-1, -2] * (iter_step - 1):
        x = x / (x.sum(dim, True) + eps)
    return x


@task(
    "moe_finalize_routing",
    *(floats(2, 7, 20), integers(-1, 14, 18), X, None, Y[:2], Y[:, :3], integers(0, 2, 6, 3)),
    each=[{"drop_pad_mode": 1}, {"drop_pad_mode": 3}],
)
def _(rows, routes, skip, unused, bias, scales, experts, drop_pad_mode):
    for k in range(3):
        chosen = routes[6 * k : 6 * k + 6] if drop_pad_mode < 2 else routes[k::3]
        term = rows.flatten(0, 1)[chosen] + bias[experts[:, k]]
        skip = skip + (scales[:, k] * (chosen >= 0))[:, None] * term
    return skip


@task("moe_gating_top_k_softmax", X, ROW[:6] > 0, k=3)
def _(x, finished, k):
    y, experts = x.softmax(-1).topk(k)
    rows = torch.arange(18).reshape(3, 6).T
    return y, experts.masked_fill(finished[:, None], 20).int(), rows.int()


@task(
    "strided_slice",
    IMAGES,
    **{"begin": (1, 0, 0, 5, 1), "end": (2, 0, 0, -1, 3), "strides": (1, 1, 1, 2, 3)},
    **{"shrink_axis_mask": 1, "new_axis_mask": 2, "ellipsis_mask": 4},
    **{"begin_mask": 8, "end_mask": 16},
)
def _(x, **unused):
    return x[1, None, ..., :-1:2, 1::3]
