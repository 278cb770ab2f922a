"""The versions of an exported operator: a tile program for each dtype column and variant.

CANN compiles a kernel for each dtype column. Within a column, the host picks a variant from the
call's optional tensors and from the attributes that were read when the formula was traced.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tilewright.ascend.program.program import Program
from tilewright.call.signature import Parameter, Signature
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import DType


@dataclass(frozen=True)
class Variant:
    """What a version takes for granted of a call, besides dtypes. Positions are the signature's."""

    left_out: frozenset[int] = frozenset()  # optional inputs; all the others are given
    values: tuple[tuple[int, Value], ...] = ()  # attributes that are compiled in
    whole: frozenset[int] = frozenset()  # Float attributes read as integers


@dataclass(frozen=True, eq=False)
class Version:
    """The program has the signature's tensors and attributes in order, under names of its own."""

    program: Program
    variant: Variant = Variant()

    def names(self) -> list[str | None]:
        """What the program calls each input and output. None for one that is left out."""
        found: list[str | None] = [each.name for each in self.program.inputs + self.program.outputs]
        for position in sorted(self.variant.left_out):
            found.insert(position, None)
        return found

    def dtypes(self) -> list[DType | None]:
        """Likewise, its dtype for each."""
        own = {each.name: each.dtype for each in self.program.inputs + self.program.outputs}
        return [None if name is None else own[name] for name in self.names()]

    def serves(self, column: Sequence[DType]) -> bool:
        pairs = zip(self.dtypes(), column, strict=True)
        return all(own is None or own == declared for own, declared in pairs)


def columns_of(signature: Signature) -> list[tuple[DType, ...]]:
    """Each declared combination: a dtype for every input, and then for every output."""
    parameters = signature.inputs + signature.outputs
    return list(zip(*(parameter.dtypes for parameter in parameters), strict=True))


def with_columns(signature: Signature, columns: Sequence[Sequence[DType]]) -> Signature:
    rows = iter(zip(*columns, strict=True))

    def declare(parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
        return tuple(parameter._replace(dtypes=next(rows)) for parameter in parameters)

    inputs = declare(signature.inputs)
    return Signature(signature.name, inputs, declare(signature.outputs), signature.attributes)
