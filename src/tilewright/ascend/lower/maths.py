"""The functions that the vector unit lacks, in terms of those that it has."""

import math
from collections.abc import Callable, Iterable, Sequence

from tilewright import lang
from tilewright.ir.nodes import Node, Op
from tilewright.ir.simplify import rewrite
from tilewright.lang import Expr

_SMALL = 0.125  # below this, a difference of exponentials cancels and a series is better
_TANH_SMALL = 0.07  # likewise
_TANH_SATURATES = 10.0
_LONGEST_PRODUCT = 32

# erf(x) = x / sqrt(x^2 + exp(P(x^2))). P is a minimax fit, which gives erf within 1e-7.
_ERF_SATURATES = 4.0
_ERF_EXPONENT = (
    *(-0.241564655, -0.606569665, -0.0506340056, 2.22499324e-3),
    *(5.6632619e-4, -1.19023438e-4, 9.44111647e-6, -2.82356624e-7),
)


def _polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """An even number of terms, the constant first. With Axpy, two take three instructions."""
    *lower, constant, linear = coefficients
    result = x * linear + constant
    while lower:
        *lower, constant, linear = lower
        result = result * (x * x) + x * linear + constant
    return result


def _expm1(x: Expr) -> Expr:
    series = x * (x * _polynomial(x, [1 / math.factorial(n) for n in range(2, 6)]) + 1)
    return lang.where(abs(x) < _SMALL, series, lang.exp(x) - 1)


def _log1p(x: Expr) -> Expr:
    """log(1 + x), plus what the addition lost of a small x. This order keeps -0."""
    small = lang.minimum(x, 1)
    return small - (((small + 1) - 1) - lang.log(x + 1))


def _tanh(x: Expr) -> Expr:
    series = x * _polynomial(x * x, [1 - 4e-7, -0.33268])  # minimax, within 4e-7
    grown = lang.exp(2 * lang.minimum(x, _TANH_SATURATES))
    return lang.where(x * x < _TANH_SMALL**2, series, (grown - 1) / (grown + 1))


def _erf(x: Expr) -> Expr:
    """Nothing cancels in this form, and the tails are exactly ±1."""
    x = lang.minimum(lang.maximum(x, -_ERF_SATURATES), _ERF_SATURATES)
    return x / lang.sqrt(lang.exp(_polynomial(x * x, _ERF_EXPONENT)) + x * x)


def _power(base: Expr, exponent: Expr) -> Expr:
    known = exponent.node.value if exponent.node.op is Op.CONSTANT else math.nan
    if 1 <= abs(known) <= _LONGEST_PRODUCT and known == int(known):
        return _product(base if known > 0 else 1 / base, abs(int(known)))
    size = abs(base)
    result = lang.exp(exponent * lang.log(size))
    if base.node.op not in (Op.ABS, Op.EXP) and not (base.node.op is Op.CONSTANT and base > 0):
        whole = lang.floor(exponent) == exponent
        odd = whole & (2 * lang.floor(0.5 * exponent) != exponent)
        signed = result * lang.where(odd, -1, 1)
        negative = lang.where(whole | (size == math.inf), signed, math.nan)
        result = lang.where(base < 0, negative, result)
        if math.isnan(known) or known % 2 == 1:
            result = lang.where((base == 0) & (1 / base < 0), signed, result)
    if math.isfinite(known) and known:
        return result
    return lang.where(
        (exponent == 0) | (base == 1) | ((size == 1) & (abs(exponent) == math.inf)), 1, result
    )


def _product(x: Expr, count: int) -> Expr:
    if count == 1:
        return x
    half = _product(x, count // 2)
    return half * half * x if count % 2 else half * half


_EXPANSIONS: dict[Op, Callable[..., Expr]] = {
    Op.EXPM1: _expm1,
    Op.LOG1P: _log1p,
    Op.TANH: _tanh,
    Op.ERF: _erf,
    Op.POW: _power,
    Op.UNSCALE: lambda a, b: a / b,
}


def expand_functions(roots: Iterable[Node]) -> tuple[Node, ...]:
    """Functions of attributes alone are left to the host, which has a maths library."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.uniform or node.op not in _EXPANSIONS:
            return None
        return _EXPANSIONS[node.op](*map(Expr, args)).node

    return rewrite(roots, rule)
