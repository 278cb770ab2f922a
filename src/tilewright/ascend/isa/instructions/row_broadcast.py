"""A vector function of generated kernels that fills each row of a tile with one value.

On tensors that takes a call for each row, and each call its own start. In registers a row is one
broadcasting load and its stores. Its C++ is in export/templates/common/registers.j2.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.costs import RegisterWork
from tilewright.ascend.isa.instructions.base import Instruction, Memory, Overlap, Refusal, Work
from tilewright.ascend.isa.instructions.lanes import vector_work
from tilewright.ascend.isa.instructions.vector_function import LANES
from tilewright.ir.dtypes import float32, int32


@dataclass(frozen=True, eq=False, repr=False)
class _BroadcastRows(Instruction):
    """Row r of dst, which is `pitch` elements long, gets src[r * step]."""

    def __post_init__(self) -> None:
        """Ascend C has no such call, so it is no row of the table."""

    def work(self, *args: Any) -> Work:
        _, _, rows, pitch, _ = args
        return vector_work(rows, RegisterWork(0, 0, loads=1, stores=pitch // LANES).cycles)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, rows, pitch, step = args
        if pitch % LANES:
            raise Refusal(f"the pitch is {pitch}", f"pass a multiple of {LANES}")
        values, unwritten = memory.read(src, np.arange(rows) * step)
        flags = None if unwritten is None else unwritten.repeat(pitch)
        memory.write(dst, rows * pitch, values.repeat(pitch), flags)


BroadcastRows = _BroadcastRows(
    "BroadcastRows",
    "dst: LocalTensor, src: LocalTensor, rows: integer, pitch: integer, step: integer",
    {"950": (float32, int32)},
    cpp="BroadcastRows({args})",
    overlap=Overlap.NEVER,
)
