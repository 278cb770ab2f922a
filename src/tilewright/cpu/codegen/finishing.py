"""From a pass's running values to the values per group that later sweeps and results need.

Finishing merges the chunks' running values, applies each reduction's last step (a mean's division,
a norm's root), and then computes whatever depends on those alone. Lanes run across groups here.
"""

import math
from collections.abc import Sequence

from tilewright.cpu.codegen import maths, sweep
from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.convert import register_type
from tilewright.cpu.codegen.nodes import dtype_of
from tilewright.cpu.codegen.norm import Norm
from tilewright.cpu.codegen.sweep import Accumulator, Cursor, Sweep
from tilewright.cpu.codegen.tile import Tile
from tilewright.cpu.codegen.types import BIT, F64
from tilewright.cpu.kernel import Header
from tilewright.ir import dtypes
from tilewright.ir.nodes import REDUCTIONS, Node, Op
from tilewright.schedule.passes import source_of


def swept(reductions: Sequence[Node]) -> list[Node]:
    """Those that need a running value. A count does not: it is the size of the group."""
    return [node for node in reductions if node.op is not Op.COUNT]


class Finisher:
    def __init__(self, tile: Tile) -> None:
        self._tile, self._frame, self._code = tile, tile.frame, tile.code
        self._norms = {
            node: Norm(node, tile.frame.emitter)
            for reductions in tile.passes.reductions
            for node in reductions
            if node.op is Op.NORM
        }

    def monoid(self, node: Node) -> Accumulator:
        if node.op is Op.NORM:
            return self._norms[node].monoid
        monoid, dtype = (Op.SUM if node.op is Op.MEAN else node.op).row.monoid, dtype_of(node)
        assert monoid is not None
        combine = self._frame.emitter.instruction(Op[monoid.combine.upper()], dtype)
        # A block's product could leave the range of float32 where the group's does not.
        widens = node.op is Op.PROD and dtypes.is_float(dtype)
        return Accumulator(monoid.identity(dtype), combine, F64 if widens else register_type(dtype))

    def term(self, node: Node, operand: Value) -> Value:
        """What one element adds to a reduction's running value."""
        if node.op is Op.NORM:
            return self._norms[node].term(operand)
        return operand.cast(self.monoid(node).element)

    def finish(self, reductions: Sequence[Node], passes_done: int) -> None:
        for number, node in enumerate(swept(reductions)):
            row = self._tile.partial_row(number)
            self._merge_chunks(number, self.monoid(node))
            if node.op is Op.NORM:
                self._finish_norm(node, row)
            else:
                self._finish_plain(node, row)
        for node in reductions:
            if node.op is Op.COUNT:
                self._finish_count(node)
        self._tile.each_vector_of_groups(lambda at: self._derive(at, passes_done))

    def _merge_chunks(self, number: int, monoid: Accumulator) -> None:
        with self._code.range(1, self._tile.settings[Header.CHUNKS]) as chunk:
            rows = self._tile.partial_row(number), self._tile.partial_row(number, chunk)

            def merge(at: Cursor) -> None:
                at.put(rows[0], monoid.combine(*(at.per_group(row, monoid.total) for row in rows)))

            self._tile.each_vector_of_groups(merge)

    def _keep(self, node: Node, at: Cursor, value: Value) -> None:
        # Spare lanes get 1, so that they never look like a scale that needs dividing by.
        value = value.cast(register_type(node.dtype))
        at.put(self._tile.stored_row(node), at.lanes.mask().select(value, 1.0))

    def _group_size(self, at: Cursor) -> Value:
        return self._frame.group_size.cast(F64).splat(at.lanes.width)

    def _finish_count(self, node: Node) -> None:
        self._tile.each_vector_of_groups(lambda at: self._keep(node, at, self._group_size(at)))

    def _finish_plain(self, node: Node, row: Value) -> None:
        def finish(at: Cursor) -> None:
            total = at.per_group(row, self.monoid(node).total)
            if node.op is Op.MEAN:
                total /= self._group_size(at)
            self._keep(node, at, total)

        self._tile.each_vector_of_groups(finish)

    def _finish_norm(self, node: Node, sums: Value) -> None:
        norm, code = self._norms[node], self._code
        scales = self._tile.scales_row()
        scaled = code.variable(code.constant(0, BIT))
        unsafe = code.variable(code.constant(0, BIT))

        def finish(at: Cursor) -> None:
            total = at.per_group(sums, F64)
            factors = total.like(1.0), total
            if norm.has_root:
                p, bias = (value.cast(F64) for value in self._tile.compute([norm.p, norm.bias], at))
                scale = scaled.get().select(at.per_group(scales, F64), 1.0)
                total += code.either(
                    scaled.get(),
                    lambda: norm.scaled_bias(bias, scale, p),
                    lambda: bias,
                    likely=False,
                )
                unsafe.set(unsafe.get() | (norm.is_unsafe(total, p) & at.lanes.mask()).any())
                factors = norm.split(scale, norm.root(total, p))
            empty = self._frame.group_size.equals(0)
            for half in self._tile.passes.stored:
                if half.op in REDUCTIONS and source_of(half) is node:
                    is_scale = half.op is Op.NORM_SCALE
                    self._keep(half, at, empty.select(float(is_scale), factors[not is_scale]))

        pending = code.variable(code.constant(1, BIT))
        with code.loop(pending.get):
            self._tile.each_vector_of_groups(finish)
            pending.set(unsafe.get() & ~scaled.get())
            if norm.has_root:
                with code.when(pending.get(), likely=False):
                    pending.set(self._redo_scaled(norm, sums, scales))
                    scaled.set(1)

    def _redo_scaled(self, norm: Norm, sums: Value, scales: Value) -> Value:
        """Sum again, with each unsafe group divided by its extreme. False if none would change."""
        code, whole = self._code, (self._code.word(0), self._frame.group_size)
        changed = code.variable(code.constant(0, BIT))

        def extreme(at: Cursor) -> list[Value]:
            x, p = self._tile.compute([norm.operand, norm.p], at)
            return [x.intrinsic("copysign", p)]  # for p < 0 the smallest magnitude leads

        def choose_scale(at: Cursor) -> None:
            p, bias = (value.cast(F64) for value in self._tile.compute([norm.p, norm.bias], at))
            total, size = at.per_group(sums, F64) + bias, abs(at.per_group(scales, F64))
            helps = norm.is_unsafe(total, p) & (size > 0.0) & (size < math.inf)
            changed.set(changed.get() | (helps & at.lanes.mask()).any())
            at.put(scales, helps.select(size, 1.0))

        def scaled_term(at: Cursor) -> list[Value]:
            (x,) = self._tile.compute([norm.operand], at)
            return [norm.term(x / at.per_group(scales, F64).cast(x.element))]

        largest = Accumulator(-math.inf, maths.maximum, norm.element)
        work = Sweep([largest], [scales], extreme, rare=True)
        sweep.sweep(self._frame, work, self._tile.origin, self._tile.groups, whole)
        self._tile.each_vector_of_groups(choose_scale)
        with code.when(changed.get()):
            work = Sweep([norm.monoid], [sums], scaled_term, rare=True)
            sweep.sweep(self._frame, work, self._tile.origin, self._tile.groups, whole)
        return changed.get()

    def _derive(self, at: Cursor, passes_done: int) -> None:
        """Compute the per-group values that this pass made possible, and write such results."""
        frame, ready_after = self._frame, self._tile.passes.ready_after
        nodes = [n for n in self._tile.passes.stored if ready_after[n] == passes_done]
        nodes = [node for node in nodes if node.op not in REDUCTIONS]
        earlier, any_stored = self._tile.known(None, passes_done), self._tile.known(None)

        def known(node: Node, lanes: Lanes) -> Value | None:
            return (any_stored if node.op in REDUCTIONS else earlier)(node, lanes)

        for node, value in zip(nodes, frame.compute(nodes, [], at.lanes, known), strict=True):
            self._keep(node, at, value)
        for output, root in enumerate(frame.kernel.roots):
            if ready_after.get(root) == passes_done:
                (value,) = self._tile.compute([root], at)
                frame.store(output, value, self._tile.origin, at.lanes, frame.kept[0])
