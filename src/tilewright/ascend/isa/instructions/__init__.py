"""The instruction table. The kernel language, the simulator and the cost model all read it."""

from tilewright.ascend.isa.instructions import (
    arithmetic,
    casts,
    control,
    copies,
    gathers,
    library,
    masks,
    reductions,
    scalar_access,
    sorting,
)
from tilewright.ascend.isa.instructions.base import TABLE, Instruction

__all__ = [
    "TABLE",
    "Instruction",
    "arithmetic",
    "casts",
    "control",
    "copies",
    "gathers",
    "library",
    "masks",
    "reductions",
    "scalar_access",
    "sorting",
]
