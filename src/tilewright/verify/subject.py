"""What is being checked, seen alike whether it is a formula, a kernel class or a loaded project."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from tilewright.api.load import LoadedOperator
from tilewright.api.operator import Operator
from tilewright.ascend.load.wire import ONLY_STORED
from tilewright.ascend.program.definition import attributes_of, check_definition
from tilewright.ascend.program.tensors import as_dtype
from tilewright.errors import ArgumentTypeError
from tilewright.files.cases.vendor_names import attribute_key
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Attribute, Kind
from tilewright.ir.dtypes import Array, DType
from tilewright.ir.graph import Graph
from tilewright.kernel import Kernel
from tilewright.verify.columns import Columns

# For each input an array, a list of them, or None if it is left out.
Tensors: TypeAlias = Sequence[Any]
Results: TypeAlias = list[list[Array]]  # by output, then by member; a plain tensor is one member


_KINDS = {"Float": Kind.NUMBER, "Int": Kind.CHOICE, "Bool": Kind.FLAG, "ListInt": Kind.AXES}


@dataclass(frozen=True)
class Subject:
    op: Any
    name: str
    inputs: tuple[str, ...]
    lists: frozenset[str]
    attributes: tuple[Attribute, ...]
    # The dtypes that it takes, each with the inputs that then have another.
    dtypes: Mapping[DType, Mapping[str, DType]]
    graph: Graph | None = None
    modes: tuple[str, ...] = ()  # inputs that stand for an attribute, as a rounding mode may
    optional: frozenset[str] = frozenset()  # the inputs that may be left out
    writes_inputs: bool = False  # whether any result goes into an input

    @staticmethod
    def of(op: Any) -> Subject:
        if isinstance(op, Operator):
            return _formula(op)
        if isinstance(op, type) and issubclass(op, Kernel):
            return _kernel(op)
        if isinstance(op, LoadedOperator):
            return _project(op)
        raise ArgumentTypeError(
            f"op is {op!r}; pass an operator, a Kernel class or a loaded Ascend C folder"
        )

    @property
    def is_project(self) -> bool:
        return isinstance(self.op, LoadedOperator)

    def beside(self, formula: Graph) -> Subject:
        """With the attributes known as `formula` knows them, and its modes taken as attributes."""
        known = {attribute_key(each.name): each for each in formula.attributes}
        modes = tuple(n for n in self.inputs if self.graph is None and attribute_key(n) in known)
        attributes = [
            each if each.names or each.kind is not Kind.CHOICE else _named(each, known)
            for each in self.attributes
        ]
        attributes += [replace(known[attribute_key(name)], name=name) for name in modes]
        inputs = tuple(name for name in self.inputs if name not in modes)
        return replace(self, inputs=inputs, attributes=tuple(attributes), modes=modes)

    def padded(self, inputs: Sequence[Any]) -> list[Any]:
        """With None for the last inputs, if they are missing and optional."""
        missing = self.inputs[len(inputs) :]
        return [*inputs, *[None] * len(missing) * self.optional.issuperset(missing)]

    def spare(self, tensors: Tensors) -> Tensors:
        """Tensors that a call may have, so that the next target and the reference see the same."""
        return for_each(np.array, tensors) if self.writes_inputs else tensors

    def keywords(self, tensors: Sequence[Any], attributes: Mapping[str, Any]) -> dict[str, Any]:
        """A whole call, by name."""
        given = pick(self.attributes, attributes)
        for each in () if self.graph else self.attributes:
            value = given.get(each.name, each.default)
            if each.name in self.modes:
                dtype = next(iter(self.dtypes.values())).get(each.name, dtypes.float32)
                given[each.name] = np.array([each.parse(value)]).astype(dtype)
            elif each.kind is Kind.CHOICE and isinstance(value, str):
                given[each.name] = each.parse(value)
        named = zip(self.inputs, tensors, strict=True)
        return {name: tensor for name, tensor in named if tensor is not None} | given


def _formula(op: Operator) -> Subject:
    graph = op._graph
    lists = frozenset(graph.inputs if op._over_lists else ())
    return Subject(
        op,
        graph.name,
        op._formula.source.tensors,
        lists,
        graph.attributes,
        Columns(op).usual(),
        graph,
        optional=op._formula.source.optional,
        writes_inputs=bool(graph.in_place),
    )


def _kernel(op: type[Kernel]) -> Subject:
    check_definition(op)
    fixed = {name: as_dtype(dtype) for name, dtype in op.fixed_dtypes.items()}
    columns = dict.fromkeys(map(as_dtype, op.dtypes), fixed)
    return Subject(
        op, op.__name__, tuple(op.inputs), frozenset(op.lists), attributes_of(op), columns
    )


def _project(op: LoadedOperator) -> Subject:
    """Optional inputs are left out."""
    needed = [each for each in op.inputs if not each.optional]
    names = tuple(each.name for each in needed)
    columns: dict[DType, Mapping[str, DType]] = {}
    for column in zip(*(each.dtypes for each in needed), strict=True):
        if not any(dtype in ONLY_STORED for dtype in column):
            columns.setdefault(column[0], dict(zip(names, column, strict=True)))
    attributes = tuple(
        Attribute(a.name, _KINDS.get(a.kind, Kind.UNUSED), REQUIRED if a.required else a.default)
        for a in op.attributes
    )
    lists = frozenset(each.name for each in needed if each.is_list)
    return Subject(op, op.__name__, names, lists, attributes, columns)


def _named(attribute: Attribute, known: Mapping[str, Attribute]) -> Attribute:
    other = known.get(attribute_key(attribute.name))
    return replace(attribute, names=other.names) if other else attribute


def pick(wanted: Sequence[Attribute], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `given` attributes that are `wanted`, under the names that are wanted."""
    exact = {each.name for each in wanted}
    names = {attribute_key(each.name): each.name for each in wanted}
    found = {
        name if name in exact else names.get(attribute_key(name)): given[name] for name in given
    }
    return {name: value for name, value in found.items() if name is not None}


def members(tensor: Any) -> list[Any]:
    return tensor if isinstance(tensor, list) else [] if tensor is None else [tensor]


def for_each(convert: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
    """Converts each input, or each member of one that is a list. One that is left out stays so."""

    def converted(each: Any) -> Any:
        if isinstance(each, list):
            return list(map(convert, each))
        return None if each is None else convert(each)

    return list(map(converted, inputs))


def as_results(returned: Any) -> list[list[Any]]:
    return [members(each) for each in (returned if isinstance(returned, tuple) else [returned])]
