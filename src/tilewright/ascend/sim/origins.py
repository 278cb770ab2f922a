"""Where unwritten data entered a computation, so that a finding can stand at the cause.

An instruction that reads unwritten bytes passes an `Origin` on to whatever it writes. Reading
them is harmless by itself, since kernels compute on unused lanes all the time. The origin is
reported only if such data reaches an output.
"""

from __future__ import annotations

from dataclasses import dataclass

from tilewright.ascend.program.source import Site
from tilewright.ascend.sim.findings import describe


@dataclass(frozen=True, slots=True)
class Origin:
    name: str  # of the instruction
    site: Site
    core: int
    buffer: str
    span: range  # the first of the unwritten elements that it read
    mixes: bool  # whether it reduced them together with written ones
    earlier: Origin | None = None  # what had computed them, from other unwritten bytes

    def __str__(self) -> str:
        read = f"{self.name} reads {describe(self.buffer, self.span)}"
        if self.earlier is None:
            return f"{read}, which hold no written data"
        return f"{read}, which {self.earlier.name} at {self.earlier.site} made of unwritten data"


class SkippedStore(Origin):
    """No instruction has read the bytes, but one should have written them. `name` says which."""

    def __str__(self) -> str:
        return self.name
