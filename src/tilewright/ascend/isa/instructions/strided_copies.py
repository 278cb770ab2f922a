"""The 950's NDDMA: a load with up to five nested loops, which can broadcast, transpose and pad."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import Chip
from tilewright.ascend.isa.costs import TRANSFER_START_CYCLES, bus_bytes
from tilewright.ascend.isa.instructions.base import (
    STORABLE,
    Instruction,
    Memory,
    Refusal,
    Rows,
    Where,
    Work,
    within,
)
from tilewright.ascend.isa.operands import CopyLoop, Pipe

_MAX_LOOPS = 5
_Axes = tuple[tuple[int, int], ...]  # a size and a stride for each loop, the outermost first


def _merged(axes: _Axes) -> list[tuple[int, int]]:
    """As few loops as reach the same elements in the same order."""
    merged: list[tuple[int, int]] = []
    for size, stride in axes:
        if merged and merged[-1][1] == size * stride:
            merged[-1] = merged[-1][0] * size, stride
        elif size != 1:
            merged.append((size, stride))
    return merged


@lru_cache(maxsize=64)
def _elements(axes: _Axes) -> Where:
    match _merged(axes):
        case []:
            return 1
        case [(size, 1)]:
            return size
        case [(runs, pitch), (length, 1)] if pitch > length:
            return Rows(runs, length, pitch)
    indices: Any = np.zeros((), np.intp)
    for size, stride in axes:
        indices = indices[..., None] + np.arange(size) * stride
    indices = indices.ravel()
    indices.flags.writeable = False  # they are shared
    return np.asarray(indices)


def _source_axes(loops: Sequence[CopyLoop]) -> _Axes:
    """A loop that broadcasts reads its elements once."""
    return tuple((loop.size if loop.src_stride else 1, loop.src_stride) for loop in loops)


@dataclass(frozen=True, eq=False, repr=False)
class _NdDma(Instruction):
    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)

    def work(self, *args: Any) -> Work:
        src, axes, size = args[1], _merged(_source_axes(args[4:])), args[1].dtype.itemsize
        count = math.prod(length for length, _ in axes)
        run = max([1, *(length for length, stride in axes if stride == 1)])
        traffic = bus_bytes(src.address, count // run, run * size, 0)
        return Work(Pipe.MTE2, TRANSFER_START_CYCLES, count * size, traffic)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, pads_with_edges, bits, *loops = args
        if not all(within("a loopSize", loop.size, 2**20 - 1) for loop in loops):
            return
        padded = tuple((loop.left + loop.size + loop.right, loop.dst_stride) for loop in loops)
        within("the number of elements", math.prod(n for n, _ in padded), memory.chip.ub_bytes)
        if any(loop.src_stride >> 40 for loop in loops if loop.size > 1):
            raise Refusal("a loopSrcStride needs more than 40 bits", "it cannot be negative")
        source, target = _source_axes(loops), _elements(padded)
        if isinstance(target, np.ndarray) and np.bincount(target).max() > 1:
            problem = "the loops of an NDDMA copy write some elements twice"
            memory.report(
                "overlap", problem, "let each loopDstStride span the loops inside it", dst
            )

        def arranged(elements: Any, filler: Any) -> Any:
            block = elements.reshape([size for size, _ in source])
            block = np.broadcast_to(block, [loop.size for loop in loops])
            if any(loop.left or loop.right for loop in loops):
                mode: Any = {"mode": "edge"} if pads_with_edges else {"constant_values": filler}
                block = np.pad(block, [(loop.left, loop.right) for loop in loops], **mode)
            return block.reshape(target[:2] if isinstance(target, Rows) else -1)

        words = np.dtype(f"u{dst.dtype.itemsize}")
        values, unwritten = memory.read(src.cast(words), _elements(source))
        junk = None if unwritten is None else arranged(unwritten, 0)
        memory.write(dst.cast(words), target, arranged(values, words.type(bits)), junk)


NdDma = _NdDma(
    "NdDma",
    "dst: LocalTensor, src: GlobalTensor, padsWithEdges: integer, paddingBits: integer, "
    + ", ".join(f"loop{n}: CopyLoop?" for n in range(_MAX_LOOPS)),
    {"950": STORABLE},
)
