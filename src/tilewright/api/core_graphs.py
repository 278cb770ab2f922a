"""The graph that the AI Core compiles for a call.

One tile program has one dtype for each value, whatever its attributes are at run time. So an
integer attribute must be declared as one, and a switch or a set of axes on which a dtype depends
must be compiled in. Calls that differ in nothing else get the same graph, and share its program.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from tilewright.ascend.lower.variants import MAX_VARIANTS
from tilewright.ascend.lower.views.cases import needs_sizes
from tilewright.errors import DTypeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import Kind, Value, is_int64, value_node
from tilewright.ir.dtypes import NUMBER_RANK, DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import ALL_AXES, MOVEMENTS, REDUCTIONS, Axes, Node, Op, walk
from tilewright.ir.results import dtypes_of, specialised_results
from tilewright.ir.simplify import substitute

USUAL_RANK = 2  # for a tensor whose rank decides nothing, so that such calls share a program
_Values = Mapping[str, Value]
_Pinned = tuple[tuple[str, Value], ...]


class Need(IntEnum):
    """How much it matters that an attribute is an integer, and not the float of the same value."""

    EXACT = 1  # it is computed with, before it becomes a float
    MEETS_TENSOR = 2  # it is combined with a tensor of integers
    ESSENTIAL = 3  # a float would be refused or change a result's dtype, or it is in a // or %


class CoreGraph(NamedTuple):
    graph: Graph
    tensors: tuple[TensorType, ...]  # as the kernel takes them
    results: tuple[DType, ...]
    pinned: _Pinned  # the attributes that are compiled in, besides those that tracing read


def core_graph(
    graph: Graph,
    tensors: Sequence[TensorType],
    values: _Values,
    integers: frozenset[str],
    as_case: bool = False,
) -> CoreGraph:
    """`values` are parsed. The numbers that are not among `integers` are read as floats.

    With `as_case`, as for any graph that needs sizes, it serves only the ranks of `tensors`.
    """
    numbers = (a.name for a in graph.attributes if a.kind is Kind.NUMBER)
    values = {**values, **{name: 1 if name in integers else 1.0 for name in numbers}}
    results = specialised_results(graph, tensors, values)
    plain = _plain_types(graph, tensors, values)
    if as_case or needs_sizes(graph):
        tensors = tuple(
            new._replace(rank=old.rank) for new, old in zip(plain, tensors, strict=True)
        )
        pinned = _shaping_settings(graph, values)
    else:
        tensors = plain
        pinned = _deciding_settings(graph, plain, values) + _deciding_choices(graph, plain, values)
    return CoreGraph(_declared(graph, integers, pinned), tensors, dtypes_of(results), pinned)


def integer_needs(graph: Graph, tensors: Sequence[TensorType], values: _Values) -> dict[str, Need]:
    """Of the attributes that are given as integers, those for which a float would not do."""
    needs: dict[str, Need] = {}
    given = [a for a in graph.attributes if a.kind is Kind.NUMBER and is_int64(values[a.name])]
    for arm in each_arm(graph, values) if given else ():
        if (exact := _typed(graph, tensors, arm)) is None:
            continue
        for name in (attribute.name for attribute in given):
            inexact = _typed(graph, tensors, {**arm, name: 1.0})
            if inexact is None or dtypes_of(inexact) != dtypes_of(exact):
                needs[name] = Need.ESSENTIAL
            elif inexact != exact:
                needs[name] = max(_need_in(name, exact), needs.get(name, Need.EXACT))
    for need, roots in (Need.EXACT, _size_conditions(graph)), (Need.ESSENTIAL, _view_sizes(graph)):
        used = walk(roots, lambda node: node.op in (Op.SIZE, Op.CAST))
        needs |= {a.name: max(need, needs.get(a.name, need)) for a in given if a.node in used}
    return needs


def _size_conditions(graph: Graph) -> list[Node]:
    return [each.condition for each in graph.size_requirements + graph.guards]


def _view_sizes(graph: Graph) -> list[Node]:
    """The sizes that views are given, which follow their tensor operands."""
    nodes = walk([*graph.outputs, *_size_conditions(graph)]) if needs_sizes(graph) else ()
    return [size for n in nodes if n.op in MOVEMENTS for size in n.args[len(n.operands) :]]


def _shaping_settings(graph: Graph, values: _Values) -> _Pinned:
    """Axes and choices, and the flags that shapes depend on."""
    keepdims = [node.args[2] for node in walk(graph.outputs) if node.op in REDUCTIONS]
    shaping = walk(
        keepdims + _view_sizes(graph) + _size_conditions(graph), lambda n: n.op is Op.SIZE
    )
    return tuple(
        (each.name, values[each.name])
        for each in graph.attributes
        if each.kind in (Kind.AXES, Kind.CHOICE)
        or (each.kind is Kind.FLAG and each.node in shaping)
    )


def each_arm(graph: Graph, values: _Values) -> Iterator[dict[str, Value]]:
    """`values` with each combination of the choices that switch between tensors."""
    codes = _switch_codes(graph)
    for chosen in itertools.islice(itertools.product(*codes.values()), MAX_VARIANTS):
        yield {**values, **dict(zip(codes, chosen, strict=True))}


@lru_cache(maxsize=512)
def _switch_codes(graph: Graph) -> dict[str, list[int]]:
    """The codes that lead to different arms: those that are listed, and one for a default."""
    listed: dict[str, dict[int, None]] = {}
    for node in walk(graph.outputs):
        if node.op is Op.SWITCH and not node.uniform:
            listed.setdefault(node.args[0].value, {}).update(dict.fromkeys(node.value.codes))
    return {
        a.name: list(a.codes or [*listed[a.name], max(listed[a.name], default=0) + 1])
        for a in graph.attributes
        if a.name in listed
    }


def _typed(graph: Graph, tensors: Sequence[TensorType], values: _Values) -> tuple[Node, ...] | None:
    """The typed results, or None if the formula does not take these dtypes."""
    try:
        return specialised_results(graph, tensors, values)
    except DTypeError:
        return None


def _need_in(name: str, roots: Sequence[Node]) -> Need:
    """Of an attribute that the typed `roots` compute with as an integer."""

    def feeds(users: Iterable[Node]) -> bool:
        """Whether an integer operand of any of `users` is computed from the attribute."""
        operands = (arg for node in users for arg in node.operands if arg.uniform)
        reached = walk(a for a in operands if a.dtype is not None and a.dtype.kind in "iu")
        return any(node.op is Op.ATTRIBUTE and node.value == name for node in reached)

    nodes = walk(roots)
    if feeds(node for node in nodes if node.op in (Op.FLOOR_DIVIDE, Op.REMAINDER)):
        return Need.ESSENTIAL
    return Need.MEETS_TENSOR if feeds(node for node in nodes if not node.uniform) else Need.EXACT


def _plain_types(
    graph: Graph, tensors: Sequence[TensorType], values: _Values
) -> tuple[TensorType, ...]:
    """Without the ranks that decide nothing, and with Python numbers as the kernel takes them.

    A number that only ever becomes a float is passed as float32, which is what it is computed in.
    """
    roots = specialised_results(graph, tensors, values)
    arms = [_typed(graph, tensors, arm) or () for arm in each_arm(graph, values)]
    nodes = walk(root for arm in arms for root in arm)
    stored = []
    for name, (dtype, rank) in zip(graph.inputs, tensors, strict=True):
        if rank == NUMBER_RANK:
            users = [n for n in nodes if any(a.op is Op.INPUT and a.value == name for a in n.args)]
            becomes_float = all(n.op is Op.CAST and n.dtype == dtypes.float32 for n in users)
            has_floats = any(dtypes.is_float(each.dtype) for each in tensors)
            if dtypes.is_float(dtype) or (becomes_float and has_floats):
                dtype = dtypes.float32
        stored.append(TensorType(dtypes.native(dtype), rank))
    if dtypes_of(_typed(graph, stored, values) or ()) != dtypes_of(roots):
        return tuple(tensors)
    usual = tuple(each._replace(rank=USUAL_RANK) for each in stored)
    decides = any(
        _typed(graph, usual, arm) != _typed(graph, stored, arm) for arm in each_arm(graph, values)
    )
    return tuple(stored) if decides else usual


def _deciding_settings(graph: Graph, tensors: Sequence[TensorType], values: _Values) -> _Pinned:
    """Axes and flags, if a dtype depends on whether a reduction leaves a value of rank 0."""
    kinds = {a.name: a.kind for a in graph.attributes if a.kind in (Kind.AXES, Kind.FLAG)}
    found = set()
    for axes, flag in [(Axes(()), True), (ALL_AXES, False)] if kinds else ():
        settings = {name: axes if kind is Kind.AXES else flag for name, kind in kinds.items()}
        found.add(dtypes_of(_typed(graph, tensors, {**values, **settings}) or ()))
    return tuple((name, values[name]) for name in kinds) if len(found) > 1 else ()


def _deciding_choices(graph: Graph, tensors: Sequence[TensorType], values: _Values) -> _Pinned:
    """The choices, if their arms differ in dtype or some of them do not take these dtypes."""
    arms = (_typed(graph, tensors, arm) for arm in each_arm(graph, values))
    differs = len({dtypes_of(roots or ()) for roots in arms}) > 1
    return tuple((name, values[name]) for name in _switch_codes(graph)) if differs else ()


@lru_cache(maxsize=512)
def _declared(graph: Graph, integers: frozenset[str], pinned: _Pinned) -> Graph:
    """To a tile program, an integer attribute is a choice among all integers."""
    if not integers and not pinned:
        return graph
    values = dict(pinned)
    leaves = {a.node: value_node(values[a.name]) for a in graph.attributes if a.name in values}
    attributes = (
        replace(a, kind=Kind.CHOICE) if a.kind is Kind.NUMBER and a.name in integers else a
        for a in graph.attributes
    )

    def filled(conditions: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(type(each)(*substitute(each[:1], leaves), each[1]) for each in conditions)

    return replace(
        graph,
        attributes=tuple(attributes),
        outputs=substitute(graph.outputs, leaves),
        rank_requirements=filled(graph.rank_requirements),
        size_requirements=filled(graph.size_requirements),
        guards=filled(graph.guards),
    )
