"""New tensors, copies and conversions."""

from collections.abc import Sequence
from typing import Any

from tilewright import lang
from tilewright.aten.rules.table import Operands, rule
from tilewright.aten.stand_ins import as_tensor, held_as, rounded_to
from tilewright.ir import marks
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op
from tilewright.ir.simplify import ZERO, make
from tilewright.lang.expr import Expr, Operand


def filled(shape: Sequence[Any], value: Operand, dtype: DType) -> Expr:
    number = rounded_to(value, dtype)
    return lang.full(shape, number) if len(shape) else number


def constant(values: Sequence[float], shape: Sequence[int], dtype: DType) -> Expr:
    """A small tensor, as a choice between its elements."""
    if len(set(map(repr, values))) < 2:
        return filled(shape, [*values, 0][0], dtype)
    positions, chosen = lang.arange(len(values)), held_as(values[0], dtype)
    for at, value in enumerate(values[1:], 1):
        chosen = lang.where(positions == at, held_as(value, dtype), chosen)
    return lang.reshape(chosen, tuple(shape))


def _overwritten(old: Expr, new: Expr, *settings: Any) -> Expr:
    return new


@rule("detach", pointwise=True, inverse=_overwritten)
def detach(x: Expr) -> Expr:
    """The same values, with a gradient of zero."""
    if x.node.uniform:
        return x
    return Expr(marks.mark(x.node, [x.node], [make(Op.FIT, ZERO, x.node)]))


@rule("clone contiguous alias lift_fresh_copy", Operands.SAME, pointwise=True, inverse=_overwritten)
def unchanged(x: Expr) -> Expr:
    return x


@rule("to _to_copy type_as prims.convert_element_type", Operands.SAME, pointwise=True)
def to(x: Expr, *settings: Any, copy: bool = False, result: DType) -> Expr:
    return rounded_to(x, result)


@rule("copy fill")
def copy(x: Expr, source: Operand, non_blocking: bool = False, *, result: DType) -> Expr:
    value = as_tensor(rounded_to(source, result))
    return lang.expand(value, x.shape)


def _factories(name: str, value: float) -> None:
    """Enter the rules for `name`, `new_name` and `name_like`."""
    rule(name)(lambda shape, *, result: filled(shape, value, result))
    rule(f"new_{name}")(lambda x, shape, *, result: filled(shape, value, result))
    rule(f"{name}_like")(lambda x, *, result: filled(x.shape, value, result))


_factories("zeros", 0)
_factories("ones", 1)
_factories("empty", 0)
rule("zero")(lambda x, *, result: filled(x.shape, 0, result))
rule("full")(lambda shape, value, *, result: filled(shape, value, result))
rule("new_full")(lambda x, shape, value, *, result: filled(shape, value, result))
rule("full_like")(lambda x, value, *, result: filled(x.shape, value, result))
rule("scalar_tensor")(lambda value, *, result: filled((), value, result))


@rule("arange")
def arange(*bounds: Operand, result: DType) -> Expr:
    if any(isinstance(each, Expr) and each.dtype.kind == "f" for each in bounds):
        start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        count = lang.cast(lang.ceil((end - start) / step), "int64")
        return rounded_to(start + lang.arange(count) * step, result)
    return rounded_to(lang.arange(*bounds), result)


@rule("linspace.default")
def linspace(start: Operand, end: Operand, steps: Any, *, result: DType) -> Expr:
    """Each half counts from its own end, as in PyTorch."""
    i, step = lang.arange(steps), (end - start) / lang.maximum(steps - 1, 1)
    return rounded_to(
        lang.where(2 * i < steps, start + i * step, end - (steps - 1 - i) * step), result
    )


@rule("eye")
def eye(rows: Any, columns: Any = None) -> Any:
    return lang.arange(rows)[:, None] == lang.arange(rows if columns is None else columns)
