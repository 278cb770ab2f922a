"""The values of a chain while it is being walked, and how each becomes a `Step`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.instructions.base import is_float
from tilewright.ascend.isa.operands import Space
from tilewright.ascend.sim.explain.probing import ALL_BITS
from tilewright.ascend.sim.explain.recording import Access
from tilewright.ascend.sim.explain.steps import Step
from tilewright.ir.dtypes import Array, DType

STARTS = ("input", "unwritten")


class NotKept(Exception):
    """The chain leads to a core whose values the recording lacks."""

    def __init__(self, core: int) -> None:
        super().__init__(core)
        self.core = core


class Element(NamedTuple):
    """Of an access, seen as `dtype`."""

    access: Access
    address: int
    dtype: DType
    bits: int = ALL_BITS


@dataclass(eq=False)
class Node:
    element: Element
    instruction: str
    value: Any  # None if it is unwritten
    sources: list[Node] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_constant: bool = False  # then an infinity is meant, as the start of a minimum


def kept_values(access: Access) -> Array:
    if access.values is None or any(read.values is None for read in access.call.reads):
        raise NotKept(access.call.core.index)
    return access.values


def value_of(element: Element) -> float | None:
    """A number, or one bit of a mask. None if it is unwritten."""
    access, address, dtype, bits = element
    values, start = kept_values(access), access.offset_of(address)
    within = slice(start, start + dtype.itemsize)

    def bytes_of(array: Array) -> bytes:
        return array.tobytes()[within].ljust(dtype.itemsize, b"\0")

    if access.unwritten is not None and int.from_bytes(bytes_of(access.unwritten), "little") & bits:
        return None
    if bits != ALL_BITS:
        return int(int.from_bytes(bytes_of(values), "little") & bits != 0)
    return plain_number(np.frombuffer(bytes_of(values), dtype)[0])


def plain_number(value: Any) -> float:
    return float(value) if is_float(value.dtype) else int(value)


def fault_of(value: float | None) -> str:
    if value is None:
        return "unwritten"
    return "NaN" if math.isnan(value) else "infinite" if math.isinf(value) else ""


def index_of(access: Access, address: int, dtype: DType) -> int:
    """Of an element in its buffer or tensor."""
    start: int = access.view.owner.start if access.view.space is Space.UB else 0
    return (address - start) // dtype.itemsize


def as_step(node: Node, numbers: Mapping[Node, int]) -> Step:
    access, address, dtype, bits = node.element
    call, fault = access.call, fault_of(node.value)
    place = f"{access.view.owner.name}[{index_of(access, address, dtype)}]"
    if bits != ALL_BITS:
        place = f"bit {bits.bit_length() - 1} of {place}"
    inherited = {fault_of(source.value) for source in node.sources}
    others = sorted(
        {source.element.access.call.core.index for source in node.sources} - {call.core.index}
    )
    notes = [*node.notes, *(f"from core {core}" for core in others)]
    return Step(
        numbers[node],
        *call.site,
        instruction=node.instruction,
        core=call.core.index,
        place=place,
        value=node.value,
        sources=tuple(numbers[source] for source in node.sources),
        note="; ".join(dict.fromkeys(notes)),
        turns="" if node.is_constant or inherited & {fault, "unwritten"} else fault,
    )
