"""LpNormV3, as its community design note has it: x divided by its norm, in two sweeps over x.

Each norm has a *slot* in the workspace. In the first sweep every core reduces its tiles, and merges
its partial results into the slots with atomic stores. After a barrier, core 0 turns them into
norms. After another, the second sweep reads x again and divides it.

Vector operands must start on a 32-byte block, but a row may start anywhere in a tile. So a run of
elements is extended back to the start of its block (`early`), or moved there with Gather.
"""

import math
from collections.abc import Iterator
from enum import Enum
from typing import Any

from tilewright import kernel as k
from tilewright.reference.shared import BLOCK_BYTES, BUFFER_NUM, copy, require_work

EPSILON = 1e-6
INFINITE_P = 2147483647.0  # Ascend's graph operators spell ±inf as the limits of int32
WHOLE, PER_ROW, PER_COLUMN = -1, 0, 1
TILING_KEYS = {k.float16: 0, k.float32: 1}
SLOT_STRIDE = 16  # floats: a cache line for each norm, so that no write-back touches a neighbour
SLOT_BYTES = 4 * SLOT_STRIDE
MAX_BATCH = 255 * 8  # norms: one Brcb takes up to 255 repeats of 8 values
LEAD = 8  # floats of room before a buffer, so that Gather can start a block early
WORK_BYTES = 1024  # the scratch of ReduceSum, ReduceMax and ReduceMin


class Merge(Enum):
    """How partial results combine: between tensors, within one, in GM, and from which start."""

    SUM = k.Add, k.ReduceSum, k.SetAtomicAdd, 0.0
    MAX = k.Max, k.ReduceMax, k.SetAtomicMax, -math.inf
    MIN = k.Min, k.ReduceMin, k.SetAtomicMin, math.inf

    def __init__(self, pairwise: Any, reduce: Any, atomic: Any, start: float) -> None:
        self.pairwise, self.reduce, self.atomic, self.start = pairwise, reduce, atomic, start
        self.label = self.name.title()

    def scalars(self, old: k.Scalar, new: k.Scalar) -> k.Scalar:
        if self is Merge.SUM:
            return old + new
        is_better = new > old if self is Merge.MAX else new < old
        return k.choose(is_better | (new != new), new, old)  # NaN wins


class LpNormV3(k.Kernel):
    """y = x / norm, with norm = (sum |x|^p + 1e-6)^(1/p), max |x| or min |x|.

    Cores share the flat elements, so rows straddle tiles and cores, and every norm is merged in
    the workspace. UB holds one batch of norms at a time. The sum is plain: it can overflow.
    """

    inputs = ("x",)
    outputs = ("y",)
    attributes = {"p": 2.0, "axis": WHOLE}
    dtypes = tuple(TILING_KEYS)

    batch: k.Number  # the batch of norms that localSum holds, or -1

    @property
    def merges(self) -> bool:
        """Whether cores merge their results. The 310B has one, and no SyncAll or atomic maximum."""
        return self.chip.architecture in k.SyncAll.dtypes

    def Tiling(self, host: k.Host) -> None:
        tiling, shape, size = self.tiling, host.shape("x"), self.dtype.itemsize
        require_work(host, shape.size)
        host.require((shape.rank == 1) | (shape.rank == 2), "pass a tensor of rank 1 or 2")
        axis, p = host.attribute("axis"), host.attribute("p")
        host.require((axis >= WHOLE) & (axis <= PER_COLUMN), "pass axis as -1, 0 or 1")
        host.require((p > 0) | (p < 0), "pass a p that is neither 0 nor NaN")
        tiling.axis, tiling.p = axis, p
        tiling.cols = shape[shape.rank - 1]
        tiling.rows = shape.size // tiling.cols

        unit = BLOCK_BYTES // size
        coreNum = k.let(
            "coreNum", k.min(host.cores if self.merges else 1, k.ceil_div(shape.size, unit))
        )
        k.split_cores(tiling, shape.size, unit, coreNum)
        # The design gives a tile a twentieth of UB, in whole blocks.
        tiling.tileDataNum = host.ub_bytes // 2 // BLOCK_BYTES // 10 * BLOCK_BYTES // size
        tile = tiling.tileDataNum
        # What the queues and the buffers of `Init` leave is for norms, at a float and a slot each.
        taken = 2 * BUFFER_NUM * tile * size + 3 * (tile + LEAD) * 4 + LEAD * 4 + WORK_BYTES
        room = k.align_down((host.ub_bytes - taken) // (4 + SLOT_BYTES), 8)
        host.require((tile > 0) & (room > 0), "use a chip with a larger UB")
        tiling.smallTileNum = tiling.smallCoreDataNum // tile
        tiling.bigTileNum = tiling.bigCoreDataNum // tile
        tiling.smallTailDataNum = tiling.smallCoreDataNum % tile
        tiling.bigTailDataNum = tiling.bigCoreDataNum % tile
        tiling.normNum = k.choose(
            axis == WHOLE, 1, k.choose(axis == PER_ROW, tiling.rows, tiling.cols)
        )
        tiling.batchNormNum = k.min(k.min(room, MAX_BATCH), k.align_up(tiling.normNum, 8))
        host.launch(
            coreNum, key=TILING_KEYS[self.dtype], workspace_bytes=tiling.normNum * SLOT_BYTES
        )

    def Init(self, x: k.Tensor, y: k.Tensor, workspace: k.Tensor) -> None:
        tiling, core = self.tiling, k.GetBlockIdx()
        isBig = k.let("isBig", core < tiling.tailBlockNum)
        self.globalBufferIndex = k.core_offset(tiling, core)
        self.tileNum = k.choose(isBig, tiling.bigTileNum, tiling.smallTileNum)
        self.tailDataNum = k.choose(isBig, tiling.bigTailDataNum, tiling.smallTailDataNum)
        self.xGm, self.yGm, self.workGm = x, y, workspace.ReinterpretCast(k.float32)

        self.pipe = k.TPipe()
        self.inQueue, self.outQueue = k.TQue(k.VECIN, BUFFER_NUM), k.TQue(k.VECOUT, BUFFER_NUM)
        for queue in self.inQueue, self.outQueue:
            self.pipe.InitBuffer(queue, BUFFER_NUM, tiling.tileDataNum * self.dtype.itemsize)
        self.poweredBuf, self.tmp_norm, self.offsetsBuf = k.TBuf(), k.TBuf(), k.TBuf()
        for buffer in self.poweredBuf, self.tmp_norm, self.offsetsBuf:
            self.pipe.InitBuffer(buffer, (tiling.tileDataNum + LEAD) * 4)
        self.localSum, self.tmp_base, self.workBuf = k.TBuf(), k.TBuf(), k.TBuf()
        self.pipe.InitBuffer(self.localSum, (tiling.batchNormNum + LEAD) * 4)
        self.pipe.InitBuffer(self.tmp_base, tiling.batchNormNum * SLOT_BYTES)
        self.pipe.InitBuffer(self.workBuf, WORK_BYTES)
        offsets = self.offsetsBuf.Get(k.int32)  # lets Gather move floats that start off a block
        k.CreateVecIndex(offsets, 0, tiling.tileDataNum + LEAD)
        k.Muls(offsets, offsets, 4, tiling.tileDataNum + LEAD)
        self.batch = -1

    def Process(self) -> None:
        with k.when((self.tiling.p >= INFINITE_P) | (self.tiling.p <= -INFINITE_P)):
            self.InfProcess()
        with k.otherwise():
            self.NormalProcess()

    def NormalProcess(self) -> None:
        self.SumAndSyncAll(Merge.SUM)
        self.finish(takes_root=True)

    def InfProcess(self) -> None:
        with k.when(self.tiling.p > 0):
            self.SumAndSyncAll(Merge.MAX)
        with k.otherwise():
            self.SumAndSyncAll(Merge.MIN)
        self.finish(takes_root=False)

    def SumAndSyncAll(self, merge: Merge) -> None:
        """Give the slots their start value, reduce this core's tiles, merge, and wait."""
        with k.when(k.GetBlockIdx() == 0):
            k.Duplicate(self.sums(), merge.start, self.tiling.batchNormNum)
            for batch in self.batches():
                self.StoreSlots(batch)
        self.wait_for_all()
        for offset, count in self.tiles():
            self.CopyIn(offset, count)
            self.Reduce(merge, offset, count)
        self.MergeBatch(merge)
        self.batch = -1
        self.wait_for_all()

    def finish(self, takes_root: bool) -> None:
        """Core 0 turns the sums into norms; then every core divides by them."""
        with k.when(k.GetBlockIdx() == 0):
            for batch in self.batches():
                self.LoadSlots(batch)
                norms, count = self.sums(), k.let("count", self.batch_size(batch))
                if takes_root:
                    totals = self.tmp_base.Get(k.float32)
                    k.Adds(totals, norms, EPSILON, count)
                    self.power(norms, totals, 1 / self.tiling.p, count)
                self.PublishNorms(batch, count)
        self.wait_for_all()
        for offset, count in self.tiles():
            self.CopyIn(offset, count)
            self.Normalise(offset, count)
            self.CopyOut(offset, count)

    def CopyIn(self, offset: k.Scalar, count: k.Scalar) -> None:
        x = self.inQueue.AllocTensor(self.dtype)
        copy(x, self.xGm[offset], count)
        self.inQueue.EnQue(x)

    def Reduce(self, merge: Merge, offset: k.Scalar, count: k.Scalar) -> None:
        """Add a tile's powers into localSum. Where the batch changes, the old one is merged."""
        x, padded = self.inQueue.DeQue(self.dtype), self.poweredBuf.Get(k.float32)
        powered, piece, sums = padded[LEAD], self.tmp_norm.Get(k.float32), self.sums()
        magnitudes = piece if merge is Merge.SUM else powered
        k.Abs(magnitudes, self.widen(magnitudes, x, count), count)
        self.inQueue.FreeTensor(x)
        if merge is Merge.SUM:
            self.power(powered, magnitudes, self.tiling.p, count)
        offsets, work = self.offsetsBuf.Get(k.uint32), self.workBuf.Get(k.float32)
        for start, length, batch, norm in self.pieces(offset, count):
            with k.when(batch != self.batch):
                self.MergeBatch(merge)
                self.batch = batch
                if self.merges:
                    k.Duplicate(sums, merge.start, self.tiling.batchNormNum)
                else:
                    self.LoadSlots(batch)
            with k.when(self.tiling.axis == PER_COLUMN):
                early = k.let("early", norm % LEAD)
                k.Gather(piece, padded, offsets, (LEAD + start - early) * 4, early + length)
                k.Duplicate(piece, merge.start, early)
                merge.pairwise(sums[norm - early], sums[norm - early], piece, early + length)
            with k.otherwise():
                with k.when(start % LEAD == 0):
                    merge.reduce(work, powered[start], work, length)
                with k.otherwise():
                    k.Gather(piece, powered, offsets, start * 4, length)
                    merge.reduce(work, piece, work, length)
                sums.SetValue(norm, merge.scalars(sums.GetValue(norm), work.GetValue(0)))

    def MergeBatch(self, merge: Merge) -> None:
        with k.when(self.batch >= 0):
            if self.merges:
                merge.atomic(k.float32)
            self.StoreSlots(self.batch)
            k.SetAtomicNone()

    def PublishNorms(self, batch: k.Scalar, count: k.Scalar) -> None:
        norms = self.sums()
        for index in k.range(count, name="index"):
            slot, norm = self.slots(batch)[index * SLOT_STRIDE], norms.GetValue(index)
            slot.SetValue(0, k.choose(norm == 0, EPSILON, norm))
            k.DataCacheCleanAndInvalid(slot, k.CacheLine.SINGLE_CACHE_LINE)

    def Normalise(self, offset: k.Scalar, count: k.Scalar) -> None:
        divisors, offsets = self.tmp_norm.Get(k.float32), self.offsetsBuf.Get(k.uint32)
        padded = self.localSum.Get(k.float32)
        # Filling a piece from the start of its block overwrites the end of the piece before it.
        # Pieces come last first, so that one is filled afterwards.
        for start, length, batch, norm in self.pieces(offset, count):
            with k.when(batch != self.batch):
                self.LoadSlots(batch)
                self.batch = batch
            early = k.let("early", start % LEAD)
            with k.when(self.tiling.axis == PER_COLUMN):
                base = (LEAD + norm - early) * 4
                k.Gather(divisors[start - early], padded, offsets, base, early + length)
            with k.otherwise():
                k.Duplicate(divisors[start - early], padded.GetValue(LEAD + norm), early + length)
        x, y = self.inQueue.DeQue(self.dtype), self.outQueue.AllocTensor(self.dtype)
        if self.dtype == k.float32:
            k.Div(y, x, divisors, count)
        else:
            wide = self.widen(self.poweredBuf.Get(k.float32), x, count)
            k.Div(wide, wide, divisors, count)
            k.Cast(y, wide, k.RoundMode.CAST_RINT, count)
        self.outQueue.EnQue(y)
        self.inQueue.FreeTensor(x)

    def CopyOut(self, offset: k.Scalar, count: k.Scalar) -> None:
        y = self.outQueue.DeQue(self.dtype)
        copy(self.yGm[offset], y, count)
        self.outQueue.FreeTensor(y)

    def StoreSlots(self, batch: k.Number) -> None:
        """From localSum, by way of tmp_base, to the first float of each slot."""
        sums, staged = self.sums(), self.tmp_base.Get(k.float32)
        count = k.let("count", self.batch_size(batch))
        if self.merges:
            k.Brcb(staged, sums, k.ceil_div(count, 8), 2, SLOT_STRIDE)
        else:
            for index in k.range(count, name="index"):
                staged.SetValue(index * SLOT_STRIDE, sums.GetValue(index))
        k.PipeBarrier(k.Pipe.ALL)
        k.DataCopyPad(self.slots(batch), staged, k.DataCopyExtParams(count, 4, 1, SLOT_BYTES - 4))
        k.PipeBarrier(k.Pipe.ALL)

    def LoadSlots(self, batch: k.Scalar) -> None:
        """From the first float of each slot, by way of tmp_base, to localSum."""
        sums, staged = self.sums(), self.tmp_base.Get(k.float32)
        count = k.let("count", self.batch_size(batch))
        k.PipeBarrier(k.Pipe.ALL)
        params = k.DataCopyExtParams(count, 4, SLOT_BYTES - 4, 1)
        k.DataCopyPad(staged, self.slots(batch), params, k.DataCopyPadExtParams())
        k.PipeBarrier(k.Pipe.ALL)
        # A maximum over one element of each slot packs those elements side by side.
        for part in k.range(k.ceil_div(count, 255), name="part"):
            done = k.let("done", part * 255)
            times = k.min(255, count - done)
            k.WholeReduceMax(sums[done], staged[done * SLOT_STRIDE], 1, times, 1, 1, 2)

    def tiles(self) -> Iterator[tuple[k.Scalar, k.Scalar]]:
        """The tail runs through the main loop too, clipped to the tensor."""
        tiling = self.tiling
        for tile in k.range(self.tileNum + k.min(self.tailDataNum, 1), name="tile"):
            offset = k.let("offset", self.globalBufferIndex + tile * tiling.tileDataNum)
            count = k.choose(tile < self.tileNum, tiling.tileDataNum, self.tailDataNum)
            yield offset, k.let("count", k.min(count, tiling.rows * tiling.cols - offset))

    def pieces(self, offset: k.Scalar, count: k.Scalar) -> Iterator[tuple[k.Scalar, ...]]:
        """A tile's runs within one row and one batch, the last first.

        Each is its start in the tile, its length, its batch, and its first norm in that batch.
        """
        tiling, size = self.tiling, self.tiling.batchNormNum
        by_column = tiling.axis == PER_COLUMN
        width = k.let("width", tiling.cols * k.choose(tiling.axis == WHOLE, tiling.rows, 1))
        longest = k.let("longest", k.choose(by_column, size, width))
        lastRow = k.let("lastRow", (offset + count - 1) // width)
        for back in k.range(lastRow - offset // width + 1, name="back"):
            rowStart = k.let("rowStart", (lastRow - back) * width)
            left = k.let("left", k.max(offset - rowStart, 0))
            right = k.let("right", k.min(offset + count - rowStart, width))
            lastPart = k.let("lastPart", (right - 1) // longest)
            for part in k.range(lastPart - left // longest + 1, name="part"):
                column = k.let("column", k.max(left, (lastPart - part) * longest))
                end = k.min(right, (lastPart - part + 1) * longest)
                norm = k.let("norm", k.choose(by_column, column, lastRow - back))
                yield (
                    k.let("start", rowStart + column - offset),
                    k.let("length", end - column),
                    k.let("batch", norm // size),
                    k.let("inBatch", norm % size),
                )

    def batches(self) -> Iterator[k.Scalar]:
        return k.range(k.ceil_div(self.tiling.normNum, self.tiling.batchNormNum), name="batch")

    def batch_size(self, batch: k.Number) -> k.Scalar:
        size = self.tiling.batchNormNum
        return k.min(size, self.tiling.normNum - batch * size)

    def slots(self, batch: k.Number) -> k.Tensor:
        return self.workGm[batch * self.tiling.batchNormNum * SLOT_STRIDE]

    def sums(self) -> k.Tensor:
        return self.localSum.Get(k.float32)[LEAD]

    def widen(self, room: k.Tensor, x: k.Tensor, count: k.Scalar) -> k.Tensor:
        if self.dtype == k.float32:
            return x
        k.Cast(room, x, k.RoundMode.CAST_NONE, count)
        return room

    def power(self, dst: k.Tensor, base: k.Tensor, exponent: k.Scalar, count: k.Scalar) -> None:
        """`dst` must not be `base`, because Power does not work in place."""
        if self.chip.architecture not in k.Power.dtypes:
            k.Ln(dst, base, count)
            k.Muls(dst, dst, exponent, count)
            k.Exp(dst, dst, count)
        else:
            k.Power(dst, base, exponent, count)

    def wait_for_all(self) -> None:
        if self.merges:
            k.SyncAll()
        k.PipeBarrier(k.Pipe.ALL)
