"""Cuts a formula with reductions into passes over its tiles.

A value is either a tile, or a group value: one that depends on tensors only through reductions,
and so has the reduced shape. Reductions that do not depend on each other share a pass.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilewright import kernel as k
from tilewright.ascend.lower.folds import Combine
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.steps import Value
from tilewright.ir.dtypes import DType
from tilewright.ir.nodes import REDUCTIONS, Node, Op, walk
from tilewright.ir.simplify import convert


class Total(NamedTuple):
    """A reduction's accumulator: buffer `total{number}`."""

    combine: Combine
    number: int


@dataclass(frozen=True, eq=False)
class Pass:
    """`prepare` runs once, and puts the group values that `routine` needs into buffers."""

    prepare: Routine
    routine: Routine
    inputs: tuple[str, ...]
    totals: tuple[Total, ...] = ()
    outputs: tuple[str, ...] = ()


class Schedule:
    """One form of one variant. With `unsafe`, `check` computes that into the buffer `value0`."""

    def __init__(
        self,
        label: str,
        outputs: Sequence[str],
        roots: Sequence[Node],
        dtype: DType,
        unsafe: Node | None = None,
    ) -> None:
        self.label = label
        self.value_count = 1 if unsafe else 0
        self._is_tile: dict[Node, bool] = {}
        depths: dict[Node, int] = {}
        for node in walk([*roots, *filter(None, [unsafe])]):
            reduces = node.op in REDUCTIONS
            depths[node] = max((depths[arg] for arg in node.args), default=0) + reduces
            from_tiles = any(self._is_tile[arg] for arg in node.args) and not reduces
            self._is_tile[node] = node.op is Op.INPUT or from_tiles
        reductions = [node for node in depths if node.op in REDUCTIONS]
        self.totals = {node: Total(Combine[node.op.name], n) for n, node in enumerate(reductions)}
        last = max(depths.values())
        self.passes = [
            self._reduce(
                f"{label}{depth if last > 1 else ''}", [n for n in reductions if depths[n] == depth]
            )
            for depth in range(1, last + 1)
        ]
        self.check = self._group_routine(
            f"{label}Range", {"value0": unsafe} if unsafe else {}, k.float32
        )
        results = dict(zip(outputs, roots, strict=True))
        groups = {name: root for name, root in results.items() if not self._is_tile[root]}
        tiles = {name: root for name, root in results.items() if name not in groups}
        self.group_outputs = tuple(groups)
        self.finish_groups = self._group_routine(f"{label}Groups", groups, dtype)
        prepare, routine, inputs = self._tile_routine(f"{label}Result", list(tiles.values()))
        for name, root in tiles.items():
            routine.store(root, name, dtype)
        self.finish_tiles = Pass(prepare, routine.allocate(), inputs, outputs=tuple(tiles))

    @property
    def tile_passes(self) -> list[Pass]:
        return self.passes + [self.finish_tiles] * bool(self.finish_tiles.outputs)

    @property
    def routines(self) -> list[Routine]:
        in_passes = (routine for p in self.tile_passes for routine in (p.prepare, p.routine))
        return [*in_passes, self.check, self.finish_groups]

    def _reduce(self, label: str, reductions: Sequence[Node]) -> Pass:
        prepare, routine, inputs = self._tile_routine(label, [node.args[0] for node in reductions])
        for node in reductions:
            routine.add("fold", routine.compute(node.args[0]), self.totals[node])
        return Pass(prepare, routine.allocate(), inputs, tuple(self.totals[n] for n in reductions))

    def _group_routine(self, label: str, results: dict[str, Node], dtype: DType) -> Routine:
        def total(_: Routine, node: Node) -> Value:
            return Value(place=f"total{self.totals[node].number}", reusable=False)

        routine = Routine(label, self.totals.__contains__, total)
        for place, root in results.items():
            routine.store(root, place, dtype)
        return routine.allocate()

    def _tile_routine(
        self, label: str, roots: Sequence[Node]
    ) -> tuple[Routine, Routine, tuple[str, ...]]:
        """The routine that prepares group values, an empty one for `roots`, and its inputs."""

        def is_leaf(node: Node) -> bool:
            return node.op is Op.INPUT or not self._is_tile[node]

        leaves = [node for node in walk(roots, stop=is_leaf) if is_leaf(node) and not node.uniform]
        derived = [node for node in leaves if node.op is not Op.INPUT and node not in self.totals]
        places = {node: f"total{total.number}" for node, total in self.totals.items()}
        places |= {node: f"value{number}" for number, node in enumerate(derived)}
        self.value_count = max(self.value_count, len(derived))

        def fetch(routine: Routine, node: Node) -> Value:
            if node.op is Op.INPUT:
                return Value(place=f"{node.value}Tile", reusable=False)
            tile = routine.add("Spread", Value(place=places[node], reusable=False))
            if node.is_condition:
                return routine.add(k.CompareScalar, tile, 0.0, k.CMPMODE.GT, result=Value(True))
            return tile

        numbers = {places[n]: convert(n, k.float32) if n.is_condition else n for n in derived}
        inputs = tuple(node.value for node in leaves if node.op is Op.INPUT)
        return (
            self._group_routine(label, numbers, k.float32),
            Routine(label, is_leaf, fetch),
            inputs,
        )
