"""Integer reductions in terms of those that the stages fold: of float32 and of int32 values.

No total then has more than 32 bits, so cores merge them and spread them over tiles as they do
floats. This runs on a whole formula, since a maximum of int64 takes two sweeps.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from tilewright.ascend.lower.arithmetic.bounds import fits, is_integer, is_small, magnitude
from tilewright.ascend.lower.arithmetic.words import SIGN_BIT, WORD_BITS, cast, reinterpret
from tilewright.ir import dtypes
from tilewright.ir.dtypes import float32, int32, int64
from tilewright.ir.nodes import REDUCTIONS, Node, Op
from tilewright.ir.simplify import rewrite
from tilewright.ir.symbols import Symbol, SymbolGroup, node_of
from tilewright.ir.term import Group, Term

_DIGIT_BITS = 16
_DIGIT = (1 << _DIGIT_BITS) - 1


def legalise_reductions(roots: Iterable[Node]) -> tuple[Node, ...]:
    """Of a graph of primitives. Doing it twice changes nothing."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op not in REDUCTIONS or not is_integer(node):
            return None
        group, x = SymbolGroup(*args[1:3]), Symbol(args[0])
        if node.op is Op.PROD:
            return node_of(cast(_product(group, cast(x, int64)), x.dtype))
        if node.dtype == int32:
            return None
        result = _sum(group, x) if node.op is Op.SUM else _extreme(group, node.op, x)
        return node_of(cast(result, x.dtype))

    return rewrite(roots, rule)


def _extreme(group: Group, op: Op, x: Term) -> Term:
    if fits(node_of(x), int32):
        return group.reduce(op.name, cast(x, float32 if is_small(node_of(x)) else int32))
    # The best upper word, and then the best lower word that goes with it. Flipping the top bit
    # orders the lower words as unsigned.
    high, low = cast(x.shr(WORD_BITS), int32), cast(x, int32) + SIGN_BIT
    worst = dtypes.limits(int32)[op is Op.MIN]
    candidates = (high == group.reduce(op.name, high, keepdim=True)).where(low, worst)
    best_low = cast(group.reduce(op.name, candidates), int64) - SIGN_BIT
    return cast(group.reduce(op.name, high), int64).shl(WORD_BITS) | best_low


def _sum_of_digits(group: Group, digits: Term) -> Term:
    """The exact sum of up to 2^32 words of 16 bits.

    The int32 sum is right but for whole laps of 2^32, and the float32 sum is near enough to tell
    how many: it is compensated, so its error is below a quarter for each element.
    """
    wrapped, rough = group.reduce("sum", digits), group.reduce("sum", cast(digits, float32))
    laps = ((rough - cast(wrapped, float32)) * 2.0**-WORD_BITS).rint()
    return cast(wrapped, int64) + cast(cast(laps, int32), int64).shl(WORD_BITS)


def _sum(group: Group, x: Term) -> Term:
    low = cast(x, int32)
    if magnitude(node_of(x)) <= _DIGIT:
        return _sum_of_digits(group, low)
    total, second = _sum_of_digits(group, low & _DIGIT), low.shr(_DIGIT_BITS)
    if not fits(node_of(x), int32):
        # The upper words may wrap, as the int64 sum does.
        upper = group.reduce("sum", cast(x.shr(WORD_BITS), int32))
        total, second = total + cast(upper, int64).shl(WORD_BITS), second & _DIGIT
    return total + _sum_of_digits(group, second).shl(_DIGIT_BITS)


# A product modulo 2^64 is a sum of logarithms, as a product of floats is. Each factor is a sign, a
# power of two, and a *unit* of the form 4n + 1. Units have an exact logarithm: the usual series
# converges for them, in that its later terms are multiples of 2^64 (the 2-adic logarithm).

_MODULUS = 1 << 64
_TABLE_END = 8  # a table deals with the bits below this one, which leaves a short series
_LOG_SERIES = [Fraction((-1) ** (n + 1), n) for n in range(1, 40)]
_EXP_SERIES = [Fraction(1, math.factorial(n)) for n in range(1, 40)]


def _modular(number: Fraction) -> int:
    """A fraction with an odd denominator as an int64."""
    residue = number.numerator * pow(number.denominator, -1, _MODULUS)
    return (residue + _MODULUS // 2) % _MODULUS - _MODULUS // 2


def _scaled(series: Sequence[Fraction], bit: int) -> list[Fraction]:
    """The coefficients of a series in t, which has no constant term, as one in t / 2^bit."""
    return [coefficient * 2 ** (bit * n) for n, coefficient in enumerate(series, 1)]


def _table_logarithm(bit: int) -> int:
    """log(1 + 2^bit). Its lowest set bit is `bit`."""
    return _modular(sum(_scaled(_LOG_SERIES, bit), Fraction(0)))


def _sum_series(series: Sequence[Fraction], t: Term) -> Term:
    """By Horner's rule, for a multiple of 2^_TABLE_END. All but the first few terms are 0."""
    rest = t.shr(_TABLE_END)
    *lower, highest = filter(None, map(_modular, _scaled(series, _TABLE_END)))
    total = rest * highest
    for coefficient in reversed(lower):
        total = rest * (total + coefficient)
    return total


def _has_bit(x: Term, bit: int) -> Term:
    return cast(x, int32).shl(WORD_BITS - 1 - bit) < 0


def _logarithm(unit: Term) -> Term:
    """Multiplying by 1 + 2^bit clears that bit, and leaves the lower ones."""
    taken = unit & 0
    for bit in range(2, _TABLE_END):
        is_set = _has_bit(unit, bit)
        unit = is_set.where(unit + unit.shl(bit), unit)
        taken = is_set.where(taken + _table_logarithm(bit), taken)
    return _sum_series(_LOG_SERIES, unit - 1) - taken


def _exponential(logarithm: Term) -> Term:
    """Subtracting the logarithm of 1 + 2^bit clears that bit, and leaves the lower ones."""
    unit = (logarithm & 0) + 1
    for bit in range(2, _TABLE_END):
        is_set = _has_bit(logarithm, bit)
        unit = is_set.where(unit + unit.shl(bit), unit)
        logarithm = is_set.where(logarithm - _table_logarithm(bit), logarithm)
    return unit + unit * _sum_series(_EXP_SERIES, logarithm)


def _product(group: Group, x: Term) -> Term:
    lowest_bit = abs(cast(x & -x, float32))
    twos = (reinterpret(lowest_bit, int32).shr(23) - 127) & 63  # from the float's exponent
    odd = x.shr(cast(twos, int64))
    is_negated = _has_bit(odd, 1)
    unit = _exponential(_sum(group, _logarithm(is_negated.where(-odd, odd))))
    negations = group.reduce("sum", is_negated.where(1, 0))
    all_twos = group.reduce("sum", (x == 0).where(64.0, cast(twos, float32)))
    result = _has_bit(negations, 0).where(-unit, unit).shl(cast(cast(all_twos, int32) & 63, int64))
    return (all_twos < 64).where(result, 0)
