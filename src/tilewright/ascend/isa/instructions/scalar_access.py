"""GetValue and SetValue: the scalar pipe's own way into UB and, through its cache, into GM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.costs import GLOBAL_ACCESS_CYCLES, LOCAL_ACCESS_CYCLES
from tilewright.ascend.isa.instructions.base import (
    BYTES,
    LONGS,
    WORDS,
    Instruction,
    Memory,
    Work,
    everywhere,
    is_float,
)
from tilewright.ascend.isa.operands import Pipe, Space


@dataclass(frozen=True, eq=False, repr=False)
class _Access(Instruction):
    def work(self, *args: Any) -> Work:
        cycles = GLOBAL_ACCESS_CYCLES if args[0].space is Space.GM else LOCAL_ACCESS_CYCLES
        return Work(Pipe.S, cycles, args[0].dtype.itemsize, 0, len(args) > 2)

    def run(self, memory: Memory, *args: Any) -> Any:
        view = args[0].at(args[1])
        if len(args) == 2:
            value = memory.read(view, 1, view.dtype.itemsize)[0][0]
            if not is_float(view.dtype):
                return int(value)
            return value if view.dtype.itemsize == 8 else np.float32(value)
        value, is_junk = memory.scalar(args[2], view.dtype)
        memory.write(view, 1, value, np.ones(1, bool) if is_junk else None, view.dtype.itemsize)
        return None


_PLACE = "tensor: LocalTensor|GlobalTensor, index: integer"
_any = everywhere(*WORDS, *BYTES, *LONGS)
GetValue = _Access("GetValue", _PLACE, _any, cpp="{0}.GetValue({1})")
SetValue = _Access("SetValue", f"{_PLACE}, value: number", _any, cpp="{0}.SetValue({1}, {2})")
