"""A prototype: the interface that a contest, a benchmark or a repository prescribes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tilewright.ascend.export.options import Prescribed
from tilewright.call.signature import Parameter, Signature
from tilewright.errors import ExportError
from tilewright.ir.attributes import REQUIRED, Attribute
from tilewright.ir.dtypes import DType

_GAP = 4  # spaces between the two signatures


@dataclass(frozen=True)
class Prototype:
    source: str  # its file, for messages
    type: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: tuple[Prescribed, ...]
    # Whether entry i of every tensor's dtypes is one column. cann-bench only lists each tensor's.
    has_columns: bool = True
    function: str = ""  # its name in PyTorch, if it prescribes one
    # What its `description` fields say of the operator, and of each parameter by name.
    summary: str = ""
    descriptions: Mapping[str, str] = field(default_factory=dict, compare=False)

    def input_columns(self) -> Iterator[tuple[DType, ...]]:
        """Without columns, inputs that list the same dtypes share one, and the others combine."""
        if self.has_columns:
            yield from zip(*(each.dtypes for each in self.inputs), strict=True)
            return
        groups: dict[frozenset[DType], tuple[DType, ...]] = {}
        for each in self.inputs:
            groups.setdefault(frozenset(each.dtypes), each.dtypes)
        for chosen in itertools.product(*groups.values()):
            of_group = dict(zip(groups, chosen, strict=True))
            yield tuple(of_group[frozenset(each.dtypes)] for each in self.inputs)

    def takes(self, column: tuple[DType, ...]) -> bool:
        """Whether it allows these dtypes of the inputs and then the outputs."""
        tensors = self.inputs + self.outputs
        if self.has_columns:
            return column in zip(*(each.dtypes for each in tensors), strict=True)
        return all(dtype in each.dtypes for dtype, each in zip(column, tensors, strict=True))

    def mismatch(self, own: Signature, problem: str) -> ExportError:
        """The refusal of an operator that does not fit, with both signatures side by side."""
        theirs = [f"{each.type.method} {_with_default(each)}" for each in self.attributes]
        ours = list(map(_with_default, own.attributes))
        rows = [("", f"prototype {self.type}", f"operator {own.name}")]
        for role, left, right in (
            ("input", map(_tensor, self.inputs), map(_tensor, own.inputs)),
            ("output", map(_tensor, self.outputs), map(_tensor, own.outputs)),
            ("attribute", theirs, ours),
        ):
            rows += [(role, *pair) for pair in itertools.zip_longest(left, right, fillvalue="-")]
        width = max(len(row[1]) for row in rows) + _GAP
        table = (f"  {role:<11}{left:<{width}}{right}" for role, left, right in rows)
        return ExportError("\n".join([f"{own.name} does not fit {self.source}: {problem}", *table]))


def _tensor(each: Parameter) -> str:
    notes = ["list"] * each.is_list + ["optional"] * each.optional
    notes += ["/".join(map(str, dict.fromkeys(each.dtypes)))] * bool(each.dtypes)
    return each.name + f" ({', '.join(notes)})" * bool(notes)


def _with_default(attribute: Prescribed | Attribute) -> str:
    return attribute.name + f"={attribute.default!r}" * (attribute.default is not REQUIRED)
