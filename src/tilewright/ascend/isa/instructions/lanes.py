"""Which elements a vector instruction touches, in its count form and its repeat form."""

from functools import lru_cache
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT
from tilewright.ascend.isa.costs import VECTOR_START_CYCLES
from tilewright.ascend.isa.instructions.base import Memory, Refusal, Rows, Where, Work, within
from tilewright.ascend.isa.operands import Pipe, Repeat, View
from tilewright.ir.dtypes import Array

MAX_REPEATS = 255
_BANK_PERIOD = 512  # bytes after which UB's bank groups repeat


def active_lanes(mask: Any, lanes: int) -> Array:
    if isinstance(mask, tuple):
        bits = mask[0] | mask[1] << 64
        return np.array([lane for lane in range(lanes) if bits >> lane & 1], np.intp)
    return np.arange(within("the mask", mask, lanes, f"one repeat has {lanes} lanes of this dtype"))


def lane_indices(
    lanes: Array, times: int, size: int, block_stride: int, repeat_stride: int
) -> Array:
    """The elements of one operand, with a row for each repeat."""
    per_block = BLOCK // size
    if block_stride != 1:
        lanes = lanes // per_block * (block_stride * per_block) + lanes % per_block
    starts = np.arange(within("the repeat count", times, MAX_REPEATS)) * (repeat_stride * per_block)
    return starts[:, None] + lanes


@lru_cache(maxsize=256)
def lane_places(
    mask: Any, lanes: int, times: int, size: int, block_stride: int, repeat_stride: int
) -> Rows | Array:
    """`lane_indices` of the lanes that `mask` leaves active, as `Rows` where they form such."""
    active, pitch = active_lanes(mask, lanes), repeat_stride * BLOCK // size
    if block_stride == 1 and type(mask) is int and times and 0 < mask <= pitch:
        return Rows(within("the repeat count", times, MAX_REPEATS), mask, pitch)
    indices = lane_indices(active, times, size, block_stride, repeat_stride)
    indices.flags.writeable = False  # they are shared
    return indices


def places(extent: int | Repeat, *views: View, max_repeat_stride: int = 255) -> list[Where]:
    """Where the instruction reaches in each operand."""
    if not isinstance(extent, Repeat):
        return [within("the count", extent, 2**31 - 1, "pass a number of elements")] * len(views)
    lanes = REPEAT // max(view.dtype.itemsize for view in views)
    return [
        lane_places(
            extent.mask,
            lanes,
            extent.times,
            view.dtype.itemsize,
            within("a block stride", block, 255 if len(views) > 2 else 65535),
            within("a repeat stride", repeat, max_repeat_stride),
        )
        for view, block, repeat in zip(
            views, extent.block_strides, extent.repeat_strides, strict=True
        )
    ]


def indices_of(where: Where) -> Array:
    if isinstance(where, Rows):
        return np.arange(where.runs)[:, None] * where.pitch + np.arange(where.length)
    return np.arange(where) if isinstance(where, int) else where


def check_strides(name: str, extent: Any, tensors: int) -> None:
    if isinstance(extent, Repeat) and not all(
        isinstance(strides, tuple | list) and len(strides) == tensors for strides in extent[2:]
    ):
        raise Refusal(
            f"the Repeat of {name} needs {tensors} block strides and {tensors} repeat strides",
            f"a dense one is Repeat(mask, times, {(1,) * tensors}, {(8,) * tensors})",
        )


def check_dst_strides(
    memory: Memory, name: str, views: list[View], extent: int | Repeat, accumulates: bool = False
) -> None:
    """The lanes of one repeat need places of their own, and none may feed a later repeat."""
    if not isinstance(extent, Repeat) or not extent.times:
        return
    dst, (mask, times, blocks, steps) = views[0], extent
    if blocks[0] == 1 and steps[0] >= REPEAT // BLOCK:
        return
    lanes = active_lanes(mask, REPEAT // max(view.dtype.itemsize for view in views))
    used = np.unique(lanes * dst.dtype.itemsize // BLOCK)
    if blocks[0] == 0 and used.size > 1:
        report_zero_block_stride(memory, name, dst)
    written = np.arange(times)[:, None] * steps[0] + used * blocks[0]
    if np.unique(written).size == times * np.unique(written[0]).size:
        return
    for position, source in enumerate(views[1:], 1):
        is_dst = source[:3] == dst[:3] and (blocks[position], steps[position]) == (
            blocks[0],
            steps[0],
        )
        if is_dst and not (accumulates and position == 2 and steps[0] == 0):
            memory.report(
                "overlap",
                f"a repeat of {name} reads what an earlier one has written",
                "accumulate with dst as src1 and a repeat stride of 0"
                if accumulates
                else "give each repeat a destination of its own",
                dst,
                harmless=accumulates and steps[0] == 0,  # the vendor's own operators swap the two
            )
            return


def report_zero_block_stride(memory: Memory, name: str, dst: View) -> None:
    problem = f"dst of {name} has a block stride of 0, with which its result is undefined"
    memory.report("bad-argument", problem, "pass 1 for blocks that follow each other", dst)


def repeats(extent: int | Repeat, size: int) -> int:
    return extent.times if isinstance(extent, Repeat) else -(-extent * size // REPEAT)


@lru_cache(maxsize=1024)
def vector_work(repeat_count: float, cycles_per_repeat: float = 1, clash: bool = False) -> Work:
    cycles = VECTOR_START_CYCLES + repeat_count * (cycles_per_repeat + clash)
    return Work(Pipe.V, cycles, conflict_cycles=repeat_count * clash)


def banks_clash(a: View, b: View) -> bool:
    """Whether two dense sources share a bank group, so that each repeat is read twice."""
    return a.address != b.address and (a.address - b.address) % _BANK_PERIOD != REPEAT
