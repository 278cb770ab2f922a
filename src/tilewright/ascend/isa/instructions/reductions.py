"""Reductions of a whole tensor, and of each repeat, block or pair."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT, Chip, whole_blocks
from tilewright.ascend.isa.instructions import extrema
from tilewright.ascend.isa.instructions.base import (
    INTEGERS,
    REALS,
    Instruction,
    Memory,
    Overlap,
    Refusal,
    Registers,
    Rows,
    Where,
    Work,
    either,
    everywhere,
    int64,
    uint8,
    uint64,
    within,
)
from tilewright.ascend.isa.instructions.lanes import active_lanes, lane_places, repeats, vector_work
from tilewright.ascend.isa.operands import HardEvent, ReduceOrder, Repeat
from tilewright.ir.dtypes import Array, DType

_CYCLES_PER_REPEAT = 7
_IDENTITIES: dict[np.ufunc, float] = {np.add: 0, np.maximum: -np.inf, np.minimum: np.inf}
_WITH_SIGNED_ZEROS = {np.maximum: extrema.maximum, np.minimum: extrema.minimum}
# What surrounds a result that the scalar pipe stores. The documentation is silent about these.
_SCALAR_STORE = (HardEvent.V_S, HardEvent.S_V, HardEvent.S_MTE3)


def _fold(combine: Any, rows: Array) -> Array:
    results = _fold_tree(combine, rows)
    if combine is np.add or results.all():  # NumPy's own is faster, and right but for zeros
        return results
    return _fold_tree(_WITH_SIGNED_ZEROS[combine], rows)


def _fold_tree(combine: Callable[[Array, Array], Array], rows: Array) -> Array:
    """Reduce the last axis as the chip does: a tree of neighbours, in the data's own dtype."""
    shape = rows.shape
    if shape[-1].bit_count() == 1:  # then no pair straddles two rows, and one long loop is faster
        rows = rows.ravel()
        for _ in range(shape[-1].bit_length() - 1):
            rows = combine(rows[::2], rows[1::2])
        return rows.reshape(shape[:-1])
    while (width := rows.shape[-1]) > 1:
        pairs = combine(rows[..., : width - 1 : 2], rows[..., 1::2])
        rows = np.concatenate([pairs, rows[..., -1:]], -1) if width % 2 else pairs
    return rows[..., 0]


def _search(registers: Registers, combine: np.ufunc, lanes: Array, rows: Array) -> Array:
    """`_fold` to the maximum or minimum, which a register then knows too."""
    registers.searched = combine, rows.copy(), lanes
    return _fold(combine, rows)


def _first_extreme(combine: np.ufunc, rows: Array) -> Any:
    return rows.argmax(-1) if combine is np.maximum else rows.argmin(-1)


def _as_raw_bits(indices: Any, dtype: DType) -> Array:
    """An index is stored as an unsigned integer, in a tensor of floats."""
    return np.asarray(indices).astype(f"u{dtype.itemsize}").view(dtype)


@dataclass(frozen=True, eq=False, repr=False)
class _Reduction(Instruction):
    combine: np.ufunc
    overlap: Overlap = field(default=Overlap.ANY, kw_only=True)
    reduces = True


@dataclass(frozen=True, eq=False, repr=False)
class PartialReduce(_Reduction):
    """Gives results for each repeat. `dstRepStride` counts the results of one repeat."""

    def results_per_repeat(self, dtype: DType, *order: ReduceOrder) -> int:
        raise NotImplementedError

    def sources(self, *args: Any) -> tuple[Array, Where]:
        """The active lanes, and their elements with a row for each repeat."""
        src, mask, times, *strides = args[1:7]
        _, block_stride, repeat_stride = (within("a stride", s, 65535) for s in strides)
        size = src.dtype.itemsize
        where = lane_places(mask, REPEAT // size, times, size, block_stride, repeat_stride)
        return active_lanes(mask, REPEAT // size), where


@dataclass(frozen=True, eq=False, repr=False)
class _WholeReduce(PartialReduce):
    """One result for each repeat: its value, unless an order asks for its index."""

    def results_per_repeat(self, dtype: DType, *order: ReduceOrder) -> int:
        return 2 if order and order[0] <= ReduceOrder.ORDER_INDEX_VALUE else 1

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        super().check_operands(chip, args)
        lacked = (ReduceOrder.ORDER_INDEX_VALUE, ReduceOrder.ORDER_ONLY_INDEX)
        if not chip.traits.has_every_reduce_order and len(args) > 7 and args[7] in lacked:
            raise Refusal(
                f"chip {chip.name} has no {self.name} with {args[7].name}", "use ORDER_VALUE_INDEX"
            )

    def work(self, *args: Any) -> Work:
        return vector_work(args[3], _CYCLES_PER_REPEAT)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, _, times, dst_stride = args[:5]
        order = args[7] if len(args) > 7 else ReduceOrder.ORDER_ONLY_VALUE
        lanes, where = self.sources(*args)
        if not times * lanes.size:
            return
        values, unwritten = memory.read(src, where)
        flags: Any = None if unwritten is None else unwritten.any(-1)
        target: Where = times if dst_stride == 1 else np.arange(times) * dst_stride
        fold = partial(_fold, self.combine)
        if self.combine is not np.add:
            fold = partial(_search, memory.registers, self.combine, lanes)
        if order is ReduceOrder.ORDER_ONLY_VALUE:
            memory.compute(dst, target, fold, [values], flags, dst.dtype.itemsize)
            return
        indices = lanes[_first_extreme(self.combine, values)]
        if order is ReduceOrder.ORDER_ONLY_INDEX:
            dst, results = dst.cast(np.dtype(np.uint32)), indices
        else:
            pair = [fold(values), _as_raw_bits(indices, src.dtype)]
            results = np.stack(pair if order is ReduceOrder.ORDER_VALUE_INDEX else pair[::-1], -1)
            target = np.arange(times)[:, None] * 2 * dst_stride + np.arange(2)
            flags = None if flags is None else flags[:, None]
        memory.write(dst, target, results, flags, results[0].nbytes)


@dataclass(frozen=True, eq=False, repr=False)
class _GroupReduce(PartialReduce):
    """One result for each block, or for each pair. A group with no active lane writes nothing.

    Some chips write a result for each block all the same: the identity.
    """

    pairs: bool = False

    def results_per_repeat(self, dtype: DType, *order: ReduceOrder) -> int:
        return REPEAT // (2 * dtype.itemsize if self.pairs else BLOCK)

    def work(self, *args: Any) -> Work:
        is_slow = not self.pairs and args[1].dtype.itemsize == 2
        return vector_work(args[3], _CYCLES_PER_REPEAT if is_slow else 1)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, _, times, dst_stride = args[:5]
        lanes, where = self.sources(*args)
        if not times * lanes.size:
            return
        size, groups = src.dtype.itemsize, self.results_per_repeat(src.dtype)
        width = REPEAT // size // groups
        active, identity = np.flatnonzero(np.bincount(lanes // width)), _IDENTITIES[self.combine]
        if memory.chip.traits.fills_masked_blocks and not self.pairs:
            active = np.arange(groups)
            identity = np.nan_to_num(src.dtype.type(identity)) if size == 2 else identity

        def grouped(elements: Array, filler: Any) -> Array:
            if lanes.size == active.size * width:
                return elements.reshape(times, -1, width)
            rows = np.full((times, groups * width), filler, elements.dtype)
            rows[:, lanes] = elements
            return rows.reshape(times, groups, width)[:, active]

        def fold(elements: Array) -> Array:
            return _fold(self.combine, grouped(elements, identity))

        values, unwritten = memory.read(src, where)
        flags: Any = None if unwritten is None else grouped(unwritten, 0).any(-1)
        target: Where = Rows(times, active.size, dst_stride * groups)
        if active[-1] >= active.size or not dst_stride:
            target = np.arange(times)[:, None] * dst_stride * groups + active
        memory.compute(dst, target, fold, [values], flags, min(BLOCK, groups * size))


@dataclass(frozen=True, eq=False, repr=False)
class _Reduce(_Reduction):
    """One result, in dst[0]. Its index, if that is asked for, is in dst[1]."""

    def flags_after(self, chip: Chip, *args: Any) -> tuple[HardEvent, ...]:
        extent, lanes = args[3], REPEAT // args[1].dtype.itemsize
        ends_on_v = self.combine is np.add and isinstance(extent, Repeat) and extent.times > lanes
        return () if ends_on_v or not chip.traits.reduces_by_accumulator else _SCALAR_STORE

    def work(self, *args: Any) -> Work:
        return vector_work(repeats(args[3], args[1].dtype.itemsize), _CYCLES_PER_REPEAT)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, work, extent = args[:4]
        size = src.dtype.itemsize
        lanes = REPEAT // size
        where: Any
        if isinstance(extent, Repeat):  # this one is not limited to 255 repeats
            times = within("the repeat count", extent.times, memory.chip.ub_bytes)
            step = within("a stride", extent.repeat_strides[0], 65535) * BLOCK // size
            where = np.arange(times)[:, None] * step + active_lanes(extent.mask, lanes)
        else:
            where = within("the count", extent, 2**31 - 1)
        values, unwritten = memory.read(src, where)
        if not values.size:
            if self.combine is np.add and size == 8:  # this one stores its total even if it is 0
                memory.write(dst, 1, np.zeros(1, dst.dtype), None, size)
            return
        parts = [values]
        if values.ndim == 1:
            whole = extent - extent % lanes
            parts = [values[:whole].reshape(-1, lanes), values[None, whole:]]
        folded = np.concatenate([_fold(self.combine, part) for part in parts if part.size])
        index = _first_extreme(self.combine, values.ravel()) if any(args[4:]) else None
        if (
            self.combine is np.add
            and memory.chip.traits.reduces_by_accumulator
            and values.ndim == 1
        ):
            results = np.add.accumulate(folded)[-1:]  # adds repeats in order, without `work`
            memory.registers.total = results[0]
        else:
            results = _fold(self.combine, folded[None])
            used = whole_blocks(folded.size * (1 if self.combine is np.add else 2) * size)
            if self.combine is np.add or memory.chip.traits.reduces_extremes_in_work:
                memory.write(work.cast(uint8), used, 0xFF, np.ones(1, bool))
        if self.combine is not np.add:
            memory.registers.searched = self.combine, results, np.zeros(1, int)
        if index is not None:
            index = index if values.ndim == 1 else where.ravel()[index]
            if size == 2 and index > 0xFFFF:
                problem = f"the index that {self.name} finds is {index}, which 16 bits cannot hold"
                memory.report("bad-argument", problem, "reduce at most 65536 elements at once", src)
            if dst.address % size == 0 and dst.address % (2 * size):
                problem = f"a value and its index must start on a multiple of {2 * size} bytes"
                memory.report("misaligned", problem, "offset dst by an even count", dst, True)
            results = np.append(results, _as_raw_bits(index, src.dtype))
        flags = either(unwritten)
        flags = None if flags is None else np.array([flags.any()])
        memory.write(dst, results.size, results, flags, size)


_PARTS = (
    "dst: LocalTensor, src: LocalTensor, mask: integer|MaskBits, repeat: integer, "
    "dstRepStride: integer, srcBlkStride: integer, srcRepStride: integer"
)
_ORDERED = f"{_PARTS}, order: ReduceOrder?"
_ALL = "dst: LocalTensor, src: LocalTensor, work: LocalTensor, count: integer|Repeat"
_INDEXED = f"{_ALL}, calIndex: integer?"
_ONLY_VALUE = "AscendC::WholeReduce%s({args}, AscendC::ReduceOrder::ORDER_ONLY_VALUE)"
_reals = everywhere(*REALS)
_ordered = _reals | {"950": (*REALS, *(dtype for dtype in INTEGERS if dtype.itemsize > 1))}


def _groups(name: str, combine: np.ufunc, pairs: bool = False) -> _GroupReduce:
    repeat_first = f"AscendC::{name}({{0}}, {{1}}, {{3}}, {{2}}, {{4}}, {{5}}, {{6}})"
    return _GroupReduce(name, _PARTS, _reals, combine, pairs, cpp=repeat_first)


WholeReduceSum = _WholeReduce("WholeReduceSum", _PARTS, _reals, np.add)
WholeReduceMax = _WholeReduce(
    "WholeReduceMax", _ORDERED, _reals, np.maximum, cpp=_ONLY_VALUE % "Max"
)
WholeReduceMin = _WholeReduce(
    "WholeReduceMin", _ORDERED, _reals, np.minimum, cpp=_ONLY_VALUE % "Min"
)
BlockReduceSum = _groups("BlockReduceSum", np.add)
BlockReduceMax = _groups("BlockReduceMax", np.maximum)
BlockReduceMin = _groups("BlockReduceMin", np.minimum)
PairReduceSum = _groups("PairReduceSum", np.add, pairs=True)
ReduceSum = _Reduce("ReduceSum", _ALL, _reals | {"950": (*REALS, int64, uint64)}, np.add)
ReduceMax = _Reduce("ReduceMax", _INDEXED, _ordered, np.maximum)
ReduceMin = _Reduce("ReduceMin", _INDEXED, _ordered, np.minimum)
