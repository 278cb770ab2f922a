"""`Source`: where an operator's graphs come from.

An operator may need several graphs, one for each set of answers that its trace asks of a call. A
source is the function from a call's `Facts` to the graph that serves it. It may be a tracer, a
stored graph, or another source whose graphs are changed, as a gradient's is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain, islice, product
from typing import Any

import numpy as np

from tilewright.errors import ArgumentTypeError, Error, FormulaError, ShapeError
from tilewright.ir import dtypes
from tilewright.ir.attributes import REQUIRED, Value, frozen
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import Op
from tilewright.ir.shapes import Shape
from tilewright.lang.expr import Expr
from tilewright.lang.recorder import ArgumentTypes, Facts

MAX_TRACES = 256  # kept for one formula
_SAMPLE_SIZE = 24  # of each axis where there is no call; many small numbers divide it
_SAMPLE_RANKS = (2, 1, 3, 4, 5)  # in the order in which they are tried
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

        def rank(name: str) -> int:
            return len(shape(name))

        return Facts(frozenset(absent), types, value, rank, shape, peek=value)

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
                if isinstance(refusals[-1], FormulaError):
                    for at, rank in enumerate(ranks):
                        yield [*floats[:at], TensorType(dtypes.int64, rank), *floats[at + 1 :]]

        for types in islice(candidates(), self.max_samples):
            facts, asked = self.facts(types, given, lambda _, own: own), list[str]()
            try:
                return self.graph_for(facts._replace(rank=partial(_noting, asked, facts.rank)))
            except (ShapeError, FormulaError) as refusal:
                refusals.append(refusal)
                if not asked:  # it has read no rank, so other ranks would fail alike
                    break
        raise refusals[0]


def _noting(asked: list[str], rank: Callable[[str], int], name: str) -> int:
    asked.append(name)
    return rank(name)
