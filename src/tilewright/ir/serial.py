"""A graph as text, for PyTorch programs, which outlive the function that was traced.

The text is JSON. It lists the nodes, arguments first, and each names its arguments by their places
in that list. Only attributes that are numbers are left in it. In a graph that is typed already, as
a stage of a sharded call is, each node also has its dtype.

Saved programs hold the text, so every version must still load. Version 1 lacks four fields:
"integers" (the attributes that are integers), "sizes" (the requirements on sizes), "scalars" and
"needs_float" (see `Graph`).
"""

import json
from collections.abc import Mapping
from typing import Any

from tilewright.errors import FileError
from tilewright.ir import marks
from tilewright.ir.attributes import Attribute, Kind, Value
from tilewright.ir.dtypes import parse_dtype
from tilewright.ir.graph import Graph, RankRequirement, Requirement
from tilewright.ir.nodes import MOVEMENTS, Axes, Node, Op, intern, walk
from tilewright.ir.ops import Move

VERSION = 2


def dumps(graph: Graph, values: Mapping[str, Value]) -> str:
    """`values` fills in the choices, flags and axes."""
    sized = graph.size_requirements + graph.guards
    tested = [each[0] for each in (*graph.rank_requirements, *sized)]
    roots = graph.specialise(values, roots=[*(graph.marked or graph.outputs), *tested])
    places = {node: place for place, node in enumerate(walk(roots))}
    root_places = (places[root] for root in roots)  # the last three fields take them in turn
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
        "outputs": [next(root_places) for _ in graph.outputs],
        "ranks": [[next(root_places), each.ranks] for each in graph.rank_requirements],
        "sizes": [[next(root_places), each.message] for each in sized],
    }
    return json.dumps(content, separators=(",", ":"))


def _entry(node: Node, places: Mapping[Node, int]) -> list[Any]:
    typed = [] if node.dtype is None else [node.dtype.name]
    return [node.op.name.lower(), [places[arg] for arg in node.args], node.value, *typed]


def _value(op: Op, stored: Any) -> Any:
    """JSON has turned every tuple into a list."""
    if op is Op.AXES:
        return Axes(tuple(stored[0]), stored[1])
    if op in MOVEMENTS or op is Op.SIZE:
        rank, axis, option = stored
        return Move(rank, axis, tuple(option) if isinstance(option, list) else option)
    return stored


def loads(text: str) -> Graph:
    """The graph always returns a tuple."""
    content: dict[str, Any] = {"integers": [], "sizes": [], "scalars": [], "needs_float": False}
    content |= json.loads(text)
    if content["version"] > VERSION:
        raise FileError(
            f"the formula {content['name']} was saved in format {content['version']}, but this "
            f"Tilewright reads up to {VERSION}; upgrade it"
        )
    nodes: list[Node] = []
    for name, args, value, *typed in content["nodes"]:
        op = Op[name.upper()]
        dtype = parse_dtype(typed[0]) if typed else None
        nodes.append(intern(op, tuple(nodes[place] for place in args), _value(op, value), dtype))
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
        size_requirements=tuple(Requirement(nodes[p], text) for p, text in content["sizes"]),
        marked=marked,
        dtype=content["dtype"] and parse_dtype(content["dtype"]),
        needs_float=content["needs_float"],
        scalars=frozenset(content["scalars"]),
    )
