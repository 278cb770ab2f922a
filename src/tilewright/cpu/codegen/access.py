"""Vector loads and stores. A partial vector touches only the lanes that exist.

A `Run` says where an operand's elements lie, and `Lanes` which of them one vector holds.
Contiguous, reversed and alternate elements move as whole vectors; others are gathered or scattered.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.types import (
    BIT,
    FLOAT_BITS,
    I32,
    I64,
    POINTER,
    VOID,
    Type,
    bits_of,
    vector,
)
from tilewright.cpu.kernel import CACHE_LINE, Access


class Lanes(NamedTuple):
    """One vector's worth of a run of elements."""

    start: Value
    width: int
    filled: Value | None = None  # how many lanes exist; None for all
    cached: bool = False  # whether its results go through the cache, even if others stream

    def mask(self) -> Value:
        code = self.start.code
        if self.filled is None:
            return code.constant(1, vector(BIT, self.width))
        return code.constants(range(self.width), I32) < self.filled.cast(I32).splat(self.width)


class Run(NamedTuple):
    """Elements in memory, one per lane."""

    address: Value
    element: Type
    access: Access = Access.CONTIGUOUS
    stride: Value | None = None
    # Of a STRIDED run that is also indexed along another axis: each lane's index, and that stride.
    indexed: tuple[Value, Value] | None = None

    def _offset(self, lanes: Lanes) -> Value:
        return lanes.start * (bits_of(self.element) // 8)

    def _last(self, lanes: Lanes) -> Value:
        """The address of the last lane of a reversed run."""
        return self.address - (lanes.start + lanes.width - 1) * (bits_of(self.element) // 8)

    def _pointers(self, lanes: Lanes) -> Value:
        assert self.stride is not None
        code = self.address.code
        steps = code.constants(range(lanes.width), I64) * self.stride.splat(lanes.width)
        if self.indexed:
            indices, stride = self.indexed
            steps += indices.cast(I64) * stride.splat(lanes.width)
        start = (self.address + lanes.start * self.stride).pointer()
        return code.emit(vector(POINTER, lanes.width), f"getelementptr i8, {start}, {steps}")

    def _load_lane_by_lane(self, lanes: Lanes) -> Value:
        """A whole gather. Without AVX-512, scalar registers work out the addresses sooner."""
        assert self.stride is not None
        code = self.address.code
        result = code.constant(0, vector(self.element, lanes.width))
        at = self.address + lanes.start * self.stride
        for lane, offset in enumerate(self._index_offsets(lanes)):
            result = result.with_lane(lane, at.load(self.element, offset))
            at += self.stride
        return result

    def _index_offsets(self, lanes: Lanes) -> Iterator[Value | int]:
        """How many bytes each lane's index moves it, as scalars."""
        if self.indexed is None:
            yield from [0] * lanes.width
            return
        indices, stride = self.indexed
        on_stack, size = indices.code.spill(indices), bits_of(indices.element) // 8
        for lane in range(lanes.width):
            yield on_stack.load(indices.element, lane * size).cast(I64) * stride

    def positions(self, lanes: Lanes, element: Type) -> Value:
        """The value of an operand without memory. A float's is worked out in 32 bits if it fits."""
        assert self.stride is not None
        code, step = self.address.code, self.stride
        first = self.address + lanes.start * step

        def counted_in(word: Type) -> Value:
            steps = code.constants(range(lanes.width), word)
            start, stride = (each.cast(word).splat(lanes.width) for each in (first, step))
            return (start + steps * stride).cast(element)

        if element not in FLOAT_BITS:
            return counted_in(element)
        reach = first.at_least(first + step * lanes.width)
        return code.either(reach < 2**31, lambda: counted_in(I32), lambda: counted_in(I64), True)

    def load(self, lanes: Lanes, masks_are_free: bool) -> Value:
        code, kind = self.address.code, vector(self.element, lanes.width)
        if self.access is Access.BROADCAST:
            return self.address.load(self.element).splat(lanes.width)

        def masked(name: str, where: Value) -> Value:
            rest = code.constant(1, I32), lanes.mask(), code.constant(0, kind)
            return code.overloaded(name, (kind, where.type), kind, where, *rest)

        def whole() -> Value:
            return self.address.load(kind, self._offset(lanes))

        def partial() -> Value:
            return masked("masked.load", self.address.pointer(self._offset(lanes)))

        if self.access is Access.REVERSED and lanes.filled is None:
            return self._last(lanes).load(kind).shuffle(range(lanes.width)[::-1])
        if self.access is Access.ALTERNATE and lanes.filled is None:
            # The second load ends on the last element, so nothing past the run is read.
            first, width = self.address + self._offset(lanes) * 2, lanes.width
            second = first.load(kind, (width - 1) * bits_of(self.element) // 8)
            picks = [2 * lane + (2 * lane >= width) for lane in range(width)]
            return first.load(kind).shuffle(picks, second)
        if self.access is not Access.CONTIGUOUS and lanes.filled is None and not masks_are_free:
            return self._load_lane_by_lane(lanes)
        if self.access is not Access.CONTIGUOUS:
            return masked("masked.gather", self._pointers(lanes))
        if lanes.filled is None:
            return whole()
        return (
            partial() if masks_are_free else code.either(lanes.filled < lanes.width, partial, whole)
        )

    def store(
        self, value: Value, lanes: Lanes, masks_are_free: bool, streams: bool = False
    ) -> None:
        """With `streams`, whole vectors must start a cache line, or fill their part of one."""
        code = self.address.code

        def masked(name: str, where: Value, kind: Type) -> None:
            rest = code.constant(1, I32), lanes.mask()
            code.overloaded(name, (value.type, kind), VOID, value, where, *rest)

        if self.access is Access.ALTERNATE and masks_are_free:
            doubled = [lane // 2 for lane in range(2 * lanes.width)]
            is_even = code.constants([1, 0] * lanes.width, BIT)
            wide, at = value.shuffle(doubled), self.address.pointer(self._offset(lanes) * 2)
            rest = code.constant(1, I32), lanes.mask().shuffle(doubled) & is_even
            code.overloaded("masked.store", (wide.type, POINTER), VOID, wide, at, *rest)
        elif self.access is not Access.CONTIGUOUS:
            masked("masked.scatter", self._pointers(lanes), vector(POINTER, lanes.width))
        elif lanes.filled is None and streams and not lanes.cached:
            align = min(CACHE_LINE, lanes.width * bits_of(self.element) // 8)
            self.address.stream(value, self._offset(lanes), align)
        elif lanes.filled is None:
            self.address.store(value, self._offset(lanes))
        elif masks_are_free:
            masked("masked.store", self.address.pointer(self._offset(lanes)), POINTER)
        else:
            with code.when(lanes.filled < lanes.width):
                _store_first(self.address + self._offset(lanes), value, lanes.filled)
            with code.when(lanes.filled >= lanes.width):
                self.address.store(value, self._offset(lanes))


def _store_first(address: Value, value: Value, count: Value) -> None:
    """Store fewer lanes than there are, as a piece for each bit of `count`.

    Without AVX-512, a masked store is microcode on AMD, and a branch for each lane of 8 or 16 bits.
    """
    while value.lanes > 1:
        lower, upper = value.halves()
        taken = count & lower.lanes
        with address.code.when(taken.differs(0)):
            address.store(lower)
        value = taken.differs(0).select(upper, lower)
        address += taken * (bits_of(value.element) // 8)


def at_index(
    run: Run, index: Value, extent: Value, stride: Value, lanes: Lanes, fault: Value
) -> Run:
    """`run`, moved along another axis by one index or by one for each lane.

    An index that is out of range sets the word at `fault`, and counts as 0.
    """
    code, index = index.code, index.cast(I64 if bits_of(index.element) > 32 else I32)
    last = (extent if index.element == I64 else extent.at_most(2**31)) - 1
    last = last.cast(index.element)
    is_outside = index.above_unsigned(last.splat(index.lanes) if index.lanes else last)
    met = (is_outside & lanes.mask()).any() if index.lanes else is_outside
    safe = code.variable(index)  # a load skips the lanes that do not exist
    with code.when(met, likely=False):
        fault.store(1)
        safe.set(is_outside.select(0, index))
    if not index.lanes:
        return run._replace(address=run.address + safe.get().cast(I64) * stride)
    along_lanes = code.word(0) if run.access is Access.BROADCAST else run.stride
    return run._replace(access=Access.STRIDED, stride=along_lanes, indexed=(safe.get(), stride))


def prefetch(address: Value, for_writing: bool = False) -> None:
    """Into every level of the data cache. It never faults."""
    how = [address.code.constant(number, I32) for number in (for_writing, 3, 1)]
    address.code.call("llvm.prefetch.p0", VOID, address.pointer(), *how)
