"""The way out of vector code: a loop over the lanes, for libm and for 64-bit division."""

from collections.abc import Callable

from tilewright.cpu.codegen.builder import Value
from tilewright.cpu.codegen.types import F32, bits_of


def each_lane(function: Callable[..., Value], *vectors: Value) -> Value:
    """`function` takes a scalar from each vector. All have one type, and so has the result."""
    first = vectors[0]
    buffers = list(map(first.code.spill, vectors))
    size = bits_of(first.element) // 8
    with first.code.range(0, first.lanes * size, size) as offset:
        operands = [buffer.load(first.element, offset) for buffer in buffers]
        buffers[0].store(function(*operands), offset)
    return buffers[0].load(first.type)


def libm(name: str, *vectors: Value) -> Value:
    """The C library's function of this name, as it is spelled for a double."""
    code, element = vectors[0].code, vectors[0].element
    name += "f" * (element == F32)
    return each_lane(lambda *operands: code.call(name, element, *operands), *vectors)
