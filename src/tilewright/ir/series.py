"""Decompositions of the transcendental functions into exp, log, sqrt and arithmetic.

Most are accurate in float32 and in float64. Those in the first section are for float32 only:
they serve the AI Core, and a target that has float64 implements them itself.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from tilewright.ir.dtypes import float32, int32, int64
from tilewright.ir.term import Term


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """Horner's rule in x * x. There must be an even number of coefficients, the constant first.

    A step adds two terms in three of the AI Core's instructions (Mul, Axpy and Adds), where the
    plain rule takes four.
    """
    *lower, constant, linear = coefficients
    result = x * linear + constant
    while lower:
        *lower, constant, linear = lower
        result = result * (x * x) + x * linear + constant
    return result


def _is_negative(x: Term) -> Term:
    """Whether the sign bit is set, which tells -0 from 0."""
    return (x < 0) | (1 / x < 0)


def _odd(x: Term, of_magnitude: Term) -> Term:
    """An odd function of `x`, from its value at abs(x)."""
    return (x == 0).where(x, (x < 0).where(-of_magnitude, of_magnitude))


# For float32 only.

_EXPM1_SMALL = 0.125  # below this, a difference of exponentials cancels and a series is better
_TANH_SMALL = 0.07  # likewise
_TANH_SATURATES = 10.0  # tanh is 1 in float32 from here on, and exp(2x) is still finite
_LONGEST_PRODUCT = 32  # a constant whole exponent up to this is multiplied out

# erf(x) = x / sqrt(x^2 + exp(P(x^2))). P is a minimax fit, which gives erf within 1e-7.
_ERF_SATURATES = 4.0  # erf is 1 in float32 from here on, so the fit need go no further
_ERF_EXPONENT = (
    *(-0.241564655, -0.606569665, -0.0506340056, 2.22499324e-3),
    *(5.6632619e-4, -1.19023438e-4, 9.44111647e-6, -2.82356624e-7),
)


def expm1(x: Term) -> Term:
    series = x * (x * _polynomial(x, [1 / math.factorial(n) for n in range(2, 6)]) + 1)
    return (abs(x) < _EXPM1_SMALL).where(series, x.exp() - 1)


def log1p(x: Term) -> Term:
    """log(1 + x), plus what the addition lost of a small x. This order keeps -0."""
    small = x.minimum(1)
    return small - (((small + 1) - 1) - (x + 1).log())


def tanh(x: Term) -> Term:
    series = x * _polynomial(x * x, [1 - 4e-7, -0.33268])  # minimax, within 4e-7
    grown = (2 * x.minimum(_TANH_SATURATES)).exp()
    return (x * x < _TANH_SMALL**2).where(series, (grown - 1) / (grown + 1))


def erf(x: Term) -> Term:
    """Nothing cancels in this form, and the tails are exactly ±1."""
    x = x.clamp_min(-_ERF_SATURATES).clamp_max(_ERF_SATURATES)
    return x / (_polynomial(x * x, _ERF_EXPONENT).exp() + x * x).sqrt()


def power(base: Term, exponent: Term) -> Term:
    """exp(exponent * log(abs(base))), and C's special cases where the operands allow them."""
    known = math.nan if exponent.known is None else exponent.known
    if 1 <= abs(known) <= _LONGEST_PRODUCT and known == int(known):
        return product(base if known > 0 else 1 / base, abs(int(known)))
    size = abs(base)
    result = (exponent * size.log()).exp()
    if not base.is_unsigned:  # a negative base takes only whole exponents; odd ones keep its sign
        whole = exponent.floor() == exponent
        odd = whole & (2 * (0.5 * exponent).floor() != exponent)
        signed = result * odd.where(-1, 1)
        negative = (whole | (size == math.inf)).where(signed, math.nan)
        result = (base < 0).where(negative, result)
        if math.isnan(known) or known % 2 == 1:
            result = ((base == 0) & (1 / base < 0)).where(signed, result)
    if math.isfinite(known) and known:
        return result
    is_one = (exponent == 0) | (base == 1) | ((size == 1) & (abs(exponent) == math.inf))
    return is_one.where(1, result)


def product(x: Term, count: int) -> Term:
    """`count` factors of `x`, by repeated squaring."""
    if count == 1:
        return x
    half = product(x, count // 2)
    return half * half * x if count % 2 else half * half


# Trigonometry.

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")


@cache
def _pi_in_parts(bits: int) -> list[float]:
    """Floats that add up to π. All but the last are short, so their multiples are exact."""
    parts, rest = [], _PI
    for _ in range(4):
        unit = Fraction(2) ** (math.frexp(rest)[1] - bits)
        parts.append(round(rest / unit) * unit)
        rest -= parts[-1]
    return [float(part) for part in (*parts, rest)]


def _sine_about(x: Term, multiple: Term, half_turns: Term) -> Term:
    """sin(x - multiple * π), negated if `half_turns` is odd (Cody and Waite's reduction).

    The subtraction is exact while `multiple` has at most 16 bits in float32, or 27 in float64.
    """
    is_single = x.dtype == float32
    # A part's bits and the multiple's fill the significand: 8 + 16 = 24, and 26 + 27 = 53.
    for part in _pi_in_parts(8 if is_single else 26):
        x = x + multiple * -part
    # Now abs(x) <= π/2, where this many terms reach the dtype's precision.
    taylor = [(-1) ** n / math.factorial(2 * n + 1) for n in range(6 if is_single else 12)]
    sine = (x * _polynomial(x * x, taylor)).clamp_min(-1).clamp_max(1)
    return (2 * (0.5 * half_turns).floor() == half_turns).where(sine, -sine)


def sin(x: Term) -> Term:
    half_turns = (x * (1 / math.pi)).rint()
    return (x == 0).where(x, _sine_about(x, half_turns, half_turns))


def cos(x: Term) -> Term:
    half_turns = (x * (1 / math.pi)).ceil()
    return (x == 0).where(1, _sine_about(x, half_turns - 0.5, half_turns))


def atan(x: Term) -> Term:
    """Taylor's series about the nearest of the angles 0, π/4 and π/2."""
    size = abs(x)
    steep, diagonal = size > math.tan(3 * math.pi / 8), size > math.tan(math.pi / 8)
    top = steep.where(-1, diagonal.where(size - 1, size))
    rest = top / steep.where(size, diagonal.where(size + 1, 1))
    # abs(rest) <= tan(π/8), where this many terms reach the dtype's precision.
    taylor = [(-1) ** n / (2 * n + 1) for n in range(8 if x.dtype == float32 else 20)]
    centre = steep.where(math.pi / 2, diagonal.where(math.pi / 4, 0))
    return _odd(x, centre + rest * _polynomial(rest * rest, taylor))


def atan2(y: Term, x: Term) -> Term:
    # Equal magnitudes stand apart because 0 / 0 and inf / inf are NaN.
    slope = (abs(y) == abs(x)).where((y == 0).where(0, 1), abs(y) / abs(x))
    angle = _is_negative(x).where(math.pi - slope.atan(), slope.atan())
    return _is_negative(y).where(-angle, angle)


# Exponentials.


def sinh(x: Term) -> Term:
    """2 sinh(x/2) cosh(x/2), which neither cancels near 0 nor overflows before the result."""
    grown = (0.5 * abs(x)).expm1()
    shrunk = 1 / (grown + 1)
    return _odd(x, (grown * (1 + shrunk)) * (0.5 * (grown + 1 + shrunk)))


def cosh(x: Term) -> Term:
    """From exp(x/2), because exp(x) overflows a little before cosh(x) does."""
    root = (0.5 * abs(x)).exp()
    return (0.5 * root) * root + 0.5 / (root * root)


def _nearest_exponent(x: Term) -> Term:
    """`x` rounded, within twice the range of exponents: enough to overflow and to underflow."""
    limit = 2 * (np.finfo(x.dtype).maxexp - 2)
    return x.rint().clamp_min(-limit).clamp_max(limit)


def _times_power_of_two(x: Term, exponent: Term) -> Term:
    """x * 2 ** exponent, exactly. A power of two is made by writing a float's exponent field.

    There are two such factors, because a single one could not reach subnormal results.
    """
    layout = np.finfo(x.dtype)
    first = (0.5 * exponent).floor()
    for part in first, exponent - first:
        bits = (part + (layout.maxexp - 1)) * 2.0**layout.nmant
        word = bits.convert("cast", int32 if x.dtype == float32 else int64)
        x = x * word.convert("reinterpret", x.dtype)
    return x


def exp2(x: Term) -> Term:
    """Exact for integers."""
    whole = _nearest_exponent(x)
    return _times_power_of_two(((x - whole) * math.log(2)).exp(), whole)


def log2(x: Term) -> Term:
    """Exact for powers of two."""
    whole = _nearest_exponent(x.log() * (1 / math.log(2)))
    return whole + _times_power_of_two(x, -whole).log() * (1 / math.log(2))


_ERFC_CENTRE = 4.0  # maps the arguments from 0 to infinity onto -1 to 1
_ERFC_VANISHES = 27.5  # erfc is 0 from here on, even in float64


@cache
def _erfc_coefficients(degree: int, largest: float) -> list[float]:
    """(1 + 2x) exp(x^2) erfc(x) is nearly flat. This interpolates it, up to x = `largest`."""

    def flattened(mapped: float) -> float:
        x = _ERFC_CENTRE * (1 + mapped) / (1 - mapped)
        return (1 + 2 * x) * math.exp(x * x) * math.erfc(x)

    domain = -1, (largest - _ERFC_CENTRE) / (largest + _ERFC_CENTRE)
    fit = np.polynomial.Chebyshev.interpolate(np.vectorize(flattened), degree, domain)
    return [float(coefficient) for coefficient in fit.convert(kind=np.polynomial.Polynomial).coef]


def erfc(x: Term) -> Term:
    size = abs(x).minimum(_ERFC_VANISHES)
    # Each fit reaches about as far as the dtype has results above 0.
    fit = _erfc_coefficients(9, 10.5) if x.dtype == float32 else _erfc_coefficients(21, 26.5)
    flat = _polynomial((size - _ERFC_CENTRE) / (size + _ERFC_CENTRE), fit)
    # The exponential would magnify the rounding error of x * x, so an exact square is split off.
    head = (16 * size).rint() / 16
    tail = flat / (1 + 2 * size) * ((head - size) * (head + size)).exp() * (-(head * head)).exp()
    return (x < 0).where(2 - tail, tail)
