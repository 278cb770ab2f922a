"""Vector exp, log, pow, tanh, erf, erfc and fmod, for float32 and float64.

Each reduces its argument to a short interval, and evaluates a polynomial there.
The float32 coefficients are minimax fits; the float64 ones are the Taylor series.
"""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

import numpy as np

from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.scalar import libm
from tilewright.cpu.codegen.types import F32, F64, I8, I16, I32, Type, bits_of
from tilewright.cpu.machine import Machine

_LN2 = Fraction("0.6931471805599453094172321214581765680755")
LN2 = float(_LN2)
_CURRENT_ROUNDING, _ROUND_DOWN_QUIETLY = 4, 9  # as AVX-512 instructions spell them


class _Format(NamedTuple):
    fraction_bits: int
    exponent_bias: int
    exponent_limit: float  # past this, 2**t is 0 or inf
    rounded: Callable[[float], float]
    exp2: Sequence[float]  # (2**f - 1) / f on [-0.5, 0.5]

    @property
    def shifter(self) -> float:
        """Adding this rounds to a whole n, and leaves n plus two biases in the low bits."""
        return 1.5 * 2.0**self.fraction_bits + 2 * self.exponent_bias


_FORMATS = {
    F32: _Format(
        23,
        127,
        160.0,
        lambda value: float(np.float32(value)),
        (0.693147182, 0.240226492, 0.0555035695, 0.00961823855, 0.00133909646, 0.000154035122),
    ),
    F64: _Format(
        52, 1023, 1100.0, float, [float(_LN2**k / math.factorial(k)) for k in range(1, 14)]
    ),
}
# (log(1 + f) - f) / f**2 on [sqrt(0.5) - 1, sqrt(2) - 1]
_LOG_F32 = (-0.499999911, 0.333339512, -0.250017554, 0.199620724, -0.16570507, 0.149179742,
            -0.143075272, 0.0873484612)  # fmt: skip
# erf(x) / x in x**2 on [0, 1], and log2(erfc(x)) on [1, 4]
_ERF_NEAR = (1.12837911, -0.37612626, 0.112835854, -0.0268538129, 0.00518832775,
             -0.000801019371, 7.85386146e-05)  # fmt: skip
_ERF_FAR = (-0.000510306738, -1.62597513, -0.920764983, -0.14865151, 0.03145843,
            -0.00424095849, 0.000267726864)  # fmt: skip
# exp(x**2) erfc(x) on [0, 10.2] is their quotient. No term is negative, so nothing cancels.
_ERFC_ABOVE = (1.0, 1.23727894, 0.730314374, 0.228560984, 0.032640323)
_ERFC_BELOW = (1.0, 2.36565852, 2.39966631, 1.32294166, 0.405140311, 0.0578527674)
_ERFC_VANISHES = 10.2  # in float32
# 2**f within 3e-6, on [0, 1] and on [-0.5, 0.5]
_SHORT_EXP2_ABOVE = (1.0, 0.693044841, 0.241280213, 0.0522424504, 0.0134266997)
_SHORT_EXP2_AROUND = (1.0, 0.693124175, 0.240240991, 0.0559064262, 0.00958285388)


class Reach(Enum):
    """Which results an exponential has to get right.

    From the least subnormal to infinity there are more powers of two than one float can hold, so
    scaling takes two factors. If either end is not needed, one will do.
    """

    ALL = auto()
    UP_TO_ONE = auto()  # its argument is never positive
    NOT_TINY = auto()  # it is only added to a number beside which a tiny one vanishes


def multiply_add(a: Value, b: Value | float, c: Value | float) -> Value:
    """a * b + c, fused where the processor can."""
    return a.intrinsic("fmuladd", b, c)


def maximum(a: Value, b: Value) -> Value:
    return a.is_nan().select(a, b.at_least(a))


def minimum(a: Value, b: Value) -> Value:
    return a.is_nan().select(a, b.at_most(a))


def fmod(a: Value, b: Value) -> Value:
    """Exact. One fused multiply-add gives it, unless the quotient has more digits than fit."""
    size, step = abs(a), abs(b)
    steps = (size / step).intrinsic("trunc")
    rest = (-steps).intrinsic("fma", step, size)
    rest = (rest < 0.0).select(rest + step, rest)  # the division rounded up to a whole number
    near = (size < step).select(size, rest).intrinsic("copysign", a)
    is_far = steps >= 2.0 ** _FORMATS[a.element].fraction_bits
    return a.code.either(is_far.any(), lambda: libm("fmod", a, b), lambda: near, likely=False)


def smallest_normal(element: Type) -> float:
    return math.ldexp(1.0, 1 - _FORMATS[element].exponent_bias)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    *rest, highest = coefficients
    return reduce(lambda total, c: multiply_add(total, x, c), reversed(rest), x.like(highest))


class _Whole(NamedTuple):
    """A whole number, and the same plus its format's `shifter`."""

    n: Value
    shifted: Value
    # If set, the low bits of `shifted` are instead the exponent field of 2**(n + lift).
    lift: int | None = None


def _scale_avx512(x: Value, n: Value) -> Value:
    if x.lanes * bits_of(x.element) > 512:
        return Value.join(*map(_scale_avx512, x.halves(), n.halves()))
    suffix, mask = ("ps", I16) if x.element == F32 else ("pd", I8)
    every_lane, rounding = x.code.constant(-1, mask), x.code.constant(_CURRENT_ROUNDING, I32)
    name = f"llvm.x86.avx512.mask.scalef.{suffix}.512"
    return x.code.call(name, x.type, x, n, x, every_lane, rounding)


def _short_exp_avx512(x: Value, factor: float) -> Value:
    """Nothing needs clamping: vreduceps gives 0 for an infinity, and vscalefps takes the floor."""
    if x.lanes > 16:
        return Value.join(*(_short_exp_avx512(half, factor) for half in x.halves()))
    code, power = x.code, x * (factor / LN2)
    how = code.constant(_ROUND_DOWN_QUIETLY, I32)
    rest = power, code.constant(-1, I16), code.constant(_CURRENT_ROUNDING, I32)
    fraction = code.call("llvm.x86.avx512.mask.reduce.ps.512", x.type, power, how, *rest)
    return _scale_avx512(_polynomial(fraction, _SHORT_EXP2_ABOVE), power)


class Maths:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def _scale(self, x: Value, power: _Whole) -> Value:
        """x * 2**n, with gradual underflow."""
        n, shifted, lift = power
        if self._machine.has_avx512:
            return _scale_avx512(x, n)
        place = _FORMATS[x.element].fraction_bits
        if lift is not None:
            return x * 2.0**-lift * (shifted.bits() << place).view(x.element)
        # Two factors, as 2**n itself may not fit. The low bits are the sum of their exponents.
        first = (shifted.bits() << (place - 1)) & -(1 << place)
        second = (shifted.bits() << place) - first
        return x * first.view(x.element) * second.view(x.element)

    def _exp_parts(
        self, x: Value, factor: float, reach: Reach = Reach.ALL, is_short: bool = False
    ) -> tuple[Value, _Whole]:
        """(f, n) with exp(factor * x) = 2**(f + n) and n whole. factor * x is never rounded."""
        form = _FORMATS[x.element]
        bias, slope = form.exponent_bias, Fraction(factor) / _LN2
        high = form.rounded(float(slope))
        # Where n is clamped, and a lift that keeps 2**(n + lift) normal, or infinite at the top.
        ends, lift = [-form.exponent_limit, form.exponent_limit], None
        if reach is Reach.UP_TO_ONE:
            ends, lift = [-form.exponent_limit], bias // 2
        elif reach is Reach.NOT_TINY:
            ends, lift = [3 - bias, bias + 2], -1
        for bound in (end / high for end in ends):
            x = x.at_most(bound) if bound > 0 else x.at_least(bound)
        shifter = form.shifter if lift is None else form.shifter - bias + lift
        shifted = multiply_add(x, high, shifter)
        n = shifted - shifter
        f = x.intrinsic("fma", high, -n)
        if not is_short:
            f = multiply_add(x, float(slope - Fraction(high)), f)
        return f, _Whole(n, shifted, lift)

    def _exp2(self, f: Value, power: _Whole, is_short: bool = False) -> Value:
        coefficients = _SHORT_EXP2_AROUND if is_short else (1.0, *_FORMATS[f.element].exp2)
        if power.lift and not self._machine.has_avx512:  # the coefficients undo it for nothing
            coefficients = tuple(math.ldexp(c, -power.lift) for c in coefficients)
            power = power._replace(lift=0)
        return self._scale(_polynomial(f, coefficients), power)

    def exp(
        self, x: Value, factor: float = 1.0, reach: Reach = Reach.ALL, is_short: bool = False
    ) -> Value:
        """exp(factor * x), for a constant factor of moderate size.

        A short one, in float32, is within 1e-5 and takes fewer instructions; see `precision`.
        """
        if is_short and self._machine.has_avx512:
            return _short_exp_avx512(x, factor)
        return self._exp2(*self._exp_parts(x, factor, reach, is_short), is_short)

    def expm1(self, x: Value) -> Value:
        f, power = self._exp_parts(x, 1.0)
        q = f * _polynomial(f, _FORMATS[x.element].exp2)
        half = self._scale(x.like(0.5), power)  # 2**n can overflow where the result does not
        result = 2.0 * multiply_add(half, q, half - 0.5)
        too_large = power.n > _FORMATS[x.element].exponent_bias + 1
        return (abs(x) < 2.0**-60).select(x, too_large.select(math.inf, result))

    def tanh(self, x: Value) -> Value:
        f, power = self._exp_parts(abs(x), -2.0, Reach.UP_TO_ONE)
        scale = self._scale(x.like(1.0), power)
        m = multiply_add(scale, f * _polynomial(f, _FORMATS[x.element].exp2), scale - 1.0)
        return (abs(x) < 2.0**-60).select(x, (m / (m + 2.0)).intrinsic("copysign", x))

    def _log_parts(self, x: Value) -> tuple[Value, Value]:
        """(e, r) with log(x) = e * ln 2 + r and |r| < 0.35. e carries the special values."""
        form = _FORMATS[x.element]
        subnormal = x < smallest_normal(x.element)
        bits = subnormal.select(x * 2.0**64, x).bits()
        exponent = (bits - x.like(math.sqrt(0.5)).bits()) >> form.fraction_bits
        f = (bits - (exponent << form.fraction_bits)).view(x.element) - 1.0
        if x.element == F32:
            r = multiply_add(f * f, _polynomial(f, _LOG_F32), f)
        else:
            s = f / (f + 2.0)  # log(1 + f) = 2 atanh(s), and 2 s = f - s f
            series = _polynomial(s * s, [2 / k for k in range(3, 24, 2)])
            r = multiply_add(s, multiply_add(s * s, series, -f), f)
        e = exponent.cast(I32).cast(x.element)
        e = (x < math.inf).select(subnormal.select(e - 64.0, e), x)
        return (x <= 0.0).select(x.equals(0.0).select(x.like(-math.inf), math.nan), e), r

    def log(self, x: Value) -> Value:
        e, r = self._log_parts(x)
        return multiply_add(e, LN2, r)

    def log1p(self, x: Value) -> Value:
        rounded = x + 1.0
        lost = (x - (rounded - 1.0)) / rounded
        result = self.log(rounded) + lost.is_nan().select(0.0, lost)
        return x.equals(0.0).select(x, result)

    def power(self, size: Value, p: Value) -> Value:
        """size**p for size >= 0 and p other than 0. The error grows with |p|."""
        e, r = self._log_parts(size)
        form = _FORMATS[size.element]
        limit = form.exponent_limit
        small_part = p * (r * (1 / LN2))
        t = multiply_add(p, e, small_part)
        n = t.at_least(-limit).at_most(limit).intrinsic("roundeven")
        f = (abs(t) >= limit).select(0.0, p.intrinsic("fma", e, -n) + small_part)
        return self._exp2(f, _Whole(n, n + form.shifter))

    def pow(self, x: Value, y: Value) -> Value:
        """C's pow, special cases included."""
        if x.element == F64:
            return x.intrinsic("pow", y)
        tame = y.at_least(-(2.0**100)).at_most(2.0**100)  # as good as infinite, and even
        size = self.power(abs(x).cast(F64), tame.cast(F64)).cast(F32)
        whole = tame.equals(tame.intrinsic("trunc"))
        odd = whole & (0.5 * tame).differs((0.5 * tame).intrinsic("trunc"))
        result = odd.select(size.intrinsic("copysign", x), size)
        result = ((x < 0.0) & (x > -math.inf) & ~whole).select(math.nan, result)
        return (y.equals(0.0) | x.equals(1.0)).select(1.0, result)

    def erf(self, x: Value) -> Value:
        if x.element == F64:
            return libm("erf", x)
        size = abs(x).at_most(4.0)
        far = 1.0 - self.exp(_polynomial(size, _ERF_FAR), LN2, Reach.UP_TO_ONE)
        return (size < 1.0).select(x * _polynomial(x * x, _ERF_NEAR), far.intrinsic("copysign", x))

    def erfc(self, x: Value) -> Value:
        """In float32 only."""
        size = abs(x).at_most(_ERFC_VANISHES)
        square = size * size
        f, power = self._exp_parts(square, -1.0, Reach.UP_TO_ONE)
        # The exponential would magnify the square's rounding error, so that is put back.
        f = multiply_add(size.intrinsic("fma", size, -square), -1 / LN2, f)
        ratio = _polynomial(size, _ERFC_ABOVE) / _polynomial(size, _ERFC_BELOW)
        tail = ratio * self._exp2(f, power)
        return (x < 0.0).select(2.0 - tail, tail)
