"""Where an operator's graphs come from, and using one inside another formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from tilewright.errors import ArgumentTypeError, FormulaError
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Kind, Value, check_names, frozen, value_node
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Node, Op
from tilewright.ir.simplify import substitute
from tilewright.lang import branching, recorder
from tilewright.lang.expr import Expr, as_number, python_value
from tilewright.lang.recorder import ArgumentTypes, Facts
from tilewright.lang.reductions import as_axes

MAX_TRACES = 256  # kept for one formula
_SAMPLE_TENSOR = TensorType(dtypes.float32, 2)


@dataclass(frozen=True, eq=False)
class Source:
    """An operator's parameters, and its graph for any call."""

    name: str
    tensors: tuple[str, ...]
    optional: frozenset[str]
    defaults: Mapping[str, Any]  # of the attributes
    graph_for: Callable[[Facts], Graph]

    def facts(
        self,
        tensors: Sequence[Any],
        attributes: Mapping[str, Any],
        type_of: Callable[[str, Any], TensorType],
        value_of: Callable[[str, Any], Value] = frozen,
    ) -> Facts:
        """Of a call with these arguments. A tensor that is left out is None."""
        named = dict(zip(self.tensors, tensors, strict=True))
        values = {name: attributes.get(name, default) for name, default in self.defaults.items()}
        absent = [name for name in self.optional if named[name] is None]
        absent += [name for name, value in values.items() if value is None]

        def is_float(name: str) -> bool:
            value = values[name]
            if isinstance(value, Expr):
                return value.node.op is not Op.AXES and dtypes.is_float(value.dtype)
            return isinstance(value, float | np.floating)

        def types() -> ArgumentTypes:
            given = {name: type_of(name, t) for name, t in named.items() if name not in absent}
            return ArgumentTypes(given, frozenset(filter(is_float, values)))

        def value(name: str) -> Value:
            if values[name] is REQUIRED:
                raise ArgumentTypeError(f"{self.name} needs the attribute {name}; pass it by name")
            return value_of(name, values[name])

        return Facts(frozenset(absent), types, value)

    def derive(self, name: str, leading: Sequence[str], change: Callable[[Graph], Graph]) -> Source:
        """An operator whose graphs are these, changed. It takes the `leading` tensors first."""
        changed = lru_cache(maxsize=MAX_TRACES)(change)
        return replace(
            self,
            name=name,
            tensors=(*leading, *self.tensors),
            graph_for=lambda facts: changed(self.graph_for(facts)),
        )

    def sample(self, attributes: Mapping[str, Any] | None = None) -> Graph:
        """The graph for float32 matrices, which serves to describe the operator."""
        guesses = {name: 1 for name, default in self.defaults.items() if default is REQUIRED}
        given = {**guesses, **(attributes or {})}
        return self.graph_for(self.facts(self.tensors, given, lambda *_: _SAMPLE_TENSOR))


def inline(
    source: Source,
    tensors: Sequence[Any],
    given: Mapping[str, Any],
    typed_as: Mapping[Node, Node] | None = None,
) -> Any:
    """Call an operator from within another formula. A result in place is simply returned.

    `typed_as` is for tensors that are only placeholders: each has the type of another node.
    """
    outer = recorder.current(f"a call of {source.name} on traced values")

    def value_of(name: str, value: Any) -> Value:
        if not isinstance(value, Expr):
            return frozen(name, value)
        problem = f"{source.name} needs the value of {name}, which is not known yet"
        return frozen(
            name, python_value(value, problem, "pass a plain value, or an integer attribute")
        )

    def type_of(_: str, tensor: Any) -> TensorType:
        node = as_number(tensor)
        return outer.type_of((typed_as or {}).get(node, node))

    # The inner trace has a recorder of its own, but its questions go to this one.
    absent, types, value = source.facts(tensors, given, type_of, value_of)
    here = copy_context()
    facts = Facts(absent, lambda: here.run(types), lambda name: here.run(value, name))
    graph = source.graph_for(facts)
    named = dict(zip(source.tensors, tensors, strict=True))
    leaves = {node: as_number(named[node.value]) for node in graph.input_nodes}
    has_tensor = not all(node.uniform for node in leaves.values())
    leaves |= _attribute_leaves(graph, given)
    for condition, message in graph.requirements:
        branching.require(Expr(*substitute([condition], leaves)), message)
    for tensor, ranks in graph.rank_requirements:
        branching.require_rank(Expr(*substitute([tensor], leaves)), *ranks)
    outer.needs_float |= graph.needs_float and has_tensor
    roots = (has_tensor and graph.marked) or graph.outputs
    moved = substitute([*roots, *graph.sites], leaves)
    outer.sites.update(zip(moved[len(roots) :], graph.sites.values(), strict=True))
    results = tuple(map(Expr, moved[: len(roots)]))
    outer.note(results[0].node)
    return results if graph.returns_tuple else results[0]


def _attribute_leaves(graph: Graph, given: Mapping[str, Any]) -> dict[Node, Node]:
    check_names(graph.name, graph.attributes, given)
    leaves = {}
    for attribute in graph.attributes:
        value = given.get(attribute.name, attribute.default)
        if attribute.kind in (Kind.FIXED, Kind.UNUSED):
            continue
        if not isinstance(value, Expr):
            leaves[attribute.node] = value_node(attribute.parse(value))
        elif attribute.kind is Kind.AXES:
            leaves[attribute.node] = as_axes(value)
        elif value.node.op is Op.ATTRIBUTE or (
            attribute.kind is Kind.NUMBER and value.node.uniform
        ):
            leaves[attribute.node] = as_number(value)
        else:
            raise FormulaError(
                f"{graph.name} is given a computed value for {attribute.name}",
                "pass a plain value or one of the formula's own attributes",
            )
    return leaves
