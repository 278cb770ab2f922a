"""Calls that move no data: buffers, queues, flags, barriers and modes.

Their meaning is a change in a core's state, so it stands in the simulator's `Core`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.instructions.base import SIGNED, Instruction, Refusal, everywhere, int8
from tilewright.ascend.isa.operands import Pipe
from tilewright.ir.dtypes import bfloat16


@dataclass(frozen=True, eq=False, repr=False)
class Control(Instruction):
    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        if self.dtypes[chip.architecture]:
            self.check_dtype(chip, *(arg for arg in args if isinstance(arg, np.dtype)))
        if self is PipeBarrier and args[0] is Pipe.S:
            raise Refusal("the scalar pipe takes no barrier", "remove it: that pipe orders itself")


_ALL = everywhere()
_910B: dict[str, tuple[Any, ...]] = {"910B": ()}
_ATOMIC = (*SIGNED, int8, bfloat16)
_OWNER = "owner: TPipe|TBufPool"

InitQueue = Control(
    "InitQueue",
    f"{_OWNER}, queue: TQue, buffers: integer, bytes: integer",
    _ALL,
    cpp="{0}.InitBuffer({1}, {2}, {3})",
)
InitBuffer = Control(
    "InitBuffer", f"{_OWNER}, buffer: TBuf, bytes: integer", _ALL, cpp="{0}.InitBuffer({1}, {2})"
)
InitBufPool = Control(
    "InitBufPool",
    f"{_OWNER}, pool: TBufPool, bytes: integer, shared: TBufPool?",
    _ALL,
    cpp="{0}.InitBufPool({1}, {2})",
)
Reset = Control("Reset", _OWNER, _ALL, cpp="{0}.Reset()")
Get = Control("Get", "buffer: TBuf, dtype: dtype", _ALL, cpp="{0}.Get<{1}>()")
AllocTensor = Control(
    "AllocTensor", "queue: TQue, dtype: dtype", _ALL, cpp="{0}.AllocTensor<{1}>()"
)
EnQue = Control("EnQue", "queue: TQue, tensor: LocalTensor", _ALL, cpp="{0}.EnQue({1})")
DeQue = Control("DeQue", "queue: TQue, dtype: dtype", _ALL, cpp="{0}.DeQue<{1}>()")
FreeTensor = Control(
    "FreeTensor", "queue: TQue, tensor: LocalTensor", _ALL, cpp="{0}.FreeTensor({1})"
)

_FLAG = "event: HardEvent, id: integer"
SetFlag = Control("SetFlag", _FLAG, _910B, cpp="AscendC::SetFlag<{0}>({1})")
WaitFlag = Control("WaitFlag", _FLAG, _910B, cpp="AscendC::WaitFlag<{0}>({1})")
PipeBarrier = Control("PipeBarrier", "pipe: Pipe", _ALL, cpp="AscendC::PipeBarrier<{0}>()")
SyncAll = Control("SyncAll", "", _910B)

_MUTEX = "pipe: integer, id: integer"
Lock, Unlock = Control("Lock", _MUTEX, {"950": ()}), Control("Unlock", _MUTEX, {"950": ()})

# Flags between cores. Those that the vendor keeps in GM leave that memory alone here.
CrossCoreSetFlag = Control("CrossCoreSetFlag", "mode: integer, pipe: Pipe, id: integer", _910B)
CrossCoreWaitFlag = Control("CrossCoreWaitFlag", "id: integer", _910B)
_MAILBOX = "flags: GlobalTensor, core: integer, id: integer"
IBSet, IBWait = Control("IBSet", _MAILBOX, _910B), Control("IBWait", _MAILBOX, _910B)
NotifyNextBlock = Control("NotifyNextBlock", "flags: GlobalTensor", _910B)
WaitPreBlock = Control("WaitPreBlock", "flags: GlobalTensor", _910B)
GroupArrive = Control("GroupArrive", "flags: GlobalTensor, index: integer", _910B)
GroupWait = Control("GroupWait", "flags: GlobalTensor, index: integer, arrivers: integer", _910B)
SyncSome = Control("SyncSome", "flags: GlobalTensor, cores: integer", _910B)  # software SyncAll

SetAtomicAdd = Control(
    "SetAtomicAdd",
    "dtype: dtype",
    {"910B": _ATOMIC, "310B": SIGNED},
    cpp="AscendC::SetAtomicAdd<{0}>()",
)
SetAtomicMax = Control(
    "SetAtomicMax", "dtype: dtype", {"910B": _ATOMIC}, cpp="AscendC::SetAtomicMax<{0}>()"
)
SetAtomicMin = Control(
    "SetAtomicMin", "dtype: dtype", {"910B": _ATOMIC}, cpp="AscendC::SetAtomicMin<{0}>()"
)
SetSaturationFlag = Control("SetSaturationFlag", "halves: integer, casts: integer", _910B)
SetAtomicNone = Control("SetAtomicNone", "", _ALL)
DataCacheCleanAndInvalid = Control(
    "DataCacheCleanAndInvalid",
    "tensor: GlobalTensor, lines: CacheLine",
    _ALL,
    cpp="AscendC::DataCacheCleanAndInvalid<{dtype}, {1}>({0})",
)
