"""ForeachRoundOffNumber, with the int16 path that its community design note adds.

The list is treated as one run of elements, which the cores share evenly. The tiling data tells each
core in which tensor, and at which offset, its share starts and ends. 16-bit floats are widened to
float32 in parts. int16 needs no float buffer, so its queues take the whole of UB.
"""

from tilewright import kernel as k
from tilewright.reference.shared import BLOCK_BYTES, copy, require_work

MAX_TENSORS = 256  # in one launch; a longer list takes several
MAX_CORES = 50  # the length of the tiling data's lists for each core
TILING_DATA_BYTES = 3056  # the design keeps this much of UB free
BUFFER_NUM = 1
COPY_SPACE_MULTIPLE = 9  # for 16-bit floats, a queue is this many times a float32 buffer
TILING_KEYS = {k.float16: 1, k.float32: 2, k.bfloat16: 4, k.int16: 5}
CAST_FRAC = 7  # x - trunc(x): a mode of the operator, though not of Cast
_, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = k.RoundMode


class ForeachRoundOffNumber(k.Kernel):
    """y[i] = round(x[i], roundMode) over a list. int16 is only moved, or zeroed for frac."""

    inputs = ("x", "roundMode")
    outputs = ("y",)
    lists = ("x", "y")
    dtypes = tuple(TILING_KEYS)
    fixed_dtypes = {"roundMode": k.int8}
    architectures = ("910B",)

    @property
    def widens(self) -> bool:
        """Whether tiles are cast to float32 in a scratch buffer, and rounded there."""
        return self.dtype in (k.float16, k.bfloat16)

    def Tiling(self, host: k.Host) -> None:
        tiling, size = self.tiling, self.dtype.itemsize
        host.require(host.shape("roundMode").size == 1, "pass roundMode with one element")
        # Half of UB for each of the two queues, less the margin that the design leaves.
        usable = (host.ub_bytes - TILING_DATA_BYTES) // 2 * 256 // (256 + 2 * size)
        tiling.inputsTensorUbSize = (
            k.align_down(usable // (COPY_SPACE_MULTIPLE + 1), 2 * BLOCK_BYTES)
            if self.widens
            else k.align_down(usable, BLOCK_BYTES)
        )
        host.require(tiling.inputsTensorUbSize > 0, "use a chip with a larger UB")

        counts, length = tiling.array("tensorDataCountList", MAX_TENSORS), k.var("length", 0)
        for index in k.range(host.length("x"), name="index"):
            counts[index] = host.shape("x", index).size
            length.set(length + counts[index])
        require_work(host, length)
        unit = BLOCK_BYTES // size
        blocks = k.let("blocks", k.ceil_div(length, unit))
        coreNum = k.let("coreNum", k.min(k.min(host.cores, MAX_CORES), blocks))

        # The list is one run of elements. `passed` counts those of the tensors before `tensor`.
        tensor, passed = k.var("tensor", 0), k.var("passed", 0)
        starts = tiling.array("tensorStartList", MAX_CORES)
        startOffsets = tiling.array("tensorStartOffsetList", MAX_CORES)
        ends = tiling.array("tensorEndList", MAX_CORES)
        endOffsets = tiling.array("tensorEndOffsetList", MAX_CORES)

        def first_element(core: k.Scalar) -> k.Scalar:
            return (core * (blocks // coreNum) + k.min(core, blocks % coreNum)) * unit

        for core in k.range(coreNum, name="core"):
            first = k.let("first", first_element(core))
            last = k.let("last", k.min(first_element(core + 1), length) - 1)
            for element, tensors, offsets in (
                (first, starts, startOffsets),
                (last, ends, endOffsets),
            ):
                with k.loop_while(element >= passed + counts[tensor]):
                    passed.set(passed + counts[tensor])
                    tensor.set(tensor + 1)
                tensors[core], offsets[core] = tensor, element - passed
        host.launch(coreNum, key=TILING_KEYS[self.dtype], workspace_bytes=BLOCK_BYTES)

    def Init(self, x: k.Tensor, roundMode: k.Tensor, y: k.Tensor, workspace: k.Tensor) -> None:
        self.xList, self.yList = x, y
        self.roundMode = roundMode.GetValue(0)
        ubSize = self.tiling.inputsTensorUbSize
        queueBytes = k.let("queueBytes", ubSize * (COPY_SPACE_MULTIPLE if self.widens else 1))
        self.maxDataCount = queueBytes // self.dtype.itemsize
        self.pipe = k.TPipe()
        self.dataQueue = k.TQue(k.VECIN, BUFFER_NUM)
        self.outQueue = k.TQue(k.VECOUT, BUFFER_NUM)
        self.pipe.InitBuffer(self.dataQueue, BUFFER_NUM, queueBytes)
        self.pipe.InitBuffer(self.outQueue, BUFFER_NUM, queueBytes)
        if self.widens:
            self.maxCastDataCount = ubSize // 4
            self.float32Queue = k.TQue(k.VECIN, 1)
            self.pipe.InitBuffer(self.float32Queue, 1, 2 * ubSize)

    def Process(self) -> None:
        tiling, core = self.tiling, k.GetBlockIdx()
        first = k.let("first", tiling.tensorStartList[core])
        last = k.let("last", tiling.tensorEndList[core])
        for index in k.range(first, last + 1, name="index"):
            start = k.let("start", k.choose(index == first, tiling.tensorStartOffsetList[core], 0))
            end = k.choose(
                index == last,
                tiling.tensorEndOffsetList[core] + 1,
                tiling.tensorDataCountList[index],
            )
            self.xGm, self.yGm = self.xList[index][start], self.yList[index][start]
            self.SingleTensorProcess(end - start)

    def SingleTensorProcess(self, dataCount: k.Scalar) -> None:
        for chunk in k.range(k.ceil_div(dataCount, self.maxDataCount), name="chunk"):
            offset = k.let("offset", chunk * self.maxDataCount)
            count = k.let("count", k.min(self.maxDataCount, dataCount - offset))
            self.CopyIn(offset, count)
            self.Compute(count)
            self.CopyOut(offset, count)

    def CopyIn(self, offset: k.Scalar, count: k.Scalar) -> None:
        data = self.dataQueue.AllocTensor(self.dtype)
        with k.when(self.dtype != k.int16 or self.roundMode != CAST_FRAC):  # zeros need no input
            copy(data, self.xGm[offset], count)
        self.dataQueue.EnQue(data)

    def Compute(self, count: k.Scalar) -> None:
        data, out = self.dataQueue.DeQue(self.dtype), self.outQueue.AllocTensor(self.dtype)
        if self.dtype == k.int16:  # whole already: no cast, and no float buffer
            with k.when(self.roundMode == CAST_FRAC):
                k.Duplicate(out, 0, count)
            with k.otherwise():
                k.DataCopy(out, data, k.align_up(count, BLOCK_BYTES // 2))
        elif self.widens:
            floats = self.float32Queue.AllocTensor(k.float32)
            rounded = floats[self.maxCastDataCount]
            for part in k.range(k.ceil_div(count, self.maxCastDataCount), name="part"):
                offset = k.let("offset", part * self.maxCastDataCount)
                partCount = k.let("partCount", k.min(self.maxCastDataCount, count - offset))
                k.Cast(floats, data[offset], k.RoundMode.CAST_NONE, partCount)
                self.RoundOff(rounded, floats, partCount)
                k.Cast(out[offset], rounded, RINT, partCount)
            self.float32Queue.FreeTensor(floats)
        else:
            self.RoundOff(out, data, count)
        self.outQueue.EnQue(out)
        self.dataQueue.FreeTensor(data)

    def RoundOff(self, dst: k.Tensor, src: k.Tensor, count: k.Scalar) -> None:
        """In float32. `src` may be overwritten."""
        with k.when(self.roundMode == CAST_FRAC):
            k.Cast(dst, src, TRUNC, count)
            k.Sub(dst, src, dst, count)
        for mode in RINT, FLOOR, CEIL, ROUND, TRUNC:
            with k.else_when(self.roundMode == int(mode)):
                k.Cast(dst, src, mode, count)
        with k.else_when(self.roundMode == int(ODD)):
            # Cast has no ODD from float to float: it is floor(floor(x) / 2) + ceil(ceil(x) / 2).
            for half, mode in (dst, FLOOR), (src, CEIL):
                k.Cast(half, src, mode, count)
                k.Muls(half, half, 0.5, count)
                k.Cast(half, half, mode, count)
            k.Add(dst, dst, src, count)
        with k.otherwise():
            k.DataCopy(dst, src, k.align_up(count, BLOCK_BYTES // 4))

    def CopyOut(self, offset: k.Scalar, count: k.Scalar) -> None:
        out = self.outQueue.DeQue(self.dtype)
        copy(self.yGm[offset], out, count)
        self.outQueue.FreeTensor(out)
