"""Vector loads and stores. A partial vector touches only the lanes that exist."""

from typing import NamedTuple

from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.types import I32, I64, POINTER, VOID, Type, bits_of, vector
from tilewright.cpu.kernel import Access

CACHE_LINE = 64


class Lanes(NamedTuple):
    """One vector's worth of a run of elements."""

    start: Value
    width: int
    filled: Value | None = None  # how many lanes exist; None for all
    cached: bool = False  # whether its results go through the cache, even if others stream

    def mask(self) -> Value:
        code = self.start.code
        count = code.word(self.width if self.filled is None else self.filled)
        return code.constants(range(self.width), I32) < count.cast(I32).splat(self.width)


class Run(NamedTuple):
    """Elements in memory, one per lane."""

    address: Value
    element: Type
    access: Access = Access.CONTIGUOUS
    stride: Value | None = None

    def _offset(self, lanes: Lanes) -> Value:
        return lanes.start * (bits_of(self.element) // 8)

    def _pointers(self, lanes: Lanes) -> Value:
        assert self.stride is not None
        steps = self.address.code.constants(range(lanes.width), I64) * self.stride.splat(
            lanes.width
        )
        return ((self.address + lanes.start * self.stride).splat(lanes.width) + steps).pointer()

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

        if self.access is Access.STRIDED:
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

        if self.access is not Access.CONTIGUOUS:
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
                self.store(value, lanes, masks_are_free=True)
            with code.when(lanes.filled >= lanes.width):
                self.address.store(value, self._offset(lanes))
