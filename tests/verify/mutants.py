"""Operators with one fault each, and the sound twins of those that are kernels."""

import tilewright as tw
from examples.kernels import TILE, Scale
from tilewright import kernel as k
from tilewright import lang


@tw.operator
def constant_off(x):
    return x / (1 + lang.exp(-1.702 * 1.001 * x))


@tw.operator
def result_off(x):
    return 1.001 * tw.fast_gelu(x)


@tw.operator
def epsilon_off(x):
    return x / lang.norm(x, 1, -1, keepdim=True, bias=1.001e-6)


@tw.operator
def epsilon_right(x):
    return x / lang.norm(x, 1, -1, keepdim=True, bias=1e-6)


@tw.foreach
def ties_away(x, *, round_mode="rint"):
    return lang.switch(round_mode, {"rint": lang.round_away(x)})


@tw.operator
def threshold_inclusive(dy, x, *, beta=1.0, threshold=20.0):
    return dy * lang.where(beta * x >= threshold, 1.0, lang.sigmoid(beta * x))


@tw.operator
def exp_overflows(dy, x):
    e = lang.exp(-1.702 * x)
    return dy * ((1 + e + 1.702 * x * e) / (1 + e) ** 2)


class DroppedTail(Scale):
    """Stores whole blocks only."""

    def CopyOut(self, offset, count):
        y = self.outQueue.DeQue(self.dtype)
        k.DataCopy(self.yGm[offset], y, k.align_down(count, 32 // self.dtype.itemsize))
        self.outQueue.FreeTensor(y)


class SkippedLateTail(Scale):
    """Copies, where it should scale, a short tile that follows a full one."""

    def Process(self):
        for tile in k.range(k.ceil_div(self.length, TILE)):
            count = k.let("count", k.min(TILE, self.length - tile * TILE))
            self.factor = k.choose((tile > 0) & (count < TILE), 1.0, self.tiling.factor)
            self.CopyIn(tile * TILE, count)
            self.Compute(count)
            self.CopyOut(tile * TILE, count)

    def Compute(self, count):
        x, y = self.inQueue.DeQue(self.dtype), self.outQueue.AllocTensor(self.dtype)
        k.Muls(y, x, self.factor, count)
        self.outQueue.EnQue(y)
        self.inQueue.FreeTensor(x)


class HangsWhenDone(Scale):
    """Stores every value rightly, and then waits for a flag that nobody sets."""

    def Process(self):
        Scale.Process.__wrapped__(self)
        k.WaitFlag(k.HardEvent.MTE2_V, 3)


class WrappedTile(Scale):
    """Keeps the number of a core's tile in 8 bits when it loads."""

    def Process(self):
        for tile in k.range(k.ceil_div(self.length, TILE)):
            count = k.let("count", k.min(TILE, self.length - tile * TILE))
            self.CopyIn(tile % 256 * TILE, count)
            self.Compute(count)
            self.CopyOut(tile * TILE, count)


@tw.operator
def tripled(x, *, factor=3.0):
    return factor * x


class Rounding(Scale):
    attributes = {"factor": 3.0}
    dtypes = (k.bfloat16,)
    mode = k.RoundMode.CAST_RINT

    def Init(self, x, y, workspace):
        Scale.Init.__wrapped__(self, x, y, workspace)
        self.wide = k.TBuf()
        self.pipe.InitBuffer(self.wide, TILE * 4)

    def Compute(self, count):
        x, y = self.inQueue.DeQue(self.dtype), self.outQueue.AllocTensor(self.dtype)
        wide = self.wide.Get(k.float32)
        k.Cast(wide, x, k.RoundMode.CAST_NONE, count)
        k.Muls(wide, wide, self.tiling.factor, count)
        k.Cast(y, wide, self.mode, count)
        self.outQueue.EnQue(y)
        self.inQueue.FreeTensor(x)


class Truncating(Rounding):
    mode = k.RoundMode.CAST_TRUNC


@tw.operator
def l1(x):
    return lang.norm(x, 1)


class L1(k.Kernel):
    """The sum of magnitudes, of one tile at most."""

    inputs, outputs, dtypes = ("x",), ("y",), (k.float32,)

    def InferShape(self, host):
        host.set_shape("y", 0, k.array("sizes", 1, 1))

    def Tiling(self, host):
        self.tiling.length = host.shape("x").size
        host.require((self.tiling.length > 0) & (self.tiling.length <= 8192), "pass one tile")
        host.launch(1)

    def Init(self, x, y, workspace):
        self.xGm, self.yGm, self.pipe = x, y, k.TPipe()
        self.inQueue, self.outQueue = k.TQue(k.VECIN, 1), k.TQue(k.VECOUT, 1)
        for queue in self.inQueue, self.outQueue:
            self.pipe.InitBuffer(queue, 1, 8192 * 4)

    def Process(self):
        x, length = self.inQueue.AllocTensor(self.dtype), self.tiling.length
        padding = k.DataCopyPadExtParams(True, 0, k.align_up(length, 8) - length, 1.0)
        k.DataCopyPad(x, self.xGm, k.DataCopyExtParams(1, length * 4), padding)
        self.inQueue.EnQue(x)
        x, y = self.inQueue.DeQue(self.dtype), self.outQueue.AllocTensor(self.dtype)
        k.Abs(x, x, self.summed(length))
        k.ReduceSum(y, x, y[8], self.summed(length))
        self.inQueue.FreeTensor(x)
        self.outQueue.EnQue(y)
        y = self.outQueue.DeQue(self.dtype)
        k.DataCopyPad(self.yGm, y, k.DataCopyExtParams(1, 4))
        self.outQueue.FreeTensor(y)

    def summed(self, length):
        return length


class PaddedL1(L1):
    def summed(self, length):
        return k.align_up(length, 8)
