"""The instruction table. The kernel language, the simulator and the cost model all read it."""

from tilewright.ascend.isa.instructions import (
    arithmetic,
    casts,
    control,
    copies,
    filters,
    gathers,
    layouts,
    library,
    masks,
    norms,
    quantisation,
    reductions,
    registers,
    scalar_access,
    softmax,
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
    "filters",
    "gathers",
    "layouts",
    "library",
    "masks",
    "norms",
    "quantisation",
    "reductions",
    "registers",
    "scalar_access",
    "softmax",
    "sorting",
]
