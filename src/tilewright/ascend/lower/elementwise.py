"""The elementwise pattern. Equal shapes are cut as one flat run, broadcast ones in rectangles."""

from __future__ import annotations

from functools import partial

from tilewright import kernel as k
from tilewright.ascend.isa.chips import GRANULE
from tilewright.ascend.lower.folds import FoldingKernel
from tilewright.ascend.lower.formula import LONGEST_TILE, Names
from tilewright.ascend.lower.routine import LANES, Routine
from tilewright.ascend.lower.steps import Value
from tilewright.ascend.lower.variants import Variant
from tilewright.ascend.program.scalars import apply
from tilewright.ascend.program.split import fastest_core_count
from tilewright.ir.nodes import Node, Op

LEAST_PER_CORE = 1024  # elements
_TILE_CYCLES = 100  # what a tile costs besides its vector instructions


class Elementwise(FoldingKernel):
    def __init__(self) -> None:
        super().__init__()
        self.routines = [self._routine(variant) for variant in self.variants]
        self.tile_routines = [[routine] for routine in self.routines]

    @property
    def may_broadcast(self) -> bool:
        geometries = {sources for variant in self.variants for sources in variant.geometry}
        several = len(self.outputs) > 1 or any(len(s.inputs) > 1 for s in geometries)
        return several and len(geometries) + len(self.used_inputs) > 2 and not self.over_lists

    @property
    def share_unit(self) -> int:
        """Shares and tiles start on the boundaries of GM requests."""
        return GRANULE // self.size

    def _routine(self, variant: Variant) -> Routine:
        def widen(routine: Routine, node: Node) -> Value:
            value = Value(place=node.value, reusable=self.dtype == k.float32)
            if self.dtype == k.int16:
                return value
            if self.dtype != k.float32:
                value = routine.add(k.Cast, value, k.RoundMode.CAST_NONE)
            if self.may_broadcast:
                routine.call("broadcast", value, node.value)
            return value

        routine = Routine(variant.label, lambda node: node.op is Op.INPUT, widen)
        for name, root in zip(self.outputs, variant.forms.fast, strict=True):
            routine.store(root, name, self.dtype)
        return routine.allocate()

    def loaded(self, routine: Routine) -> Names:
        return self.named(name for name in self.inputs if name in routine.places)

    # Host code.

    def Tiling(self, host: k.Host) -> None:
        self.choose_routine(host)
        if not self.may_broadcast:
            self.tiling.totalDataNum = host.shape(self.outputs[0]).size
            host.launch(self.cut_run(host, self.tiling.totalDataNum))
        else:
            counts = self.lay_out_space(host)
            self.tiling.totalDataNum = counts[0]
            k.comment("Tensors of one shape are cut as a flat run, broadcast ones in rectangles.")
            lacks = self.tiling.extentNum > 1
            for name in self.tensors:
                lacks = lacks | ((self.tiling.extentNum == 1) & (self.strides(name)[1] == 0))
            self.tiling.broadcasts = lacks
            if self.dtype == k.int16:
                host.require(~self.tiling.broadcasts, "pass int16 tensors of one shape")
            with k.when(self.tiling.broadcasts):
                cores = self.choose_cores(host, counts[0])
                bits = self.tile_bits, 0
                host.launch(self.cut_rectangles(host, self.usable_bytes(host), bits, counts, cores))
            with k.otherwise():
                host.launch(self.cut_run(host, counts[0]))
        self.pass_uniforms(host)

    @property
    def tile_bits(self) -> k.Scalar:
        return self.queue_bits(self.tensors) + self.scratch_bits

    def choose_routine(self, host: k.Host) -> None:
        self.choose_variant(
            host,
            cyclesPerRepeat=[routine.cycles_per_repeat for routine in self.routines],
            cyclesPerTile=[routine.start_cycles + _TILE_CYCLES for routine in self.routines],
        )

    def choose_cores(self, host: k.Host, elements: k.Scalar, pieces: k.Number = 0) -> k.Scalar:
        most = k.min(host.cores, k.max(pieces, k.ceil_div(elements, LEAST_PER_CORE)))
        cycles = k.ceil_div(elements, LANES) * self.chosen["cyclesPerRepeat"]
        if isinstance(pieces, k.Scalar):
            cycles = cycles + pieces * self.chosen["cyclesPerTile"]
        loaded = elements * (self.size * max(1, len(self.used_inputs)))
        return fastest_core_count(self.chip.timing, most, cycles, loaded)

    def cut_run(self, host: k.Host, elements: k.Scalar, pieces: k.Number = 0) -> k.Scalar:
        """Share a run among the cores, and size its tiles. Gives the number of cores."""
        usable, bits = self.usable_bytes(host), k.var("bitsPerElement", self.tile_bits)
        capacity = k.let("capacity", k.min(LONGEST_TILE, 8 * usable // bits))
        self.require_room(host, capacity)
        cores = self.choose_cores(host, elements, pieces)
        k.comment(f"Shares are whole GM requests of {GRANULE} bytes. Big cores get one more.")
        k.split_cores(self.tiling, elements, self.share_unit, cores)
        k.comment("More tiles cost more starts, but loads, arithmetic and stores overlap sooner.")
        share = k.let("share", k.ceil_div(elements, cores))
        rate = round(self.chip.timing.core_l2_bytes_per_cycle)
        moving = k.let("moveCycles", share * (self.size * len(self.tensors)) // rate)
        balance = apply("sqrt", moving / self.chosen["cyclesPerTile"])
        tiles = k.let("tiles", k.max(1, k.to_int(balance)))
        unit = k.let("unit", k.choose(capacity >= self.share_unit, self.share_unit, LANES))
        wanted = k.align_up(k.ceil_div(share, tiles), unit)
        self.tiling.tileLength = k.min(wanted, k.align_down(capacity, unit))
        return cores

    # Kernel code.

    def Init(self, *tensors: k.Tensor) -> None:
        self.bind(tensors)
        tiling, core = self.tiling, k.GetBlockIdx()
        self.coreStart = k.core_offset(tiling, core)
        self.coreEnd = k.min(k.core_offset(tiling, core + 1), tiling.totalDataNum)
        self.add_tiles({n: partial(self.add_queue, n, tiling.tileLength) for n in self.tensors})
        if self.may_broadcast:
            with k.when(tiling.broadcasts):
                self.add_row_buffers()

    def process(self, variant: int) -> None:
        routine = self.routines[variant]
        if self.may_broadcast:
            with k.when(self.tiling.broadcasts):
                self.walk_rectangles(routine)
            with k.otherwise():
                self.walk_run(routine, self.coreStart, self.coreEnd)
        else:
            self.walk_run(routine, self.coreStart, self.coreEnd)

    def tile_length_in(self, elements: k.Scalar) -> k.Scalar:
        length: k.Scalar = self.tiling.tileLength
        return length

    def walk_run(self, routine: Routine, start: k.Scalar, end: k.Scalar) -> None:
        tile_length = self.tile_length_in(end - start)
        for tile in k.range(k.ceil_div(end - start, tile_length), name="tile"):
            offset = k.let("offset", start + tile * tile_length)
            count = k.let("count", k.min(tile_length, end - offset))
            self.CopyIn(self.loaded(routine), offset, count)
            self.Compute(routine, k.align_up(count, LANES))
            self.CopyOut(offset, count)

    def walk_rectangles(self, routine: Routine) -> None:
        for group in k.range(*self.share(self.tiling.groupNum), name="group"):
            self.Locate(group, 0)
            self.CopyInRows(self.loaded(routine))
            self.Compute(routine, self.tile_length())
            self.CopyOutRows(Names(tuple(self.outputs)), self.tiling.pitch)

    def broadcast(self, tile: k.Tensor, name: str) -> None:
        with k.when(self.tiling.broadcasts):
            self.Expand(tile, *self.strides(name))

    def CopyIn(self, inputs: Names, offset: k.Scalar, count: k.Scalar) -> None:
        params = k.DataCopyExtParams(1, count * self.size)
        for name in inputs.names:
            tile = self.queue(name).AllocTensor(self.dtype)
            k.DataCopyPad(tile, self.gm(name)[offset], params, k.DataCopyPadExtParams())
            self.queue(name).EnQue(tile)

    def Compute(self, routine: Routine, length: k.Scalar) -> None:
        inputs = {name: self.queue(name).DeQue(self.dtype) for name in self.loaded(routine).names}
        outputs = {name: self.queue(name).AllocTensor(self.dtype) for name in self.outputs}
        self.run(routine, {**inputs, **outputs}, length)
        for name, tile in outputs.items():
            self.queue(name).EnQue(tile)
        for name, tile in inputs.items():
            self.queue(name).FreeTensor(tile)

    def CopyOut(self, offset: k.Scalar, count: k.Scalar) -> None:
        for name in self.outputs:
            tile = self.queue(name).DeQue(self.dtype)
            k.DataCopyPad(self.gm(name)[offset], tile, k.DataCopyExtParams(1, count * self.size))
            self.queue(name).FreeTensor(tile)
