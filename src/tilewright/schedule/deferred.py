"""Values whose computation is put off, so that views and their users fuse into one pass.

A `Plain` value is an expression over windows. A view of it moves the windows, and leaves the
arithmetic as it is. Two views cannot always do that, and wait instead: a reshape (`Reshaped`) and
a concatenation (`Joined`). If they reach a result, they become windows of that result, so a group
norm reduces in its own shape, and a rotary embedding is computed half by half. Where nothing else
works, a value is stored in a temporary, whose window takes any view.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import Node, Op
from tilewright.ir.simplify import make
from tilewright.ir.sizes import Size


class Plain(NamedTuple):
    expression: Node  # its own shape broadcasts to `shape`
    shape: Shape


class Reshaped(NamedTuple):
    inner: Plain | Joined
    shape: Shape


class Joined(NamedTuple):
    parts: tuple[Deferred, ...]
    axis: int
    shape: Shape

    @property
    def spans(self) -> list[tuple[Size, Size]]:
        """Each part's start and length."""
        lengths = [part.shape[self.axis] for part in self.parts]
        return list(zip(accumulate(lengths, initial=0), lengths, strict=False))


Deferred: TypeAlias = Plain | Reshaped | Joined


def plain_pieces(value: Deferred) -> Iterator[Plain]:
    if isinstance(value, Plain):
        yield value
        return
    for part in value.parts if isinstance(value, Joined) else [value.inner]:
        yield from plain_pieces(part)


def mapped(value: Deferred, change: Callable[[Node], Node]) -> Deferred:
    """An elementwise function of this one value, which every view lets through."""
    if isinstance(value, Plain):
        return value._replace(expression=change(value.expression))
    if isinstance(value, Joined):
        return value._replace(parts=tuple(mapped(part, change) for part in value.parts))
    inner = mapped(value.inner, change)
    assert not isinstance(inner, Reshaped)
    return value._replace(inner=inner)


def dtype_of(value: Deferred) -> DType:
    dtype = next(plain_pieces(value)).expression.dtype
    assert dtype is not None
    return dtype


def cast(expression: Node, dtype: DType) -> Node:
    """Narrowing what was only widened gives it back."""
    if _half_under(expression) == dtype and dtype in dtypes.HALVES:
        return expression.args[0]
    return make(Op.CAST, expression, value=dtype.name)


def unwidened(value: Deferred) -> Deferred:
    """The 16-bit floats that `value` is cast from, or else `value` itself."""
    expressions = [piece.expression for piece in plain_pieces(value)]
    halves = {_half_under(each) for each in expressions if not each.uniform}
    if len(halves) != 1 or (half := halves.pop()) is None:
        return value
    if not all(_holds(half, each) for each in expressions if each.uniform):
        return value
    return mapped(value, lambda expression: cast(expression, half))


def _half_under(expression: Node) -> DType | None:
    """The 16-bit dtype that `expression` is a cast from, if it is one."""
    source = expression.args[0].dtype if expression.op is Op.CAST else None
    return source if source is not None and source in dtypes.HALVES else None


def _holds(half: DType, number: Node) -> bool:
    """Whether it is a constant, such as that of a pad, which `half` holds exactly."""
    return number.op is Op.CONSTANT and cast(number, half).value == number.value
