"""The primitives that no vector instruction comes near: division, gcd, shifts by a tensor, fmod.

The divisions share one idea. A float32 quotient has about 21 good bits, and the remainder that it
leaves is small, so wrapping integer arithmetic gives that exactly. Dividing it again gains as many.
The integer ones serve int32 and int64 alike, since `legalise` splits what they write.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from tilewright.ascend.lower.arithmetic.bounds import bounds, magnitude
from tilewright.ascend.lower.arithmetic.words import SIGN_BIT, WORD_BITS, cast, reinterpret
from tilewright.ir.dtypes import float32, int32
from tilewright.ir.symbols import node_of
from tilewright.ir.term import Term

# (times, state, step) gives the state after `step(*state)` has replaced it so many times. The count
# is always that of the worst case: to stop early, the scalar unit would have to look at every lane.
Repeat: TypeAlias = Callable[[int, Sequence[Term], Callable[..., Sequence[Term]]], Sequence[Term]]

_BITS_PER_ROUND = 19  # of a quotient, with a margin
_MOST_ROUNDS = 3  # enough for int64: only divisors near 1 give long quotients, and those are exact
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_FMOD_STRIDE = 20  # bits of the exponents' difference that one round removes


def _estimate(x: Term) -> Term:
    """An integer as a float32, within two roundings."""
    if x.dtype == int32:
        return cast(x, float32)
    low, high = (cast(cast(half, int32), float32) for half in (x, x.shr(WORD_BITS)))
    return (low < 0).where(high + 1, high) * 2.0**WORD_BITS + low


def _is_power_of_two(x: Term) -> bool:
    """Whether it is one of the constants 1, 2, 4 and so on."""
    number = x.known or 0
    return 1 <= number < 2**63 and number == 1 << (int(number).bit_length() - 1)


def quotient(a: Term, b: Term) -> Term:
    """Truncated. The divisor is never 0 or -1."""
    inverse = 1 / _estimate(b)
    ratio = _estimate(a) * inverse
    result = cast(ratio.rint(), a.dtype)
    rounds = math.ceil(magnitude(node_of(a)).bit_length() / _BITS_PER_ROUND)
    for _ in range(min(rounds, _MOST_ROUNDS) - 1):
        result = result + cast((_estimate(a - result * b) * inverse).rint(), a.dtype)
    # It is now one of the two nearest integers: the far one if the remainder has the wrong sign.
    is_far = _estimate(a - result * b) * _estimate(a) < 0
    step_back = is_far.where((ratio < 0).where(1.0, -1.0), 0.0)
    return result + cast(cast(step_back, int32), a.dtype)


def _least_remainder(a: Term, b: Term, ratio: Term) -> Term:
    """Of either sign, given a / b roughly. If `b` is 0 it is `a`, whatever the ratio is cast to."""
    return a - cast(ratio.rint(), a.dtype) * b


def _pell_numbers_up_to(limit: int) -> int:
    """How many there are. They run 1, 2, 5, 12: each is twice the last, plus the one before."""
    count, before, number = 0, 0, 1
    while number <= limit:
        count, before, number = count + 1, number, 2 * number + before
    return count


def _euclid(repeat: Repeat, a: Term, b: Term, steps: int) -> Sequence[Term]:
    """One step, which leaves |a| <= |b| / 2, and then at least `steps` more.

    From there on each remainder is at least twice the next plus the one after, so they fall as fast
    as the Pell numbers. A ratio near a half that is rounded the wrong way costs no step: the
    remainder after the next is the same. One too long for float32 gains more than it costs.
    """

    def two_steps(a: Term, b: Term, b_estimate: Term) -> tuple[Term, Term, Term]:
        a_estimate = _estimate(a)
        b = _least_remainder(b, a, b_estimate / a_estimate)
        b_estimate = _estimate(b)
        return _least_remainder(a, b, a_estimate / b_estimate), b, b_estimate

    a = _least_remainder(a, b, _estimate(a) / _estimate(b))
    return repeat(math.ceil(steps / 2), (a, b, _estimate(b)), two_steps)[:2]


def gcd(repeat: Repeat, a: Term, b: Term) -> Term:
    first_remainder = max(magnitude(node_of(a)), magnitude(node_of(b))) // 2
    if a.dtype == int32:
        a, b = _euclid(repeat, a, b, _pell_numbers_up_to(first_remainder))
        return abs(a + b)
    # A step in int32 costs a seventh of one in int64, so it takes over once both numbers fit.
    a, b = _euclid(repeat, a, b, _pell_numbers_up_to(first_remainder >> (WORD_BITS - 1)) + 1)
    in_words = cast(gcd(repeat, cast(a, int32), cast(b, int32)), a.dtype)
    return ((a == 0) | (b == 0)).where(abs(a + b), in_words)


def shift(name: str, x: Term, count: Term) -> Term:
    """A barrel shifter: one shift by a constant for each bit that the count may have."""
    count = cast(count, int32)
    for bit in range(min(magnitude(node_of(count)), 8 * x.dtype.itemsize - 1).bit_length()):
        is_set = count.shl(WORD_BITS - 1 - bit) < 0
        x = is_set.where(x.apply(name, x, 1 << bit), x)
    return x


def _power_of_two(biased_exponent: Term) -> Term:
    return reinterpret(biased_exponent.shl(_MANTISSA_BITS), float32)


def _unpack(size: Term) -> tuple[Term, Term]:
    """A magnitude's integer mantissa and biased exponent. That of a subnormal counts as 1."""
    bits = reinterpret(size, int32)
    exponent = (bits.shr(_MANTISSA_BITS) & 0xFF).maximum(1)
    return bits - (exponent - 1).shl(_MANTISSA_BITS), exponent


def _fmod_of_magnitudes(repeat: Repeat, a: Term, b: Term) -> Term:
    """For a >= b: a's mantissa, times 2 for each step between the exponents, modulo b's."""
    (mantissa, top), (modulus, bottom) = _unpack(a), _unpack(b)
    inverse = 1 / cast(modulus, float32)

    def reduced(rest: Term, as_float: Term) -> Term:
        return rest - cast((as_float * inverse).rint(), int32) * modulus

    def step(rest: Term, gap: Term) -> tuple[Term, Term]:
        stride = gap.minimum(_FMOD_STRIDE)
        factor = _power_of_two(stride + _EXPONENT_BIAS)
        return reduced(rest * cast(factor, int32), cast(rest, float32) * factor), gap - stride

    gap = (top - bottom).maximum(0)
    times = bounds(node_of(gap))[1] // _FMOD_STRIDE + 1
    rest, _ = repeat(times, (reduced(mantissa, cast(mantissa, float32)), gap), step)
    rest = (rest < 0).where(rest + modulus, rest)
    return cast(rest, float32) * 2.0**-_MANTISSA_BITS * _power_of_two(bottom)


def fmod(repeat: Repeat, a: Term, b: Term) -> Term:
    """Exact, as C's."""
    size, divisor = abs(a), abs(b)
    if _is_power_of_two(divisor):
        rest = size - (size / divisor).trunc() * divisor
    else:
        rest = (size < divisor).where(size, _fmod_of_magnitudes(repeat, size, divisor))
        rest = ((size < math.inf) & (divisor > 0)).where(rest, math.nan)
    return reinterpret(reinterpret(rest, int32) | (reinterpret(a, int32) & SIGN_BIT), float32)
