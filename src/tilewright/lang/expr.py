"""The stand-in for a tensor or an attribute while a formula is traced."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tilewright.errors import FormulaError
from tilewright.ir.nodes import Node, Op, constant
from tilewright.ir.simplify import ONE, ZERO, make

_USE_SWITCH = "branch on an attribute with lang.switch(attribute, {value: result, ...})"


def as_number(value: object) -> Node:
    """`value` as a node that holds a number. A condition counts as 1 or 0."""
    if isinstance(value, Expr):
        node = value.node
        if node.op is Op.AXES or (node.op is Op.SWITCH and node.args[1].op is Op.AXES):
            raise FormulaError("axes are used as a number", "pass them as a reduction's dim")
        return make(Op.WHERE, node, ONE, ZERO) if node.is_condition else node
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, numbers.Real):
        return constant(float(value))
    if hasattr(value, "shape"):
        raise FormulaError(
            "the formula uses an array from outside", "make it a positional parameter"
        )
    fix = _USE_SWITCH if isinstance(value, str) else "use parameters, numbers and lang functions"
    raise FormulaError(f"{value!r} is used where a number is needed", fix)


def as_condition(value: object) -> Node:
    """`value` as a node that holds a condition. A number is true unless it is zero."""
    if isinstance(value, Expr) and value.node.is_condition:
        return value.node
    return make(Op.NOT, make(Op.EQ, as_number(value), ZERO))


def apply(op: Op, *operands: object) -> Expr:
    return Expr(make(op, *map(as_number, operands)))


def _logic(op: Op, *operands: object) -> Expr:
    return Expr(make(op, *map(as_condition, operands)))


def _pair(
    op: Op, build: Callable[..., Expr] = apply
) -> tuple[Callable[[Expr, Operand], Expr], Callable[[Expr, Operand], Expr]]:
    """An operator method and its reflection."""
    return lambda self, other: build(op, self, other), lambda self, other: build(op, other, self)


def _refuse(problem: str, fix: str) -> Callable[..., NoReturn]:
    def method(*args: object, **kwargs: object) -> NoReturn:
        raise FormulaError(problem, fix)

    return method


class Expr:
    """A value inside a formula. Arithmetic on it is recorded, not computed."""

    __slots__ = ("node",)

    def __init__(self, node: Node) -> None:
        self.node = node

    def __repr__(self) -> str:
        return f"Expr({self.node!r})"

    __add__, __radd__ = _pair(Op.ADD)
    __sub__, __rsub__ = _pair(Op.SUB)
    __mul__, __rmul__ = _pair(Op.MUL)
    __truediv__, __rtruediv__ = _pair(Op.DIV)
    __pow__, __rpow__ = _pair(Op.POW)
    __lt__, __gt__ = _pair(Op.LT)
    __le__, __ge__ = _pair(Op.LE)
    __and__, __rand__ = _pair(Op.AND, _logic)
    __or__, __ror__ = _pair(Op.OR, _logic)

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return apply(Op.EQ, self, other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return ~(self == other)

    def __invert__(self) -> Expr:
        return _logic(Op.NOT, self)

    def __neg__(self) -> Expr:
        return apply(Op.NEG, self)

    def __pos__(self) -> Expr:
        return self

    def __abs__(self) -> Expr:
        return apply(Op.ABS, self)

    def __bool__(self) -> bool:
        if self.node.op is Op.CONSTANT:
            return bool(self.node.value)
        if self.node.uniform:
            raise FormulaError(
                "Python needs the truth of an attribute here, but one trace serves all its values",
                f"{_USE_SWITCH}, or use lang.where(condition, a, b)",
            )
        raise FormulaError(
            "Python needs the truth of a tensor here (if, while, and, or, not, min or max)",
            "use lang.where(condition, a, b); combine conditions with &, | and ~; "
            "use lang.minimum and lang.maximum",
        )

    __float__ = __int__ = __index__ = __round__ = __floor__ = __ceil__ = __trunc__ = _refuse(
        "Python needs a plain number here, but this value is known only when the operator runs",
        "use the lang function, such as lang.exp for math.exp and lang.floor for int",
    )
    __hash__ = _refuse("a traced value is used as a key", _USE_SWITCH)
    __getitem__ = __setitem__ = __iter__ = __len__ = _refuse(
        "a formula cannot index, loop over or count elements",
        "use lang.sum, mean, max or min; slice before the call; use tw.foreach for lists",
    )
    __matmul__ = __rmatmul__ = _refuse(
        "a formula cannot multiply matrices", "for a dot product use lang.sum(a * b, dim)"
    )
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refuse(
        "// and % are not part of the language",
        "use lang.floor(a / b) or a - b * lang.floor(a / b)",
    )
    __array__ = __array_function__ = _refuse(
        "a NumPy function is called on a traced value", "use the lang function instead"
    )
    __torch_function__ = classmethod(
        _refuse("a PyTorch function is called on a traced value", "use the lang function instead")
    )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        # A NumPy scalar on the left of an operator arrives here.
        reflected = _REFLECTED.get(ufunc)
        if reflected and method == "__call__" and not options and operands[1] is self:
            return getattr(self, reflected)(operands[0])
        raise FormulaError(
            f"numpy.{ufunc.__name__} is called on a traced value",
            "use Python's operators and the lang functions, such as lang.exp for numpy.exp",
        )


Operand: TypeAlias = Expr | float

_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
}
