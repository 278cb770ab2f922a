"""Making one generated case, with its shapes bent until the formulas allow them."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.api.operator import Operator
from tilewright.errors import Error, ShapeError
from tilewright.files.cases.model import TensorSpec
from tilewright.files.cases.values import Values
from tilewright.ir import dtypes
from tilewright.ir.attributes import Value
from tilewright.ir.dtypes import DType, TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.nodes import REDUCTIONS
from tilewright.ir.results import specialised_results
from tilewright.ir.shapes import Shape, infer_shapes, output_shapes
from tilewright.verify.cases.case import Case
from tilewright.verify.cases.options import CaseOptions
from tilewright.verify.cases.recipes import Within
from tilewright.verify.columns import graph_of
from tilewright.verify.judge.comparison import Comparison
from tilewright.verify.subject import pick

Settings = dict[str, Any]
Changes = Mapping[str, DType | None]  # other dtypes for some inputs; None leaves one out


class CaseMaker:
    """`usual` is the dtype for questions that concern only shapes."""

    def __init__(self, comparison: Comparison, options: CaseOptions, usual: DType) -> None:
        self.comparison, self.subject, self.options = comparison, comparison.subject, options
        self._usual = usual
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
        inputs: list[Any] = []
        for index, (parameter, recipe) in enumerate(zip(subject.inputs, itertools.cycle(recipes))):
            if (kind := kinds[parameter]) is None:
                inputs.append(None)
                continue
            values = Within(recipe, *domain) if domain else recipe
            specs = [TensorSpec(group[index], kind, values) for group in allowed]
            if parameter not in subject.lists and not specs:
                return None
            inputs.append(specs if parameter in subject.lists else specs[0])
        seed = self.options.seed, zlib.crc32(repr((name, dtype.name, allowed, settings)).encode())
        is_wide = (
            dtype == dtypes.float64 and subject.graph is not None and len(self.options.dtypes) != 1
        )
        return Case(
            name, subject.name, inputs, settings, seed, formulas_only=is_wide, generated=True
        )

    def column(self, dtype: DType) -> dict[str, DType | None]:
        others = self.subject.dtypes.get(dtype, {})
        return {name: others.get(name, dtype) for name in self.subject.inputs}

    def fit(
        self, settings: Settings, shapes: tuple[Shape, ...], column: Changes | None = None
    ) -> tuple[Shape, ...] | None:
        """`shapes`, or the same elements at a rank that the formulas allow."""
        options = [shapes]
        if not self.options.shapes:
            options += [tuple((*s[:1], *[2] * extra, *s[1:]) for s in shapes) for extra in (1, 2)]
            options += [tuple((math.prod(shape),) for shape in shapes)]
            options += _with_reduced_inputs(shapes)
        for option in options:
            try:
                for op in self.comparison.formulas:
                    _traced(op, settings, option, column or self.column(self._usual))
            except Error as error:
                self.refusal = self.refusal or error
                if not isinstance(error, ShapeError):
                    return None
            else:
                return option
        return None

    def groups(self, settings: Settings, shape: Shape) -> list[Shape]:
        """The shapes of the reductions' results, as far as a formula tells."""
        for op in self.comparison.formulas:
            try:
                given = (shape,) * len(self.subject.inputs)
                column = self.column(self._usual)
                graph, values, inputs = _traced(
                    op, settings, self.fit(settings, given) or given, column
                )
                shapes = infer_shapes(graph.specialise(values), inputs)
            except Error:
                return []
            return [
                tuple(n for n in s if n > 1) for node, s in shapes.items() if node.op in REDUCTIONS
            ]
        return []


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
