"""The tensors that a PyTorch function is traced on.

A `StandIn` has no elements. It has a `lang` expression for them, and a tensor on PyTorch's "meta"
device that gives its dtype and its shape in the call at hand. A formula cannot write into a
tensor, so a write gives the stand-in a new expression. If it is a view, its base gets one too.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from tilewright import lang
from tilewright.aten.numbers import Loans, Number
from tilewright.errors import FormulaError
from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Op
from tilewright.lang.expr import Expr, as_number

_VIEWS = frozenset({Op.RESHAPE, Op.PERMUTE, Op.EXPAND, Op.NARROW, Op.GATHER})


def dtype_of(tensor: torch.Tensor | torch.dtype) -> DType:
    return dtypes.as_dtype(getattr(tensor, "dtype", tensor))


def held_as(value: Any, dtype: DType) -> Expr:
    """As in formulas, a 16-bit float is held in float32 until it is stored or converted."""
    held = dtypes.float32 if dtype in dtypes.HALVES else dtype
    source = as_number(value)
    while source.op in _VIEWS:
        source = source.args[0]
    if source.op is Op.CAST and source.value == held.name and isinstance(value, Expr):
        return value  # a second cast would only count towards the formula's limit
    return lang.cast(value, held)


def rounded_to(value: Any, dtype: DType) -> Expr:
    """Converted to `dtype`, with its rounding, and then held as usual."""
    return held_as(lang.cast(value, dtype), dtype)


def as_tensor(value: Expr) -> Expr:
    """A tensor of rank 0 that is made from a number stays a number until a tensor is needed."""
    return lang.full((), value) if value.node.uniform else value


class View(NamedTuple):
    base: StandIn
    read: Callable[[Expr], Expr]  # the view's elements, from the base's
    write: Callable[[Expr, Expr], Expr]  # the base's elements, from its old ones and the view's new


class StandIn(torch.Tensor):
    meta: torch.Tensor
    view_of: View | None
    owner: str  # for one that must not be written: what it is, in messages
    _value: Expr
    _base_value: Expr | None  # what the base was when `_value` was worked out
    _loans: Loans

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def of(meta: torch.Tensor, value: Expr, loans: Loans, view: View | None = None) -> StandIn:
        # With this policy PyTorch asks `describe` for the rank and the sizes, so a function that
        # never looks at them gets a graph for every rank.
        made: StandIn = torch.Tensor._make_wrapper_subclass(
            StandIn, meta.shape, dtype=meta.dtype, dispatch_sizes_strides_policy="sizes"
        )
        made.meta, made.view_of, made.owner, made._value, made._loans = meta, view, "", value, loans
        made._base_value = view.base.value if view else None
        return made

    @property
    def value(self) -> Expr:
        """A view is read again if its base has been written since."""
        if self.view_of and (base := self.view_of.base.value) is not self._base_value:
            self._value = held_as(self.view_of.read(as_tensor(base)), dtype_of(self.meta))
            self._base_value = base
        return self._value

    def write(self, value: Expr) -> None:
        if self.owner:
            raise FormulaError(
                f"the function writes into {self.owner}", "work on a clone(), and return that"
            )
        if self.view_of:
            base = self.view_of.base
            whole = self.view_of.write(as_tensor(base.value), as_tensor(value))
            base.write(held_as(whole, dtype_of(base)))
            self._base_value = base.value
        self._value = value

    def describe(self, question: str) -> Any:
        """The answer to one of `QUESTIONS`."""
        self._loans.settle()
        if "contiguous" in question:
            return False  # then PyTorch asks for a copy, which costs nothing here
        if question == "dim":
            return self.value.ndim
        if "offset" in question:
            return 0
        pairs = zip(self.value.shape, self.meta.shape, strict=True)
        sizes = [Number(size, hint, self._loans).symbolic for size, hint in pairs]
        sizes = sizes if question.startswith("sym_") else list(map(int, sizes))
        if "stride" in question:  # a formula has no memory, so any layout will do
            return [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        return math.prod(sizes) if "numel" in question else sizes

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        if op.overloadpacket.__name__ in QUESTIONS:
            return args[0].describe(op.overloadpacket.__name__)
        raise FormulaError(
            "a tensor from an earlier trace is used", "keep no tensor from one call to the next"
        )

    def __repr__(self) -> str:  # type: ignore[override]
        return f"tensor(..., size={tuple(self.meta.shape)}, dtype={self.dtype})"


QUESTIONS = frozenset(
    prefix + name
    for prefix in ("", "sym_")
    for name in ("dim", "size", "numel", "stride", "storage_offset", "is_contiguous")
)
