"""Split a graph into stages, one kernel or one loop nest each. Most formulas are one stage.

A stage fuses the reductions over one set of axes with the elementwise work around them. Later
stages read its per-group results from temporaries, and recompute the elementwise values that they
need. A long graph is first split into segments (`segments.py`), which bounds that recomputation,
and the time that cutting takes, by the size of a segment.

Tensors are numbered: the inputs first, then the results, then the temporaries.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import count
from typing import Generic, NamedTuple

from tilewright.ir.fitting import resolve_fits
from tilewright.ir.nodes import REDUCTIONS, Node, Op, intern, walk
from tilewright.ir.shapes import Shape
from tilewright.ir.simplify import substitute
from tilewright.schedule import segments
from tilewright.schedule.passes import schedule
from tilewright.schedule.rules import A, KnownShapes, S, ShapeRules
from tilewright.schedule.temporaries import recycle, renumber


class Kind(Enum):
    """A further kind takes its operations in `_ENDS_A_STAGE`, and a case in `_Cutter`."""

    MAP = auto()
    REDUCE = auto()


# The operations whose result is not laid out as their operand is.
_ENDS_A_STAGE = REDUCTIONS | {Op.UNSQUEEZE}


class Write(NamedTuple, Generic[S]):
    root: Node
    tensor: int
    shape: S  # may differ from the root's in axes of length 1
    per_group: bool


class Stage(NamedTuple, Generic[S, A]):
    kind: Kind
    shape: S  # what the kernel loops over
    axes: A | None  # the reduced ones; None if it is elementwise
    writes: tuple[Write[S], ...]

    @property
    def roots(self) -> dict[int, Node]:
        """By the tensor that each goes to."""
        return {write.tensor: write.root for write in self.writes}


KnownStage = Stage[Shape, tuple[int, ...]]


def cut(roots: Sequence[Node], input_shapes: Sequence[Shape]) -> list[KnownStage]:
    """The stages of one call."""
    roots = resolve_fits(roots, dict(enumerate(input_shapes)))
    return cut_by(KnownShapes(), roots, input_shapes)


def cut_by(
    rules: ShapeRules[S, A], roots: Sequence[Node], input_shapes: Sequence[S]
) -> list[Stage[S, A]]:
    """The stages under any rules for shapes. A gradient's FITs must be plain sums already."""
    first_temporary = len(input_shapes) + len(roots)
    cutter = _Cutter(rules, dict(enumerate(input_shapes)), count(first_temporary))
    results = dict(enumerate(roots, start=len(input_shapes)))
    stages = [
        stage
        for segment in segments.split(results, cutter.temporaries)
        for stage in cutter.stages_of(segment)
    ]
    if len(stages) == 1:
        return stages
    writes = (write for stage in stages for write in stage.writes)
    kinds = {w.tensor: (w.shape, w.root.dtype) for w in writes if w.tensor >= first_temporary}
    numbers = recycle([stage.roots for stage in stages], kinds, first_temporary)
    return [_renumbered(stage, numbers) for stage in stages]


def _renumbered(stage: Stage[S, A], numbers: Mapping[int, int]) -> Stage[S, A]:
    roots = renumber((write.root for write in stage.writes), numbers)
    writes = (
        write._replace(root=root, tensor=numbers.get(write.tensor, write.tensor))
        for write, root in zip(stage.writes, roots, strict=True)
    )
    return stage._replace(writes=tuple(writes))


class _Cutter(Generic[S, A]):
    """Takes stages off the front of a segment, each as large as it can be."""

    def __init__(
        self, rules: ShapeRules[S, A], tensors: dict[int, S], temporaries: Iterator[int]
    ) -> None:
        self.rules, self.tensors, self.temporaries = rules, tensors, temporaries
        self._pending: dict[int, Node] = {}  # what the segment has yet to write
        self._shapes: dict[Node, S] = {}  # of all the nodes under those

    def stages_of(self, segment: Mapping[int, Node]) -> Iterator[Stage[S, A]]:
        self._pending = dict(segment)
        while self._pending:
            self._shapes = self.rules.infer(self._pending.values(), self.tensors)
            stage, handed_on = self._next_stage()
            yield stage
            for write in stage.writes:
                self.tensors[write.tensor] = write.shape
                self._pending.pop(write.tensor, None)
            leaves = {
                node: intern(Op.INPUT, value=tensor, dtype=node.dtype)
                for node, tensor in handed_on.items()
            }
            rest = substitute(self._pending.values(), leaves)
            self._pending = dict(zip(self._pending, rest, strict=True))

    def _next_stage(self) -> tuple[Stage[S, A], dict[Node, int]]:
        """A stage, and the temporary for each value that it hands on."""
        ready = self._ready()
        # An UNSQUEEZE is a stage of its own, which writes its operand under the new shape.
        if reshaped := next((node for node in ready if node.op is Op.UNSQUEEZE), None):
            source, tensor = reshaped.args[0], next(self.temporaries)
            write = Write(source, tensor, self._shapes[reshaped], False)
            return Stage(Kind.MAP, self._shapes[source], None, (write,)), {reshaped: tensor}
        return self._reduce_stage(ready[0]) if ready else (self._map_stage(), {})

    def _ready(self) -> list[Node]:
        """The operations that end a stage, and wait for no other that does."""
        waiting: set[Node] = set()
        ready = []
        for node in self._shapes:
            if node.op in _ENDS_A_STAGE:
                waiting.add(node)
                if node.args[0] not in waiting:
                    ready.append(node)
            elif not waiting.isdisjoint(node.args):
                waiting.add(node)
        return ready

    def _map_stage(self) -> Stage[S, A]:
        shape = self._shapes[next(iter(self._pending.values()))]
        writes = (
            Write(root, tensor, self._shapes[root], False)
            for tensor, root in self._pending.items()
            if self.rules.fills(self._shapes[root], shape)
        )
        return Stage(Kind.MAP, shape, None, tuple(writes))

    def _reduce_stage(self, first: Node) -> tuple[Stage[S, A], dict[Node, int]]:
        """All that fuses with the reduction `first`. Per-group values are handed on to the rest."""
        shape, axes = self._space(first)
        inside = self._fusable(shape, axes)
        per_group = schedule(inside).ready_after
        done = {
            tensor: root
            for tensor, root in self._pending.items()
            if root in per_group or (root in inside and self.rules.fills(self._shapes[root], shape))
        }
        # A condition is not stored: later stages recompute it from the numbers that it compares.
        edge = {node for node in per_group if not node.is_condition}
        rest = (root for tensor, root in self._pending.items() if tensor not in done)
        needed = (node for node in walk(rest, edge.__contains__) if node in edge)
        handed_on = {node: next(self.temporaries) for node in needed}
        done |= {tensor: node for node, tensor in handed_on.items()}
        writes = (
            Write(root, tensor, self._shapes[root], root in per_group)
            for tensor, root in done.items()
        )
        return Stage(Kind.REDUCE, shape, axes, tuple(writes)), handed_on

    def _space(self, reduction: Node) -> tuple[S, A]:
        """The shape that a reduction loops over, and the axes that it reduces."""
        operand = self._shapes[reduction.args[0]]
        return operand, self.rules.reduced_axes(reduction, operand)

    def _fusable(self, shape: S, axes: A) -> dict[Node, bool]:
        """The nodes that loops over this space can compute, each with whether it lines up.

        A value lines up if it broadcasts against the space along its own axes. It no longer does
        once a reduction has dropped axes other than leading ones, and then it fuses only with
        values that have dropped the same.
        """
        rules, shapes = self.rules, self._shapes
        lines_up: dict[Node, bool] = {}
        for node in shapes:
            varying = [arg for arg in node.args if not arg.uniform]
            states = {lines_up.get(arg) for arg in varying}  # None for one that does not fuse
            if node.op in REDUCTIONS:
                if states == {True} and rules.share_loops((shape, axes), self._space(node)):
                    lines_up[node] = rules.lines_up(node, shapes[node.args[0]])
            elif node.op in _ENDS_A_STAGE:
                continue
            elif states <= {True}:
                lines_up[node] = True
            elif states == {False} and all(
                rules.drop_alike(shapes[arg], shapes[node]) for arg in varying
            ):
                lines_up[node] = False
        return lines_up
