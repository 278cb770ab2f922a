"""A graph as text, for PyTorch programs, which outlive the function that was traced.

Only attributes that are numbers are left in it. The text is stored in saved programs, so it has a
version. Version 2 has more operations, integer constants, and three more fields: "integers" (the
attributes that are integers), "scalars" and "needs_float" (see `Graph`). In a graph that is typed
already, as a stage of a sharded call is, each node also has its dtype.
"""

import json
from collections.abc import Mapping
from typing import Any

from tilewright.errors import FileError
from tilewright.ir import marks
from tilewright.ir.attributes import Attribute, Kind, Value
from tilewright.ir.dtypes import parse_dtype
from tilewright.ir.graph import Graph, RankRequirement
from tilewright.ir.nodes import Axes, Node, Op, intern, walk

VERSION = 2


def dumps(graph: Graph, values: Mapping[str, Value]) -> str:
    """`values` fills in the choices, flags and axes."""
    ranked = [requirement.tensor for requirement in graph.rank_requirements]
    roots = graph.specialise(values, roots=[*(graph.marked or graph.outputs), *ranked])
    places = {node: place for place, node in enumerate(walk(roots))}
    outputs, ranked_places = (
        [places[n] for n in part] for part in _split(roots, len(graph.outputs))
    )
    content = {
        "version": VERSION,
        "name": graph.name,
        "inputs": graph.inputs,
        "numbers": [a.name for a in graph.attributes if a.kind is Kind.NUMBER],
        "integers": [a.name for a in graph.attributes if a.keeps_integers],
        "scalars": sorted(graph.scalars),
        "needs_float": graph.needs_float,
        "dtype": None if graph.dtype is None else graph.dtype.name,
        "nodes": [_entry(node, places) for node in places],
        "outputs": outputs,
        "ranks": [
            [p, r.ranks] for p, r in zip(ranked_places, graph.rank_requirements, strict=True)
        ],
    }
    return json.dumps(content, separators=(",", ":"))


def _entry(node: Node, places: Mapping[Node, int]) -> list[Any]:
    typed = [] if node.dtype is None else [node.dtype.name]
    return [node.op.name.lower(), [places[arg] for arg in node.args], node.value, *typed]


def _split(roots: tuple[Node, ...], count: int) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    return roots[:count], roots[count:]


def loads(text: str) -> Graph:
    """The graph always returns a tuple."""
    content: dict[str, Any] = {"integers": [], "scalars": [], "needs_float": False}
    content |= json.loads(text)
    if content["version"] > VERSION:
        raise FileError(
            f"the formula {content['name']} was saved in format {content['version']}, but this "
            f"Tilewright reads up to {VERSION}; upgrade it"
        )
    nodes: list[Node] = []
    for name, args, value, *typed in content["nodes"]:
        op = Op[name.upper()]
        value = Axes(tuple(value[0]), value[1]) if op is Op.AXES else value
        dtype = parse_dtype(typed[0]) if typed else None
        nodes.append(intern(op, tuple(nodes[place] for place in args), value, dtype))
    marked = tuple(nodes[place] for place in content["outputs"])
    return Graph(
        content["name"],
        tuple(content["inputs"]),
        tuple(
            Attribute(name, Kind.NUMBER, keeps_integers=name in content["integers"])
            for name in content["numbers"]
        ),
        marks.strip(marked),
        returns_tuple=True,
        rank_requirements=tuple(RankRequirement(nodes[p], tuple(r)) for p, r in content["ranks"]),
        marked=marked,
        dtype=content["dtype"] and parse_dtype(content["dtype"]),
        needs_float=content["needs_float"],
        scalars=frozenset(content["scalars"]),
    )
