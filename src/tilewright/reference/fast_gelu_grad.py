"""FastGeluGrad, as its community design note has it.

The cores share the flat elements evenly, and each streams its share through UB, double-buffered.
One queue carries both inputs, and a tile takes 15 instructions and two scratch buffers.
"""

from tilewright import kernel as k
from tilewright.reference.shared import (
    BLOCK_BYTES,
    BUFFER_NUM,
    copy,
    require_same_shape,
    require_work,
)

K = 1.702


class FastGeluGrad(k.Kernel):
    """z = dy * (e + K*x*e + exp(K*(x - |x|))) / (1 + e)^2, with e = exp(-K*|x|) and K = 1.702.

    The 15 instructions run in the tensors' own dtype. So float16 is too coarse near the zero
    at x = -0.75, and a dy above half the dtype's range overflows.
    """

    inputs = ("dy", "x")
    outputs = ("z",)
    architectures = ("910B",)

    def Tiling(self, host: k.Host) -> None:
        length = self.tiling.totalDataNum = host.shape("x").size
        require_work(host, length)
        require_same_shape(host, "dy", "x")
        unit = BLOCK_BYTES // self.dtype.itemsize
        # UB holds eight tiles (four in, two out, two of scratch), of up to 4 bytes an element.
        tileLength = k.let("tileLength", k.align_down(host.ub_bytes // 32, 64))
        host.require(tileLength > 0, "use a chip with a larger UB")
        coreNum = k.choose(tileLength >= length, 1, k.min(host.cores, k.ceil_div(length, unit)))
        coreNum = k.let("coreNum", coreNum)
        k.split_cores(self.tiling, length, unit, coreNum)
        k.split_tiles(self.tiling, tileLength)
        host.launch(coreNum)

    def Init(self, dy: k.Tensor, x: k.Tensor, z: k.Tensor, workspace: k.Tensor) -> None:
        tiling, core = self.tiling, k.GetBlockIdx()
        isBig = k.let("isBig", core < tiling.tailBlockNum)
        globalOffset = k.let("globalOffset", k.core_offset(tiling, core))
        self.tileLength = tiling.tileDataNum
        self.tileNum = k.choose(isBig, tiling.finalBigTileNum, tiling.finalSmallTileNum)
        self.tailDataNum = k.min(
            k.choose(isBig, tiling.bigTailDataNum, tiling.smallTailDataNum),
            tiling.totalDataNum - globalOffset - (self.tileNum - 1) * self.tileLength,
        )
        self.dyGm, self.xGm, self.zGm = dy[globalOffset], x[globalOffset], z[globalOffset]

        tileBytes = self.tileLength * self.dtype.itemsize
        self.pipe = k.TPipe()
        self.inQueueIN = k.TQue(k.VECIN, BUFFER_NUM)
        self.outQueueOUT = k.TQue(k.VECOUT, BUFFER_NUM)
        self.calcBuf, self.calcBuf1 = k.TBuf(), k.TBuf()
        self.pipe.InitBuffer(self.inQueueIN, BUFFER_NUM, 2 * tileBytes)
        self.pipe.InitBuffer(self.outQueueOUT, BUFFER_NUM, tileBytes)
        self.pipe.InitBuffer(self.calcBuf, tileBytes)
        self.pipe.InitBuffer(self.calcBuf1, tileBytes)

    def Process(self) -> None:
        for progress in k.range(self.tileNum, name="progress"):
            count = k.let(
                "count", k.choose(progress == self.tileNum - 1, self.tailDataNum, self.tileLength)
            )
            self.CopyIn(progress, count)
            self.Compute()
            self.CopyOut(progress, count)

    def CopyIn(self, progress: k.Scalar, count: k.Scalar) -> None:
        """One buffer carries both operands: dy first, and x a tile's length later."""
        both = self.inQueueIN.AllocTensor(self.dtype)
        copy(both, self.dyGm[progress * self.tileLength], count)
        copy(both[self.tileLength], self.xGm[progress * self.tileLength], count)
        self.inQueueIN.EnQue(both)

    def Compute(self) -> None:
        both = self.inQueueIN.DeQue(self.dtype)
        out = self.outQueueOUT.AllocTensor(self.dtype)
        t1, t2 = self.calcBuf.Get(self.dtype), self.calcBuf1.Get(self.dtype)
        dy, x, n = both, both[self.tileLength], self.tileLength

        k.Abs(t1, x, n)
        k.Muls(t1, t1, -K, n)
        k.Exp(t1, t1, n)  # e
        k.Adds(out, t1, 1.0, n)
        k.Mul(out, out, out, n)  # the denominator
        k.Abs(t2, x, n)
        k.Sub(t2, x, t2, n)
        k.Muls(t2, t2, K, n)
        k.Exp(t2, t2, n)
        k.Add(t2, t2, t1, n)
        k.Mul(t1, t1, x, n)  # before K, or K * x could overflow and then meet a zero
        k.Muls(t1, t1, K, n)
        k.Add(t2, t2, t1, n)  # the numerator
        k.Mul(t2, dy, t2, n)
        k.Div(out, t2, out, n)

        self.outQueueOUT.EnQue(out)
        self.inQueueIN.FreeTensor(both)

    def CopyOut(self, progress: k.Scalar, count: k.Scalar) -> None:
        out = self.outQueueOUT.DeQue(self.dtype)
        copy(self.zGm[progress * self.tileLength], out, count)
        self.outQueueOUT.FreeTensor(out)
