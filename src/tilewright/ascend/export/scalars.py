"""Prints scalar arithmetic, with the brackets that C++ and its readers need."""

from collections.abc import Callable

from tilewright.ascend.export.code import Code, Number, concat, fill
from tilewright.ascend.program.constants import Constant, ElementSize
from tilewright.ascend.program.scalars import OPERATIONS, Scalar, as_scalar

_CHOICE, _OR, _AND, _COMPARISON, _SUM, _PRODUCT, _PREFIX, _ATOM = range(8)
_LEVELS = {
    "choose": _CHOICE,
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(("lt", "le", "gt", "ge", "eq", "ne"), _COMPARISON),
    **dict.fromkeys(("add", "sub"), _SUM),
    **dict.fromkeys(("mul", "div", "quotient", "remainder"), _PRODUCT),
    **dict.fromkeys(("neg", "not"), _PREFIX),
}
_OPPOSITES = {"eq": "ne", "ne": "eq"}  # the others are no opposites for NaN

Leaf = Callable[[Scalar], Code]  # prints a variable, an element or a query


def expression(scalar: Scalar, leaf: Leaf, least: int = _CHOICE) -> Code:
    """In brackets, if it binds less tightly than `least`."""
    scalar = _simplify(scalar)
    if scalar.op == "constant":
        (value,) = scalar.args
        if isinstance(value, Constant) and value.spelling:
            return (value.spelling,)
        return (
            (str(value).lower(),)
            if scalar.kind is bool
            else (Number(scalar.kind(value), isinstance(value, ElementSize)),)
        )
    if scalar.op not in OPERATIONS:
        return leaf(scalar)
    level, spelling = _LEVELS.get(scalar.op, _ATOM), OPERATIONS[scalar.op].spelling
    operands = [
        expression(arg, leaf, _operand_level(level, position, _simplify(arg).op))
        for position, arg in enumerate(scalar.args)
    ]
    if scalar.op in ("add", "sub", "mul") and all(map(_is_32_bits, scalar.args)):
        operands[0] = fill("static_cast<int64_t>({0})", expression(scalar.args[0], leaf))
    if scalar.op in ("min", "max") and scalar.kind is float:
        spelling = f"Float{spelling}"
    code = fill(spelling, *operands)
    return concat("(", code, ")") if level < least else code


def summand(scalar: Scalar, leaf: Leaf) -> Code:
    """For the right side of a plus sign."""
    return expression(scalar, leaf, _PRODUCT)


def is_constant(scalar: Scalar, *values: object) -> bool:
    """Whether it is any constant, or one of `values` if some are given."""
    return scalar.op == "constant" and (not values or scalar.args[0] in values)


def _operand_level(level: int, position: int, operand: str) -> int:
    if level == _ATOM:
        return _CHOICE
    if level == _CHOICE:
        return _CHOICE if position == 2 else _OR
    if level in (_OR, _AND):
        return level if _LEVELS.get(operand) == level else _COMPARISON
    if level == _PREFIX or (level == _COMPARISON and operand == "not"):
        return _ATOM
    return level + (position > 0 or level == _COMPARISON)


def _is_32_bits(scalar: Scalar) -> bool:
    """C++ gives small literals the type int, whose arithmetic overflows early."""
    scalar = _simplify(scalar)
    if scalar.op == "choose":
        return all(map(_is_32_bits, scalar.args[1:]))
    if scalar.op == "constant" and getattr(scalar.args[0], "spelling", None):
        return False
    if scalar.op in ("neg", "quotient", "remainder"):
        return all(map(_is_32_bits, scalar.args))
    return scalar.op == "constant" and scalar.kind is int


def _simplify(scalar: Scalar) -> Scalar:
    """Undo the conversions that tracing puts around conditions, and the folding of constants."""
    if scalar.op == "constant" and (made_by := getattr(scalar.args[0], "made_by", None)):
        op, *operands = made_by
        if (
            op == "mul"
            and (others := [x for x in operands if type(x) is not int or x != 1]) != operands
        ):
            return _simplify(as_scalar(others[0]))
        return Scalar(op, tuple(map(as_scalar, operands)), int)
    if scalar.op == "not":
        inner = _simplify(scalar.args[0])
        if inner.op in _OPPOSITES:
            return Scalar(_OPPOSITES[inner.op], inner.args, bool)
        return _simplify(inner.args[0]) if inner.op == "not" else scalar
    if scalar.op in _OPPOSITES:
        left, right = map(_condition_in, scalar.args)
        if left is not None and right is not None:
            return Scalar(scalar.op, (left, right), bool)
        if left is not None and is_constant(scalar.args[1], 0):
            return _simplify(left if scalar.op == "ne" else Scalar("not", (left,), bool))
    return scalar


def _condition_in(scalar: Scalar) -> Scalar | None:
    converts = scalar.op in ("to_int", "to_float") and scalar.args[0].kind is bool
    return scalar.args[0] if converts else None
