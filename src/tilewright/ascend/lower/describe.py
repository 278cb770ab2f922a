"""Turn the schedule's stages into `Work` and a `Space`: name their operands, and expand norms."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.lower.work import AxisSet, Operand, Segment, SliceWork, Space, Work
from tilewright.ir.dtypes import DType, float32
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.norms import Forms
from tilewright.ir.simplify import ONE, rewrite
from tilewright.schedule import segments
from tilewright.schedule.stages import Stage, Write
from tilewright.schedule.symbolic import ShapeTable, SymbolicShape, lines_up, widest
from tilewright.schedule.symbolic_fitting import Fitted, count_attribute
from tilewright.schedule.temporaries import recycle, renumber, tensors_read


class Describer:
    """For the stages of one plan, in their order. Tensors have the schedule's numbers."""

    def __init__(
        self,
        table: ShapeTable,
        variant: Variant,
        fitted: Fitted,
        inputs: Sequence[str],
        outputs: Sequence[str],
        in_place: Mapping[str, str],
    ) -> None:
        self._table, self._variant, self._roots = table, variant, fitted.roots
        self._shapes = {number: source.shape for number, source in enumerate(fitted.sources)}
        self._names = dict(enumerate([*(source.argument for source in fitted.sources), *outputs]))
        self._order = {name: place for place, name in enumerate([*inputs, *outputs])}
        self.first_temporary = len(self._names)
        self._results = range(len(fitted.sources), self.first_temporary)
        self.overwrites = {
            result: [
                n for n, source in enumerate(fitted.sources) if source.argument == in_place[name]
            ]
            for result, name in zip(self._results, outputs, strict=True)
            if name in in_place
        }

    def stage(
        self, stage: Stage[SymbolicShape, Node]
    ) -> tuple[Work, Space, tuple[tuple[str, int], ...]]:
        """Also gives the number of the temporary behind each operand that is one."""
        roots = [write.root for write in stage.writes]
        shapes = self._table.infer(roots, self._shapes)
        loads = self._loads(shapes)
        reductions = [node for node in shapes if node.op in REDUCTIONS]
        operands = [shapes[node.args[0]] for node in reductions]
        layouts = [self._layout(write, shapes) for write in stage.writes]
        computed = operands + [shapes[write.root] for write in stage.writes if not write.per_group]
        wide = widest([*computed, *(shapes[node] for node in loads)])

        def is_whole(shape: SymbolicShape) -> bool:
            return wide == (shape,)

        narrow = [shape for shape in operands if not is_whole(shape)]
        slots = tuple(dict.fromkeys([*(shapes[node] for node in loads), *layouts, *narrow]))
        operand_of: dict[int, Operand] = {}
        tensors = [(node.value, node, shapes[node], False) for node in loads]
        tensors += [
            (w.tensor, w.root, s, w.per_group) for w, s in zip(stage.writes, layouts, strict=True)
        ]
        for at, (tensor, node, shape, per_group) in enumerate(tensors):
            stem = "tempIn" if at < len(loads) else "tempOut"
            name, member = self._name(tensor, stem, node.dtype, operand_of.values())
            assert node.dtype is not None
            operand_of[tensor] = Operand(
                name, member, node.dtype, slots.index(shape), is_whole(shape), per_group
            )

        names = {tensor: operand.name for tensor, operand in operand_of.items()}
        names |= self._bare_shapes(shapes)
        named_shapes = {names[n.value]: shapes[n] for n in shapes if n.op is Op.INPUT}
        forms = self._forms(renumber(roots, names), named_shapes)
        expanded = self._table.infer(_roots_of(forms), named_shapes)
        partial = tuple(
            (node, slots.index(expanded[node.args[0]]))
            for node in expanded
            if node.op in (Op.SUM, Op.PROD) and expanded[node.args[0]] in narrow
        )
        every = tuple(operand_of.values())
        work = Work(stage.kind, every[: len(loads)], every[len(loads) :], forms, partial)

        read = {node.value for node in loads}
        overwritten = (
            shapes[write.root]
            for write in stage.writes
            if not read.isdisjoint(self.overwrites.get(write.tensor, ()))
        )
        space = Space(
            stage.kind,
            wide,
            slots,
            _axis_sets(reductions, shapes),
            _axis_sets((node for node in reductions if not lines_up(*node.args[1:3])), shapes),
            tuple(shape for shape in dict.fromkeys(computed) if not is_whole(shape)),
            tuple(shape for shape in dict.fromkeys(overwritten) if not is_whole(shape)),
        )
        self._shapes |= {write.tensor: write.shape for write in stage.writes}
        bound = tuple(
            (operand.name, tensor - self.first_temporary)
            for tensor, operand in operand_of.items()
            if tensor >= self.first_temporary
        )
        return work, space, bound

    def slices(self) -> tuple[SliceWork, Space] | None:
        """None unless the formula reduces, and all its values line up with each other."""
        forms = self._forms(self._roots, self._shapes)
        roots = forms.safe or forms.fast  # a slice is not done twice
        shapes = self._table.infer(roots, self._shapes)
        reductions = [node for node in shapes if node.op in REDUCTIONS]
        if not reductions or any(node.op is Op.UNSQUEEZE for node in shapes):
            return None
        if not all(lines_up(*node.args[1:3]) for node in reductions):
            return None
        loads = self._loads(shapes)
        tensors = {node.value: node for node in loads} | dict(
            zip(self._results, roots, strict=True)
        )
        slots = tuple(dict.fromkeys(shapes[node] for node in tensors.values()))
        axis_sets = _axis_sets(reductions, shapes)
        wide = widest([*slots, *(operand for operand, _ in axis_sets)])
        operand_of: dict[int, Operand] = {}
        for tensor, node in tensors.items():
            name, member = self._name(tensor, "", node.dtype, operand_of.values())
            assert node.dtype is not None
            slot = slots.index(shapes[node])
            operand_of[tensor] = Operand(name, member, node.dtype, slot, wide == (shapes[node],))

        parts = segments.split(
            dict(zip(self._results, roots, strict=True)), count(self.first_temporary)
        )
        dtypes = {
            t: root.dtype for part in parts for t, root in part.items() if t not in operand_of
        }
        tiles = recycle(parts, dtypes, first=0)
        places: dict[int, Operand | int] = {**operand_of, **tiles}
        found = tuple(self._segment(part, places, axis_sets) for part in parts)
        by_tile = {tile: dtype for t, tile in tiles.items() if (dtype := dtypes[t]) is not None}
        every = tuple(operand_of.values())
        work = SliceWork(every[: len(loads)], every[len(loads) :], found, tuple(by_tile.values()))
        results = tuple(dict.fromkeys(shapes[root] for root in roots))
        return work, Space(None, wide, slots, axis_sets, computed=results)

    def _segment(
        self,
        part: Mapping[int, Node],
        places: Mapping[int, Operand | int],
        axis_sets: Sequence[AxisSet],
    ) -> Segment:
        shapes = self._table.infer(part.values(), self._shapes)
        self._shapes |= {tensor: shapes[root] for tensor, root in part.items()}
        reads = [tensor for tensor in tensors_read(part.values()) if tensor in places]
        names = {tensor: f"in{at}" for at, tensor in enumerate(reads)} | self._bare_shapes(shapes)
        reductions = [node for node in shapes if node.op in REDUCTIONS]
        renamed = renumber([*part.values(), *reductions], names)
        numbers = [axis_sets.index(AxisSet(shapes[n.args[0]], n.args[1])) for n in reductions]
        return Segment(
            renamed[: len(part)],
            tuple(zip(renamed[len(part) :], numbers, strict=True)),
            tuple(places[tensor] for tensor in reads),
            tuple(places[tensor] for tensor in part),
        )

    def _is_bare_shape(self, node: Node) -> bool:
        return node.value < self.first_temporary and self._names[node.value] is None

    def _bare_shapes(self, nodes: Iterable[Node]) -> dict[int, str]:
        """Names for the inputs that are never loaded. No tensor can have such a name."""
        bare = (node.value for node in nodes if node.op is Op.INPUT and self._is_bare_shape(node))
        return {tensor: f"(shape {at})" for at, tensor in enumerate(dict.fromkeys(bare))}

    def _loads(self, nodes: Iterable[Node]) -> list[Node]:
        """The arguments in their own order, and then the temporaries in the order of their use."""
        loads = (node for node in nodes if node.op is Op.INPUT and not self._is_bare_shape(node))
        last = len(self._order)
        return sorted(loads, key=lambda n: self._order.get(self._names.get(n.value) or "", last))

    def _name(
        self, tensor: int, stem: str, dtype: DType | None, others: Iterable[Operand]
    ) -> tuple[str, str]:
        """An operand's name, and its tensor's. A temporary is named by its place in the stage."""
        taken = {operand.name for operand in others}
        if argument := self._names.get(tensor):
            # A stage may read one argument in two shapes.
            is_first = argument not in taken
            return argument if is_first else _fresh(argument, {*taken, *self._order}), argument
        # A member of the kernel keeps its type, so each dtype has names of its own.
        name = _fresh(
            stem + ("" if dtype == float32 else f"{str(dtype).title()}_"), {*taken, *self._order}
        )
        return name, name

    def _layout(
        self, write: Write[SymbolicShape], shapes: Mapping[Node, SymbolicShape]
    ) -> SymbolicShape:
        """The shape of a result as it lines up with the stage: with the reduced axes kept."""
        if not write.per_group:
            return shapes[write.root]
        ends = walk([write.root], stop=lambda node: node.op in REDUCTIONS)
        return self._table.broadcast(
            self._table.reduced(shapes[node.args[0]], node.args[1], ONE)
            for node in ends
            if node.op in REDUCTIONS
        )

    def _forms(self, roots: Sequence[Node], tensors: Mapping[Any, SymbolicShape]) -> Forms:
        """The norms in terms of sums and maxima, with their counts left to the host."""
        forms = self._variant.forms(roots)
        shapes = self._table.infer(_roots_of(forms), tensors)

        def rule(node: Node, _: tuple[Node, ...]) -> Node | None:
            return count_attribute(node, shapes[node.args[0]]) if node.op is Op.COUNT else None

        guard = forms.guard and rewrite([forms.guard], rule)[0]
        return Forms(rewrite(forms.fast, rule), guard, rewrite(forms.safe, rule))


def _roots_of(forms: Forms) -> list[Node]:
    return [*forms.fast, *filter(None, [forms.guard]), *forms.safe]


def _axis_sets(
    reductions: Iterable[Node], shapes: Mapping[Node, SymbolicShape]
) -> tuple[AxisSet, ...]:
    return tuple(dict.fromkeys(AxisSet(shapes[node.args[0]], node.args[1]) for node in reductions))


def _fresh(stem: str, taken: Container[str]) -> str:
    return next(name for number in count() if (name := f"{stem}{number}") not in taken)
