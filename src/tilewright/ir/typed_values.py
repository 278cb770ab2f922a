"""A value as `typing` sees it: its dtype in PyTorch's eyes, and the typed nodes that compute it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tilewright.ir import dtypes
from tilewright.ir.dtypes import NUMBER_RANK, DType, TensorType
from tilewright.ir.nodes import Node, operand_places
from tilewright.ir.simplify import convert, make

Bounds = tuple[int, int]


@dataclass(frozen=True)
class TypedValue:
    """`forms` has the value in each dtype in which it is computed without a conversion.

    A float tensor has one, float32 or float64. A number has several, so that 0.1 keeps its digits
    beside a float64 tensor. So has an integer that must not wrap; see `unbounded`. Each user takes
    the form that it needs, and the others never reach a target.
    """

    type: TensorType
    forms: Mapping[DType, Node]
    bounds: Bounds | None = None  # of an integer or condition that never wraps
    declared: bool = False  # whether it keeps its dtype as a result, as a cast's value does

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def is_number(self) -> bool:
        return self.type.rank == NUMBER_RANK and all(form.uniform for form in self.forms.values())

    @property
    def fits_int64(self) -> bool:
        return self.bounds is None or holds(dtypes.int64, self.bounds)

    def to(self, dtype: DType) -> Node:
        """The form in `dtype`, or else a conversion of the form that loses least."""
        if dtype in self.forms:
            return self.forms[dtype]
        floats = [node for node in self.forms.values() if dtypes.is_float(node.dtype)]
        exact = [node for node in self.forms.values() if not dtypes.is_float(node.dtype)]
        if dtype.kind in "iu" or (dtype == dtypes.float64 and self.fits_int64):
            return convert((exact + floats)[0], dtype)
        return convert((floats + exact)[0], dtype)


def holds(dtype: DType, *bounds: Bounds) -> bool:
    """Whether an integer dtype has room for every value within the bounds."""
    smallest, largest = dtypes.limits(dtype)
    return all(smallest <= low and high <= largest for low, high in bounds)


def rebuild(node: Node, operands: Sequence[Node]) -> Node:
    """The operation of an untyped node, with its settings, on typed operands."""
    args = list(node.args)
    for place, operand in zip(operand_places(node.op, len(args)), operands, strict=True):
        args[place] = operand
    return make(node.op, *args, value=node.value)
