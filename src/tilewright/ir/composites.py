"""The op table's longer decompositions and derivatives, other than those in `series`.

Integer division and shifts are guarded here, once, so that no target's instruction ever sees a
divisor of 0 or -1, or a shift by more than a word.
"""

import math

from tilewright.ir.dtypes import is_float
from tilewright.ir.meanings import INFINITE_P
from tilewright.ir.series import power as float_power
from tilewright.ir.series import product
from tilewright.ir.term import Group, Term

# Division and remainder round down, as in Python. Dividing an integer by 0 gives 0 for both.


def _truncated_division(a: Term, b: Term) -> tuple[Term, Term, Term]:
    """C's quotient and remainder, and whether that quotient was rounded up."""
    if is_float(a.dtype):
        rest = a.fmod(b)
        return (a - rest) / b, rest, (rest != 0) & ((rest < 0) ^ (b < 0))
    # Hardware may trap on a divisor of 0, and on -1 with the smallest dividend. For those two,
    # a * b is the quotient that we want.
    traps = (b == 0) | (b == -1) if a.dtype.kind == "i" else b == 0
    quotient = traps.where(a * b, a.quotient(traps.where(1, b)))
    rest = traps.where(0, a - quotient * b)
    return quotient, rest, (rest != 0) & ((rest < 0) ^ (b < 0))


def _as_shift(divisor: Term) -> int | None:
    """The exponent of an integer constant that is a power of two."""
    number = 0 if is_float(divisor.dtype) else int(divisor.known or 0)
    return number.bit_length() - 1 if number > 0 and number.bit_count() == 1 else None


def floor_divide(a: Term, b: Term) -> Term:
    if (count := _as_shift(b)) is not None:
        return a.shr(count)
    quotient, _, rounded_up = _truncated_division(a, b)
    quotient = rounded_up.where(quotient - 1, quotient)
    if not is_float(a.dtype):
        return quotient
    # The quotient is whole but for a rounding error, which rint removes. A zero keeps its sign.
    signed_zero = 0 * (a / b)
    return (b == 0).where(a / b, (quotient == 0).where(signed_zero, quotient.rint()))


def remainder(a: Term, b: Term) -> Term:
    if _as_shift(b) is not None:
        return a & (b - 1)
    _, rest, rounded_up = _truncated_division(a, b)
    return rounded_up.where(rest + b, rest)


# A shift by a negative count, or by the word's width or more, shifts every bit out.


def _is_within_word(count: Term) -> Term:
    return (count >= 0) & (count < 8 * count.dtype.itemsize)


def left_shift(a: Term, count: Term) -> Term:
    within = _is_within_word(count)
    return within.where(a.shl(within.where(count, 0)), 0)


def right_shift(a: Term, count: Term) -> Term:
    within = _is_within_word(count)
    shifted = a.shr(within.where(count, 8 * a.dtype.itemsize - 1))
    return shifted if a.dtype.kind == "i" else within.where(shifted, 0)


def power(base: Term, exponent: Term) -> Term:
    if is_float(base.dtype):
        return float_power(base, exponent)
    if exponent.known is not None and exponent.known > 0:
        return product(base, int(exponent.known))
    # Square and multiply, unrolled over the exponent's bits. Negative powers truncate to 0.
    is_signed = base.dtype.kind == "i"
    result, square = ((exponent & 1) == 0).where(1, base), base
    for bit in range(1, 8 * base.dtype.itemsize - is_signed):
        square = square * square
        result = ((exponent & (1 << bit)) == 0).where(result, result * square)
    return ((exponent < 0) & (abs(base) != 1)).where(0, result) if is_signed else result


def round_odd(x: Term) -> Term:
    below = x.floor()
    return (below == x).where(x, 2 * (0.5 * below).floor() + 1)


def variance(group: Group, x: Term, correction: Term) -> Term:
    centred = x - group.reduce("mean", x, keepdim=True)
    freedom = (group.reduce("count", x) - correction).maximum(0)
    return group.reduce("sum", centred * centred) / freedom


def logsumexp(group: Group, x: Term) -> Term:
    """Subtracting the maximum keeps exp from overflowing. An infinite one would give NaN."""

    def shift(keepdim: bool) -> Term:
        top = group.reduce("max", x, keepdim)
        return (abs(top) == math.inf).where(0, top)

    return group.reduce("sum", (x - shift(True)).exp()).log() + shift(False)


# Derivatives. Each takes the gradient `g` of the result, the result `y`, and the operands.


def power_derivative(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    """As in PyTorch, the slope is 0 where the power is constant, and the formulas give 0 * inf."""
    flat = (a == 0) & (b >= 0)
    return (b == 0).where(0.0, g * b * a ** (b - 1.0)), flat.where(0.0, g * y * a.log())


def maximum_derivative(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    """A tie gives each operand half."""
    share = (a == b).where(0.5 * g, g)
    return (a < b).where(0.0, share), (b < a).where(0.0, share)


def minimum_derivative(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    return maximum_derivative(g, y, b, a)


def atan2_derivative(g: Term, y: Term, a: Term, b: Term) -> tuple[Term, Term]:
    squares = a * a + b * b
    scale = (squares == 0).where(0.0, g / squares)
    return scale * b, -scale * a


def extreme_derivative(group: Group, g: Term, y: Term, x: Term) -> Term:
    """Ties share the gradient."""
    return (x == y) * (g / group.tally(x == y))


def product_derivative(group: Group, g: Term, y: Term, x: Term) -> Term:
    """The product of the other elements, found without dividing by a zero."""
    is_zero = x == 0
    nonzero, zero = is_zero.where(1.0, x), is_zero.where(x, 0.0)
    other_zeros = group.tally(is_zero) - is_zero
    # A single other zero is kept as a term, because the second derivative needs it.
    lone_zero = (other_zeros == 1).where(group.reduce("sum", zero) - zero, 0.0)
    return g * (group.reduce("prod", nonzero) / nonzero) * (other_zeros == 0).where(1.0, lone_zero)


def variance_derivative(group: Group, g: Term, y: Term, x: Term, correction: Term) -> Term:
    freedom = (group.reduce("count", x) - correction).maximum(0.0)
    return (x - group.reduce("mean", x)) * (2.0 * g / freedom)


def norm_derivative(group: Group, g: Term, y: Term, x: Term, p: Term, bias: Term) -> Term:
    """sign(x) * (abs(x) / y) ** (p - 1), with cheaper forms for p = 1 and 2, and 0 where y is 0.

    An infinite p picks the extreme magnitude, and ties share the gradient.
    """
    at_extreme = (abs(x) == y) * (g / group.tally(abs(x) == y).maximum(1.0))
    general = (x == 0).where(0.0, x.sign() * (abs(x) / y) ** (p - 1.0)) * g
    finite = (p == 2).where(x / y * g, (p == 1).where(x.sign() * g, general))
    slope = (abs(p) >= INFINITE_P).where(x.sign() * at_extreme, finite)
    return (p == 0).where(0.0, (y == 0).where(0.0, slope))
