"""The notation in which the op table's derivatives and decompositions are written.

A `Term` has Python's operators, and a method for each row of the table: `x.exp()`,
`a.minimum(b)`, `condition.where(a, b)`. Python numbers may stand for any operand but the first.
The classes here are abstract, so that the table need not know about nodes; `symbols` has the
ones that build a graph.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from tilewright.ir.dtypes import DType

Operand: TypeAlias = "Term | float"
_Method: TypeAlias = "Callable[[Term, Operand], Term]"


def _operator(name: str) -> tuple[_Method, _Method]:
    """An operator method and its reflection."""
    return (
        lambda self, other: self.apply(name, self, other),
        lambda self, other: self.apply(name, other, self),
    )


class Term(ABC):
    @abstractmethod
    def apply(self, name: str, *operands: Operand) -> Term:
        """The operation of this name, on operands of which this term is one."""

    @abstractmethod
    def convert(self, name: str, dtype: DType) -> Term:
        """The conversion of this name: "cast" or "reinterpret"."""

    @property
    @abstractmethod
    def dtype(self) -> DType:
        """Known in a decomposition. A derivative is taken before dtypes are."""

    @property
    @abstractmethod
    def known(self) -> float | None:
        """The value, if the term is a constant."""

    @property
    @abstractmethod
    def is_unsigned(self) -> bool:
        """Whether the term is plainly never negative, nor -0."""

    def __getattr__(self, name: str) -> Callable[..., Term]:
        return lambda *others: self.apply(name, self, *others)

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("sub")
    __mul__, __rmul__ = _operator("mul")
    __truediv__, __rtruediv__ = _operator("div")
    __floordiv__, __rfloordiv__ = _operator("floor_divide")
    __pow__, __rpow__ = _operator("pow")
    __lt__, __gt__ = _operator("lt")
    __le__, __ge__ = _operator("le")
    __and__, __rand__ = _operator("and")
    __or__, __ror__ = _operator("or")
    __xor__, __rxor__ = _operator("xor")

    def __eq__(self, other: Operand) -> Term:  # type: ignore[override]
        return self.apply("eq", self, other)

    def __ne__(self, other: Operand) -> Term:  # type: ignore[override]
        return ~(self == other)

    def __invert__(self) -> Term:
        return self.apply("not", self)

    def __neg__(self) -> Term:
        return self.apply("neg", self)

    def __abs__(self) -> Term:
        return self.apply("abs", self)


class Group(ABC):
    """The axes of one reduction, for writing other reductions over them."""

    @abstractmethod
    def reduce(self, name: str, terms: Term, keepdim: bool = False) -> Term:
        """Keeps the axes if `keepdim` is true or the reduction itself keeps them."""

    def tally(self, condition: Term) -> Term:
        """For how many elements of each group `condition` holds, as a float."""
        return self.reduce("sum", condition.where(1.0, 0.0))
