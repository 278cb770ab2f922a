"""Normalisation of a matrix's rows, and its gradients. A row's statistic is one element."""

from typing import Any

import numpy as np

from tilewright.ascend.isa.instructions.base import Overlap, Rows
from tilewright.ascend.isa.instructions.routines import Operands, require, routine
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array, float32

_DEEP_NORM_COLUMNS = 2040  # the longest row that DeepNorm takes


def _column(rows: int) -> Rows:
    return Rows(rows, 1, 1)


def _affine(ub: Operands, x: Array, gamma: View | float, beta: View | float) -> Any:
    return x * ub.read(gamma, x.shape[1]) + ub.read(beta, x.shape[1])


def _standardised(x: Array, epsilon: float) -> tuple[Array, Array, Array]:
    mean, variance = x.mean(1, keepdims=True), x.var(1, keepdims=True)
    return (x - mean) / np.sqrt(variance + epsilon), mean, variance


@routine("RmsNorm")
def rms_norm(
    ub: Operands,
    dst: View,
    src: View,
    gamma: View,
    epsilon: float,
    rows: int,
    pitch: int,
    columns: int,
) -> None:
    where = ub.matrix(src, rows, columns, pitch)
    x = ub.read(src, where)
    ub.write(dst, where, _affine(ub, x / np.sqrt((x * x).mean(1)[:, None] + epsilon), gamma, 0))


@routine("LayerNorm")
def layer_norm(
    ub: Operands,
    dst: View,
    means: View,
    spreads: View,
    src: View,
    gamma: View | float,
    beta: View | float,
    epsilon: float,
    rows: int,
    pitch: int,
    columns: int,
    gives_rstd: int,
) -> None:
    """`spreads` takes the variances, or the reciprocals of the standard deviations."""
    where = ub.matrix(src, rows, columns, pitch)
    y, mean, variance = _standardised(ub.read(src, where), epsilon)
    ub.write(dst, where, _affine(ub, y, gamma, beta))
    ub.write(means, _column(rows), mean)
    ub.write(spreads, _column(rows), (variance + epsilon) ** -0.5 if gives_rstd else variance)


@routine("DeepNorm", overlap=Overlap.DISCOURAGED)
def deep_norm(
    ub: Operands,
    dst: View,
    means: View,
    variances: View,
    src: View,
    sublayer: View,
    gamma: View,
    beta: View,
    alpha: float,
    epsilon: float,
    rows: int,
    pitch: int,
    columns: int,
) -> None:
    """The documentation calls the third output rstd, but its example expects the variance."""
    problem = f"a row has {pitch} elements"
    require(pitch <= _DEEP_NORM_COLUMNS, problem, f"pass at most {_DEEP_NORM_COLUMNS}")
    where = ub.matrix(src, rows, columns, pitch)
    x = alpha * ub.read(src, where) + ub.read(sublayer, where)
    y, mean, variance = _standardised(x, epsilon)
    ub.write(dst, where, _affine(ub, y, gamma, beta))
    ub.write(means, _column(rows), mean)
    ub.write(variances, _column(rows), variance)


@routine("Normalize", overlap=Overlap.DISCOURAGED)
def normalize(
    ub: Operands,
    dst: View,
    rstds: View,
    means: View,
    variances: View,
    src: View,
    gamma: View | float,
    beta: View | float,
    epsilon: float,
    rows: int,
    pitch: int,
    columns: int,
) -> None:
    where = ub.matrix(src, rows, columns, pitch)
    rstd = (ub.read(variances, _column(rows)) + epsilon) ** -0.5
    y = (ub.read(src, where) - ub.read(means, _column(rows))) * rstd
    ub.write(dst, where, _affine(ub, y, gamma, beta))
    ub.write(rstds, _column(rows), rstd)


@routine("LayerNormGrad")
def layer_norm_grad(
    ub: Operands,
    dst: View,
    standardised: View,
    grad: View,
    src: View,
    variances: View,
    means: View,
    gamma: View,
    epsilon: float,
    rows: int,
    pitch: int,
    columns: int,
) -> None:
    where = ub.matrix(src, rows, columns, pitch)
    rstd = (ub.read(variances, _column(rows)) + epsilon) ** -0.5
    y = (ub.read(src, where) - ub.read(means, _column(rows))) * rstd
    dy = ub.read(grad, where) * ub.read(gamma, columns)
    along_y = (dy * y).mean(1, keepdims=True) * (y - y.mean(1, keepdims=True))
    ub.write(dst, where, rstd * (dy - dy.mean(1, keepdims=True) - along_y))
    ub.write(standardised, where, y)


@routine("LayerNormGradBeta", overlap=Overlap.ANY)
def layer_norm_grad_beta(
    ub: Operands,
    dgamma: View,
    dbeta: View,
    standardised: View,
    grad: View,
    rows: int,
    pitch: int,
    columns: int,
) -> None:
    where = ub.matrix(grad, rows, columns, pitch)
    dy = ub.read(grad, where)
    ub.write(dgamma, columns, (dy * ub.read(standardised, where)).sum(0))
    ub.write(dbeta, columns, dy.sum(0))


@routine("WelfordUpdate", (float32,))
def welford_update(
    ub: Operands,
    means: View,
    squares: View,
    old_means: View,
    old_squares: View,
    src: View,
    weight: float,
    columns: int,
    kept: int,
) -> None:
    """Each lane takes in one element. The `kept` lanes after those are copied.

    Its few steps are each rounded to float32, as the vector unit's are.
    """
    mean, square = (
        ub.read(old, columns + kept).astype(float32) for old in (old_means, old_squares)
    )
    x = ub.read(src, columns).astype(float32)
    step = x - mean[:columns]
    mean[:columns] += step * np.float32(weight)
    square[:columns] += step * (x - mean[:columns])
    ub.write(means, mean.size, mean)
    ub.write(squares, mean.size, square)


@routine("WelfordFinalize", (float32,), Overlap.DISCOURAGED)
def welford_finalize(
    ub: Operands,
    mean_out: View,
    variance_out: View,
    means: View,
    squares: View,
    columns: int,
    mean_weight: float,
    variance_weight: float,
    counts: View | float,
    tail: int,
    tail_count: int,
) -> None:
    """Each lane has taken in `counts` elements, but the last `tail` lanes `tail_count`."""
    within_lanes = np.arange(columns) < columns - tail
    sizes = np.where(within_lanes, ub.read(counts, columns), tail_count)
    lanes = ub.read(means, columns)
    mean = (sizes * lanes).sum() * mean_weight
    total = (ub.read(squares, columns) + sizes * (lanes - mean) ** 2).sum()
    ub.write(mean_out, 1, mean)
    ub.write(variance_out, 1, total * variance_weight)
