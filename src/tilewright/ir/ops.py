"""The op table: everything that the compiler knows about each operation, in one row.

A row has the number of operands, the type rule, the meaning in NumPy and the derivative. A
*composite* also has a decomposition into other rows; the rest are *primitives*, which every
target implements. Derivatives and decompositions are written in the notation of `term`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tilewright.ir import composites, dtypes, meanings, series
from tilewright.ir import movement_meanings as moved
from tilewright.ir.dtypes import DType
from tilewright.ir.movement_meanings import Move as Move


class Rule(Enum):
    """Which dtypes an operation takes and gives. `typing` applies these."""

    ANY = auto()  # the operands' common dtype
    NUMERIC = auto()  # likewise, but not bool
    INTEGER = auto()  # likewise, but only integers
    BITS = auto()  # likewise, but only integers and bools
    LOGIC = auto()  # as BITS, but logical in a call that has a float tensor
    TO_FLOAT = auto()  # integers become floats
    FLOAT = auto()  # only floats, unless the call has a float tensor
    ROUNDING = auto()  # integers pass unchanged
    WIDENING = auto()  # integers become int64
    COMPARISON = auto()  # the common dtype in, a condition out
    PREDICATE = auto()  # any dtype in, bool out
    SPECIAL = auto()  # the operation has a case of its own in `typing`, or is made after it


class Monoid(NamedTuple):
    """How a primitive reduction combines two partial results, and its value for no elements."""

    combine: str  # the name of an elementwise row
    identity: Callable[[DType], float]


@dataclass(frozen=True, eq=False)
class Row:
    """`derivative(g, y, *operands)` gives each operand's gradient from `g`, that of the result `y`.

    Without one, no gradient passes. A reduction's functions take more: `meaning` the axes after
    the first operand, and the other two a `term.Group` before all else.
    """

    arity: int
    rule: Rule = Rule.SPECIAL
    meaning: Callable[..., Any] | None = None
    derivative: Callable[..., Any] | None = None
    decomposition: Callable[..., Any] | None = None
    monoid: Monoid | None = None


class Reduction(Row):
    """Its node has (operand, axes, keepdim) as arguments, and then any further operands."""


class Movement(Row):
    """Its node has `arity` tensors and then sizes as arguments, and a `Move` as its value.

    It holds for one rank. `movement_shapes`, `movement_typing` and `movement_gradients` have the
    rest of what is known about it.
    """


def _lowest(dtype: DType) -> float:
    return -math.inf if dtypes.is_float(dtype) else dtypes.limits(dtype)[0]


def _highest(dtype: DType) -> float:
    return math.inf if dtypes.is_float(dtype) else dtypes.limits(dtype)[1]


ANY_NUMBER = -1  # as an arity
_ERF_SLOPE = 2 / math.sqrt(math.pi)
_LN2 = math.log(2)


class Op(Enum):
    # Leaves. A node's `value` holds a name, a number, or an `Axes`.
    INPUT = Row(0)
    ATTRIBUTE = Row(0)
    CONSTANT = Row(0)
    AXES = Row(0)

    # Conversions. `value` is the name of the new dtype.
    CAST = Row(1, meaning=meanings.cast)
    REINTERPRET = Row(1, meaning=lambda x, dtype: x.view(dtype))

    # Arithmetic. Integers wrap.
    NEG = Row(1, Rule.NUMERIC, np.negative, lambda g, y, x: -g)
    ABS = Row(1, Rule.NUMERIC, np.abs, lambda g, y, x: g * x.sign())
    ADD = Row(2, Rule.ANY, np.add, lambda g, y, a, b: (g, g))
    SUB = Row(2, Rule.NUMERIC, np.subtract, lambda g, y, a, b: (g, -g))
    MUL = Row(2, Rule.ANY, np.multiply, lambda g, y, a, b: (g * b, g * a))
    # Summing before dividing saves work where the divisor is broadcast.
    DIV = Row(2, Rule.TO_FLOAT, np.divide, lambda g, y, a, b: (g / b, -(g * y).fit(b) / b))
    POW = Row(2, Rule.NUMERIC, meanings.power, composites.power_derivative, composites.power)
    MINIMUM = Row(2, Rule.ANY, np.minimum, composites.minimum_derivative)
    MAXIMUM = Row(2, Rule.ANY, np.maximum, composites.maximum_derivative)
    # Unlike those two, a clamp gives `x` the whole gradient of a tie.
    CLAMP_MIN = Row(
        2,
        Rule.ANY,
        np.maximum,
        lambda g, y, x, low: ((x >= low).where(g, 0.0), (x < low).where(g, 0.0)),
        lambda x, low: x.maximum(low),
    )
    CLAMP_MAX = Row(
        2,
        Rule.ANY,
        np.minimum,
        lambda g, y, x, high: ((x <= high).where(g, 0.0), (x > high).where(g, 0.0)),
        lambda x, high: x.minimum(high),
    )
    SIGN = Row(1, Rule.ANY, meanings.sign, None, lambda x: (x > 0).where(1, (x < 0).where(-1, 0)))
    FLOOR_DIVIDE = Row(2, Rule.NUMERIC, np.floor_divide, None, composites.floor_divide)
    REMAINDER = Row(
        2, Rule.NUMERIC, np.remainder, lambda g, y, a, b: (g, -g * (a // b)), composites.remainder
    )
    FMOD = Row(2, meaning=np.fmod)  # of floats; exact
    QUOTIENT = Row(2, meaning=meanings.quotient)  # of integers, truncated; never by 0 or -1
    GCD = Row(2, Rule.INTEGER, np.gcd)

    # Bits and conditions.
    AND = Row(2, Rule.LOGIC, np.bitwise_and)
    OR = Row(2, Rule.LOGIC, np.bitwise_or)
    NOT = Row(1, Rule.LOGIC, np.invert)
    XOR = Row(2, Rule.BITS, np.bitwise_xor, None, lambda a, b: (a | b) & ~(a & b))
    BITWISE_AND = Row(2, Rule.BITS, np.bitwise_and, None, lambda a, b: a & b)
    BITWISE_OR = Row(2, Rule.BITS, np.bitwise_or, None, lambda a, b: a | b)
    BITWISE_NOT = Row(1, Rule.BITS, np.invert, None, lambda x: ~x)
    LEFT_SHIFT = Row(2, Rule.INTEGER, np.left_shift, None, composites.left_shift)
    RIGHT_SHIFT = Row(2, Rule.INTEGER, np.right_shift, None, composites.right_shift)
    SHL = Row(2, meaning=np.left_shift)  # by less than the word's width
    SHR = Row(2, meaning=np.right_shift)  # likewise; arithmetic for a signed dtype
    LT = Row(2, Rule.COMPARISON, np.less)
    LE = Row(2, Rule.COMPARISON, np.less_equal)
    EQ = Row(2, Rule.COMPARISON, np.equal)
    ISNAN = Row(1, Rule.PREDICATE, np.isnan, None, lambda x: x != x)
    ISFINITE = Row(1, Rule.PREDICATE, np.isfinite, None, lambda x: abs(x) < math.inf)
    WHERE = Row(
        3,
        meaning=np.where,
        derivative=lambda g, y, c, a, b: (None, c.where(g, 0.0), c.where(0.0, g)),
    )
    SWITCH = Row(2)  # (attribute, one arm per case, [default]); `value` is a `Cases`

    # Roundings.
    RINT = Row(1, Rule.ROUNDING, np.rint)
    FLOOR = Row(1, Rule.ROUNDING, np.floor)
    CEIL = Row(1, Rule.ROUNDING, np.ceil)
    TRUNC = Row(1, Rule.ROUNDING, np.trunc)
    ROUND_AWAY = Row(1, Rule.ROUNDING, meanings.round_away)
    ROUND_ODD = Row(
        1,
        Rule.ROUNDING,
        meanings.round_odd,
        lambda g, y, x: (y == x).where(g, 0.0),
        composites.round_odd,
    )

    # Functions.
    SQRT = Row(1, Rule.TO_FLOAT, np.sqrt, lambda g, y, x: g * (0.5 / y))
    EXP = Row(1, Rule.TO_FLOAT, np.exp, lambda g, y, x: g * y)
    LOG = Row(1, Rule.TO_FLOAT, np.log, lambda g, y, x: g / x)
    EXPM1 = Row(1, Rule.TO_FLOAT, np.expm1, lambda g, y, x: g * x.exp(), series.expm1)
    LOG1P = Row(1, Rule.TO_FLOAT, np.log1p, lambda g, y, x: g / (1.0 + x), series.log1p)
    EXP2 = Row(1, Rule.TO_FLOAT, np.exp2, lambda g, y, x: g * y * _LN2, series.exp2)
    LOG2 = Row(1, Rule.TO_FLOAT, np.log2, lambda g, y, x: g / (x * _LN2), series.log2)
    SIGMOID = Row(
        1,
        Rule.TO_FLOAT,
        lambda x: 1 / (1 + np.exp(-x)),
        lambda g, y, x: g * y * (-x).sigmoid(),
        lambda x: 1 / (1 + (-x).exp()),
    )
    SINH = Row(1, Rule.TO_FLOAT, np.sinh, lambda g, y, x: g * x.cosh(), series.sinh)
    COSH = Row(1, Rule.TO_FLOAT, np.cosh, lambda g, y, x: g * x.sinh(), series.cosh)
    TANH = Row(1, Rule.TO_FLOAT, np.tanh, lambda g, y, x: g * (1.0 - y * y), series.tanh)
    ERF = Row(
        1,
        Rule.TO_FLOAT,
        meanings.erf,
        lambda g, y, x: g * (_ERF_SLOPE * (-(x * x)).exp()),
        series.erf,
    )
    ERFC = Row(
        1,
        Rule.TO_FLOAT,
        meanings.erfc,
        lambda g, y, x: g * (-_ERF_SLOPE * (-(x * x)).exp()),
        series.erfc,
    )
    SIN = Row(1, Rule.TO_FLOAT, np.sin, lambda g, y, x: g * x.cos(), series.sin)
    COS = Row(1, Rule.TO_FLOAT, np.cos, lambda g, y, x: -g * x.sin(), series.cos)
    TAN = Row(
        1, Rule.TO_FLOAT, np.tan, lambda g, y, x: g * (1.0 + y * y), lambda x: x.sin() / x.cos()
    )
    ASIN = Row(
        1,
        Rule.TO_FLOAT,
        np.arcsin,
        lambda g, y, x: g / ((1.0 - x) * (1.0 + x)).sqrt(),
        lambda x: (x / ((1 - x) * (1 + x)).sqrt()).atan(),
    )
    ACOS = Row(
        1,
        Rule.TO_FLOAT,
        np.arccos,
        lambda g, y, x: -g / ((1.0 - x) * (1.0 + x)).sqrt(),
        lambda x: 2 * ((1 - x) / (1 + x)).sqrt().atan(),
    )
    ATAN = Row(1, Rule.TO_FLOAT, np.arctan, lambda g, y, x: g / (1.0 + x * x), series.atan)
    ATAN2 = Row(2, Rule.TO_FLOAT, np.arctan2, composites.atan2_derivative, series.atan2)

    # Reductions.
    SUM = Reduction(
        1,
        Rule.WIDENING,
        lambda x, axes: x.sum(axes, x.dtype, keepdims=True),
        lambda group, g, y, x: g,
        monoid=Monoid("add", lambda dtype: 0),
    )
    PROD = Reduction(
        1,
        Rule.WIDENING,
        lambda x, axes: x.prod(axes, x.dtype, keepdims=True),
        composites.product_derivative,
        monoid=Monoid("mul", lambda dtype: 1),
    )
    MAX = Reduction(
        1,
        Rule.ANY,
        lambda x, axes: x.max(axes, keepdims=True, initial=_lowest(x.dtype)),
        composites.extreme_derivative,
        monoid=Monoid("maximum", _lowest),
    )
    MIN = Reduction(
        1,
        Rule.ANY,
        lambda x, axes: x.min(axes, keepdims=True, initial=_highest(x.dtype)),
        composites.extreme_derivative,
        monoid=Monoid("minimum", _highest),
    )
    # How many elements each group has. A target that knows its sizes need not add them up.
    # In the decomposition, the `where` is a 1 in the shape of x.
    COUNT = Reduction(
        1,
        Rule.TO_FLOAT,
        meanings.count,
        None,
        lambda group, x: group.reduce("sum", (x == x).where(1, 1)),
    )
    MEAN = Reduction(
        1,
        Rule.FLOAT,
        meanings.mean,
        lambda group, g, y, x: g / group.reduce("count", x),
        lambda group, x: group.reduce("sum", x) / group.reduce("count", x),
    )
    VAR = Reduction(
        2, Rule.FLOAT, meanings.variance, composites.variance_derivative, composites.variance
    )
    LOGSUMEXP = Reduction(
        1,
        Rule.TO_FLOAT,
        meanings.logsumexp,
        lambda group, g, y, x: g * (x - y).exp(),
        composites.logsumexp,
    )
    ANY = Reduction(
        1,
        Rule.PREDICATE,
        partial(np.any, keepdims=True),
        None,
        lambda group, x: group.tally(x != 0) > 0,
    )
    ALL = Reduction(
        1,
        Rule.PREDICATE,
        partial(np.all, keepdims=True),
        None,
        lambda group, x: group.tally(x == 0) == 0,
    )
    # (x, p, bias). Its decomposition depends on the class of p, and is in `norms`.
    NORM = Reduction(3, Rule.FLOAT, meanings.norm, composites.norm_derivative)

    # A tensor's size along an axis: one number for the whole call. The tensor is not read.
    SIZE = Row(1)
    ARANGE = Movement(0, meaning=lambda move, count: np.arange(count, dtype=np.int64))

    # Views. The schedule folds them into loads and stores.
    RESHAPE = Movement(1, meaning=lambda move, x, *shape: x.reshape(shape))
    EXPAND = Movement(1, meaning=lambda move, x, *shape: np.broadcast_to(x, shape))
    PERMUTE = Movement(1, meaning=lambda move, x: x.transpose(move.option))  # option: the order
    FLIP = Movement(1, meaning=lambda move, x: np.flip(x, move.axis))
    NARROW = Movement(1, meaning=moved.narrow)  # sizes: start, length, step
    UNFOLD = Movement(1, meaning=moved.unfold)  # sizes: the window's, step
    CAT = Movement(ANY_NUMBER, Rule.ANY, lambda move, *parts: np.concatenate(parts, move.axis))

    # Indexing along an axis.
    GATHER = Movement(2, meaning=moved.gather)  # (x, index)
    SCATTER = Movement(3, Rule.ANY, moved.scatter)  # (x, source, index); option: how they combine
    # Only the schedule makes this: (tensor, index) loads at a computed position; see `windows`.
    TAKE = Row(2)

    # Order along an axis. All but the first give indices, and the values are a gather at those.
    CUMSUM = Movement(1, Rule.WIDENING, lambda move, x: np.cumsum(x, move.axis, x.dtype))
    CUMARGMAX = Movement(1, meaning=partial(moved.running_index, np.maximum))
    CUMARGMIN = Movement(1, meaning=partial(moved.running_index, np.minimum))
    ARGMAX = Movement(1, meaning=lambda move, x: np.argmax(x, move.axis, keepdims=True))
    ARGMIN = Movement(1, meaning=lambda move, x: np.argmin(x, move.axis, keepdims=True))
    ARGSORT = Movement(1, meaning=moved.argsort)  # sizes: how many; option: whether descending

    # Only `norm_scales.split_norms` makes these. NORM = NORM_SCALE * NORM_SCALED.
    NORM_SCALE = Reduction(3)
    NORM_SCALED = Reduction(3)
    # A division whose divisor is nearly always 1.
    UNSCALE = Row(2, meaning=np.divide, decomposition=lambda a, b: a / b)

    # Only gradients have these. `fitting` removes FIT once shapes are known.
    FIT = Row(2)  # (value, model): summed and broadcast to the model's shape
    UNSQUEEZE = Row(2)  # (value, model, axes, keepdim): a reduction's axes put back, as length 1
    MARK = Row(3)  # a result with its named gradient; see `marks`

    __hash__ = object.__hash__  # Enum's own is written in Python, and graphs hash a lot

    def __init__(self, row: Row) -> None:
        self.row = row

    def __repr__(self) -> str:
        return f"Op.{self.name}"
