"""Reductions over `dim`: an axis, a list of axes, None or [] for all, or an attribute."""

from collections.abc import Sequence
from typing import TypeAlias

from tilewright.errors import FormulaError
from tilewright.ir.attributes import parse_axes
from tilewright.ir.nodes import Axes, Node, Op, intern
from tilewright.ir.simplify import ONE, ZERO, make
from tilewright.lang.expr import Expr, Operand, as_number, python_value, record

Dim: TypeAlias = Expr | int | Sequence[int] | None
Flag: TypeAlias = Expr | bool


def sum(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.SUM, x, dim, keepdim)


def mean(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.MEAN, x, dim, keepdim)


def max(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    """The largest value, as `torch.amax`: it gives no index. NaN wins."""
    return _reduce(Op.MAX, x, dim, keepdim)


def min(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    """The smallest value, as `torch.amin`: it gives no index. NaN wins."""
    return _reduce(Op.MIN, x, dim, keepdim)


def prod(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.PROD, x, dim, keepdim)


def any(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.ANY, x, dim, keepdim)


def all(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    return _reduce(Op.ALL, x, dim, keepdim)


def logsumexp(x: Operand, dim: Dim = None, keepdim: Flag = False) -> Expr:
    """log(sum(exp(x))), right even where exp(x) overflows."""
    return _reduce(Op.LOGSUMEXP, x, dim, keepdim)


def var(
    x: Operand,
    dim: Dim = None,
    unbiased: Flag = True,
    keepdim: Flag = False,
    *,
    correction: Operand | None = None,
) -> Expr:
    """The sum of squared deviations over (count - correction), as in `torch.var`.

    The correction is by default 1, or 0 if not `unbiased`. Note that keepdim comes fourth.
    """
    subtracted = _parameter("correction", unbiased if correction is None else correction)
    return _reduce(Op.VAR, x, dim, keepdim, subtracted)


def norm(
    x: Operand, p: Operand = 2.0, dim: Dim = None, keepdim: Flag = False, *, bias: Operand = 0.0
) -> Expr:
    """(sum |x|^p + bias)^(1/p), right wherever the result fits, even if the sum does not.

    p = 0 counts the elements that are not zero, and p = ±inf is the largest or smallest
    magnitude; these ignore `bias`. The norm of no elements is 0.
    """
    return _reduce(Op.NORM, x, dim, keepdim, _parameter("p", p), _parameter("bias", bias))


def _parameter(name: str, value: Operand) -> Node:
    node = as_number(value)
    if not node.uniform:
        raise FormulaError(f"the reduction's {name} is a tensor", "use a number or an attribute")
    return node


def all_but(*dims: int) -> Expr:
    """Every axis except these, whatever the rank, for use as `dim`."""
    kept = as_axes(list(dims)).value.dims
    return Expr(intern(Op.AXES, value=Axes(kept, complement=True)))


def as_axes(dim: object) -> Node:
    fix = (
        "pass an integer, a list of integers, None or an attribute; "
        "to compare two tensors use lang.maximum or lang.minimum"
    )

    def plain(value: object) -> object:
        """An axis that is computed from attributes, such as `dim + 1`, is fixed in the trace."""
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if not isinstance(value, Expr):
            return value
        found = python_value(value, "a computed value is used as a reduction's dim", fix)
        return int(found) if isinstance(found, float) and found.is_integer() else found

    if isinstance(dim, Expr) and dim.node.op in (Op.AXES, Op.ATTRIBUTE):
        return dim.node
    if isinstance(dim, Expr) and dim.node.op is Op.SWITCH:
        selector, *arms = dim.node.args
        return make(Op.SWITCH, selector, *(as_axes(Expr(a)) for a in arms), value=dim.node.value)
    if (axes := parse_axes(plain(dim))) is None:
        raise FormulaError(f"{dim!r} is used as a reduction's dim", fix)
    return intern(Op.AXES, value=axes)


def _reduce(op: Op, x: Operand, dim: Dim, keepdim: Flag, *parameters: Node) -> Expr:
    operand, keep = as_number(x), as_number(keepdim)
    if operand.uniform:
        raise FormulaError(f"lang.{op.name.lower()} is given no tensor", "pass a tensor to reduce")
    if keep.op is not Op.ATTRIBUTE:
        fix = "pass True, False or an attribute"
        keep = ONE if python_value(Expr(keep), "keepdim is computed", fix) else ZERO
    return record(op, operand, as_axes(dim), keep, *parameters)
