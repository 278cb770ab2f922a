"""One call's work on the CPU or a GPU, where sizes and strides are known: loops over memory.

A graph that moves data is folded into steps first. Each fused step is then cut into stages as a
whole formula is, and its windows become operands that lie somewhere inside a tensor.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import Node, has_movement
from tilewright.ir.shapes import Shape, infer_shapes
from tilewright.ir.sizing import Sizing
from tilewright.schedule import layout
from tilewright.schedule.folding import fold
from tilewright.schedule.layout import View
from tilewright.schedule.loops import Nest, nest, number_inputs
from tilewright.schedule.stages import KnownStage, cut
from tilewright.schedule.steps import Fused, Scan, Scatter, Sort
from tilewright.schedule.windows import Indexed, Window


class Region(NamedTuple):
    """An operand: `view`, starting `offset` bytes from a tensor's address.

    Without a tensor, each element is its own offset, as in a `Window` without one. Offset and
    strides then count elements, not bytes.
    """

    view: View
    tensor: int | None
    offset: int = 0
    indexed: Indexed | None = None


class StageWork(NamedTuple):
    stage: KnownStage
    loops: Nest
    regions: tuple[Region, ...]  # one for each of `loops.operands`


class LineWork(NamedTuple):
    """A step that goes along one axis, line by line."""

    step: Scan | Sort | Scatter
    regions: tuple[Region, ...]  # one for each of `step.windows`


class CallWork(NamedTuple):
    parts: tuple[StageWork | LineWork, ...]  # in order; those with nothing to write are left out
    tensors: tuple[View, ...]  # inputs, results, temporaries
    is_one_stage: bool  # whether it reads each tensor as it lies, and in one stage


def schedule_call(roots: Sequence[Node], inputs: Sequence[View], outs: Sequence[View]) -> CallWork:
    """`outs` is empty if the results are new. Their layout is then chosen here."""
    tensors = dict(enumerate([*inputs, *outs]))
    if has_movement(roots):
        parts = tuple(_folded(roots, inputs, tensors))
        return CallWork(parts, tuple(tensors[i] for i in range(len(tensors))), False)
    stages = cut(roots, [view.shape for view in inputs])
    nests = [(stage, nest(stage, tensors)) for stage in stages]
    parts = tuple(
        StageWork(stage, loops, tuple(Region(tensors[t], t) for t in loops.operands))
        for stage, loops in nests
        if loops is not None
    )
    return CallWork(parts, tuple(tensors[i] for i in range(len(tensors))), len(stages) == 1)


def _folded(
    roots: Sequence[Node], inputs: Sequence[View], tensors: dict[int, View]
) -> Iterator[StageWork | LineWork]:
    """Adds the new results, which are contiguous, and the temporaries to `tensors`."""
    shapes = infer_shapes(roots, {number: view.shape for number, view in enumerate(inputs)})
    for number, root in enumerate(roots, len(inputs)):
        assert root.dtype is not None
        tensors.setdefault(number, layout.dense(root.dtype, shapes[root]))
    whole = [Window(number, v.dtype, v.shape, v.strides) for number, v in tensors.items()]
    folded = fold(roots, whole[: len(inputs)], whole[len(inputs) :], Sizing(), _bytes, unrolls=True)
    for number, window in folded.temporaries.items():
        tensors[number] = View(window.dtype, window.shape, window.strides)
    regions = [_region(window, tensors) for window in folded.windows]
    for step in folded.steps:
        if isinstance(step, Fused):
            yield from _fused(step, regions, tensors)
        elif all(regions[window].view.size for window in step.windows):
            yield LineWork(step, tuple(regions[window] for window in step.windows))


def _bytes(dtype: DType) -> int:
    return dtype.itemsize


def _region(window: Window, tensors: dict[int, View]) -> Region:
    aligned = window.tensor is None or tensors[window.tensor].aligned
    view = View(window.dtype, window.shape, window.strides, aligned)
    return Region(view, window.tensor, window.offset, window.indexed)


def _fused(step: Fused, windows: Sequence[Region], tensors: dict[int, View]) -> Iterator[StageWork]:
    """The stages number their operands from 0, as if the step were a formula."""
    roots, reads = number_inputs(tuple(step.roots.values()))
    regions = dict(enumerate(windows[window] for window in (*reads, *step.roots)))
    views = {number: region.view for number, region in regions.items()}
    shapes: list[Shape] = [views[number].shape for number in range(len(reads))]
    for stage in cut(roots, shapes):
        loops = nest(stage, views)
        for number in views.keys() - regions.keys():  # the temporaries that `nest` has added
            regions[number] = Region(views[number], len(tensors))
            tensors[len(tensors)] = views[number]
        if loops is not None:
            yield StageWork(stage, loops, tuple(regions[number] for number in loops.operands))


def line_loops(work: LineWork) -> tuple[layout.Loop, list[layout.Loop], bool]:
    """The loop along the axis, those over the lines, and whether the lines lie side by side."""
    views, axis = [region.view for region in work.regions], work.step.axis
    shape, strides = views[0].shape, [view.strides for view in views]
    order = layout.axis_order(shape, strides)
    along = layout.Loop(shape[axis], tuple(each[axis] for each in strides))
    lines = layout.merge(shape, (each for each in order if each != axis), strides)
    return along, lines, bool(order) and order[0] != axis
