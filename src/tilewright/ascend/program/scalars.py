"""Symbolic integers, floats and conditions: the arithmetic of host tiling and of a kernel.

Integers are 64-bit and divide as in C++; floats are float32.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from tilewright.ascend.program.constants import Constant
from tilewright.ascend.program.source import mistake


class Scope(Enum):
    LOCAL = auto()
    PARAMETER = auto()
    MEMBER = auto()  # of the kernel class
    TILING = auto()  # a field of the tiling data


@dataclass(eq=False)
class Variable:
    """A named place. Names need not be unique: a variable is its identity."""

    name: str
    scope: Scope
    type: Any  # int, float, bool or a `TensorType`
    length: int | None = None  # of an array
    struct: Any = None  # a NamedTuple class, if the array's elements are the fields of one
    note: str = ""  # for those who read the exported C++


class Operation(NamedTuple):
    meaning: Callable[..., Any]
    spelling: str  # in C++
    result: type | None = None  # None: the widest kind among the operands


def _quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _exact(meaning: Callable[..., Any], name: str) -> Operation:
    return Operation(lambda x: np.float32(meaning(np.float32(x))), f"std::{name}({{0}})", float)


def _rounded(meaning: Callable[..., Any], name: str, operands: int = 1) -> Operation:
    """Computed in double and rounded once, so that every maths library gives the same float."""
    wide = ", ".join(f"static_cast<double>({{{number}}})" for number in range(operands))
    return Operation(
        lambda *args: np.float32(meaning(*map(np.float64, args))),
        f"static_cast<float>(std::{name}({wide}))",
        float,
    )


def _to_float(x: Any) -> np.float32:
    """NumPy would round a Python integer twice, by way of a double."""
    return np.float32(np.int64(x) if isinstance(x, int) and abs(x) < 2**63 else x)


def _wrapping(meaning: Callable[[int, int], int], sign: str) -> Operation:
    """Computed as unsigned, since C++ leaves signed overflow undefined."""
    return Operation(
        lambda a, b: (meaning(a, b) + 2**63) % 2**64 - 2**63,
        f"static_cast<int64_t>(static_cast<uint64_t>({{0}}) {sign} static_cast<uint64_t>({{1}}))",
        int,
    )


def _wrap_into(name: str) -> Operation:
    spelling = f"static_cast<int64_t>(static_cast<{name}_t>({{0}}))"
    return Operation(lambda x: int(np.int64(x).astype(name)), spelling, int)


OPERATIONS: dict[str, Operation] = {
    "add": Operation(operator.add, "{0} + {1}"),
    "sub": Operation(operator.sub, "{0} - {1}"),
    "mul": Operation(operator.mul, "{0} * {1}"),
    "div": Operation(operator.truediv, "{0} / {1}", float),
    "quotient": Operation(_quotient, "{0} / {1}", int),
    "remainder": Operation(lambda a, b: a - b * _quotient(a, b), "{0} % {1}", int),
    "neg": Operation(operator.neg, "-{0}"),
    "min": Operation(lambda a, b: a if a < b else b, "Min({0}, {1})"),
    "max": Operation(lambda a, b: a if a > b else b, "Max({0}, {1})"),
    "ceil_div": Operation(lambda a, b: _quotient(a + b - 1, b), "CeilDiv({0}, {1})", int),
    "align_up": Operation(lambda a, b: _quotient(a + b - 1, b) * b, "AlignUp({0}, {1})", int),
    "align_down": Operation(lambda a, b: _quotient(a, b) * b, "AlignDown({0}, {1})", int),
    "lt": Operation(operator.lt, "{0} < {1}", bool),
    "le": Operation(operator.le, "{0} <= {1}", bool),
    "gt": Operation(operator.gt, "{0} > {1}", bool),
    "ge": Operation(operator.ge, "{0} >= {1}", bool),
    "eq": Operation(operator.eq, "{0} == {1}", bool),
    "ne": Operation(operator.ne, "{0} != {1}", bool),
    "not": Operation(operator.not_, "!{0}", bool),
    # These three evaluate only the operands that they need.
    "and": Operation(lambda a, b: bool(a and b), "{0} && {1}", bool),
    "or": Operation(lambda a, b: bool(a or b), "{0} || {1}", bool),
    "choose": Operation(lambda holds, a, b: a if holds else b, "{0} ? {1} : {2}"),
    "to_float": Operation(_to_float, "static_cast<float>({0})", float),
    "to_int": Operation(int, "static_cast<int64_t>({0})", int),
    "float_from_bits": Operation(
        lambda x: np.int32(x).view(np.float32), "FloatOf(static_cast<int32_t>({0}))", float
    ),
    # The integers of formulas.
    "wrapping_add": _wrapping(operator.add, "+"),
    "wrapping_sub": _wrapping(operator.sub, "-"),
    "wrapping_mul": _wrapping(operator.mul, "*"),
    "bit_and": _wrapping(operator.and_, "&"),
    "bit_or": _wrapping(operator.or_, "|"),
    "shift_left": _wrapping(operator.lshift, "<<"),
    "shift_right": Operation(operator.rshift, "(static_cast<int64_t>({0}) >> ({1}))", int),
    **{
        f"wrap_{u}int{bits}": _wrap_into(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32)
    },
}
# What host code has and a kernel has not: the C++ library.
HOST_FUNCTIONS: dict[str, Operation] = {
    **{n: _exact(getattr(np, n), n) for n in ("fabs", "sqrt", "rint", "floor", "ceil", "trunc")},
    **{n: _rounded(getattr(np, n), n) for n in ("exp", "expm1", "log", "log1p", "tanh")},
    "erf": _rounded(math.erf, "erf"),
    "round": _exact(lambda x: np.trunc(float(x) + math.copysign(0.5, x)), "round"),
    "pow": _rounded(np.float_power, "pow", operands=2),
    "fmod": _rounded(np.fmod, "fmod", operands=2),
    "bits_of": Operation(lambda x: int(np.float32(x).view(np.int32)), "BitsOf({0})", int),
}
OPERATIONS |= HOST_FUNCTIONS


def _pair(name: str) -> tuple[Callable[[Scalar, Number], Scalar], ...]:
    """An operator method and its reflection."""
    return lambda self, other: apply(name, self, other), lambda self, x: apply(name, x, self)


class Scalar:
    """A number that is known only when the kernel runs. Arithmetic on it is recorded."""

    # `op` is a key of `OPERATIONS`, or a leaf: "constant" (value), "variable" (Variable),
    # "element" (Variable, index), "array" (Variable, start), which a function takes by reference,
    # or "query" (question, *arguments), which asks the platform.
    __slots__ = ("args", "kind", "op")
    __array_ufunc__ = None  # a NumPy scalar on the left defers to the reflected method

    def __init__(self, op: str, args: tuple[Any, ...], kind: type) -> None:
        self.op, self.args, self.kind = op, args, kind

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(repr(getattr(arg, 'name', arg)) for arg in self.args)})"

    __add__, __radd__ = _pair("add")
    __sub__, __rsub__ = _pair("sub")
    __mul__, __rmul__ = _pair("mul")
    __truediv__, __rtruediv__ = _pair("div")
    __floordiv__, __rfloordiv__ = _pair("quotient")
    __mod__, __rmod__ = _pair("remainder")
    __and__, __rand__ = _pair("and")
    __or__, __ror__ = _pair("or")
    __lt__, __le__, __gt__, __ge__ = _pair("lt")[0], _pair("le")[0], _pair("gt")[0], _pair("ge")[0]

    def __eq__(self, other: Number) -> Scalar:  # type: ignore[override]
        return apply("eq", self, other)

    def __ne__(self, other: Number) -> Scalar:  # type: ignore[override]
        return apply("ne", self, other)

    def __invert__(self) -> Scalar:
        return apply("not", self)

    def __neg__(self) -> Scalar:
        return apply("neg", self)

    def __bool__(self) -> NoReturn:
        raise mistake(
            "Python needs the truth of a value that is known only when the kernel runs",
            "write `with k.when(condition):`, combine conditions with &, | and ~, "
            "and use k.min, k.max or k.choose for values",
        )

    def __index__(self) -> NoReturn:
        raise mistake(
            "Python needs a plain number, but this one is known only when the kernel runs",
            "loop with k.range, and keep tables in k.array",
        )


Number: TypeAlias = Scalar | int | float


def is_number(value: object) -> bool:
    return isinstance(value, Scalar | int | float | np.integer | np.floating | np.bool_)


def as_scalar(value: object) -> Scalar:
    if isinstance(value, Scalar):
        return value
    if isinstance(value, bool | np.bool_):
        return Scalar("constant", (bool(value),), bool)
    if isinstance(value, int | np.integer):
        return Scalar("constant", (value if isinstance(value, Constant) else int(value),), int)
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            return Scalar("constant", (np.float32(value),), float)
    raise mistake(f"{value!r} is used where a number is needed", "pass an integer or a float")


def read(variable: Variable) -> Scalar:
    return Scalar("variable", (variable,), variable.type)


def query(question: str, *args: Any, kind: type = int) -> Scalar:
    return Scalar("query", (question, *args), kind)


def convert(value: Number, kind: type) -> Scalar:
    """`value` widened to `kind`. Narrowing must be asked for."""
    scalar = as_scalar(value)
    if scalar.kind is kind:
        return scalar
    if kind is float:
        return apply("to_float", scalar)
    if kind is int and scalar.kind is bool:
        return apply("to_int", scalar)
    wanted = "an integer" if kind is int else "a condition"
    raise mistake(
        f"a value of type {scalar.kind.__name__} is used where {wanted} is needed",
        "use // or k.to_int" if kind is int else "compare it, and put each comparison in brackets",
    )


def apply(name: str, *operands: Number) -> Scalar:
    args = [as_scalar(operand) for operand in operands]
    operation = OPERATIONS[name]
    if name in ("and", "or", "not"):
        args = [convert(arg, bool) for arg in args]
        kind: type = bool
    elif name in ("to_float", "to_int", "bits_of", "float_from_bits"):
        kind = args[0].kind  # these change the kind, which `operation.result` gives
    elif name == "choose":
        kind = max((arg.kind for arg in args[1:]), key=[bool, int, float].index)
        args = [convert(args[0], bool), *(convert(arg, kind) for arg in args[1:])]
    else:
        kind = float if any(arg.kind is float for arg in args) else int
        kind = operation.result if operation.result in (int, float) else kind
        args = [convert(arg, kind) for arg in args]
    folded = _fold(name, args)
    return Scalar(name, tuple(args), operation.result or kind) if folded is None else folded


def _fold(name: str, args: list[Scalar]) -> Scalar | None:
    known = [arg.args[0] if arg.op == "constant" else None for arg in args]
    if all(value is not None for value in known):
        if name in ("ceil_div", "align_up", "align_down", "remainder"):  # no longer worth a name
            known = [int(arg.args[0]) for arg in args]
        try:
            with np.errstate(all="ignore"):
                return as_scalar(OPERATIONS[name].meaning(*known))
        except (ArithmeticError, ValueError) as error:
            raise mistake(f"constant arithmetic fails: {error}", "check its operands") from None
    if name == "choose" and known[0] is not None:
        return args[1] if known[0] else args[2]
    if name in ("and", "or") and known != [None, None]:
        fixed, other = args if known[0] is not None else args[::-1]
        return other if fixed.args[0] == (name == "and") else fixed
    if args[0].kind is int:
        match name, known:
            case ("add" | "sub", [_, 0]) | ("mul" | "quotient" | "ceil_div", [_, 1]):
                return args[0]
            case ("add", [0, _]) | ("mul", [1, _]):
                return args[1]
    return None


def min_(a: Number, b: Number) -> Scalar:
    """The smaller of two scalars."""
    return apply("min", a, b)


def max_(a: Number, b: Number) -> Scalar:
    """The larger of two scalars."""
    return apply("max", a, b)


def choose(condition: Number, if_true: Number, if_false: Number) -> Scalar:
    """C++'s `condition ? if_true : if_false`."""
    return apply("choose", condition, if_true, if_false)


def ceil_div(value: Number, divisor: Number) -> Scalar:
    """The quotient, rounded up."""
    return apply("ceil_div", value, divisor)


def align_up(value: Number, multiple: Number) -> Scalar:
    """`value`, rounded up to a multiple."""
    return apply("align_up", value, multiple)


def align_down(value: Number, multiple: Number) -> Scalar:
    """`value`, rounded down to a multiple."""
    return apply("align_down", value, multiple)


def to_int(value: Number) -> Scalar:
    """Truncate a float."""
    return apply("to_int", value)
