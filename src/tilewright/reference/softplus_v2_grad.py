"""SoftplusV2Grad, as its community design note has it.

The cores share the flat elements evenly, and each streams its share through UB, double-buffered. A
tile is computed in float32 in seven steps, and every intermediate value has a buffer of its own.
"""

from tilewright import kernel as k
from tilewright.ir.dtypes import DType
from tilewright.reference.shared import (
    BUFFER_NUM,
    copy,
    copy_within_ub,
    require_same_shape,
    require_work,
)

BLOCK_SIZE = 32  # elements
UB_DATA_NUMBER = 12  # times BUFFER_NUM, room for 24 tiles: 6 in the queues and 16 of scratch
MAX_EXPONENT = 88.72283  # the largest float32 whose exp is finite
DATA_TYPES = {k.float16: 0, k.float32: 1, k.bfloat16: 2}
SCRATCH = (
    "gradOutputFloat",
    "selfFloat",
    "betaSelf",
    "threshold",
    "constantOne",
    "linearMask",
    "negated",
    "maxThreshold",
    "clampMask",
    "clamped",
    "exp",
    "denominator",
    "quotient",
    "sigmoid",
    "selectResult",
    "gradInputFloat",
)


class SoftplusV2Grad(k.Kernel):
    """gradInput = gradOutput * (1 if beta*self > threshold else sigmoid(beta*self)), in float32."""

    inputs = ("gradOutput", "self")
    outputs = ("gradInput",)
    attributes = {"beta": 1.0, "threshold": 20.0}
    dtypes = tuple(DATA_TYPES)

    def Tiling(self, host: k.Host) -> None:
        tiling = self.tiling
        length = tiling.totalDataNum = host.shape("self").size
        require_work(host, length)
        require_same_shape(host, "gradOutput", "self")
        ubElementCapacity = host.ub_bytes // 4  # counted in floats, whatever the dtype
        tileBlockNum = ubElementCapacity // BLOCK_SIZE // BUFFER_NUM // UB_DATA_NUMBER
        tileDataNum = k.let("tileDataNum", tileBlockNum * BLOCK_SIZE)
        host.require(tileDataNum > 0, "use a chip with a larger UB")
        blocks = k.align_up(length, BLOCK_SIZE) // BLOCK_SIZE
        coreNum = k.let("coreNum", k.choose(tileDataNum >= length, 1, k.min(host.cores, blocks)))
        k.split_cores(tiling, length, BLOCK_SIZE, coreNum)
        k.split_tiles(tiling, tileDataNum)

        def computes(count: k.Scalar) -> k.Scalar:
            """So many floats, rounded up to whole repeats of 256 bytes, as Compare needs."""
            return k.align_up(count * 4, 256) // 4

        tiling.smallprocessDataNum_computes = computes(tileDataNum)
        tiling.bigprocessDataNum_computes = computes(tileDataNum)
        tiling.tailsmallprocessDataNum_computes = computes(tiling.smallTailDataNum)
        tiling.tailbigprocessDataNum_computes = computes(tiling.bigTailDataNum)
        tiling.typeLength = self.dtype.itemsize
        tiling.dataType = DATA_TYPES[self.dtype]
        tiling.beta = host.attribute("beta")
        tiling.threshold = host.attribute("threshold")

        queues = 3 * BUFFER_NUM * tileDataNum * tiling.typeLength
        needed = queues + len(SCRATCH) * tiling.bigprocessDataNum_computes * 4
        usable = k.min(host.ub_bytes, self.chip.ub_bytes - self.chip.select_scratch)
        host.require(needed <= usable, "the buffers exceed UB; use a chip with a larger one")
        host.launch(coreNum)

    @property
    def storage(self) -> DType:
        """The dtype of the queues and of GM. The design moves bfloat16 as raw bits."""
        return k.uint16 if self.dtype == k.bfloat16 else self.dtype

    def Init(
        self, gradOutput: k.Tensor, x: k.Tensor, gradInput: k.Tensor, workspace: k.Tensor
    ) -> None:
        tiling, core = self.tiling, k.GetBlockIdx()
        with k.when(core < tiling.tailBlockNum):
            self.tileNum = tiling.finalBigTileNum
            self.tailDataNum = tiling.bigTailDataNum
            self.processDataNum_computes = tiling.bigprocessDataNum_computes
            self.tailprocessDataNum_computes = tiling.tailbigprocessDataNum_computes
        with k.otherwise():
            self.tileNum = tiling.finalSmallTileNum
            self.tailDataNum = tiling.smallTailDataNum
            self.processDataNum_computes = tiling.smallprocessDataNum_computes
            self.tailprocessDataNum_computes = tiling.tailsmallprocessDataNum_computes
        globalOffset = k.let("globalOffset", k.core_offset(tiling, core))
        self.existingDataNum = tiling.totalDataNum - globalOffset
        self.gradOutputGm = gradOutput.ReinterpretCast(self.storage)[globalOffset]
        self.selfGm = x.ReinterpretCast(self.storage)[globalOffset]
        self.gradInputGm = gradInput.ReinterpretCast(self.storage)[globalOffset]

        self.pipe = k.TPipe()
        self.gradOutputQueue = k.TQue(k.VECIN, BUFFER_NUM)
        self.selfQueue = k.TQue(k.VECIN, BUFFER_NUM)
        self.gradInputQueue = k.TQue(k.VECOUT, BUFFER_NUM)
        for queue in self.gradOutputQueue, self.selfQueue, self.gradInputQueue:
            self.pipe.InitBuffer(queue, BUFFER_NUM, tiling.tileDataNum * tiling.typeLength)
        for name in SCRATCH:
            setattr(self, f"{name}Buf", k.TBuf())
            self.pipe.InitBuffer(getattr(self, f"{name}Buf"), self.processDataNum_computes * 4)

    def Process(self) -> None:
        for progress in k.range(self.tileNum - 1, name="progress"):
            self.process_tile(progress, self.tiling.tileDataNum, self.processDataNum_computes)
        self.process_tile(self.tileNum - 1, self.tailDataNum, self.tailprocessDataNum_computes)

    def process_tile(
        self, progress: k.Scalar, processDataNum: k.Scalar, computes: k.Scalar
    ) -> None:
        offset = k.let("offset", progress * self.tiling.tileDataNum)
        existing = k.let("existing", k.min(processDataNum, self.existingDataNum - offset))
        self.CopyIn(offset, existing)
        self.Compute(processDataNum, computes)
        self.CopyOut(offset, existing)

    def CopyIn(self, offset: k.Scalar, count: k.Scalar) -> None:
        for queue, source in (
            (self.gradOutputQueue, self.gradOutputGm),
            (self.selfQueue, self.selfGm),
        ):
            tile = queue.AllocTensor(self.storage)
            copy(tile, source[offset], count)
            queue.EnQue(tile)

    def Compute(self, processDataNum: k.Scalar, computes: k.Scalar) -> None:
        gradOutput = self.gradOutputQueue.DeQue(self.storage)
        x = self.selfQueue.DeQue(self.storage)
        gradInput = self.gradInputQueue.AllocTensor(self.storage)
        t = {
            name: getattr(self, f"{name}Buf").Get(k.uint8 if name.endswith("Mask") else k.float32)
            for name in SCRATCH
        }
        n, both = computes, k.SELMODE.VSEL_TENSOR_TENSOR_MODE

        # 1. Widen.
        self.Widen(t["gradOutputFloat"], gradOutput, processDataNum)
        self.Widen(t["selfFloat"], x, processDataNum)
        # 2. z = beta * x.
        k.Muls(t["betaSelf"], t["selfFloat"], self.tiling.beta, n)
        # 3. Where is softplus linear?
        k.Duplicate(t["threshold"], self.tiling.threshold, n)
        k.Duplicate(t["constantOne"], 1.0, n)
        k.Compare(t["linearMask"], t["betaSelf"], t["threshold"], k.CMPMODE.GT, n)
        # 4. sigmoid(z), by Div, which is more accurate than Reciprocal. It is 0 past the clamp.
        k.Muls(t["negated"], t["betaSelf"], -1.0, n)
        k.Duplicate(t["maxThreshold"], MAX_EXPONENT, n)
        k.Min(t["clamped"], t["negated"], t["maxThreshold"], n)
        k.Exp(t["exp"], t["clamped"], n)
        k.Adds(t["denominator"], t["exp"], 1.0, n)
        k.Div(t["quotient"], t["constantOne"], t["denominator"], n)
        k.Compare(t["clampMask"], t["negated"], t["maxThreshold"], k.CMPMODE.GT, n)
        k.Duplicate(t["sigmoid"], 0.0, n)
        k.Select(t["sigmoid"], t["clampMask"], t["sigmoid"], t["quotient"], both, n)
        # 5. The factor.
        k.Select(t["selectResult"], t["linearMask"], t["constantOne"], t["sigmoid"], both, n)
        # 6. The gradient.
        k.Mul(t["gradInputFloat"], t["gradOutputFloat"], t["selectResult"], n)
        # 7. Narrow, by rounding.
        if self.dtype == k.float32:
            copy_within_ub(self.chip, gradInput, t["gradInputFloat"], processDataNum)
        else:
            narrow = gradInput.ReinterpretCast(self.dtype)
            k.Cast(narrow, t["gradInputFloat"], k.RoundMode.CAST_RINT, processDataNum)

        self.gradInputQueue.EnQue(gradInput)
        self.gradOutputQueue.FreeTensor(gradOutput)
        self.selfQueue.FreeTensor(x)

    def Widen(self, dst: k.Tensor, src: k.Tensor, count: k.Scalar) -> None:
        """For bfloat16 this is Bf16ToFloat: the Cast shifts the raw bits left by 16."""
        if self.dtype == k.float32:
            copy_within_ub(self.chip, dst, src, count)
        else:
            k.Cast(dst, src.ReinterpretCast(self.dtype), k.RoundMode.CAST_NONE, count)

    def CopyOut(self, offset: k.Scalar, count: k.Scalar) -> None:
        gradInput = self.gradInputQueue.DeQue(self.storage)
        copy(self.gradInputGm[offset], gradInput, count)
        self.gradInputQueue.FreeTensor(gradInput)
