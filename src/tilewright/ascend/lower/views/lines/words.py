"""Elements of any dtype as one or two tiles of 32-bit words, which Gather and Sort32 can move."""

from __future__ import annotations

from typing import NamedTuple

from tilewright.ir import dtypes
from tilewright.ir.dtypes import DType, float32, int32, int64
from tilewright.ir.nodes import Op, intern
from tilewright.ir.simplify import convert
from tilewright.ir.symbols import Symbol, node_of
from tilewright.ir.term import Term

_WORD_BITS = 32


def tile(name: str, dtype: DType) -> Term:
    """A leaf of a routine."""
    return Symbol(intern(Op.INPUT, value=name, dtype=dtype))


def converted(value: Term, dtype: DType) -> Term:
    return Symbol(convert(node_of(value), dtype))


def combined(how: str | None, earlier: Term, later: Term) -> Term:
    """As a scatter's `combine` says."""
    names = {"sum": "add", "prod": "mul", "amax": "maximum", "amin": "minimum"}
    return later if how is None else earlier.apply(names[how], earlier, later)


class Words(NamedTuple):
    dtype: DType  # in which the elements are computed

    @staticmethod
    def holding(stored: DType) -> Words:
        if dtypes.is_float(stored):
            return Words(float32)
        return Words(int64 if stored == int64 else int32)

    def names(self, stem: str) -> list[str]:
        return [f"{stem}Low", f"{stem}High"] if self.dtype == int64 else [stem]

    def read(self, stem: str) -> Term:
        if len(names := self.names(stem)) == 1:
            return tile(stem, self.dtype)
        low, high = (converted(tile(name, int32), int64) for name in names)
        whole: Term = high.shl(_WORD_BITS) | (low & (2**_WORD_BITS - 1))
        return whole

    def written(self, stem: str, value: Term) -> dict[str, Term]:
        """As results of a routine."""
        if len(names := self.names(stem)) == 1:
            return {stem: converted(value, self.dtype)}
        whole = converted(value, int64)
        halves = converted(whole, int32), converted(whole.shr(_WORD_BITS), int32)
        return dict(zip(names, halves, strict=True))
