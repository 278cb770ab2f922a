"""What instructions take besides numbers. Names and numbering are Ascend C's."""

from enum import Enum, IntEnum
from typing import Any, NamedTuple

from tilewright.ir.dtypes import DType


class Space(Enum):
    GM = "GlobalTensor"
    UB = "LocalTensor"

    __hash__ = object.__hash__  # Enum's own is slow, and the simulator hashes every View


class Pipe(IntEnum):
    S = 0
    V = 1
    MTE2 = 2
    MTE3 = 3
    ALL = 4  # for PipeBarrier only


PIPES = (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3)


class HardEvent(Enum):
    """A flag that the first pipe raises and the second waits for."""

    S_V = Pipe.S, Pipe.V
    S_MTE2 = Pipe.S, Pipe.MTE2
    S_MTE3 = Pipe.S, Pipe.MTE3
    V_S = Pipe.V, Pipe.S
    V_MTE2 = Pipe.V, Pipe.MTE2
    V_MTE3 = Pipe.V, Pipe.MTE3
    MTE2_S = Pipe.MTE2, Pipe.S
    MTE2_V = Pipe.MTE2, Pipe.V
    MTE2_MTE3 = Pipe.MTE2, Pipe.MTE3
    MTE3_S = Pipe.MTE3, Pipe.S
    MTE3_V = Pipe.MTE3, Pipe.V
    MTE3_MTE2 = Pipe.MTE3, Pipe.MTE2


class Position(Enum):
    """What a queue connects: the pipe that fills its tensors, and the pipe that uses them."""

    VECIN = Pipe.MTE2, Pipe.V
    VECOUT = Pipe.V, Pipe.MTE3
    VECIN_TO_VECOUT = Pipe.MTE2, Pipe.MTE3  # TQueBind<VECIN, VECOUT>
    VECCALC = Pipe.V, Pipe.V  # assumed: it orders no copy


class RoundMode(IntEnum):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


class CMPMODE(IntEnum):
    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


class SELMODE(IntEnum):
    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


class ReduceOrder(IntEnum):
    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


class CacheLine(IntEnum):
    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class MaskBits(NamedTuple):
    """A bit for each lane of a repeat, the least significant first."""

    low: int
    high: int


class Repeat(NamedTuple):
    """The repeat form of a vector instruction, given in place of its count.

    `mask` is a number of leading lanes, or a pair of 64-bit words with a bit for each lane. The
    strides count blocks, with one entry per tensor operand, the destination first.
    """

    mask: Any
    times: Any
    block_strides: tuple[Any, ...]
    repeat_strides: tuple[Any, ...]


class DataCopyParams(NamedTuple):
    """The runs of a DataCopy. Lengths and gaps count 32-byte blocks."""

    blockCount: Any
    blockLen: Any
    srcStride: Any = 0
    dstStride: Any = 0


class DataCopyExtParams(NamedTuple):
    """The runs of a DataCopyPad. `blockLen` counts bytes; a gap, bytes in GM and blocks in UB."""

    blockCount: Any
    blockLen: Any
    srcStride: Any = 0
    dstStride: Any = 0


class DataCopyPadExtParams(NamedTuple):
    """The elements that a load adds before and after each run, and their value if `isPad`."""

    isPad: Any = False
    leftPadding: Any = 0
    rightPadding: Any = 0
    paddingValue: Any = 0


class CopyLoop(NamedTuple):
    """One loop of an NDDMA copy. All count elements."""

    size: int
    src_stride: int
    dst_stride: int
    left: int  # of padding
    right: int


class View(NamedTuple):
    """A tensor while the kernel runs: `address` counts bytes into UB, or into its GM tensor."""

    space: Space
    owner: Any  # the UB buffer or GM tensor that it was cut from
    address: int
    dtype: DType

    def at(self, elements: int) -> "View":
        space, owner, address, dtype = self  # kernels do this for each copy, so it is kept quick
        return tuple.__new__(View, (space, owner, address + elements * dtype.itemsize, dtype))

    def cast(self, dtype: DType) -> "View":
        return View(self.space, self.owner, self.address, dtype)
