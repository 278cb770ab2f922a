"""Reductions. `dim` is an axis, a list of axes, None or [] for all, or an attribute."""

from collections.abc import Sequence
from typing import TypeAlias

from tilewright.errors import FormulaError
from tilewright.ir.attributes import parse_axes
from tilewright.ir.nodes import Axes, Node, Op, intern
from tilewright.ir.simplify import make
from tilewright.lang.expr import Expr, Operand, as_number

Dim: TypeAlias = Expr | int | Sequence[int] | None
Flag: TypeAlias = Expr | bool


def sum(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.SUM, x, dim, keepdim)


def mean(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.MEAN, x, dim, keepdim)


def max(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.MAX, x, dim, keepdim)


def min(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.MIN, x, dim, keepdim)


def norm(
    x: Operand, p: Operand = 2.0, dim: Dim = None, keepdim: Flag = False, *, bias: Operand = 0.0
) -> Expr:
    """(sum |x|^p + bias)^(1/p), right wherever the result fits, even if the sum does not.

    p = 0 counts the elements that are not zero, and p = ±inf is the largest or smallest
    magnitude; these ignore `bias`. The norm of no elements is 0.
    """
    parameters = {"p": as_number(p), "bias": as_number(bias)}
    for name, node in parameters.items():
        if not node.uniform:
            raise FormulaError(f"the norm's {name} is a tensor", "use a number or an attribute")
    return _reduce(Op.NORM, x, dim, keepdim, *parameters.values())


def all_but(*dims: int) -> Expr:
    """Every axis except these, whatever the rank, for use as `dim`."""
    kept = as_axes(list(dims)).value.dims
    return Expr(intern(Op.AXES, value=Axes(kept, complement=True)))


def as_axes(dim: object) -> Node:
    if not isinstance(dim, Expr):
        if (axes := parse_axes(dim)) is not None:
            return intern(Op.AXES, value=axes)
    elif dim.node.op in (Op.AXES, Op.ATTRIBUTE):
        return dim.node
    elif dim.node.op is Op.CONSTANT and float(dim.node.value).is_integer():
        return as_axes(int(dim.node.value))
    elif dim.node.op is Op.SWITCH:
        selector, *arms = dim.node.args
        return make(Op.SWITCH, selector, *(as_axes(Expr(a)) for a in arms), value=dim.node.value)
    culprit = "a computed value" if isinstance(dim, Expr) else repr(dim)
    raise FormulaError(
        f"{culprit} is used as a reduction's dim",
        "pass an integer, a list of integers, None or an attribute as it is; "
        "to compare two tensors use lang.maximum or lang.minimum",
    )


def _reduce(op: Op, x: Operand, dim: Dim, keepdim: Flag, *parameters: Node) -> Expr:
    operand, keep = as_number(x), as_number(keepdim)
    if operand.uniform:
        raise FormulaError(f"lang.{op.name.lower()} is given no tensor", "pass a tensor to reduce")
    if keep.op not in (Op.CONSTANT, Op.ATTRIBUTE):
        raise FormulaError("keepdim is computed", "pass True, False or an attribute as it is")
    return Expr(make(op, operand, as_axes(dim), keep, *parameters))
