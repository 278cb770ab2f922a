"""Making one generated case, with its shapes bent until the formulas allow them.

A formula declares no shapes, so each candidate is tried by tracing it: the operator's examples,
the shapes that were asked for, and then others with about as many elements.
"""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.api.operator import Operator
from tilewright.call.shaped_calls import ShapedCall
from tilewright.errors import Error, FormulaError, ShapeError
from tilewright.files.cases.model import TensorSpec
from tilewright.files.cases.values import Values
from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS
from tilewright.ir.results import specialised_results
from tilewright.ir.shapes import Shape, infer_shapes, output_shapes
from tilewright.ir.sizing import Sizing
from tilewright.verify.cases.case import Case
from tilewright.verify.cases.index_inputs import Indices, index_limits
from tilewright.verify.cases.layouts import LayoutFinder, resized
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.cases.recipes import ORDINARY, Within
from tilewright.verify.cases.shape_rule import ShapeRule, find_rule
from tilewright.verify.columns import graph_of
from tilewright.verify.judge.comparison import Comparison
from tilewright.verify.subject import pick

Settings = dict[str, Any]
Changes = Mapping[str, DType | None]  # other dtypes for some inputs; None leaves one out

_MAX_GROWTH = 32  # of a value's elements over those of the largest input
_ALWAYS_SMALL = 1 << 16  # elements; so small a value may have grown by any factor


class CaseMaker:
    """`usual` is the dtype for questions that concern only shapes."""

    def __init__(self, comparison: Comparison, options: CaseOptions, usual: DType) -> None:
        self.comparison, self.subject, self.options = comparison, comparison.subject, options
        self._usual = usual
        self.examples = [each for op in comparison.formulas for each in op._examples]
        self._moves_data = any(graph.moves_data for graph in comparison.graphs)
        self._finder = LayoutFinder(len(self.subject.inputs))
        self._fitted: dict[str, tuple[Shape, ...] | None] = {}
        self.rule = ShapeRule()
        self.refusal: Error | None = None  # of the first case that a formula does not allow

    def case(
        self,
        name: str,
        dtype: DType,
        settings: Settings,
        layout: list[list[Shape]],
        recipes: Sequence[Values],
        column: Changes | None = None,
    ) -> Case | None:
        """`layout` and `recipes` have an entry for each input, or one for all."""
        subject, domain = self.subject, self.options.domain
        count = len(subject.inputs)
        groups = list(zip(*(layout * count)[:count], strict=True))  # by member, then by input
        kinds = self.column(dtype) | dict(column or {})
        groups = groups[: None if subject.lists else 1]
        fitted = [self.fit(settings, group, kinds) for group in groups]
        allowed = [group for group in fitted if group is not None]
        if fitted and not allowed:
            return None
        limits = [self._index_limits(settings, group, kinds) for group in allowed]
        inputs: list[Any] = []
        for index, (parameter, recipe) in enumerate(zip(subject.inputs, itertools.cycle(recipes))):
            if (kind := kinds[parameter]) is None:
                inputs.append(None)
                continue
            values = Within(recipe, *domain) if domain else recipe
            specs = [
                TensorSpec(group[index], kind, Indices(limit[index]) if index in limit else values)
                for group, limit in zip(allowed, limits, strict=True)
            ]
            if parameter not in subject.lists and not specs:
                return None
            inputs.append(specs if parameter in subject.lists else specs[0])
        seed = self.options.seed, zlib.crc32(repr((name, dtype.name, allowed, settings)).encode())
        # The AI Core has no float64. It is asked, and refuses, only if no other dtype is wanted.
        is_wide = (
            dtype == dtypes.float64 and subject.graph is not None and len(self.options.dtypes) != 1
        )
        return Case(
            name, subject.name, inputs, settings, seed, formulas_only=is_wide, generated=True
        )

    def learn_rule(self, settings: Settings) -> None:
        """Find `rule`, unless a formula or the user says which shapes will do."""
        if self.comparison.formulas or self.options.shapes or self.subject.lists:
            return

        def runs(shapes: tuple[Shape, ...]) -> bool:
            case = self.case("", self._usual, settings, [[each] for each in shapes], [ORDINARY])
            outcomes = self.comparison.outcomes(case) if case else []
            return any(outcome.status != "skipped" for outcome in outcomes)

        self.rule = find_rule(runs, len(self.subject.inputs))
        self._fitted.clear()

    def _index_limits(
        self, settings: Settings, shapes: tuple[Shape, ...], column: Changes
    ) -> dict[int, int]:
        """For each input that holds indices, by its position, the length that they index."""
        kinds, found = list(column.values()), dict[int, int]()
        for op in self.comparison.formulas if self._moves_data else ():
            limits = index_limits(*_traced(op, settings, shapes, column))
            found |= {op._formula.source.tensors.index(name): n for name, n in limits.items()}
        return {at: limit for at, limit in found.items() if not dtypes.is_float(kinds[at])}

    def column(self, dtype: DType) -> dict[str, DType | None]:
        others = self.subject.dtypes.get(dtype, {})
        return {name: others.get(name, dtype) for name in self.subject.inputs}

    def fit(
        self, settings: Settings, shapes: tuple[Shape, ...], column: Changes | None = None
    ) -> tuple[Shape, ...] | None:
        """`shapes`, or the same elements at a rank that the formulas allow."""
        kinds = column or self.column(self._usual)
        key = repr((settings, shapes, kinds))
        if key not in self._fitted:
            self._fitted[key] = self._search(settings, shapes, kinds)
        return self._fitted[key]

    def _search(
        self, settings: Settings, shapes: tuple[Shape, ...], kinds: Changes
    ) -> tuple[Shape, ...] | None:
        def takes(option: tuple[Shape, ...]) -> bool:
            try:
                for op in self.comparison.formulas:
                    call = _traced(op, settings, option, kinds)
                    if self._moves_data and not self.options.shapes and _blows_up(*call):
                        return False
            except Error as error:
                self.refusal = self.refusal or error
                # A trace with views may fail in any way on ranks that it was not written for.
                may_be_rank = self._moves_data and type(error) is FormulaError
                if not (may_be_rank or isinstance(error, ShapeError)):
                    raise
                return False
            return True

        def options() -> Iterator[tuple[Shape, ...]]:
            if not self.options.shapes:
                for example in self._examples_for(settings):
                    yield from resized(example.shapes, shapes[0], self.options.max_elements)
            yield self.rule.spread(shapes)
            if self.options.shapes:
                return
            if self._moves_data:
                for layout in self._finder.layouts(takes):
                    yield from layout.near(shapes[0])
                return
            yield from (tuple((*s[:1], *[2] * extra, *s[1:]) for s in shapes) for extra in (1, 2))
            yield tuple((math.prod(shape),) for shape in shapes)
            yield from _with_reduced_inputs(shapes)

        try:
            return next(filter(takes, options()), None)
        except Error:  # no shape would help
            return None

    def _examples_for(self, settings: Settings) -> list[ShapedCall]:
        """The one that has these attributes, or the nearest to them, comes first."""

        def differences(example: ShapedCall) -> int:
            names = {*settings, *example.attributes}
            return sum(settings.get(name) != example.attributes.get(name) for name in names)

        return sorted(self.examples, key=differences)

    def groups(self, settings: Settings, shape: Shape) -> list[Shape]:
        """The shapes of the reductions' results, as far as a formula tells."""
        for op in self.comparison.formulas:
            try:
                given = (shape,) * len(self.subject.inputs)
                column = self.column(self._usual)
                graph, values, inputs = _traced(
                    op, settings, self.fit(settings, given) or given, column
                )
                shapes = infer_shapes(graph.specialise(values), inputs, sizing=Sizing(values))
            except Error:
                return []
            return [
                tuple(n for n in s if n > 1) for node, s in shapes.items() if node.op in REDUCTIONS
            ]
        return []


def _blows_up(graph: Graph, values: dict[str, Value], inputs: dict[str, Shape]) -> bool:
    """Whether some value is far larger than any input, as when axes meet that should not."""
    shapes = infer_shapes(graph.specialise(values), inputs, sizing=Sizing(values))
    largest = max(map(math.prod, inputs.values()))
    return max(map(math.prod, shapes.values())) > max(_MAX_GROWTH * largest, _ALWAYS_SMALL)


def _with_reduced_inputs(shapes: tuple[Shape, ...]) -> list[tuple[Shape, ...]]:
    """The first inputs of a gradient have the shapes of results, which may lack some axes."""
    whole = shapes[-1]
    reduced = whole[:-1], (*whole[:-1], 1), whole[1:], (1, *whole[1:]), (), (1,) * len(whole)
    return [
        (*first, *shapes[count:])
        for count in range(1, min(len(shapes), 3))
        for first in itertools.product(dict.fromkeys([*reduced, whole]), repeat=count)
    ]


def _traced(
    op: Operator, settings: Settings, shapes: Sequence[Shape], column: Changes
) -> tuple[Graph, dict[str, Value], dict[str, Shape]]:
    """A formula's graph, attributes and shapes for such a call. Raises if it refuses the call."""
    given = zip(shapes, column.values(), strict=True)
    tensors = [None if d is None else np.broadcast_to(np.zeros((), d), shape) for shape, d in given]
    attributes = pick(op._graph.attributes, settings)
    graph = graph_of(op, tensors, attributes)
    values, present = graph.bind(attributes), [each for each in tensors if each is not None]
    specialised_results(graph, [TensorType(each.dtype, each.ndim) for each in present], values)
    results = output_shapes(graph, values, [each.shape for each in present])
    for result, position in graph.in_place.items():
        if results[result] != present[position].shape:
            raise ShapeError(f"{graph.inputs[position]} takes a result of shape {results[result]}")
    return graph, values, dict(zip(graph.inputs, (each.shape for each in present), strict=True))
