"""Softmax, normalisations and cross entropy, each in the form that fuses into fewest passes."""

import math
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import Operands, rule
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.lang.expr import Expr, Operand

_NONE, _MEAN = 0, 1  # ATen's numbers for a loss's reduction


@rule("softmax.int _softmax", Operands.CONVERTED)
def softmax(x: Expr, dim: int, dtype: Any) -> Expr:
    e = lang.exp(x - lang.max(x, dim, True))
    return e / lang.sum(e, dim, True)


@rule("log_softmax.int _log_softmax", Operands.CONVERTED)
def log_softmax(x: Expr, dim: int, dtype: Any = None) -> Expr:
    shifted = x - lang.max(x, dim, True)
    return shifted - lang.log(lang.sum(lang.exp(shifted), dim, True))


def _affine(x: Expr, weight: Expr | None, bias: Expr | None) -> Expr:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _standardised(x: Expr, dims: Any, eps: Operand) -> Expr:
    centred = x - lang.mean(x, dims, True)
    return centred * lang.rsqrt(lang.mean(centred * centred, dims, True) + eps)


def _last_axes(x: Expr, shape: list[Any]) -> list[int]:
    dims = list(range(-len(shape), 0))
    for dim, size in zip(dims, shape, strict=True):
        lang.require(x.shape[dim] == size, "pass a tensor that ends in the normalised shape")
    return dims


@rule("layer_norm")
def layer_norm(
    x: Expr, shape: list[Any], weight: Any, bias: Any, eps: Operand, cudnn: bool
) -> Expr:
    return _affine(_standardised(x, _last_axes(x, shape), eps), weight, bias)


@rule("rms_norm")
def rms_norm(x: Expr, shape: list[Any], weight: Any, eps: Any, *, result: DType) -> Expr:
    if eps is None:  # the machine epsilon of the dtype that it computes in
        eps = 2.0**-52 if result == dtypes.float64 else 2.0**-23
    return _affine(x * lang.rsqrt(lang.mean(x * x, _last_axes(x, shape), True) + eps), weight, None)


@rule("group_norm")
def group_norm(x: Expr, count: Any, weight: Any, bias: Any, eps: Operand, cudnn: bool) -> Expr:
    batch, channels, *rest = x.shape
    by_group = count, channels // count
    weight, bias = (v if v is None else lang.reshape(v, (*by_group, 1)) for v in (weight, bias))
    groups = lang.reshape(x, (batch, *by_group, math.prod(rest)))
    if weight is None:
        return lang.reshape(_affine(_standardised(groups, (2, 3), eps), None, bias), x.shape)
    # One scale and one shift for each channel, as in PyTorch, where infinities meet in this order.
    mean = lang.mean(groups, (2, 3), True)
    scale = lang.rsqrt(lang.mean((groups - mean) ** 2, (2, 3), True) + eps) * weight
    return lang.reshape(groups * scale + _affine(-mean, scale, bias), x.shape)


@rule("native_group_norm")
def native_group_norm(x: Expr, weight: Any, bias: Any, *rest: Any) -> tuple[Expr, Expr, Expr]:
    *_sizes, count, eps = rest
    groups = lang.reshape(x, (x.shape[0], count, math.prod(x.shape[1:]) // count))
    rstd = lang.rsqrt(lang.var(groups, 2, correction=0) + eps)
    return group_norm(x, count, weight, bias, eps, False), lang.mean(groups, 2), rstd


def _channel_norm(axes: Any) -> Any:
    """The rule for a batch or instance norm. `axes(rank)` gives those that it averages over."""

    def function(x: Expr, *rest: Any) -> Any:
        *vectors, uses_input, _momentum, eps, _cudnn = rest
        column = [-1] + [1] * (x.ndim - 2)
        weight, bias, mean, var = (v if v is None else lang.reshape(v, column) for v in vectors)
        if mean is not None and var is not None and not uses_input:
            return _affine((x - mean) * lang.rsqrt(var + eps), weight, bias)
        if mean is not None:  # it would update the running statistics
            return NotImplemented
        return _affine(_standardised(x, axes(x.ndim), eps), weight, bias)

    return function


rule("batch_norm")(_channel_norm(lambda rank: [0, *range(2, rank)]))
rule("instance_norm")(_channel_norm(lambda rank: list(range(2, rank))))


@rule("cross_entropy_loss")
def cross_entropy(
    x: Expr, target: Expr, weight: Any, reduction: Any, ignored: Any, smoothing: Operand
) -> Any:
    """The label's logit is read from `x`, so that the log-softmax is never stored."""
    if target.ndim == x.ndim or x.ndim < 2 or isinstance(smoothing, Expr) or smoothing:
        return NotImplemented
    peak = lang.max(x, 1, True)
    log_total = lang.log(lang.sum(lang.exp(x - peak), 1, True))
    return _loss(x, lambda own: peak - own + log_total, target, weight, reduction, ignored)


@rule("nll_loss_nd nll_loss")
def nll_loss(x: Expr, target: Expr, weight: Any, reduction: Any, ignored: Any) -> Any:
    if x.ndim < 2:
        loss = nll_loss(x[None], lang.reshape(target, [1]), weight, reduction, ignored)
        return lang.reshape(loss, [])
    return _loss(x, lambda own: -own, target, weight, reduction, ignored)


def _loss(x: Expr, loss_of: Any, target: Expr, weight: Any, reduction: Any, ignored: Any) -> Expr:
    """`loss_of` makes each row's loss from the element of `x` that its target names."""
    for size, own in zip(target.shape, (x.shape[0], *x.shape[2:]), strict=True):
        lang.require(size == own, "pass one target for each row of logits")
    kept = target != ignored
    label = lang.where(kept, target, 0)
    share = lang.cast(kept, "float32") if weight is None else lang.where(kept, weight[label], 0)
    loss = lang.where(kept, loss_of(lang.gather(x, 1, label[:, None]))[:, 0], 0)
    loss = loss if weight is None else loss * share
    if reduction == _NONE:
        return loss
    return lang.sum(loss) / lang.sum(share) if reduction == _MEAN else lang.sum(loss)
