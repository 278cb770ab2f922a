"""Turns the tokens of a kernel's calls into the simulator's operands."""

from functools import lru_cache
from typing import Any, NamedTuple

from tilewright.ascend.isa import operands
from tilewright.ascend.isa.operands import (
    DataCopyPadExtParams,
    HardEvent,
    MaskBits,
    Pipe,
    Position,
    Repeat,
)
from tilewright.ascend.load import wire
from tilewright.ir.dtypes import DType

_LANES, _BITS, _COUNTER = range(3)  # tilewright::Mask::Form
_GM, _VECIN, _VECOUT, _VECCALC = range(4)  # AscendC::TPosition


class Lacked(Exception):
    """The kernel uses something that is not simulated. The argument says what."""


class Counted(NamedTuple):
    """A repeat form in counter mode: the mask is the number of elements in all repeats."""

    elements: int
    strides: Repeat


def dtype_of(code: int) -> DType:
    if code not in wire.DTYPES:
        raise Lacked("tensors of a type that is no plain number")
    return wire.DTYPES[code]


@lru_cache(maxsize=4096)
def decode(tag: bytes, values: tuple[int, ...]) -> Any:
    """An operand that means the same on every core."""
    match tag:
        case b"Number":
            return wire.number(*values)
        case b"DType":
            return dtype_of(*values)
        case b"HardEvent":
            return HardEvent(tuple(map(Pipe, values)))
        case b"Route":
            return _position(*values)
        case b"Padding":
            pads, left, right, code, bits = values
            return DataCopyPadExtParams(bool(pads), left, right, wire.number(code, bits))
        case b"Repeat":
            return _repeat(*values)
    return getattr(operands, tag.decode())(*values)


def _position(source: int, target: int) -> Position:
    if target == _VECIN:
        return Position.VECIN
    if source == _VECOUT:
        return Position.VECOUT
    return Position.VECIN_TO_VECOUT if (source, target) == (_VECIN, _VECOUT) else Position.VECCALC


def _repeat(form: int, low: int, high: int, times: int, tensors: int, *strides: int) -> Any:
    low, high = low & wire.WORD_MASK, high & wire.WORD_MASK
    mask = MaskBits(low, high) if form == _BITS else low
    repeat = Repeat(mask, times, strides[:tensors], strides[3 : 3 + tensors])
    return Counted(low, repeat) if form == _COUNTER else repeat
