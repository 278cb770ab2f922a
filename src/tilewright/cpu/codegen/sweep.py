"""Sweeping a tile of groups into running values, by rows or by columns.

Short blocks are added in the arithmetic type and the blocks in float64, so a long sum does not
drift. The order depends on the layout alone, never on addresses or on threads.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tilewright.cpu.codegen import maths
from tilewright.cpu.codegen.access import Lanes
from tilewright.cpu.codegen.builder import Variable
from tilewright.cpu.codegen.frame import REGISTERS, Addresses, Frame
from tilewright.cpu.codegen.values import BIT, F64, WORD, Type, Value, bits_of, vector
from tilewright.cpu.kernel import Pattern

_ROW_BLOCK_STEPS = 32
_COLUMN_BLOCK_ROWS = 8


class Monoid(NamedTuple):
    identity: float
    combine: Callable[[Value, Value], Value]


SUM = Monoid(0.0, operator.add)
MAX = Monoid(-math.inf, maths.maximum)
MIN = Monoid(math.inf, maths.minimum)
# Without a sign bit, floats order as their bits do, and NaN comes last.
MAX_MAGNITUDE = Monoid(0.0, lambda a, b: a.bits().intrinsic("smax", b.bits()).view(a.element))


class Cursor(NamedTuple):
    """Where a sweep stands: in the operands, and (by rows) at which group of the tile."""

    addresses: Addresses
    lanes: Lanes
    group: Value | None

    def per_group(self, row: Value, element: Type) -> Value:
        """From a row of the tile's state, the value that belongs to each lane's group."""
        size = bits_of(element) // 8
        if self.group is not None:
            return row.load(element, self.group * size).splat(self.lanes.width)
        return row.load(vector(element, self.lanes.width), self.lanes.start * size)

    def put(self, row: Value, value: Value) -> None:
        row.store(value, self.lanes.start * (bits_of(value.element) // 8))


class Sweep(NamedTuple):
    monoids: Sequence[Monoid]
    rows: Sequence[Value]  # where each running value goes, as float64 per group
    terms: Callable[[Cursor], list[Value]]
    ahead: Sequence[Value | int] = ()  # by rows: how many bytes on to prefetch each operand
    rare: bool = False  # then compile time matters more than speed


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


def _fresh(frame: Frame, work: Sweep, kind: Type) -> list[Variable]:
    return [frame.code.variable(frame.code.constant(m.identity, kind)) for m in work.monoids]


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
        """Of a group that does not exist nothing is read, but the loops still run."""
        self._frame, self._work, self._group = frame, work, group
        self._exists = frame.code.constant(1, BIT) if exists is None else exists
        self._totals = _fresh(frame, work, F64)

    def absorb(
        self, at: Addresses, length: Value, beside: Callable[[Value], None] | None = None
    ) -> None:
        """Take in one run. `beside` is called with the start of each wide vector."""
        frame, work, group = self._frame, self._work, self._group
        code, width = frame.code, frame.machine.lanes
        wide = width * (1 if work.rare else REGISTERS)
        with code.range(0, length, wide * _ROW_BLOCK_STEPS) as first:
            last = (first + wide * _ROW_BLOCK_STEPS).at_most(length)
            rest = first + ((last - first) & -wide)
            running = _fresh(frame, work, vector(frame.arithmetic, wide))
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

            def absorb_partial(lanes: Lanes) -> None:
                terms = zip(work.terms(Cursor(at, lanes, group)), work.monoids, strict=True)
                _absorb(work, running, [lanes.mask().select(t, m.identity) for t, m in terms])

            frame.vectors(rest, self._exists.select(last, rest), 0, absorb_partial)
            sums = [value.lane(0).cast(F64) for value in _fold(work, running, 1)]
            _absorb(work, self._totals, sums)

    def keep(self) -> None:
        for row, total in zip(self._work.rows, self._totals, strict=True):
            row.store(total.get(), self._group * WORD)


def _by_columns(
    frame: Frame, work: Sweep, origin: Addresses, groups: Value, span: tuple[Value, Value]
) -> None:
    code, width = frame.code, frame.machine.lanes
    next_block = [stride * _COLUMN_BLOCK_ROWS for stride in frame.reduced[0].strides]
    with code.range(0, groups, width) as start:  # rows of state are padded to whole vectors
        for monoid, row in zip(work.monoids, work.rows, strict=True):
            row.store(code.constant(monoid.identity, vector(F64, width)), start * WORD)
    with (
        frame.runs(origin, frame.reduced, *span) as (at, length),
        code.range(0, length, _COLUMN_BLOCK_ROWS) as first,
    ):

        def absorb_block(lanes: Lanes) -> None:
            running = _fresh(frame, work, vector(frame.arithmetic, lanes.width))
            with code.range(first, (first + _COLUMN_BLOCK_ROWS).at_most(length)) as line:
                cursor = Cursor(frame.reduced[0].advance(at, line), lanes, None)
                frame.prefetch(cursor.addresses, lanes, next_block)
                _absorb(work, running, work.terms(cursor))
            for monoid, row, variable in zip(work.monoids, work.rows, running, strict=True):
                total = row.load(vector(F64, lanes.width), lanes.start * WORD)
                row.store(monoid.combine(total, variable.get().cast(F64)), lanes.start * WORD)

        frame.vectors(0, groups, 0 if work.rare else REGISTERS, absorb_block)
