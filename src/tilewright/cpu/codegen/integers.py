"""Integer operations that need more than one instruction: division, gcd, and casts from floats.

None can trap, whatever a lane holds. The lanes past the end of a tensor hold anything.
"""

from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.scalar import each_lane
from tilewright.cpu.codegen.types import BIT, F32, F64, I32, I64, bits_of, integer
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType

_EXACT_IN_FLOAT64 = 2**52
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127  # of float32


def magnitude(x: Value) -> Value:
    """The smallest integer stays as it is, which is right if it is then read as unsigned."""
    return x.code.overloaded("abs", [x.type], x.type, x, x.code.constant(0, BIT))


def shift_count(count: Value) -> Value:
    """LLVM leaves a shift by the word's width or more undefined."""
    return count & (bits_of(count.element) - 1)


def quotient(a: Value, b: Value, signed: bool) -> Value:
    """Truncated. No processor here divides vectors of integers, but all divide floats.

    That is exact while the operands fit the float's significand: a quotient that is not whole is
    at least 1 / b from the next integer, which is more than it can be rounded by.
    """
    bits = bits_of(a.element)

    def through_floats() -> Value:
        wide, word = (F32, I32) if bits <= 16 else (F64, integer(bits))
        return (a.cast(wide, signed) / b.cast(wide, signed)).cast(word).cast(a.element)

    if bits < 64:
        return through_floats()
    is_large = (magnitude(a) | magnitude(b)).above_unsigned(_EXACT_IN_FLOAT64)
    return a.code.either(is_large.any(), lambda: each_lane(_divide_words, a, b), through_floats)


def _divide_words(a: Value, b: Value) -> Value:
    divisor = (b + 1).above_unsigned(1).select(b, 1)  # neither 0 nor -1
    return a.code.emit(I64, f"sdiv {a}, {divisor.name}")


def constant_quotient(a: Value, b: Value, signed: bool) -> Value:
    """For a constant `b` other than 0 and -1. LLVM makes a multiplication of it."""
    return a.code.emit(a.type, f"sdiv {a}, {b.name}") if signed else a // b


def gcd(a: Value, b: Value, signed: bool) -> Value:
    """Stein's binary algorithm. All lanes step together until the last has finished."""
    code = a.code
    if signed:
        a, b = magnitude(a), magnitude(b)
    common_twos = _trailing_zeros(a | b)
    odd = code.variable(_odd_part(a.intrinsic("umax", b)))
    rest = code.variable(a.intrinsic("umin", b))
    with code.loop(lambda: rest.get().differs(0).any()):
        first, is_done = odd.get(), rest.get().equals(0)
        second = is_done.select(first, _odd_part(rest.get()))
        odd.set(first.intrinsic("umin", second))
        rest.set(first.intrinsic("umax", second) - odd.get())
    return odd.get() << common_twos


def _trailing_zeros(x: Value) -> Value:
    """For 0 it is some valid shift count."""
    if x.element == I32:  # AVX2 cannot count bits, but a float's exponent tells the lowest one
        return shift_count(((x & -x).cast(F32).bits() >> _FRACTION_BITS) - _EXPONENT_BIAS)
    return shift_count(x.code.overloaded("cttz", [x.type], x.type, x, x.code.constant(0, BIT)))


def _odd_part(x: Value) -> Value:
    return x.shift_right_unsigned(_trailing_zeros(x))


def from_float(x: Value, dtype: DType) -> Value:
    """Truncated and saturated, with 0 for NaN. llvm.fptosi.sat would go lane by lane on x86."""
    low, high = dtypes.limits(dtype)
    element = integer(8 * dtype.itemsize)
    x = x.is_nan().select(0.0, x.at_least(low))
    if dtype.itemsize <= 2:
        return x.at_most(high).cast(I32).cast(element)
    # The largest integer may be no float, but the one after it is a power of two.
    whole = x.convert("fptosi" if dtype.kind == "i" else "fptoui", element)
    return (x >= high + 1).select(high, whole)
