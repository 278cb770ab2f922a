"""The inputs of kernels/apis.cpp, and what its library_cases.inc must give."""

import numpy as np
import torch
from torch.nn import functional

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.uniform(-3, 3, 256).astype("f4"), RANDOM.uniform(0.5, 2, 256).astype("f4")
x, y = X.astype("f8"), Y.astype("f8")
t, u = torch.from_numpy(x), torch.from_numpy(y)


def placed(**parts):
    """Zeros, with the part `at<n>` starting at element n."""
    result = np.zeros(256)
    for name, part in parts.items():
        start, values = int(name.removeprefix("at")), np.asarray(part).ravel()
        result[start : start + values.size] = values
    return result


def _widened(rows, columns):
    return functional.pad(rows, (0, columns - rows.shape[1]))


def _blocks(column):
    return column.repeat_interleave(8)


def _registers():
    less, halves = x[:64] < y[:64], X[:64].astype("f2").astype("f8")
    nibbles = np.rint((4 * X[:192]).astype("f2")).clip(-8, 7).astype(int)
    sums = (X + Y)[:64].clip(0).astype("f2")
    return {
        "accumulators": placed(at0=[x[:200].sum(), x[:200].sum(), x.max(), x.argmax()]),
        "comparison_register": placed(
            at0=np.where(np.tile(less, 2), x[:128], y[:128]),
            at128=np.where(less, x[:64], y[0]),
            at192=np.where(less, y[:64], x[:64]),
        ),
        "saturation": placed(
            at0=(halves * 60000).clip(-65504, 65504).astype("f2"),
            at64=(np.floor(halves * 128) + 128) % 256 - 128,
        ),
        "int4": placed(
            at0=nibbles, at192=[nibbles[0] % 16 + nibbles[1] % 16 * 16, nibbles[1], 2048]
        ),
        "compute_and_cast": placed(
            at0=sums, at64=(X - Y)[:64].clip(0).astype("f2"), at128=np.rint(sums * sums)
        ),
    }


def _filters():
    largest = t.view(4, 64)[:, :50].topk(5)
    smallest = t[:64].view(2, 32).topk(3, largest=False)
    lane, halves, steps = np.arange(64), X[:64].astype("f2"), np.arange(-32, 32)
    return {
        "top_k": placed(
            at0=_widened(largest.values, 8),
            at32=largest.indices[0],
            at64=smallest.values,
            at72=smallest.indices + torch.tensor([[100], [132]]),
        ),
        "filters": placed(
            at0=2 * x[:64] * (lane % 2),
            at64=4 * x[:64] * (lane % 16 == 8),
            at128=np.where(lane[:32] % 2, 9, x[:32]),
        ),
        "quantised": placed(
            at0=np.rint(halves * 64 + 0.5).clip(-128, 127),
            at64=np.rint(halves * np.tile(Y[:32], 2).astype("f2") + 3),
        ),
        "dequantised": placed(
            at0=steps.reshape(4, 16) * np.pad(y[:10], (0, 6)),
            at64=(steps.reshape(2, 32) + steps[:32]) * steps[32:],
        ),
    }


def _softmaxes():
    short, grad = (each[:64].view(2, 32)[:, :30] for each in (t, u))
    shares = short.softmax(1)
    first, second = t.view(2, 2, 64)
    both = torch.cat([first, second], 1)
    largest = both.amax(1)
    parts = torch.cat([u, t, t, t]).half().double().view(2, 8, 64).repeat(4, 1, 1)
    mean = parts.mean((1, 2))
    restored = (parts + parts.mean(2, keepdim=True) - mean[:, None, None]).flatten(1)
    return {
        "softmax_relatives": placed(
            at0=_widened(shares.log10(), 32),
            at64=shares[0],
            at96=[7] * 30,
            at128=_widened(torch._softmax_backward_data(grad, shares, 1, t.dtype), 32),
            at192=_blocks((short * grad).sum(1)),
            at255=1,
        ),
        "online_softmax": placed(
            at0=(second - largest[:, None]).exp(),
            at128=_blocks((both.logsumexp(1) - largest).exp()),
            at144=_blocks(largest),
            at160=_blocks((first.amax(1) - largest).exp()),
        ),
        "shifted_softmax": placed(
            at0=_blocks(mean),
            at64=_blocks((restored.logsumexp(1) - restored.amax(1)).exp()),
            at128=_blocks(restored.amax(1)),
        ),
    }


def _norms():
    pair, gamma, beta = t[:64].view(2, 32), u[:32], u[32:64]
    short, rstd = pair[:, :30], (u[64:66] + 0.1).rsqrt()
    leaves = [each.clone().requires_grad_() for each in (t[:128].view(4, 32), gamma, beta)]
    result = functional.layer_norm(leaves[0], [32], *leaves[1:], 0.1)
    gradients = torch.autograd.grad(result, leaves, t[128:].view(4, 32))
    return {
        "norms": placed(
            at0=_widened(functional.rms_norm(short, [30], gamma[:30], 0.1), 32),
            at64=functional.layer_norm(pair, [32], gamma, beta, 0.1),
            at128=functional.layer_norm(2 * pair + t[64:128].view(2, 32), [32], gamma, beta, 0.1),
            at192=pair.mean(1),
            at200=pair.var(1, correction=0),
        ),
        "norms_with_rstd": placed(
            at0=_widened(functional.layer_norm(short, [30], gamma[:30], None, 0.1), 32),
            at64=_widened(((pair - t[64:66, None]) * rstd[:, None] * gamma + beta)[:, :30], 32),
            at128=short.mean(1),
            at136=(short.var(1, correction=0) + 0.1).rsqrt(),
            at144=rstd,
        ),
        "norm_gradients": placed(at0=gradients[0], at128=gradients[1], at160=gradients[2]),
        "welford": placed(at0=x[:200].mean(), at8=x[:200].var()),
    }


def _layouts():
    heads = np.arange(1024).reshape(2, 2, 16, 16).swapaxes(1, 2).reshape(2, 16, 32)
    planes = X[:48].astype("f2").reshape(3, 16)[:, :8]
    return {
        "gathered_blocks": x.reshape(32, 8)[::-1],
        "slices": placed(
            at24=np.pad(x[:250].reshape(5, 50)[::2, np.r_[3:11, 23:31]], [(0, 0), (0, 8)])
        ),
        "padding": placed(
            at0=np.pad(x[:104].reshape(8, 13), [(0, 0), (1, 2)], constant_values=7),
            at128=x[:128].reshape(8, 16)[:, :13],
        ),
        "channels_last": t.view(2, 4, 4, 8).permute(0, 2, 3, 1),
        "heads_swapped": heads.swapaxes(0, 1).ravel()[:256],
        "blocked_channels": placed(
            at0=np.pad(planes.T, [(0, 0), (0, 13)]), at128=np.pad(planes, [(0, 0), (0, 8)])
        ),
    }


_positive = x[:32].reshape(4, 8) > 0
LIBRARY_VALUES = {
    "more_patterns": placed(
        at0=y[:32].reshape(4, 8).prod(1), at8=_positive.any(0), at16=_positive.all(0)
    ),
    "rounded_shift": placed(at0=np.floor(np.arange(-32, 32) / 8 + 0.5) / 2),
    "scalar_helpers": placed(at0=[6, 8, 61, 6, 1]),
    "own_pool_class": abs(x) + 1,
    "shared_pools": placed(at0=1),
    **_registers(),
    **_filters(),
    **_softmaxes(),
    **_norms(),
    **_layouts(),
}
