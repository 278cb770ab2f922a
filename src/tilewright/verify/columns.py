"""The combinations of dtypes in which a formula is checked. A formula declares none.

Typing tells which inputs must be integers, and the graph which are masks. The *usual* columns give
the other inputs each float dtype in turn. The *mixed* ones add what else the formula takes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from tilewright.api.operator import Operator
from tilewright.call.formulas import Formula
from tilewright.call.signature import Arguments
from tilewright.errors import Error
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED
from tilewright.ir.dtypes import DType, TensorType, bool_, float16, float32, int32
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import MOVEMENTS, Node, Op, walk
from tilewright.ir.results import typed_results

Column: TypeAlias = Mapping[str, DType]  # by input

_INTEGERS = (int32, dtypes.int64, dtypes.int16, dtypes.int8, dtypes.uint8, bool_)


def graph_of(op: Operator, tensors: Any, attributes: Mapping[str, Any]) -> Graph:
    """The graph for one set of arrays, even if the operator takes lists."""
    plain = Formula.of(op._formula.source, over_lists=False)
    return plain.graph_for(Arguments(tuple(tensors), dict(attributes), None))


class Columns:
    def __init__(self, op: Operator) -> None:
        self._op, self._inputs = op, op._formula.source.tensors
        column = dict.fromkeys(self._inputs, float32)
        if self._results(column) is None:
            # Each input in turn becomes a float, and stays one if the formula takes that.
            column = dict.fromkeys(self._inputs, int32)
            for name in self._inputs:
                column |= {name: float32} if self._results(column | {name: float32}) else {}
        self._integers = {name for name, dtype in column.items() if dtype == int32}
        masks = dict.fromkeys(_masks(op._graph), bool_)
        has_others = not masks.keys() >= set(self._inputs) - self._integers
        self._masks = masks if has_others and self._results(column | masks) else {}

    def usual(self) -> dict[DType, Column]:
        """Each dtype, with the inputs that then have another."""
        if self._integers == set(self._inputs):
            taken = [d for d in _INTEGERS if self._results(dict.fromkeys(self._inputs, d))]
            return {dtype: {} for dtype in taken or [float32]}  # running that one will say why not
        others = dict.fromkeys(self._integers, int32) | self._masks
        found: dict[DType, Column] = dict.fromkeys(dtypes.FLOATS, others)
        # The vendor's rounding operators take int16, which they copy.
        rounded = self._results(dict.fromkeys(self._inputs, dtypes.int16))
        copies = rounded and all(node.op in (Op.INPUT, Op.SUB) for node in walk(rounded))
        return found | ({dtypes.int16: {}} if copies else {})

    def mixed(self, with_integers: bool) -> list[Column]:
        distinct = {tuple(column.values()): column for column in self._candidates(with_integers)}
        for dtype, others in self.usual().items():
            distinct.pop(tuple(others.get(name, dtype) for name in self._inputs), None)
        return [column for column in distinct.values() if self._results(column)]

    def takes_float(self, attribute: str) -> bool:
        dtype, others = next(iter(self.usual().items()))
        column = dict.fromkeys(self._inputs, dtype) | dict(others)
        return bool(self._results(column, **{attribute: 0.5}))

    def _candidates(self, with_integers: bool) -> Iterator[Column]:
        fixed = dict.fromkeys(self._integers, int32) | self._masks
        floats = [name for name in self._inputs if name not in fixed]

        def column(first: DType, rest: DType, **special: DType) -> Column:
            usual = {name: first if name == floats[0] else rest for name in floats}
            return {name: (usual | fixed | special)[name] for name in self._inputs}

        if not floats:  # narrow beside wide, and unsigned beside signed
            for first, rest in (dtypes.int8, dtypes.int64), (dtypes.uint8, dtypes.int8):
                yield dict.fromkeys(self._inputs, rest) | {self._inputs[0]: first}
            return
        yield column(float16, float32)  # as activations beside their weights
        yield column(float32, dtypes.bfloat16)
        for dtype in dtypes.int64, dtypes.uint8:
            yield column(float16, float16, **dict.fromkeys(fixed, dtype))
        if not with_integers:
            return
        others = floats[:0:-1]
        for turn, dtype in enumerate((bool_, dtypes.int8, dtypes.int64) if others else ()):
            yield column(float32, float32, **{others[turn % len(others)]: dtype})
        for dtype in _INTEGERS:
            whole = dict.fromkeys(self._inputs, dtype) | self._masks
            # A formula that makes floats of integers at once is covered by the columns above.
            if any(not dtypes.is_float(root.dtype) for root in self._results(whole) or ()):
                yield whole

    def _results(self, column: Column, /, **numbers: float) -> tuple[Node, ...] | None:
        """The typed results for sample attributes, or None if the formula refuses these dtypes."""
        defaults = self._op._formula.source.defaults
        given = {name: 1 for name, default in defaults.items() if default is REQUIRED}
        try:
            graph = self._op._graph  # if it has views, only some shapes and attributes suit it
            if not graph.moves_data:
                graph = graph_of(
                    self._op, [np.empty((0, 0), column[n]) for n in self._inputs], given
                )
            types = [TensorType(column[name], 2) for name in graph.inputs]
            return typed_results(graph, types, graph.sample_values() | numbers)
        except Error:
            return None


def size_attributes(graph: Graph) -> set[str]:
    """Those that a view takes as a size."""
    views = (node for node in walk(graph.outputs) if node.op in MOVEMENTS)
    sizes = (size for view in views for size in view.args[len(view.operands) :])
    return {n.value for n in walk(sizes, lambda n: n.op is Op.SIZE) if n.op is Op.ATTRIBUTE}


def _masks(graph: Graph) -> list[str]:
    """The inputs that are used only as conditions, or are called a mask."""
    as_numbers = set(graph.outputs)
    for node in walk(graph.outputs):
        if node.op not in (Op.AND, Op.OR, Op.NOT):
            as_numbers.update(node.args[node.op is Op.WHERE :])
    used = set(walk(graph.outputs))
    return [
        node.value
        for node in graph.input_nodes
        if node in used and (node not in as_numbers or "mask" in node.value.lower())
    ]
