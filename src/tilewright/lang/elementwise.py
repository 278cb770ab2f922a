"""Functions of single elements. Each broadcasts, and takes Python numbers too."""

from tilewright.errors import DTypeError, FormulaError
from tilewright.ir import dtypes
from tilewright.ir.nodes import Op
from tilewright.lang.expr import Expr, Operand, apply, as_number, python_value, record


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
    return apply(Op.SIGMOID, x)


def minimum(a: Operand, b: Operand) -> Expr:
    """The smaller one, or NaN if either is NaN."""
    return apply(Op.MINIMUM, a, b)


def maximum(a: Operand, b: Operand) -> Expr:
    """The larger one, or NaN if either is NaN."""
    return apply(Op.MAXIMUM, a, b)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    return apply(Op.WHERE, condition, if_true, if_false)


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
    return apply(Op.ROUND_ODD, x)


def frac(x: Operand) -> Expr:
    """x - trunc(x), which keeps the sign of x."""
    return x - trunc(x)


def exp2(x: Operand) -> Expr:
    return apply(Op.EXP2, x)


def log2(x: Operand) -> Expr:
    return apply(Op.LOG2, x)


def erfc(x: Operand) -> Expr:
    """1 - erf(x), accurate for large x."""
    return apply(Op.ERFC, x)


def sin(x: Operand) -> Expr:
    return apply(Op.SIN, x)


def cos(x: Operand) -> Expr:
    return apply(Op.COS, x)


def tan(x: Operand) -> Expr:
    return apply(Op.TAN, x)


def asin(x: Operand) -> Expr:
    return apply(Op.ASIN, x)


def acos(x: Operand) -> Expr:
    return apply(Op.ACOS, x)


def atan(x: Operand) -> Expr:
    return apply(Op.ATAN, x)


def atan2(y: Operand, x: Operand) -> Expr:
    """The angle of the point (x, y), from -π to π."""
    return apply(Op.ATAN2, y, x)


def sinh(x: Operand) -> Expr:
    return apply(Op.SINH, x)


def cosh(x: Operand) -> Expr:
    return apply(Op.COSH, x)


def sign(x: Operand) -> Expr:
    """1, -1 or 0. The sign of NaN is 0."""
    return apply(Op.SIGN, x)


def isnan(x: Operand) -> Expr:
    return apply(Op.ISNAN, x)


def isfinite(x: Operand) -> Expr:
    return apply(Op.ISFINITE, x)


def bitwise_and(a: Operand, b: Operand) -> Expr:
    return apply(Op.BITWISE_AND, a, b)


def bitwise_or(a: Operand, b: Operand) -> Expr:
    return apply(Op.BITWISE_OR, a, b)


def bitwise_not(x: Operand) -> Expr:
    return apply(Op.BITWISE_NOT, x)


def gcd(a: Operand, b: Operand) -> Expr:
    return apply(Op.GCD, a, b)


def clamp(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Expr:
    """`x` within the bounds that are given. If `min` is above `max`, it is `max`."""
    if min is None and max is None:
        raise FormulaError("lang.clamp is given no bound", "pass min, max or both")
    raised = x if min is None else apply(Op.CLAMP_MIN, x, min)
    return Expr(as_number(raised)) if max is None else apply(Op.CLAMP_MAX, raised, max)


def cast(x: Operand, dtype: object) -> Expr:
    """`x` in another dtype, given by name or as `y.dtype`.

    An integer wraps. A float is truncated towards zero and saturates, and NaN gives 0.
    """
    known = ", ".join(each.name for each in dtypes.FLOATS + dtypes.COMPUTED_INTEGERS)
    fix = f"pass x.dtype, or one of {known}"
    if isinstance(dtype, Expr):
        dtype = python_value(dtype, "lang.cast is given a value for its dtype", fix)
    try:
        found = dtypes.as_dtype(dtype)
    except DTypeError:
        found = None
    if found is None or found not in dtypes.FLOATS + dtypes.COMPUTED_INTEGERS:
        raise FormulaError(f"lang.cast cannot convert to {dtype!r}", fix)
    return record(Op.CAST, as_number(x), value=found.name)
