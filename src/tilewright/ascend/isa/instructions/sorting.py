"""Sorting. A sorted list has a record of 8 bytes for each element: its score, then its index."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, Chip
from tilewright.ascend.isa.instructions.base import (
    REALS,
    Instruction,
    Memory,
    Overlap,
    Work,
    either,
    everywhere,
    uint32,
    within,
)
from tilewright.ascend.isa.instructions.lanes import MAX_REPEATS, vector_work
from tilewright.ascend.isa.operands import View
from tilewright.ir.dtypes import Array, DType

_RUN = 32  # elements that one repeat sorts
_RECORD = 8  # bytes
_PER_CYCLE = 2  # records sorted or merged
_MAX_LIST = 4095  # records in one of MrgSort's lists


def _descending(scores: Array) -> Array:
    """The order along the last axis. Equal scores keep theirs, and NaN comes first."""
    order: Array = np.lexsort((-scores, ~np.isnan(scores)))
    return order


def _flags(unwritten: Any, count: int) -> Array:
    flags = either(unwritten)
    return np.broadcast_to(False if flags is None else flags, count)


def _read_records(memory: Memory, src: View, count: int, align: int = BLOCK) -> tuple[Array, Array]:
    """Rows of two words, and which words are unwritten."""
    words, unwritten = memory.read(src.cast(uint32), 2 * count, align)
    return words.reshape(-1, 2), _flags(unwritten, words.size).reshape(-1, 2)


def _write_records(memory: Memory, dst: View, records: Array, flags: Array) -> None:
    memory.write(dst.cast(uint32), records.size, records.ravel(), flags.ravel())


def _scores(records: Array, dtype: DType) -> Array:
    return records[:, 0].astype(f"u{dtype.itemsize}").view(dtype)


@dataclass(frozen=True, eq=False, repr=False)
class _WithIndices(Instruction):
    """Its operands are records, scores, indices, and the number of runs of 32."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        self.check_dtype(chip, args[0].dtype, args[1].dtype)

    def work(self, *args: Any) -> Work:
        return vector_work(args[3] * _RUN / _PER_CYCLE)


@dataclass(frozen=True, eq=False, repr=False)
class _Sort(_WithIndices):
    is_full: bool  # otherwise each run is sorted alone

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, indices, times = args
        count = _RUN * within("the repeat count", times, MAX_REPEATS)
        if not count:
            return
        scores, unwritten_scores = memory.read(src, count)
        numbers, unwritten_numbers = memory.read(indices.cast(uint32), count)
        records = np.stack([scores.view(f"u{scores.itemsize}"), numbers], 1)
        flags = np.stack([_flags(unwritten_scores, count), _flags(unwritten_numbers, count)], 1)
        length = count if self.is_full else _RUN
        order = _descending(scores.reshape(-1, length)) + np.arange(0, count, length)[:, None]
        _write_records(memory, dst, records[order.ravel()], flags[order.ravel()])


@dataclass(frozen=True, eq=False, repr=False)
class _Extract(_WithIndices):
    def run(self, memory: Memory, *args: Any) -> None:
        src, scores, indices, times = args
        count = _RUN * within("the repeat count", times, MAX_REPEATS)
        records, flags = _read_records(memory, src, count)
        numbers = records[:, 1].copy()
        memory.write(scores, count, _scores(records, scores.dtype), flags[:, 0])
        memory.write(indices.cast(uint32), count, numbers, flags[:, 1])


@dataclass(frozen=True, eq=False, repr=False)
class _MrgSort(Instruction):
    """Merges up to four lists, and gives how many records it has taken from each."""

    def work(self, *args: Any) -> Work:
        return vector_work(sum(args[3::2]) / _PER_CYCLE)

    def run(self, memory: Memory, *args: Any) -> list[int]:
        dst, stops_early = args[:2]
        lengths = [within("the length of a list", length, _MAX_LIST) for length in args[3::2]]
        lists = [
            _read_records(memory, src, n, _RECORD)
            for src, n in zip(args[2::2], lengths, strict=True)
        ]
        records, flags = (np.concatenate(parts) for parts in zip(*lists, strict=True))
        # A merge takes each list in its own order, even one that is not sorted.
        scores = [_scores(part, dst.dtype) for part, _ in lists]
        order = _descending(np.concatenate([np.fmin.accumulate(part) for part in scores]))
        if stops_early and order.size:
            is_last = np.isin(order, np.cumsum(lengths) - 1)
            order = order[: is_last.argmax() + 1]
        _write_records(memory, dst, records[order], flags[order])
        origins = np.repeat(np.arange(len(lengths)), lengths)
        return list(map(int, np.bincount(origins[order], minlength=4)))


_reals = {"910B": REALS}
_SORT = "dst: LocalTensor, scores: LocalTensor, indices: LocalTensor, repeat: integer"
Sort32 = _Sort("Sort32", _SORT, everywhere(*REALS), is_full=False)
Sort = _Sort("Sort", _SORT, _reals, is_full=True)
Extract = _Extract("Extract", _SORT.replace("dst", "src"), _reals)
MrgSort = _MrgSort(
    "MrgSort",
    "dst: LocalTensor, stopsEarly: integer, "
    + ", ".join(f"src{n}: LocalTensor?, length{n}: integer?" for n in range(4)),
    everywhere(*REALS),
    cpp="AscendC::MrgSort({0}, AscendC::MrgSortSrcList<{dtype}>({2}, {4}, {6}, {8}), "
    "AscendC::MrgSort4Info({10}, {1}, 15, 1))",  # all four lists; the last field has their lengths
    overlap=Overlap.NEVER,
)
