"""An elementwise stage. Tensors of one shape are cut as a flat run, others in rectangles.

A tile goes through CopyIn, Compute and CopyOut, which double buffers let overlap.
If the formula may broadcast, the kernel has both walks, and the tiling data says which one runs.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from tilewright import kernel as k
from tilewright.ascend.lower import body
from tilewright.ascend.lower.buffers import Queue, queues_for
from tilewright.ascend.lower.constants import LANES
from tilewright.ascend.lower.core import Core
from tilewright.ascend.lower.costs import Costs
from tilewright.ascend.lower.float_parts import split_at_casts
from tilewright.ascend.lower.rectangles import Rectangles
from tilewright.ascend.lower.routine import Routine
from tilewright.ascend.lower.runs import Runs
from tilewright.ascend.lower.steps import Scratch, Value
from tilewright.ascend.lower.work import Work
from tilewright.ascend.program.definition import kernel_function
from tilewright.ir.nodes import Node, Op

_TILE_CYCLES = 100  # roughly, for a tile's copies and queue calls; it only sizes tiles


class MapStage:
    def __init__(self, core: Core, work: Work, label: str, part_label: str = "") -> None:
        self.core, self.work, self.label = core, work, label
        reads = {operand.name: operand for operand in work.reads}

        def loaded(_: Routine, node: Node) -> Value:
            return Value(place=reads[node.value])

        routine = body.new_routine(label, lambda node: node.op is Op.INPUT, loaded)
        for operand, root in zip(work.writes, work.forms.fast, strict=True):
            routine.store(root, operand)
        self._routine = routine.allocate()
        self._parts = split_at_casts(self._routine, work.reads + work.writes)
        self.routines = [self._routine]
        queues = queues_for(work.reads, False) + queues_for(work.writes, True)
        tiles: dict[Hashable, Queue] = {each: q for q in queues for each in q.operands}
        self.layout = body.arrange(core, tiles, (), self.routines)
        self._inputs = self.layout.transfer(work.reads, part_label)
        self._outputs = self.layout.transfer(work.writes, part_label)

    @property
    def costs(self) -> Costs:
        loaded = sum(operand.dtype.itemsize for operand in self.work.reads)
        return Costs(
            isMap=True,
            tileBits=self.layout.bits(per_group=False),
            spareBytes=self.layout.spare_bytes,
            cyclesPerRepeat=self._routine.cycles_per_repeat,
            loadBytes=max(loaded, 1),
            cyclesPerTile=self._routine.start_cycles + _TILE_CYCLES,
            moveBytes=loaded + sum(operand.dtype.itemsize for operand in self.work.writes),
        )

    def add_buffers(self) -> None:
        self.layout.lay_out()

    def run(self) -> None:
        if not self.work.may_broadcast:
            self.walk_run(*Runs(self.core).own_share(), self.core.stage.tileLength)
            return
        with k.when(self.core.stage.broadcasts):
            self._walk_rectangles()
        with k.otherwise():
            self.walk_run(*Runs(self.core).own_share(), self.core.stage.tileLength)

    def walk_run(self, start: k.Scalar, end: k.Scalar, tile_length: k.Scalar) -> None:
        walk = Runs(self.core)
        for offset, count in walk.tiles(start, end, tile_length):
            walk.CopyIn(self._inputs, offset, count)
            self.Compute(k.align_up(count, LANES))
            walk.CopyOut(self._outputs, offset, count)

    def _walk_rectangles(self) -> None:
        walk, tiling = Rectangles(self.core), self.core.stage
        for group in k.range(*self.core.share(tiling.groupNum), name="group"):
            walk.Locate(group, 0)
            walk.CopyInRows(self._inputs)
            self.Compute(walk.tile_length())
            walk.CopyOutRows(self._outputs, tiling.pitch)

    @kernel_function
    def Compute(self, length: k.Scalar) -> None:
        inputs, outputs = self._inputs.dequeue(), self._outputs.allocate()
        tiles = self._inputs.all_tiles(inputs) | self._outputs.all_tiles(outputs)
        if narrow := [operand for operand in self.work.reads if not operand.is_whole]:
            walk = Rectangles(self.core)
            with k.when(self.core.stage.broadcasts):
                for operand in narrow:
                    walk.expand(tiles[operand], *walk.strides(operand.slot))
        given: dict[Hashable, k.Tensor] = dict(tiles.items())
        widen, evaluate, narrow_again, arguments = self._parts
        body.run(widen, self.layout, given, length)
        if evaluate.steps:
            passed = {
                name: self.layout.get(body.scratch_buffer(at).name)
                if isinstance(at, Scratch)
                else given[at]
                for name, (_, at) in arguments.items()
            }
            self.Evaluate(**passed, length=length)
        body.run(narrow_again, self.layout, given, length)
        self._outputs.enqueue(outputs)
        self._inputs.free(inputs)

    @kernel_function
    def Evaluate(self, **given: Any) -> None:
        """The formula. It may overwrite its inputs, and a result may share a tile with one."""
        tiles = {place: given[name] for name, (place, _) in self._parts.arguments.items()}
        body.run(self._parts.evaluate, self.layout, tiles, given["length"])
