"""Cutting a formula into stages that one kernel each can do. Most formulas are one stage."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

from tilewright.ir.fitting import resolve_fits
from tilewright.ir.nodes import REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.shapes import Shape, infer_shapes, pad, reduced_shape, resolve_axes
from tilewright.ir.simplify import substitute
from tilewright.schedule.passes import schedule


class Write(NamedTuple):
    root: Node
    tensor: int  # inputs are numbered first, then results, then temporaries
    shape: Shape  # may differ from the root's in axes of length 1
    per_group: bool


class Stage(NamedTuple):
    shape: Shape  # what the kernel loops over
    axes: tuple[int, ...] | None  # the reduced ones; None if it is elementwise
    writes: tuple[Write, ...]


def cut(roots: Sequence[Node], input_shapes: Sequence[Shape]) -> list[Stage]:
    """Each stage does all that it can in its loops, and leaves per-group values to later ones."""
    tensors = dict(enumerate(input_shapes))
    pending = dict(enumerate(resolve_fits(roots, tensors), start=len(tensors)))
    temporaries = count(len(tensors) + len(roots))
    stages = []
    while pending:
        shapes = infer_shapes(pending.values(), tensors)
        barriers = [node for node in shapes if node.op in REDUCTIONS or node.op is Op.UNSQUEEZE]
        ready = [n for n in barriers if not set(walk(n.args[:1])) & set(barriers)]
        handed_on: dict[Node, int] = {}
        if reshaped := next((node for node in ready if node.op is Op.UNSQUEEZE), None):
            handed_on[reshaped], source = next(temporaries), reshaped.args[0]
            write = Write(source, handed_on[reshaped], shapes[reshaped], False)
            stage = Stage(shapes[source], None, (write,))
        elif ready:
            shape, axes = _space(ready[0], shapes)
            inside, per_group = _fusable(shapes, shape, axes)
            done = {
                tensor: root
                for tensor, root in pending.items()
                if root in per_group or (root in inside and shapes[root] == shape)
            }
            edge = {node for node in per_group if not node.is_condition}
            rest = walk((r for t, r in pending.items() if t not in done), edge.__contains__)
            handed_on = {node: next(temporaries) for node in rest if node in edge}
            done |= {tensor: node for node, tensor in handed_on.items()}
            writes = (Write(r, t, shapes[r], r in per_group) for t, r in done.items())
            stage = Stage(shape, axes, tuple(writes))
        else:
            shape = shapes[next(iter(pending.values()))]
            writes = (Write(r, t, shape, False) for t, r in pending.items() if shapes[r] == shape)
            stage = Stage(shape, None, tuple(writes))
        stages.append(stage)
        for write in stage.writes:
            tensors[write.tensor] = write.shape
            pending.pop(write.tensor, None)
        leaves = {node: intern(Op.INPUT, value=tensor) for node, tensor in handed_on.items()}
        pending = dict(zip(pending, substitute(pending.values(), leaves), strict=True))
    return stages


def _space(reduction: Node, shapes: Mapping[Node, Shape]) -> tuple[Shape, tuple[int, ...]]:
    shape = shapes[reduction.args[0]]
    return shape, tuple(
        a for a in resolve_axes(reduction.args[1].value, len(shape)) if shape[a] != 1
    )


def _fusable(
    shapes: Mapping[Node, Shape], shape: Shape, axes: tuple[int, ...]
) -> tuple[set[Node], set[Node]]:
    """The nodes that loops over `shape` can compute, and those of them with one value per group."""
    lines_up: dict[Node, bool] = {}  # False once a reduction has dropped axes from the middle
    for node in shapes:
        args = {lines_up.get(arg) for arg in node.args if not arg.uniform}
        if node.op in REDUCTIONS:
            if args == {True} and _space(node, shapes) == (shape, axes):
                lines_up[node] = pad(shapes[node], len(shape)) == reduced_shape(shape, axes, True)
        elif node.op is Op.UNSQUEEZE:
            continue
        elif args <= {True}:
            lines_up[node] = True
        # Values that dropped different axes of length 1 no longer meet group by group.
        elif args == {False} and all(a.uniform or shapes[a] == shapes[node] for a in node.args):
            lines_up[node] = False
    return set(lines_up), set(schedule(list(lines_up)).ready_after)
