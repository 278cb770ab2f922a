"""A case: one trace of a formula, with the calls that it serves, its checks and its plans.

Each size of each input is a symbol. Inferring the results' shapes from those collects the checks
that host code must make. The formula is then planned with and without its `hopes`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from tilewright.ascend.lower.primitives import typed
from tilewright.ascend.lower.views import hopes
from tilewright.ascend.lower.views.hopes import Hope
from tilewright.ascend.lower.views.plans import Plan, Planner
from tilewright.call.formulas import result_names
from tilewright.errors import ShapeError
from tilewright.ir import sizes
from tilewright.ir.attributes import Kind
from tilewright.ir.dtypes import TensorType
from tilewright.ir.graph import Graph
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import Op
from tilewright.ir.shapes import check_extremes, infer_shapes, size_value
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Check, Sizing


class Case(NamedTuple):
    planner: Planner
    ranks: tuple[int, ...]  # of the inputs
    guards: tuple[Check, ...]  # what Python read of the sizes while it traced
    checks: tuple[Check, ...]
    result_shapes: tuple[Shape, ...]
    plans: tuple[Plan, ...]  # a call takes the first whose conditions it meets


def needs_sizes(graph: Graph) -> bool:
    """Whether the graph's program must have cases."""
    return graph.moves_data or bool(graph.guards or graph.size_requirements)


@lru_cache(maxsize=512)
def case_of(graph: Graph, tensors: tuple[TensorType, ...], one_shape: bool) -> Case:
    """Axes and choices must be filled in, and so must the flags that shapes depend on."""
    ranks = tuple(max(tensor.rank, 0) for tensor in tensors)
    inputs: dict[str, Shape] = {
        name: tuple(sizes.symbol(Op.INPUT, name, axis) for axis in range(rank))
        for name, rank in zip(graph.inputs, ranks, strict=True)
    }
    attributes = {
        each.name: sizes.symbol(Op.ATTRIBUTE, each.name, is_float=each.kind is Kind.NUMBER)
        for each in graph.attributes
    }

    def infer(shapes: Mapping[str, Shape], sizing: Sizing) -> tuple[Shape, ...]:
        return _checked_results(graph, shapes, sizing, one_shape)

    sizing = Sizing(attributes)
    results = infer(inputs, sizing)
    guards = (
        Check(size_value(condition, inputs, Sizing(attributes)), message, ())
        for condition, message in graph.guards
    )
    # A result in place is an output of its own, which may be the input's memory.
    outputs = tuple(name + "_" * (name in inputs) for name in result_names(graph))
    roots, stored = typed(graph, graph.outputs, tensors), tuple(each.dtype for each in tensors)
    planner = Planner(graph, roots, stored, outputs, attributes)
    plans = _plans(planner, inputs, hopes.find(inputs, attributes, infer), sizing.checks)
    return Case(planner, ranks, tuple(guards), tuple(sizing.checks.values()), results, plans)


def _checked_results(
    graph: Graph, inputs: Mapping[str, Shape], sizing: Sizing, one_shape: bool
) -> tuple[Shape, ...]:
    """The shapes of the results. `sizing` collects what a call must meet."""

    def check_equal(shape: Shape, name: str, what: str) -> None:
        message = f"pass {name} in the shape of {what}"
        sizing.check(len(shape) == len(inputs[name]), message)
        for pair in zip(shape, inputs[name], strict=True):
            sizing.check(sizes.equal(*pair), message)

    for name in graph.inputs[1:] if one_shape else ():
        check_equal(inputs[graph.inputs[0]], name, graph.inputs[0])
    for tensor, ranks in graph.rank_requirements:
        if len(infer_shapes([tensor], inputs, sizing=sizing)[tensor]) not in ranks:
            allowed = " or ".join(map(str, ranks))
            raise ShapeError(f"{graph.name} takes a tensor of rank {allowed}; reshape it")
    for condition, message in graph.size_requirements:
        text = message.replace("{", "{{").replace("}", "}}")
        sizing.check(size_value(condition, inputs, sizing), text)
    shapes = infer_shapes(graph.outputs, inputs, sizing=sizing)
    check_extremes(shapes, sizing)
    for result, position in graph.in_place.items():
        check_equal(shapes[graph.outputs[result]], graph.inputs[position], "its result")
    return tuple(shapes[output] for output in graph.outputs)


def _plans(
    planner: Planner, inputs: Mapping[str, Shape], wanted: list[Hope], checks: Mapping[Size, Check]
) -> tuple[Plan, ...]:
    """Those that rest on hopes, if they are any better, and then those that suit every call."""

    def plans_with(own: Sequence[Hope]) -> list[Plan]:
        return planner.plans(hopes.granted(inputs, own))

    certain = [hope for hope in wanted if hope.condition in checks]
    proven = plans_with(certain)
    hopeful = plans_with(wanted) if wanted != certain else proven
    if hopeful[-1].cost >= proven[-1].cost:
        return tuple(proven)
    # The fewer the hopes, the more calls meet them.
    for hope in [each for each in reversed(wanted) if each not in certain]:
        fewer = [each for each in wanted if each != hope]
        if (found := plans_with(fewer))[-1].cost <= hopeful[-1].cost:
            wanted, hopeful = fewer, found
    assumptions = tuple(hope.condition for hope in wanted if hope not in certain)
    assuming = (plan._replace(assumptions=assumptions + plan.assumptions) for plan in hopeful)
    return (*assuming, *proven)
