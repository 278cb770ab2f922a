"""A traced formula, and binding a call's attributes to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tilewright.errors import ArgumentTypeError, ArgumentValueError, DTypeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Attribute, Kind, Value, value_node
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, Op, intern, listing, walk
from tilewright.ir.simplify import assume_whole, is_zero, substitute


class Requirement(NamedTuple):
    """A condition on attributes that every call must meet."""

    condition: Node
    message: str


class RankRequirement(NamedTuple):
    tensor: Node
    ranks: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    """A formula for every value of its attributes, and every shape and dtype."""

    name: str
    inputs: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    outputs: tuple[Node, ...]
    returns_tuple: bool = False
    requirements: tuple[Requirement, ...] = ()
    rank_requirements: tuple[RankRequirement, ...] = ()
    marked: tuple[Node, ...] = ()  # the outputs with their named gradients; see `marks`
    dtype: DType | None = None  # of the results, where promotion must not decide it

    @cached_property
    def input_nodes(self) -> tuple[Node, ...]:
        return tuple(intern(Op.INPUT, value=name) for name in self.inputs)

    def __str__(self) -> str:
        return listing(self.outputs)

    def check_names(self, given: Mapping[str, Any]) -> None:
        """Refuse attributes that are unknown, or missing and without a default."""
        known = [attribute.name for attribute in self.attributes]
        for name in given:
            if name not in known:
                fix = f"its attributes are {', '.join(known)}" if known else "it takes none"
                raise ArgumentTypeError(f"{self.name} has no attribute {name!r}; {fix}")
        for attribute in self.attributes:
            if attribute.default is REQUIRED and attribute.name not in given:
                raise ArgumentTypeError(
                    f"{self.name} needs the attribute {attribute.name}; pass {attribute.expects}"
                )

    def bind(self, given: Mapping[str, Any]) -> dict[str, Value]:
        """Check a call's attributes, and fill in the defaults."""
        self.check_names(given)
        values = {a.name: a.parse(given.get(a.name, a.default)) for a in self.attributes}
        for condition, message in self.requirements:
            if not substitute([condition], self._leaves(values))[0].value:
                names = [node.value for node in walk([condition]) if node.op is Op.ATTRIBUTE]
                culprits = ", ".join(f"{name}={values[name]!r}" for name in names)
                raise ArgumentValueError(f"{culprits} is not valid for {self.name}; {message}")
        return values

    def specialise(
        self, values: Mapping[str, Value], numbers: bool = False, roots: Sequence[Node] = ()
    ) -> tuple[Node, ...]:
        """The outputs (or `roots`) with choices, flags and axes filled in, and maybe `numbers`."""
        fixed = {
            attribute.name: values[attribute.name]
            for attribute in self.attributes
            if numbers or attribute.kind is not Kind.NUMBER
        }
        return substitute(roots or self.outputs, self._leaves(fixed))

    def _leaves(self, values: Mapping[str, Value]) -> dict[Node, Node]:
        return {a.node: value_node(values[a.name]) for a in self.attributes if a.name in values}

    def result_dtype(self, given: Sequence[DType], ranks: Sequence[int]) -> DType:
        """The dtype of every output. See `dtypes.promote` for `ranks`."""
        for name, dtype in zip(self.inputs, given, strict=True):
            dtypes.check_supported(name, dtype)
        result = dtypes.promote(given, ranks) if self.dtype is None else self.dtype
        if result is not None:
            return result
        if self.keeps_integers and all(dtypes.native(dtype) == dtypes.int16 for dtype in given):
            return dtypes.int16
        found = ", ".join(
            f"{name} has dtype {d}" for name, d in zip(self.inputs, given, strict=True)
        )
        also = ", or int16" if self.keeps_integers else ""
        raise DTypeError(
            f"{found}, but {self.name} needs a float input; "
            f"convert to float16, bfloat16, float32 or float64{also}"
        )

    @cached_property
    def keeps_integers(self) -> bool:
        """Whether integer inputs are only ever copied or zeroed, so that int16 can pass."""
        pending = list(assume_whole(self.outputs))
        while pending:
            node = pending.pop()
            if node.op is Op.SWITCH:
                pending.extend(node.args[1:])
            elif node.op is not Op.INPUT and not is_zero(node):
                return False
        return True
