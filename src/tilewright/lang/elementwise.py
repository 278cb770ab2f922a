"""Elementwise functions. Each broadcasts, and takes Python numbers too."""

from tilewright.ir.nodes import Op
from tilewright.ir.simplify import make
from tilewright.lang.expr import Expr, Operand, apply, as_condition, as_number


def abs(x: Operand) -> Expr:
    return apply(Op.ABS, x)


def exp(x: Operand) -> Expr:
    return apply(Op.EXP, x)


def expm1(x: Operand) -> Expr:
    """exp(x) - 1, accurate near 0."""
    return apply(Op.EXPM1, x)


def log(x: Operand) -> Expr:
    return apply(Op.LOG, x)


def log1p(x: Operand) -> Expr:
    """log(1 + x), accurate near 0."""
    return apply(Op.LOG1P, x)


def sqrt(x: Operand) -> Expr:
    return apply(Op.SQRT, x)


def rsqrt(x: Operand) -> Expr:
    return 1.0 / sqrt(x)


def tanh(x: Operand) -> Expr:
    return apply(Op.TANH, x)


def erf(x: Operand) -> Expr:
    return apply(Op.ERF, x)


def sigmoid(x: Operand) -> Expr:
    """1 / (1 + exp(-x)). Results below the normal range may be flushed to zero."""
    return 1.0 / (1.0 + exp(apply(Op.NEG, x)))


def minimum(a: Operand, b: Operand) -> Expr:
    """The smaller one, or NaN if either is NaN."""
    return apply(Op.MINIMUM, a, b)


def maximum(a: Operand, b: Operand) -> Expr:
    """The larger one, or NaN if either is NaN."""
    return apply(Op.MAXIMUM, a, b)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    return Expr(make(Op.WHERE, as_condition(condition), as_number(if_true), as_number(if_false)))


def floor(x: Operand) -> Expr:
    return apply(Op.FLOOR, x)


def ceil(x: Operand) -> Expr:
    return apply(Op.CEIL, x)


def trunc(x: Operand) -> Expr:
    return apply(Op.TRUNC, x)


def rint(x: Operand) -> Expr:
    """The nearest integer, ties to even, as `round` is in Python, NumPy and PyTorch."""
    return apply(Op.RINT, x)


round = rint


def round_away(x: Operand) -> Expr:
    """The nearest integer, ties away from zero, as Ascend's CAST_ROUND."""
    return apply(Op.ROUND_AWAY, x)


def round_odd(x: Operand) -> Expr:
    """Integers stay; any other value goes to the odd one of its two neighbours."""
    below = floor(x)
    return where(below == x, x, 2.0 * floor(0.5 * below) + 1.0)


def frac(x: Operand) -> Expr:
    """x - trunc(x), which keeps the sign of x."""
    return x - trunc(x)
