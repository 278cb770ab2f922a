"""Where an operator's graphs come from, and using one inside another formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, islice, product
from typing import Any

import numpy as np

from tilewright.errors import ArgumentTypeError, Error, FormulaError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Kind, Value, check_names, frozen, value_node
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import Graph, Requirement
from tilewright.ir.nodes import Node, Op
from tilewright.ir.shapes import Shape
from tilewright.ir.simplify import substitute
from tilewright.lang import branching, recorder
from tilewright.lang.expr import Expr, as_number, python_value
from tilewright.lang.recorder import ArgumentTypes, Facts, Recorder
from tilewright.lang.reductions import as_axes

MAX_TRACES = 256  # kept for one formula
_SAMPLE_SIZE = 24  # of each axis where there is no call; many small numbers divide it
_SAMPLE_RANKS = (2, 1, 3, 4, 5)
_MAX_SAMPLES = 700  # every combination of those for four tensors


@dataclass(frozen=True, eq=False)
class Source:
    """An operator's parameters, and its graph for any call."""

    name: str
    tensors: tuple[str, ...]
    optional: frozenset[str]
    defaults: Mapping[str, Any]  # of the attributes
    graph_for: Callable[[Facts], Graph]
    max_samples: int = _MAX_SAMPLES  # the calls that `sample` may try

    def facts(
        self,
        tensors: Sequence[Any],
        attributes: Mapping[str, Any],
        type_of: Callable[[str, Any], TensorType],
        shape_of: Callable[[str, Any], Shape] | None = None,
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
            return frozen(name, values[name])

        def shape(name: str) -> Shape:
            if shape_of is not None:
                return shape_of(name, named[name])
            return (_SAMPLE_SIZE,) * type_of(name, named[name]).rank

        return Facts(frozenset(absent), types, value, lambda name: len(shape(name)), shape, value)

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
        """The graph for float32 matrices, which serves to describe the operator.

        If the formula takes no matrices, it is the graph for the first ranks that it does take.
        """
        guesses = {name: 1 for name, default in self.defaults.items() if default is REQUIRED}
        given = {**guesses, **(attributes or {})}
        count, refusals = len(self.tensors), list[Error]()

        def candidates() -> Iterator[list[TensorType]]:
            alike = ((rank,) * count for rank in _SAMPLE_RANKS)
            for ranks in chain(alike, product(_SAMPLE_RANKS, repeat=count)):
                floats = [TensorType(dtypes.float32, rank) for rank in ranks]
                yield floats
                # Reading the dtype of a gather's result needs integers for its index.
                for at in range(count if isinstance(refusals[-1], FormulaError) else 0):
                    yield [*floats[:at], TensorType(dtypes.int64, ranks[at]), *floats[at + 1 :]]

        for types in islice(candidates(), self.max_samples):
            facts, asked = self.facts(types, given, lambda _, own: own), list[str]()
            try:
                return self.graph_for(facts._replace(rank=partial(_noting, asked, facts.rank)))
            except (ShapeError, FormulaError) as refusal:
                refusals.append(refusal)
                if not asked:
                    break
        raise refusals[0]


def _noting(asked: list[str], rank: Callable[[str], int], name: str) -> int:
    asked.append(name)
    return rank(name)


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
    named, typed_as = dict(zip(source.tensors, tensors, strict=True)), typed_as or {}
    graph = source.graph_for(_inner_facts(outer, source, named, given, typed_as))
    leaves = {node: as_number(named[node.value]) for node in graph.input_nodes}
    has_tensor = not all(node.uniform for node in leaves.values())
    leaves |= _attribute_leaves(graph, given)
    measured = {leaf: typed_as.get(node, node) for leaf, node in leaves.items()}
    for condition, message in graph.requirements + graph.size_requirements:
        branching.require(Expr(*substitute([condition], measured)), message)
    for tensor, ranks in graph.rank_requirements:
        branching.require_rank(Expr(*substitute([tensor], measured)), *ranks)
    for condition, message in graph.guards:
        outer.guards.append(Requirement(substitute([condition], measured)[0], message))
    outer.needs_float |= graph.needs_float and has_tensor
    roots = (has_tensor and graph.marked) or graph.outputs
    moved = substitute([*roots, *graph.sites], leaves)
    outer.sites.update(zip(moved[len(roots) :], graph.sites.values(), strict=True))
    results = tuple(map(Expr, moved[: len(roots)]))
    outer.note(results[0].node)
    return results if graph.returns_tuple else results[0]


def _inner_facts(
    outer: Recorder,
    source: Source,
    named: Mapping[str, Any],
    given: Mapping[str, Any],
    typed_as: Mapping[Node, Node],
) -> Facts:
    """The inner trace has a recorder of its own, but its questions go to the outer one."""

    def node_of(name: str) -> Node:
        node = as_number(named[name])
        return typed_as.get(node, node)

    plain = source.facts(list(named.values()), given, lambda name, _: outer.type_of(node_of(name)))

    def value(name: str) -> Value:
        if not isinstance(given.get(name), Expr):
            return plain.value(name)
        problem = f"{source.name} needs the value of {name}, which is not known yet"
        fix = "pass a plain value, or an integer attribute"
        return frozen(name, python_value(given[name], problem, fix))

    def peek(name: str) -> Any:
        if not isinstance(given.get(name), Expr):
            return plain.value(name)
        node = given[name].node
        if node.op is Op.ATTRIBUTE:
            return outer.facts.peek(node.value)
        return node.value if node.op is Op.AXES else outer.facts.measurer.value(node)

    here = copy_context()
    return Facts(
        plain.absent,
        lambda: here.run(plain.types),
        lambda name: here.run(value, name),
        lambda name: outer.rank_of(node_of(name)),
        lambda name: outer.facts.measurer.shape(node_of(name)),
        peek,
    )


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
