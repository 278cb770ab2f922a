"""An allocation in GM, with the sanitizer's maps of it, and the record of one access."""

from __future__ import annotations

from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import CACHE_LINE, GRANULE
from tilewright.ascend.isa.operands import Pipe
from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.clocks import Release
from tilewright.ascend.sim.origins import Origin
from tilewright.ascend.sim.regions import POISON
from tilewright.ir.dtypes import Array

ATOMIC = "an atomic"  # the mode of an access that a thread or the scalar pipe makes atomically


class Role(Enum):
    INPUT = auto()
    OUTPUT = auto()
    WORKSPACE = auto()


class Access(NamedTuple):
    core: int
    pipe: Pipe
    time: int
    name: str
    site: Site
    atomic: str = ""  # the name of the mode
    source: str = ""  # the buffer that a store came from
    origin: Origin | None = None  # of the unwritten data among what it stored
    release: Release | None = None  # of a write: what a core that polls for it learns

    def __str__(self) -> str:
        return f"{self.name} ({self.pipe.name}) of core {self.core} at {self.site}"


class GlobalTensor:
    """An allocation, padded as a device's allocator pads it. Its maps hold numbers of accesses."""

    def __init__(
        self, name: str, role: Role, size: int, unit: int, data: Array | None, slack: int = 0
    ) -> None:
        self.name, self.role, self.size, self.unit = name, role, size, unit
        self.padded_size = -(-size // GRANULE) * GRANULE
        self.capacity = self.padded_size + slack
        # An input that is only ever loaded within its bounds is read in place, and never copied.
        self._borrowed: Array | None = None
        if data is not None and data.flags.c_contiguous:
            self._borrowed = data.reshape(-1).view(np.uint8)
        elif data is not None:
            self.data[:size].view(data.dtype).reshape(data.shape)[...] = data
        self.is_pristine = data is not None  # it still holds its input, so it needs no maps
        self.is_cached = False  # whether SetValue ever wrote to it
        self.readers: Array | None = None
        self.last_write = 0  # its number
        self.stored_to = 0  # nothing has been stored from this address on
        self.loaded_bytes = self.stored_bytes = 0

    @cached_property
    def data(self) -> Array:
        return self.move_to(np.empty(self.capacity, np.uint8))

    @property
    def contents(self) -> Array:
        """At least its first `size` bytes, only to be read."""
        return self.data if self._borrowed is None else self._borrowed

    def make_writable(self) -> None:
        """For one that starts with data. Its reads are then recorded: they can race with writes."""
        _ = self.data, self.unwritten  # made while it still counts as pristine
        self.is_pristine = False

    def move_to(self, memory: Array) -> Array:
        """Keep the data there from now on."""
        known = vars(self).get("data", self._borrowed)
        length = 0 if known is None else known.size
        if length:
            memory[:length] = known
        memory[length:] = POISON
        self.data, self._borrowed = memory, None
        return memory

    @cached_property
    def unwritten(self) -> Array:
        shadow = np.full(self.capacity, POISON, np.uint8)
        shadow[: self.size if self.is_pristine else 0] = 0
        return shadow

    def _map(self, unit: int) -> Array:
        return np.zeros(self.capacity // unit, np.int32)

    @cached_property
    def writers(self) -> Array:
        return self._map(self.unit)

    @cached_property
    def under_atomics(self) -> Array:
        """The writes that an atomic one has followed. Other cores' atomics still race with them."""
        return self._map(self.unit)

    @cached_property
    def held_writes(self) -> Array:
        """The SetValues that are still in their cores' caches."""
        return self._map(self.unit)

    @cached_property
    def flag_writers(self) -> Array:
        """For each cache line, who has stored what may be a flag: see `polling`."""
        return np.zeros(self.capacity // CACHE_LINE, np.uint16)

    @cached_property
    def line_writers(self) -> Array:
        """For each cache line, its last write-back."""
        return self._map(CACHE_LINE)
