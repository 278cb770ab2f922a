"""A fused step as tasks: the schedule cuts it into stages, by shapes that are polynomials.

Each stage becomes one task. Its windows and sizes go to the task, and its graph is rewritten to
name operands only, so that equal work at any rank shares its code.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tilewright.ascend.lower.arithmetic.reductions import legalise_reductions
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.lower.views.pairs import read_in_pairs, written_in_pairs
from tilewright.ascend.lower.views.stacks import merge_stacks
from tilewright.ascend.lower.views.work import ANY_SHAPE, Operands, Task
from tilewright.ascend.lower.work import Operand, Work
from tilewright.ir import sizes
from tilewright.ir.dtypes import DType, float32, int32
from tilewright.ir.gradient import INCOMING
from tilewright.ir.movement_shapes import Shape
from tilewright.ir.nodes import REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.norms import Forms
from tilewright.ir.shapes import broadcast_with, pad, resolve_axes
from tilewright.ir.simplify import ONE, convert, rewrite
from tilewright.ir.sizes import Size
from tilewright.ir.sizing import Sizing
from tilewright.schedule.stages import Kind, Stage, cut_by
from tilewright.schedule.steps import Fused
from tilewright.schedule.windows import Window

Marks = tuple[Size, ...]


class Setting(NamedTuple):
    """What the steps of one plan are described in."""

    windows: Sequence[Window]
    variant: Variant
    operands: Callable[[], Operands]
    allocate: Callable[[DType, Shape], Window]  # a new temporary
    number: Callable[[Size, DType | None], Node]  # an attribute whose value is this size
    # A named special case gets a plan of its own, for the calls that meet this condition on sizes.
    assumes: Callable[[str, Size], bool]  # whether this is that plan


class _SumTo(NamedTuple):
    """The value of an AXES node: the axes along which `target` has length 1, or that it lacks."""

    target: Shape


class _Rules:
    """`ShapeRules` that fuse what is equal as polynomials. Every reduction keeps its axes."""

    def infer(self, roots: Iterable[Node], tensors: Mapping[Any, Shape]) -> dict[Node, Shape]:
        shapes: dict[Node, Shape] = {}
        for node in walk(roots):
            given = [shapes[arg] for arg in node.args]
            if node.op is Op.INPUT:
                shapes[node] = tensors[node.value]
            elif node.op is Op.FIT:
                shapes[node] = given[1]
            elif node.op not in REDUCTIONS:
                shapes[node] = _broadcast(given)
            elif isinstance(axes := node.args[1].value, _SumTo):
                shapes[node] = axes.target
            else:
                marked = zip(self.reduced_axes(node, given[0]), given[0], strict=True)
                shapes[node] = tuple(1 if is_reduced else size for is_reduced, size in marked)
        return shapes

    def reduced_axes(self, reduction: Node, operand: Shape) -> Marks:
        axes, rank = reduction.args[1].value, len(operand)
        if isinstance(axes, _SumTo):
            kept = pad(axes.target, rank)
        else:
            kept = tuple(1 if a in resolve_axes(axes, rank) else n for a, n in enumerate(operand))
        return tuple(0 if a == b else sizes.equal(a, 1) for a, b in zip(kept, operand, strict=True))

    def share_loops(self, first: tuple[Shape, Marks], second: tuple[Shape, Marks]) -> bool:
        return first == second

    def fills(self, result: Shape, space: Shape) -> bool:
        return result == space

    def lines_up(self, reduction: Node, operand: Shape) -> bool:
        return True

    def drop_alike(self, first: Shape, second: Shape) -> bool:
        return first == second


def _broadcast(shapes: Sequence[Shape]) -> Shape:
    common = broadcast_with(shapes, Sizing())
    assert common is not None
    return common


def shape_of(node: Node, windows: Sequence[Window]) -> Shape:
    return _Rules().infer([node], dict(enumerate(window.shape for window in windows)))[node]


def tasks_of(step: Fused, setting: Setting) -> Iterator[Task]:
    windows = list(setting.windows)
    results = merge_stacks(step.roots, windows)
    roots = legalise_reductions(_with_sums(results.values(), windows))
    stages = cut_by(_Rules(), roots, [window.shape for window in windows])
    known = dict(enumerate([*windows, *(windows[number] for number in results)]))
    for stage in stages:
        for write in stage.writes:
            if write.tensor not in known:
                assert write.root.dtype is not None
                known[write.tensor] = setting.allocate(write.root.dtype, write.shape)
        yield _task(stage, known, setting)


def _with_sums(roots: Iterable[Node], windows: list[Window]) -> tuple[Node, ...]:
    """A gradient's FIT becomes a sum over axes that host code finds. `windows` gets its shape."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is not Op.FIT or node.value is not None:
            return None
        shapes = _Rules().infer(args, dict(enumerate(window.shape for window in windows)))
        common = _broadcast([shapes[arg] for arg in args])
        windows.append(Window(None, float32, common, (0,) * len(common)))
        blank = intern(Op.INPUT, value=len(windows) - 1, dtype=float32)
        axes = intern(Op.AXES, value=_SumTo(shapes[args[1]]))
        return intern(Op.SUM, (intern(Op.FIT, (args[0], blank), INCOMING), axes, ONE))

    return rewrite(roots, rule)


def _task(stage: Stage[Shape, Marks], known: Mapping[int, Window], setting: Setting) -> Task:
    shape, marks = stage.shape, stage.axes or (0,) * len(stage.shape)
    group_size = sizes.product([sizes.select(m, n, 1) for m, n in zip(marks, shape, strict=True)])

    def without_shapes(node: Node, args: tuple[Node, ...]) -> Node | None:
        """So that the work is the same for every rank."""
        if node.op is Op.COUNT:
            return setting.number(group_size, node.dtype)
        if node.op is Op.FIT:
            return args[0] if stage.kind is Kind.MAP else intern(Op.FIT, (args[0], ANY_SHAPE))
        if node.op in REDUCTIONS:
            return intern(node.op, (args[0], ONE, ONE))
        return None

    forms = _rewritten(setting.variant.forms([w.root for w in stage.writes]), without_shapes)
    leaves = (n for n in walk([*forms.fast, *forms.safe]) if n.op is Op.INPUT)
    loaded = {leaf: _lined_up(known[leaf.value], shape) for leaf in leaves if leaf is not ANY_SHAPE}
    # A result that fills the stage has its shape, even if the polynomials are not the same.
    stored = [
        _lined_up(known[w.tensor] if w.per_group else known[w.tensor]._replace(shape=shape), shape)
        for w in stage.writes
    ]
    per_group = [write.per_group for write in stage.writes]
    if stage.kind is Kind.MAP:
        roots, loaded = read_in_pairs(forms.fast, loaded)
        results = written_in_pairs(list(zip(roots, stored, strict=True)))
        forms, stored = Forms(tuple(r for r, _ in results), None, ()), [w for _, w in results]

    operands = setting.operands()
    queued, unqueued, named = _name_leaves(loaded, operands)

    def with_names(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op is Op.TAKE:  # an index that does not fit is out of range anyway
            return intern(Op.TAKE, (args[0], convert(args[1], int32)))
        return intern(node.op, args) if node.op in (Op.FIT, *REDUCTIONS) else named.get(node)

    writes = tuple(
        operands.written(window)._replace(is_whole=not is_total, per_group=is_total)
        for window, is_total in zip(stored, per_group, strict=False)
    )
    work = Work(stage.kind, queued, writes, _rewritten(forms, with_names), (), unqueued)
    return Task(work, shape, marks, tuple(operands.windows))


def _name_leaves(
    windows: Mapping[Node, Window], operands: Operands
) -> tuple[tuple[Operand, ...], tuple[Operand, ...], dict[Node, Node]]:
    """The operands that come through queues, the others, and what stands for each leaf."""
    queued, unqueued, named = list[Operand](), list[Operand](), {}
    for leaf, window in windows.items():
        if window.tensor is None:  # positions are made as int32
            unqueued.append(operands.read(window._replace(dtype=int32)))
            named[leaf] = convert(intern(Op.INPUT, value=unqueued[-1], dtype=int32), window.dtype)
        elif window.indexed:
            unqueued.append(operands.read(window)._replace(is_taken=True))
            named[leaf] = intern(Op.INPUT, value=unqueued[-1], dtype=leaf.dtype)
        else:
            queued.append(operands.read(window)._replace(is_staged=True))
            named[leaf] = intern(Op.INPUT, value=queued[-1].name, dtype=leaf.dtype)
    return tuple(queued), tuple(unqueued), named


def _lined_up(window: Window, shape: Shape) -> Window:
    """With a stride for each axis of `shape`: 0 where it is broadcast."""
    return window.expanded(shape, Sizing())


def _rewritten(forms: Forms, rule: Callable[[Node, tuple[Node, ...]], Node | None]) -> Forms:
    guard = forms.guard and rewrite([forms.guard], rule)[0]
    return Forms(rewrite(forms.fast, rule), guard, rewrite(forms.safe, rule))
