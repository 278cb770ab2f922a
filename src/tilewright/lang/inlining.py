"""Calling one operator inside another formula.

The inner operator is traced on its own, with the outer trace answering its questions. Its graph is
then spliced in, by putting the caller's nodes in the place of its inputs and attributes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import copy_context
from typing import Any

from tilewright.errors import FormulaError
from tilewright.ir.attributes import Kind, Value, check_names, frozen, value_node
from tilewright.ir.graph import Graph, Requirement
from tilewright.ir.nodes import Node, Op
from tilewright.ir.simplify import substitute
from tilewright.lang import branching, recorder
from tilewright.lang.expr import Expr, as_number, python_value
from tilewright.lang.recorder import Facts, Recorder
from tilewright.lang.reductions import as_axes
from tilewright.lang.source import Source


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

    # The inner graph's leaves become the caller's nodes, and its requirements the caller's own.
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

    roots = graph.marked if has_tensor and graph.marked else graph.outputs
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

    here = copy_context()  # in it the outer recorder is active, even while the inner trace runs
    return Facts(
        plain.absent,
        types=lambda: here.run(plain.types),
        value=lambda name: here.run(value, name),
        rank=lambda name: outer.rank_of(node_of(name)),
        shape=lambda name: outer.facts.measurer.shape(node_of(name)),
        peek=peek,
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
