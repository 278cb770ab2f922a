"""Turn what the schedule has cut into the `Work` and the `Space` that code is generated from.

Norms are expanded here, after the cut, so that a stage redoes in the safe form only its own norms.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from tilewright.ascend.lower.tensors import Tensors, Use
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.lower.work import AxisSet, Operand, Segment, SliceWork, Space, Work
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.norms import Forms
from tilewright.ir.simplify import ONE, rewrite
from tilewright.schedule import segments
from tilewright.schedule.stages import Stage, Write
from tilewright.schedule.symbolic import ShapeTable, SymbolicShape, lines_up, widest
from tilewright.schedule.symbolic_fitting import count_attribute
from tilewright.schedule.temporaries import recycle, renumber, tensors_read

_Shapes: TypeAlias = Mapping[Node, SymbolicShape]


class Described(NamedTuple):
    work: Work | SliceWork
    space: Space
    temporaries: tuple[tuple[str, int], ...] = ()  # for each such operand's name, its number


class Describer:
    """For the stages of one plan, in their order."""

    def __init__(self, table: ShapeTable, variant: Variant, tensors: Tensors) -> None:
        self._table, self._variant, self._tensors = table, variant, tensors

    def stage(self, stage: Stage[SymbolicShape, Node]) -> Described:
        tensors = self._tensors
        shapes = self._table.infer(stage.roots.values(), tensors.shapes)
        tensors.shapes |= {write.tensor: write.shape for write in stage.writes}
        reads = tensors.reads(shapes)
        writes = [self._written(write, shapes) for write in stage.writes]
        space = self._space(stage, shapes, reads, writes)
        operands = tensors.operands(reads, writes, space.slots, space.widest)

        names = {tensor: each.name for tensor, each in operands.items()} | tensors.bare_shapes(
            shapes
        )
        by_name = {names[node.value]: shapes[node] for node in shapes if node.op is Op.INPUT}
        forms = self._forms(renumber(stage.roots.values(), names), by_name)
        # A maximum does not mind seeing an element twice, but a sum or a product does.
        expanded = self._table.infer(_roots_of(forms), by_name)
        partial = tuple(
            (node, space.slots.index(expanded[node.args[0]]))
            for node in expanded
            if node.op in (Op.SUM, Op.PROD) and expanded[node.args[0]] in space.computed
        )
        work = Work(stage.kind, _of(operands, reads), _of(operands, writes), forms, partial)
        first = tensors.first_temporary
        bound = tuple((each.name, at - first) for at, each in operands.items() if at >= first)
        return Described(work, space, bound)

    def _written(self, write: Write[SymbolicShape], shapes: _Shapes) -> Use:
        """A per-group result lines up with the stage as if every reduction had kept its axes."""
        if not write.per_group:
            return Use(write.tensor, write.root, shapes[write.root])
        ends = _reductions(walk([write.root], stop=lambda node: node.op in REDUCTIONS))
        kept = (self._table.reduced(shapes[node.args[0]], node.args[1], ONE) for node in ends)
        return Use(write.tensor, write.root, self._table.broadcast(kept), per_group=True)

    def _space(
        self,
        stage: Stage[SymbolicShape, Node],
        shapes: _Shapes,
        reads: Sequence[Use],
        writes: Sequence[Use],
    ) -> Space:
        reductions = _reductions(shapes)
        reduced = [shapes[node.args[0]] for node in reductions]
        computed = reduced + [use.shape for use in writes if not use.per_group]
        wide = widest([*computed, *(use.shape for use in reads)])

        def narrow(candidates: Iterable[SymbolicShape]) -> tuple[SymbolicShape, ...]:
            return tuple(shape for shape in dict.fromkeys(candidates) if wide != (shape,))

        read, overwrites = {use.tensor for use in reads}, self._tensors.overwrites
        in_place = (use for use in writes if read.intersection(overwrites.get(use.tensor, ())))
        dropping = (node for node in reductions if not lines_up(*node.args[1:3]))
        return Space(
            stage.kind,
            widest=wide,
            slots=tuple(
                dict.fromkeys([*(use.shape for use in (*reads, *writes)), *narrow(reduced)])
            ),
            reductions=_axis_sets(reductions, shapes),
            dropping=_axis_sets(dropping, shapes),
            computed=narrow(computed),
            in_place=narrow(use.shape for use in in_place),
        )

    def slices(self, roots: Sequence[Node]) -> Described | None:
        """None unless the formula reduces, and all its values line up with each other."""
        tensors = self._tensors
        forms = self._forms(roots, tensors.shapes)
        results = dict(zip(tensors.results, forms.safe or forms.fast, strict=True))  # never redone
        shapes = self._table.infer(results.values(), tensors.shapes)
        reductions = _reductions(shapes)
        if not reductions or any(node.op is Op.UNSQUEEZE for node in shapes):
            return None
        if not all(lines_up(*node.args[1:3]) for node in reductions):
            return None
        reads = tensors.reads(shapes)
        writes = [Use(tensor, root, shapes[root]) for tensor, root in results.items()]
        slots = tuple(dict.fromkeys(use.shape for use in reads + writes))
        axis_sets = _axis_sets(reductions, shapes)
        wide = widest([*slots, *(each.operand for each in axis_sets)])
        operands = tensors.operands(reads, writes, slots, wide)

        # Segments hand their values on in tiles of UB, which are reused like any temporaries.
        parts = segments.split(results, count(tensors.first_temporary))
        held = {at: root for part in parts for at, root in part.items() if at not in results}
        tiles = recycle(parts, {at: root.dtype for at, root in held.items()}, first=0)
        dtypes = {tiles[at]: root.dtype for at, root in held.items() if root.dtype is not None}
        places: dict[int, Operand | int] = {**operands, **tiles}
        work = SliceWork(
            _of(operands, reads),
            _of(operands, writes),
            tuple(self._segment(part, places, axis_sets) for part in parts),
            tuple(dtypes[tile] for tile in range(len(dtypes))),
        )
        written = tuple(dict.fromkeys(use.shape for use in writes))
        return Described(work, Space(None, wide, slots, axis_sets, computed=written))

    def _segment(
        self,
        part: Mapping[int, Node],
        places: Mapping[int, Operand | int],
        axis_sets: Sequence[AxisSet],
    ) -> Segment:
        shapes = self._table.infer(part.values(), self._tensors.shapes)
        self._tensors.shapes |= {tensor: shapes[root] for tensor, root in part.items()}
        reads = [tensor for tensor in tensors_read(part.values()) if tensor in places]
        names = {tensor: f"in{at}" for at, tensor in enumerate(reads)}
        reductions = _reductions(shapes)
        renamed = renumber([*part.values(), *reductions], names | self._tensors.bare_shapes(shapes))
        numbers = [axis_sets.index(AxisSet(shapes[n.args[0]], n.args[1])) for n in reductions]
        return Segment(
            renamed[: len(part)],
            tuple(zip(renamed[len(part) :], numbers, strict=True)),
            tuple(places[tensor] for tensor in reads),
            tuple(places[tensor] for tensor in part),
        )

    def _forms(self, roots: Sequence[Node], tensors: Mapping[Any, SymbolicShape]) -> Forms:
        """The norms in terms of sums and maxima, with their counts left to the host."""
        forms = self._variant.forms(roots)
        shapes = self._table.infer(_roots_of(forms), tensors)

        def rule(node: Node, _: tuple[Node, ...]) -> Node | None:
            return count_attribute(node, shapes[node.args[0]]) if node.op is Op.COUNT else None

        guard = forms.guard and rewrite([forms.guard], rule)[0]
        return Forms(rewrite(forms.fast, rule), guard, rewrite(forms.safe, rule))


def _of(operands: Mapping[int, Operand], uses: Iterable[Use]) -> tuple[Operand, ...]:
    return tuple(operands[use.tensor] for use in uses)


def _reductions(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.op in REDUCTIONS]


def _roots_of(forms: Forms) -> list[Node]:
    return [*forms.fast, *filter(None, [forms.guard]), *forms.safe]


def _axis_sets(reductions: Iterable[Node], shapes: _Shapes) -> tuple[AxisSet, ...]:
    return tuple(dict.fromkeys(AxisSet(shapes[node.args[0]], node.args[1]) for node in reductions))
