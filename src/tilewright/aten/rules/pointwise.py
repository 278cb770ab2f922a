"""Elementwise operations. PyTorch's decompositions of these would read the operands' shapes."""

import functools
import math
import operator
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import Operands, rule
from tilewright.aten.stand_ins import held_as
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.lang.expr import Expr, Operand

arithmetic = functools.partial(rule, operands=Operands.CONVERTED, pointwise=True)
as_given = functools.partial(rule, pointwise=True)
mixed = functools.partial(rule, operands=Operands.MIXED, pointwise=True)


def scaled(x: Any, factor: Operand) -> Any:
    """`x * factor`, without the product for the usual factor of 1."""
    return x if not isinstance(factor, Expr) and factor == 1 else x * factor


def truth(x: Operand) -> Expr:
    return lang.cast(x, "bool")


_SAME_NAME = """
    abs exp exp2 expm1 log log2 log1p sqrt rsqrt sin cos tan asin acos atan atan2 sinh cosh tanh erf
    erfc sigmoid sign floor ceil trunc frac maximum minimum gcd bitwise_and bitwise_or bitwise_not
"""
for _name in _SAME_NAME.split():
    arithmetic(_name)(getattr(lang, _name))

for _names, _function in {
    "neg": operator.neg,
    "mul": operator.mul,
    "pow": operator.pow,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "bitwise_xor": operator.xor,
    "bitwise_left_shift __lshift__": operator.lshift,
    "bitwise_right_shift __rshift__": operator.rshift,
    "sgn": lang.sign,
    "round.default": lang.round,
    "lcm": lambda a, b: abs(a // lang.gcd(a, b) * b),
    "clamp": lang.clamp,
    "clamp_min": lambda x, low: lang.clamp(x, low),
    "clamp_max": lambda x, high: lang.clamp(x, None, high),
    "hardtanh": lang.clamp,
    "relu": lambda x: lang.where(x <= 0, 0, x),
    "reciprocal": lambda x: 1.0 / x,
    "log10": lambda x: lang.log(x) / math.log(10),
    "atanh": lambda x: 0.5 * (lang.log1p(x) - lang.log1p(-x)),
    "fmax": lambda a, b: lang.where((a >= b) | (b != b), a, b),
    "fmin": lambda a, b: lang.where((a <= b) | (b != b), a, b),
    "silu": lambda x: x * lang.sigmoid(x),
    "leaky_relu": lambda x, slope: lang.where(x > 0, x, x * slope),
    "threshold": lambda x, limit, value: lang.where(x <= limit, value, x),
    "hardsigmoid": lambda x: lang.clamp(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * lang.clamp(x + 3, 0, 6) / 6,
    "log_sigmoid": lambda x: lang.minimum(x, 0) - lang.log1p(lang.exp(-abs(x))),
}.items():
    arithmetic(_names)(_function)

for _name in "eq", "ne", "lt", "le", "gt", "ge":
    rule(_name, Operands.COMPARED, pointwise=True)(getattr(operator, _name))

for _name, _function in {
    "logical_and": lambda a, b: truth(a) & truth(b),
    "logical_or": lambda a, b: truth(a) | truth(b),
    "logical_xor": lambda a, b: truth(a) != truth(b),
    "logical_not": lambda x: ~truth(x),
    "isnan": lang.isnan,
    "isfinite": lang.isfinite,
    "isinf": lambda x: ~(lang.isfinite(x) | lang.isnan(x)),
}.items():
    as_given(_name)(_function)


def _with_alpha(combine: Any) -> Any:
    """`alpha` is a keyword beside a tensor, and positional beside a number."""

    def function(a: Expr, b: Operand, factor: Operand = 1, *, alpha: Operand = 1) -> Any:
        return combine(a, b, scaled(alpha, factor))

    return function


arithmetic("add")(_with_alpha(lambda a, b, alpha: a + scaled(b, alpha)))
arithmetic("sub")(_with_alpha(lambda a, b, alpha: a - scaled(b, alpha)))
arithmetic("rsub")(_with_alpha(lambda a, b, alpha: b - scaled(a, alpha)))


@arithmetic("addcmul")
def addcmul(x: Expr, a: Expr, b: Expr, *, value: Operand) -> Any:
    return x + scaled(a, value) * b


@arithmetic("addcdiv")
def addcdiv(x: Expr, a: Expr, b: Expr, *, value: Operand) -> Any:
    return x + scaled(a, value) / b


@arithmetic("lerp")
def lerp(start: Expr, end: Expr, weight: Any) -> Expr:
    """From the nearer end, so that both are met exactly."""
    span = end - start
    return lang.where(abs(weight) < 0.5, start + weight * span, end - span * (1 - weight))


@arithmetic("div")
def div(a: Expr, b: Operand, *, rounding_mode: str | None = None, result: DType) -> Expr:
    if rounding_mode is None:
        return a / b
    if rounding_mode == "floor":
        return a // b
    return lang.trunc(a / b) if dtypes.is_float(result) else (a - fmod(a, b, result=result)) // b


@arithmetic("fmod")
def fmod(a: Expr, b: Any, *, result: DType) -> Expr:
    """The remainder with the sign of `a`."""
    if dtypes.is_float(result):
        return lang.where(a < 0, -(-a % abs(b)), a % abs(b))
    return lang.where((a % b != 0) & ((a < 0) != (b < 0)), a % b - b, a % b)


@arithmetic("round.decimals")
def round_to(x: Expr, *, decimals: int) -> Expr:
    unit = 10.0 ** abs(decimals)
    return lang.round(x * unit) / unit if decimals >= 0 else lang.round(x / unit) * unit


@as_given("signbit")
def signbit(x: Operand) -> Any:
    """The reciprocal tells -0 from 0. NaN counts as positive."""
    x = x if isinstance(x, Expr) else lang.cast(x, "float32")
    return (x < 0) | ((x == 0) & (1.0 / x < 0))


@arithmetic("copysign")
def copysign(x: Expr, model: Operand) -> Expr:
    return lang.where(signbit(model), -abs(x), abs(x))


@arithmetic("hypot")
def hypot(a: Expr, b: Expr) -> Expr:
    """Scaled by the larger side, so that no square overflows."""
    large, small = lang.maximum(abs(a), abs(b)), lang.minimum(abs(a), abs(b))
    ratio = small / lang.where(large == 0, 1, large)
    is_infinite = (abs(a) == math.inf) | (abs(b) == math.inf)
    return lang.where(is_infinite, math.inf, large * lang.sqrt(1 + ratio * ratio))


@arithmetic("asinh")
def asinh(x: Expr) -> Expr:
    size = lang.minimum(abs(x), 1e9)  # beyond that, 1 + x * x is x * x
    near = lang.log1p(size + size * size / (1 + lang.sqrt(1 + size * size)))
    y = lang.where(abs(x) > 1e9, lang.log(lang.maximum(abs(x), 1e9)) + math.log(2), near)
    return lang.where(x < 0, -y, y)


@arithmetic("acosh")
def acosh(x: Expr) -> Expr:
    return asinh(lang.sqrt(x - 1) * lang.sqrt(x + 1))


@arithmetic("gelu")
def gelu(x: Expr, *, approximate: str) -> Expr:
    if approximate == "tanh":  # (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not cancel
        return x * lang.sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x))
    return x * (0.5 * lang.erfc(x * -math.sqrt(0.5)))


@arithmetic("softplus")
def softplus(x: Expr, beta: Operand, threshold: Operand) -> Expr:
    curve = lang.log1p(lang.exp(lang.minimum(scaled(x, beta), threshold))) / beta
    return lang.where(scaled(x, beta) > threshold, x, curve)


@arithmetic("mish")
def mish(x: Expr) -> Expr:
    """tanh(log(u)) is (u² - 1) / (u² + 1), so one exponential is enough."""
    e = lang.exp(lang.minimum(x, 20))
    return x * (e * (e + 2) / (e * (e + 2) + 2))


@arithmetic("elu")
def elu(x: Expr, alpha: Operand, scale: Operand, input_scale: Operand) -> Any:
    below = scaled(lang.expm1(scaled(lang.where(x > 0, 0, x), input_scale)), alpha)
    return scaled(lang.where(x > 0, x, below), scale)


@mixed("where.self where.ScalarSelf where.ScalarOther where.Scalar")
def where(condition: Expr, a: Operand, b: Operand, *, result: DType) -> Expr:
    return lang.where(condition, held_as(a, result), held_as(b, result))


@as_given("masked_fill")
def masked_fill(x: Expr, mask: Expr, value: Operand, *, result: DType) -> Expr:
    return lang.where(mask, held_as(value, result), x)
