"""Reads the footprints of native code's scalar accesses, which runtime/footprints.h writes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tilewright.ascend.isa.instructions.base import BITS, Where
from tilewright.ascend.isa.operands import Space, View
from tilewright.ascend.load import wire
from tilewright.ascend.load.places import BY_ADDRESS, Places
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.buffers import Buffer
from tilewright.ascend.sim.datapath import Footprint
from tilewright.ascend.sim.polling import NOT_KEPT, Contents
from tilewright.ir.dtypes import Array

# The bits of a footprint's kind, as in runtime/footprints.h.
WRITES, _JUNK, GLOBAL, _RAW, _UNCACHED, _NUMBERED = (1 << bit for bit in range(6))
_THREAD, ATOMIC, UNCHANGED = 64, 128, 256
_NAMES = {
    0: "GetValue",
    WRITES: "SetValue",
    _UNCACHED: "ReadGmByPassDCache",
    _UNCACHED | WRITES: "WriteGmByPassDCache",
    _RAW: "a raw pointer",
    _RAW | WRITES: "a raw pointer",
}

Locate = Callable[[Sequence[int]], Site | None]


def name_of(kind: int) -> str:
    if kind & _THREAD:
        return "a thread"
    if kind & ATOMIC:
        return "an atomic"
    return _NAMES[kind & (WRITES | _RAW | _UNCACHED)]


def read(places: Places, locate: Locate, site: Site, tokens: list[bytes]) -> Iterator[Footprint]:
    """One message is several footprints if a raw pointer has reached several buffers."""
    number, kind, align, times, *found, code, caller = wire.split(tokens[0])[1]
    runs = np.frombuffer(wire.raw(tokens[1]), np.int64).reshape(-1, 2)
    if kind & _RAW:
        site = locate([code, caller]) or places.core.site
    places.core.site, before = site, NOT_KEPT
    parts: Sequence[tuple[Any, Array]]
    if kind & GLOBAL:
        first = int(runs[0, 0])
        tensor, start = places.in_gm(first if kind & _NUMBERED else number, first)
        parts = [(tensor, runs - (first - start))]
        if kind & WRITES and len(runs) == 1 and runs[0, 1] - first == align:
            before = Contents(start, *(wire.words(bits)[:align] for bits in found))
    elif number == BY_ADDRESS:
        parts = _by_buffer(places, runs)
    else:
        parts = [(places.buffer(number), runs)]
    for owner, own_runs in parts:
        start, where = _elements(own_runs, align)
        yield Footprint(
            name_of(kind),
            site,
            View(Space.GM if kind & GLOBAL else Space.UB, owner, start, BITS[align]),
            where,
            -(-times // len(parts)),
            writes=bool(kind & WRITES),
            is_junk=bool(kind & _JUNK),
            is_cached=not kind & _UNCACHED,
            before=before,
            is_atomic=bool(kind & ATOMIC),
        )


def is_repeatable(footprint: Footprint) -> bool:
    """Whether its message is short, and always means the same."""
    is_simple = footprint.view.space is Space.UB and type(footprint.where) is int
    return is_simple and footprint.name != _NAMES[_RAW]


def _elements(runs: Array, size: int) -> tuple[int, Where]:
    """The lowest address, and the elements from there."""
    if len(runs) == 1:
        start, end = runs[0].tolist()
        return start, (end - start) // size
    start = int(runs[:, 0].min())
    firsts, lengths = (runs[:, 0] - start) // size, (runs[:, 1] - runs[:, 0]) // size
    ends = lengths.cumsum()
    return start, np.repeat(firsts - ends + lengths, lengths) + np.arange(ends[-1])


def _by_buffer(places: Places, runs: Array) -> list[tuple[Buffer, Array]]:
    """A pointer does not say which buffer it came from, so each run goes to the likeliest.

    That is the nearest one before it whose address the kernel has asked for. A run that goes on
    into the next has overrun, unless it stops just where that one ends.
    """
    buffers = places.exposed_buffers()
    starts, ends = np.array([(buffer.start, buffer.end) for buffer in buffers]).T
    first = np.maximum(starts.searchsorted(runs[:, 0], "right") - 1, 0)
    last = np.maximum(starts.searchsorted(runs[:, 1], "left") - 1, first)
    last = np.where(runs[:, 1] == ends[last], last, first)
    parts = []
    for index in range(first.min(), last.max() + 1):
        own = (first <= index) & (index <= last)
        lows = np.where(first[own] == index, runs[own, 0], starts[index])
        highs = runs[own, 1]
        if index + 1 < len(buffers):
            highs = np.where(last[own] == index, highs, starts[index + 1])
        if lows.size:
            parts.append((buffers[index], np.stack([lows, highs], 1)))
    return parts
