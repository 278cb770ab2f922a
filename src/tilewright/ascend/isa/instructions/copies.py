"""DataCopy and DataCopyPad."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tilewright.ascend.isa.chips import BLOCK, REPEAT, Chip, whole_blocks
from tilewright.ascend.isa.costs import TRANSFER_START_CYCLES, bus_bytes
from tilewright.ascend.isa.instructions.base import (
    BYTES,
    LONGS,
    STORABLE,
    WORDS,
    Instruction,
    Memory,
    Refusal,
    Rows,
    Where,
    Work,
    everywhere,
    uint8,
    within,
)
from tilewright.ascend.isa.instructions.lanes import vector_work
from tilewright.ascend.isa.operands import DataCopyPadExtParams, DataCopyParams, Pipe, Space, View
from tilewright.ir.dtypes import DType

MAX_RUNS = 4095
MAX_RUN_BYTES = 2**21 - 1
MAX_GAP = 2**32 - 1
_NO_PADDING = DataCopyPadExtParams()


class _Runs(NamedTuple):
    """`runs` runs of `length` bytes, with the distance from one start to the next on each side."""

    runs: int
    length: int
    src_pitch: int
    dst_pitch: int


def _where(runs: int, length: int, pitch: int, size: int) -> Where:
    return length // size if runs == 1 else Rows(runs, length // size, pitch // size)


@dataclass(frozen=True, eq=False, repr=False)
class _Copy(Instruction):
    def layout(self, dst: View, src: View, *params: Any) -> _Runs:
        return _layout(self, dst.space, dst.dtype, params)

    def measure(self, to: Space, dtype: DType, *params: Any) -> _Runs:
        raise NotImplementedError

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        super().check_operands(chip, args)
        if args[0].space is args[1].space is Space.GM:
            raise Refusal(f"{self.name} cannot copy from GM to GM", "go through a LocalTensor")

    def work(self, *args: Any) -> Work:
        dst, src = args[:2]
        runs, length, src_pitch, dst_pitch = self.layout(*args)
        if dst.space is src.space:
            return vector_work(runs * -(-length // REPEAT))
        if src.space is Space.GM:
            pipe, traffic = Pipe.MTE2, bus_bytes(src.address, runs, length, src_pitch)
        else:
            pipe, traffic = Pipe.MTE3, bus_bytes(dst.address, runs, length, dst_pitch)
        return Work(pipe, TRANSFER_START_CYCLES, runs * length, traffic)

    def move(self, memory: Memory, dst: View, src: View, layout: _Runs) -> None:
        runs, length, src_pitch, dst_pitch = layout
        size = dst.dtype.itemsize
        if runs and length:
            values, unwritten = memory.read(src, _where(runs, length, src_pitch, size))
            memory.write(dst, _where(runs, length, dst_pitch, size), values, unwritten)


@lru_cache(maxsize=256)
def _layout(copy: _Copy, to: Space, dtype: DType, params: tuple[Any, ...]) -> _Runs:
    return copy.measure(to, dtype, *params)


@dataclass(frozen=True, eq=False, repr=False)
class _DataCopy(_Copy):
    """Moves whole blocks."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        super().check_operands(chip, args)
        if args[0].space is args[1].space and not chip.traits.has_local_copy:
            raise Refusal(f"chip {chip.name} has no DataCopy within UB", "use Adds with 0")

    def measure(self, to: Space, dtype: DType, *params: Any) -> _Runs:
        (extent,) = params
        if not isinstance(extent, DataCopyParams):
            count = within("the count", extent, 2**32 - 1, "pass a number of elements")
            length = count * dtype.itemsize // BLOCK * BLOCK
            return _Runs(1, length, length, length)
        length, src_gap, dst_gap = (
            within(name, getattr(extent, name), 65535) * BLOCK for name in extent._fields[1:]
        )
        runs = within("blockCount", extent.blockCount, MAX_RUNS)
        return _Runs(runs, length, length + src_gap, length + dst_gap)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, extent = args
        if not isinstance(extent, DataCopyParams) and (rest := extent * dst.dtype.itemsize % BLOCK):
            memory.report(
                "dropped-bytes",
                f"DataCopy of {extent} {dst.dtype} elements drops the last {rest} bytes: "
                f"it moves whole blocks of {BLOCK}",
                "use DataCopyPad, which moves any number of bytes",
                dst,
            )
        outer = dst if dst.space is Space.GM else src
        if outer.space is Space.GM and outer.address % outer.dtype.itemsize:
            problem = f"DataCopy starts at byte {outer.address} of GM, inside an element"
            memory.report("misaligned", problem, "use DataCopyPad, which starts anywhere", outer)
        self.move(memory, dst, src, self.layout(*args))


@dataclass(frozen=True, eq=False, repr=False)
class _DataCopyPad(_Copy):
    """Moves any number of bytes. In UB each run takes up whole blocks."""

    def check_operands(self, chip: Chip, args: tuple[Any, ...]) -> None:
        super().check_operands(chip, args)
        if args[0].space is args[1].space:
            raise Refusal("DataCopyPad cannot copy within UB", "use DataCopy or Adds with 0")
        if args[0].space is Space.GM and len(args) > 3:
            raise Refusal("DataCopyPad to GM is given padding", "leave the last argument out")

    def measure(self, to: Space, dtype: DType, *given: Any) -> _Runs:
        params, size = given[0], dtype.itemsize
        runs = within("blockCount", params.blockCount, MAX_RUNS)
        length = within("blockLen", params.blockLen, MAX_RUN_BYTES)
        if length % size:
            raise Refusal(
                f"blockLen is {length}, which is no whole number of {dtype} elements",
                f"blockLen counts bytes: multiply the count by {size}",
            )
        src_gap = params.srcStride  # a load may step back, if `run` finds that the chip can
        if to is Space.GM or not -length <= src_gap < 0:
            within("srcStride", src_gap, MAX_GAP, "pass the gap between two runs")
        dst_gap = within("dstStride", params.dstStride, MAX_GAP, "pass the gap between two runs")
        if to is Space.GM:
            return _Runs(runs, length, whole_blocks(length) + src_gap * BLOCK, length + dst_gap)
        pads = 0
        if len(given) > 1 and given[1][1:3] != (0, 0):
            pads = sum(
                within("a padding", count, BLOCK // size, f"pad by at most {BLOCK} bytes") * size
                for count in given[1][1:3]
            )
        return _Runs(runs, length, length + src_gap, whole_blocks(length + pads) + dst_gap * BLOCK)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src = args[:2]
        if not memory.chip.traits.repeats_chunks:
            within("srcStride", args[2].srcStride, MAX_GAP, "pass the gap between two runs")
        padding = args[3] if len(args) > 3 else _NO_PADDING
        layout = self.layout(*args)
        size = dst.dtype.itemsize
        left, right = padding.leftPadding * size, padding.rightPadding * size
        width, filler = whole_blocks(left + layout.length + right), None
        if padding.isPad and left + right:
            filler = np.array([memory.scalar(padding.paddingValue, dst.dtype)[0]], dst.dtype)
            if size == 8 and filler.view(uint8).any():
                problem = f"DataCopyPad pads {dst.dtype} with {filler[0]}"
                memory.report("bad-argument", problem, "64-bit types pad only with 0", dst)
        if layout.runs > 1 and (layout.src_pitch % size or layout.dst_pitch % size):
            dst, src = dst.cast(uint8), src.cast(uint8)
            filler = None if filler is None else filler.view(uint8)
        if width == layout.length or dst.space is Space.GM or not layout.runs * layout.length:
            self.move(memory, dst, src, layout)
        else:
            is_strided = layout.runs > 1 or layout.dst_pitch > width
            is_column = is_strided and layout.length == dst.dtype.itemsize
            spreads = is_column and not (padding.isPad or left + right)
            self._load_padded(memory, dst, src, layout, left, width, filler, spreads)

    def _load_padded(
        self,
        memory: Memory,
        dst: View,
        src: View,
        layout: _Runs,
        left: int,
        width: int,
        filler: Any,
        spreads: bool,
    ) -> None:
        """Without a `filler`, what surrounds the data is nothing to rely on: it is unwritten.

        But a column of single elements is loaded in order to have a whole block of each.
        """
        runs, length, src_pitch, dst_pitch = layout
        size = dst.dtype.itemsize
        values, unwritten = memory.read(src, _where(runs, length, src_pitch, size))
        values = values.reshape(runs, -1)
        rows = np.empty((runs, width // size), dst.dtype)
        rows[:] = values[:, :1] if filler is None else np.resize(filler, width // size)
        flags = np.full(rows.shape, filler is None)
        data = slice(left // size, (left + length) // size)
        rows[:, data] = values
        flags[:, data] = False if unwritten is None else unwritten.reshape(runs, -1) != 0
        if spreads:
            flags[:] = flags[:, :1]
        memory.write(dst, Rows(runs, width // size, dst_pitch // size), rows, flags)


@dataclass(frozen=True, eq=False, repr=False)
class _DataCopyCompact(_DataCopyPad):
    """In UB the runs lie back to back, and only the last is filled to a whole block."""

    def measure(self, to: Space, dtype: DType, *given: Any) -> _Runs:
        runs = super().measure(to, dtype, given[0])
        if to is Space.GM:
            return runs._replace(src_pitch=runs.length)
        return runs._replace(dst_pitch=runs.length)

    def run(self, memory: Memory, *args: Any) -> None:
        dst, src, layout = *args[:2], self.layout(*args)
        self.move(memory, dst.cast(uint8), src.cast(uint8), layout)
        size, total = dst.dtype.itemsize, layout.runs * layout.length
        if dst.space is Space.UB and total % BLOCK:
            filler = memory.scalar(args[3].paddingValue, dst.dtype)[0]
            junk = None if args[3].isPad else np.ones(1, bool)
            memory.write(dst.at(total // size), -total % BLOCK // size, filler, junk, size)


_ENDS = "dst: LocalTensor|GlobalTensor, src: LocalTensor|GlobalTensor"
DataCopy = _DataCopy(
    "DataCopy",
    f"{_ENDS}, count: integer|DataCopyParams",
    everywhere(*WORDS, *BYTES, *LONGS) | {"950": STORABLE},
)
DataCopyPad = _DataCopyPad(
    "DataCopyPad",
    f"{_ENDS}, params: DataCopyExtParams, padding: DataCopyPadExtParams?",
    {"910B": (*WORDS, *BYTES, *LONGS), "310B": (*WORDS, *BYTES), "950": STORABLE},
)
DataCopyCompact = _DataCopyCompact("DataCopyCompact", DataCopyPad.signature, {"950": STORABLE})
