"""Sweeping a tile of groups into running values, by rows or by columns.

Floats are combined in short blocks in their own type, and the blocks in float64, so a long sum does
not drift. The order depends on the layout alone, never on addresses or on threads.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Value, Variable
from tilewright.cpu.codegen.frame import Addresses, Frame
from tilewright.cpu.codegen.types import BIT, F64, FLOAT_BITS, I8, Type, bits_of, vector
from tilewright.cpu.kernel import Pattern

# How many terms each lane adds in its own type, before the block joins the float64 total.
_ROW_BLOCK_STEPS = 32
_COLUMN_BLOCK_ROWS = 8  # each of these rows is a stream from memory


class Accumulator(NamedTuple):
    """A reduction's monoid as vector code."""

    identity: float
    combine: Callable[[Value, Value], Value]
    element: Type  # of the terms, and of the running value within a block

    @property
    def total(self) -> Type:
        """The type in which blocks are combined."""
        return F64 if self.element in FLOAT_BITS else self.element


class Cursor(NamedTuple):
    """Where a sweep stands: in the operands, and (by rows) at which group of the tile."""

    addresses: Addresses
    lanes: Lanes
    group: Value | None

    def per_group(self, row: Value, element: Type) -> Value:
        """From a row of the tile's state, the value that belongs to each lane's group."""
        if element == BIT:
            return self.per_group(row, I8).differs(0)
        size = bits_of(element) // 8
        if self.group is not None:
            return row.load(element, self.group * size).splat(self.lanes.width)
        return row.load(vector(element, self.lanes.width), self.lanes.start * size)

    def put(self, row: Value, value: Value) -> None:
        if value.element == BIT:
            value = value.cast(I8, signed=False)
        row.store(value, self.lanes.start * (bits_of(value.element) // 8))


class Sweep(NamedTuple):
    monoids: Sequence[Accumulator]
    rows: Sequence[Value]  # where each running value goes: one `total` per group
    terms: Callable[[Cursor], list[Value]]
    ahead: Sequence[Value | int] = ()  # by rows: how many bytes on to prefetch each operand
    rare: bool = False  # a sweep that seldom runs is not unrolled, to save compile time


def sweep(
    frame: Frame, work: Sweep, origin: Addresses, groups: Value, span: tuple[Value, Value]
) -> None:
    """Reduce the elements `span` of each of the tile's groups."""
    if frame.kernel.pattern is Pattern.COLUMNS:
        _by_columns(frame, work, origin, groups, span)
        return
    with frame.code.range(0, groups) as group:
        row = RowSweep(frame, work, group)
        with frame.runs(frame.kept[0].advance(origin, group), frame.reduced, *span) as (at, length):
            row.absorb(at, length)
        row.keep()


def _fresh(frame: Frame, work: Sweep, lanes: int) -> list[Variable]:
    """The running values of a new block."""
    code = frame.code
    return [
        code.variable(code.constant(m.identity, vector(m.element, lanes))) for m in work.monoids
    ]


def _absorb(work: Sweep, running: Sequence[Variable], values: Sequence[Value]) -> None:
    for monoid, variable, value in zip(work.monoids, running, values, strict=True):
        variable.set(monoid.combine(variable.get(), value))


def _fold(work: Sweep, running: Sequence[Variable], lanes: int) -> list[Value]:
    results = []
    for monoid, variable in zip(work.monoids, running, strict=True):
        value = variable.get()
        while value.lanes > lanes:
            value = monoid.combine(*value.halves())
        results.append(value)
    return results


class RowSweep:
    """The running values of one group, whose elements lie along the lanes."""

    def __init__(
        self, frame: Frame, work: Sweep, group: Value, exists: Value | None = None
    ) -> None:
        """If `exists` is false nothing is read, but the loops still run, to call `beside`."""
        self._frame, self._work, self._group = frame, work, group
        self._exists = frame.code.constant(1, BIT) if exists is None else exists
        self._totals = [
            frame.code.variable(frame.code.constant(m.identity, m.total)) for m in work.monoids
        ]

    def absorb(
        self, at: Addresses, length: Value, beside: Callable[[Value], None] | None = None
    ) -> None:
        """Take in one run. `beside` is called with the start of each wide vector."""
        frame, work, group = self._frame, self._work, self._group
        code, width = frame.code, frame.machine.lanes
        if frame.kernel.short_run:
            self._end_block(at, _fresh(frame, work, width), (code.word(0), length), registers=1)
            return
        wide = width * (1 if work.rare else frame.registers)
        with code.range(0, length, wide * _ROW_BLOCK_STEPS) as first:
            last = (first + wide * _ROW_BLOCK_STEPS).at_most(length)
            rest = first + ((last - first) & -wide)
            running = _fresh(frame, work, wide)
            with code.range(first, rest, wide) as start:
                if work.ahead:
                    frame.prefetch(at, Lanes(start, wide), work.ahead)
                with code.when(self._exists, likely=True):
                    _absorb(work, running, work.terms(Cursor(at, Lanes(start, wide), group)))
                if beside:
                    beside(start)
            if work.ahead:
                frame.prefetch(at, Lanes(rest, wide), work.ahead)
            running = [code.variable(value) for value in _fold(work, running, width)]
            self._end_block(at, running, (rest, self._exists.select(last, rest)), registers=0)

    def _end_block(
        self, at: Addresses, running: Sequence[Variable], span: tuple[Value, Value], registers: int
    ) -> None:
        """Take in a block's last elements, a vector at a time, and add the block to the totals."""
        work = self._work

        def absorb_vector(lanes: Lanes) -> None:
            terms = zip(work.terms(Cursor(at, lanes, self._group)), work.monoids, strict=True)
            _absorb(work, running, [lanes.mask().select(t, m.identity) for t, m in terms])

        self._frame.vectors(*span, registers, absorb_vector)
        blocks = zip(_fold(work, running, 1), work.monoids, strict=True)
        _absorb(work, self._totals, [block.lane(0).cast(m.total) for block, m in blocks])

    def keep(self) -> None:
        """Store the group's totals in the tile's state."""
        at = Cursor([], Lanes(self._group, 1), None)
        for row, total in zip(self._work.rows, self._totals, strict=True):
            at.put(row, total.get())


def _next_block(frame: Frame, groups: Value, lanes: Lanes, row: Value) -> list[Value]:
    """How many bytes on to prefetch each input, while reading `lanes` of this `row` of a block.

    A block is read down its rows. Where those lie end to end, the next one is fetched in the order
    of its addresses all the same, which memory serves a quarter faster than eight streams.
    """
    ahead = []
    for (dtype, _), stride in zip(frame.kernel.inputs, frame.reduced[0].strides, strict=False):
        read_so_far = (lanes.start * _COLUMN_BLOCK_ROWS + row * lanes.width) * dtype.itemsize
        here = row * stride + lanes.start * dtype.itemsize
        is_dense = stride.equals(groups * dtype.itemsize)
        ahead.append(stride * _COLUMN_BLOCK_ROWS + is_dense.select(read_so_far - here, 0))
    return ahead


def _by_columns(
    frame: Frame, work: Sweep, origin: Addresses, groups: Value, span: tuple[Value, Value]
) -> None:
    code, width = frame.code, frame.machine.lanes
    with code.range(0, groups, width) as start:  # rows of state are padded to whole vectors
        for monoid, row in zip(work.monoids, work.rows, strict=True):
            identities = code.constant(monoid.identity, vector(monoid.total, width))
            Cursor([], Lanes(start, width), None).put(row, identities)
    with (
        frame.runs(origin, frame.reduced, *span) as (at, length),
        code.range(0, length, _COLUMN_BLOCK_ROWS) as first,
    ):

        def absorb_block(lanes: Lanes) -> None:
            running = _fresh(frame, work, lanes.width)
            with code.range(first, (first + _COLUMN_BLOCK_ROWS).at_most(length)) as line:
                cursor = Cursor(frame.reduced[0].advance(at, line), lanes, None)
                frame.prefetch(
                    cursor.addresses, lanes, _next_block(frame, groups, lanes, line - first)
                )
                _absorb(work, running, work.terms(cursor))
            state = Cursor([], lanes, None)
            for monoid, row, variable in zip(work.monoids, work.rows, running, strict=True):
                total = state.per_group(row, monoid.total)
                state.put(row, monoid.combine(total, variable.get().cast(monoid.total)))

        frame.vectors(0, groups, 0 if work.rare else frame.registers, absorb_block)
