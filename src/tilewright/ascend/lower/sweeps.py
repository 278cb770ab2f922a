"""The routines of a reducing stage: one for each sweep over its tiles, and those between sweeps.

`schedule.passes` says which reductions share a sweep, and which values are per group: those that
depend on tensors only through reductions. Such values are computed once, in short buffers.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilewright.ascend.lower.body import new_routine
from tilewright.ascend.lower.folds import Combine
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.steps import Value
from tilewright.ascend.lower.work import Operand, Work
from tilewright.ir.dtypes import HALVES, float32, int32
from tilewright.ir.nodes import Node, Op, walk
from tilewright.schedule.passes import schedule


class Total(NamedTuple):
    """A reduction's accumulator."""

    combine: Combine
    number: int
    slot: int | None  # see `Work.partial`

    @property
    def buffer(self) -> str:
        return f"total{self.number}"

    @property
    def carry(self) -> str | None:
        """The buffer that compensates a long sum."""
        return f"carry{self.number}" if self.combine is Combine.SUM else None


@dataclass(frozen=True, eq=False)
class Sweep:
    """`prepare` runs once, and puts the group values that `routine` needs into buffers."""

    prepare: Routine
    routine: Routine
    inputs: tuple[Operand, ...]
    totals: tuple[Total, ...] = ()
    outputs: tuple[Operand, ...] = ()


def widened(work: Work) -> list[Operand]:
    """The inputs that are cast to float32 once, on arrival, and not again in each sweep."""
    copied = {root.value for root in work.forms.fast if root.op is Op.INPUT}
    return [each for each in work.reads if each.dtype in HALVES and each.name not in copied]


class Sweeps:
    """For one form of a stage. With `guard`, `check` computes that into the buffer `value0`."""

    def __init__(
        self, label: str, work: Work, roots: Sequence[Node], guard: Node | None = None
    ) -> None:
        self.value_count = 1 if guard else 0
        self._reads = {operand.name: operand for operand in work.reads}
        self._widened = {operand.name for operand in widened(work)}
        passes = schedule([*roots, *filter(None, [guard])])
        self._per_group, slots = passes.ready_after, dict(work.partial)
        reductions = (node for nodes in passes.reductions for node in nodes)
        self.totals = {
            node: Total(Combine.of(node), number, slots.get(node))
            for number, node in enumerate(reductions)
        }
        self.reducing = [
            self._reduce(label + Combine.of(nodes[0]).label * (len(passes.reductions) > 1), nodes)
            for nodes in passes.reductions
        ]
        self.check = self._group_routine(f"{label}Range", {"value0": guard} if guard else {})

        results = dict(zip(work.writes, roots, strict=True))
        groups = {operand: root for operand, root in results.items() if operand.per_group}
        tiles = {operand: root for operand, root in results.items() if not operand.per_group}
        self.group_outputs = tuple(groups)
        self.finish_groups = self._group_routine(f"{label}Groups", dict(groups.items()))
        prepare, routine, inputs = self._tile_routine(f"{label}Result", list(tiles.values()))
        for operand, root in tiles.items():
            routine.store(root, operand)
        self.finish_tiles = Sweep(prepare, routine.allocate(), inputs, outputs=tuple(tiles))

    @property
    def every_sweep(self) -> list[Sweep]:
        return self.reducing + [self.finish_tiles] * bool(self.finish_tiles.outputs)

    @property
    def group_routines(self) -> list[Routine]:
        return [*(sweep.prepare for sweep in self.every_sweep), self.check, self.finish_groups]

    def _reduce(self, label: str, reductions: Sequence[Node]) -> Sweep:
        prepare, routine, inputs = self._tile_routine(label, [node.args[0] for node in reductions])
        for node in reductions:
            routine.add("fold", routine.compute(node.args[0]), self.totals[node], dtype=node.dtype)
        return Sweep(prepare, routine.allocate(), inputs, tuple(self.totals[n] for n in reductions))

    def _group_routine(self, label: str, results: Mapping[Hashable, Node]) -> Routine:
        def total(_: Routine, node: Node) -> Value:
            return Value(place=self.totals[node].buffer, reusable=False)

        routine = new_routine(label, self.totals.__contains__, total)
        for place, root in results.items():
            routine.store(root, place)
        return routine.allocate()

    def _input_of(self, node: Node) -> Operand | None:
        """The operand whose tile holds this very node."""
        if node.op is Op.CAST and node.args[0].op is Op.INPUT:
            name = node.args[0].value
            return self._reads[name] if name in self._widened else None
        return self._reads.get(node.value) if node.op is Op.INPUT else None

    def _is_spread(self, node: Node) -> bool:
        """Per-group values of 32 bits are spread over a tile. Others are computed on it."""
        return node in self.totals or (node in self._per_group and node.dtype in (float32, int32))

    def _tile_routine(
        self, label: str, roots: Sequence[Node]
    ) -> tuple[Routine, Routine, tuple[Operand, ...]]:
        """The routine that prepares group values, an empty one for `roots`, and its inputs."""

        def is_leaf(node: Node) -> bool:
            return self._input_of(node) is not None or self._is_spread(node)

        leaves = list(filter(is_leaf, walk(roots, stop=is_leaf)))
        derived = [node for node in leaves if self._is_spread(node) and node not in self.totals]
        places = {node: total.buffer for node, total in self.totals.items()}
        places |= {node: f"value{number}" for number, node in enumerate(derived)}
        self.value_count = max(self.value_count, len(derived))

        def fetch(routine: Routine, node: Node) -> Value:
            if (operand := self._input_of(node)) is not None:
                return Value(place=operand, reusable=False)
            return routine.add(
                "Spread", Value(place=places[node], reusable=False), dtype=node.dtype
            )

        used = set(map(self._input_of, leaves))
        return (
            self._group_routine(label, {places[node]: node for node in derived}),
            new_routine(label, is_leaf, fetch),
            tuple(operand for operand in self._reads.values() if operand in used),
        )
