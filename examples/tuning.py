"""A naive kernel, and what following the simulator's advice makes of it. See docs/tuning.md."""

import tilewright as tw
from tilewright import kernel as k
from tilewright import lang

F = k.float32


@tw.operator
def softplus(x, *, beta=1.0):
    return lang.maximum(beta * x, 0) + lang.log1p(lang.exp(-abs(beta * x)))


class Naive(k.Kernel):
    """y = log(1 + exp(beta * x))."""

    inputs, outputs, dtypes = ["x"], ["y"], [F]
    attributes = {"beta": 1.0}
    CORES, TILE, BUFFERS, DRAINS = 8, 256, 1, True

    def Tiling(self, host):
        self.tiling.length, self.tiling.beta = host.shape("x").size, host.attribute("beta")
        k.split_cores(self.tiling, self.tiling.length, 128, self.CORES)
        host.launch(self.CORES)

    def Init(self, x, y, workspace):
        start = k.core_offset(self.tiling, k.GetBlockIdx())
        end = k.core_offset(self.tiling, k.GetBlockIdx() + 1)
        self.length = k.min(end, self.tiling.length) - start
        self.xGm, self.yGm, self.pipe = x[start], y[start], k.TPipe()
        self.inQueue, self.outQueue = k.TQue(k.VECIN, 1), k.TQue(k.VECOUT, 1)
        self.pipe.InitBuffer(self.inQueue, self.BUFFERS, 4 * self.TILE)
        self.pipe.InitBuffer(self.outQueue, self.BUFFERS, 4 * self.TILE)

    def Process(self):
        for tile in k.range(k.ceil_div(self.length, self.TILE)):
            count = k.let("count", k.min(self.TILE, self.length - tile * self.TILE))
            size = k.DataCopyExtParams(1, 4 * count)
            x = self.inQueue.AllocTensor(F)
            k.DataCopyPad(x, self.xGm[tile * self.TILE], size)
            self.inQueue.EnQue(x)
            x, y = self.inQueue.DeQue(F), self.outQueue.AllocTensor(F)
            self.compute(y, x, count)
            self.outQueue.EnQue(y)
            self.inQueue.FreeTensor(x)
            y = self.outQueue.DeQue(F)
            k.DataCopyPad(self.yGm[tile * self.TILE], y, size)
            self.outQueue.FreeTensor(y)
            if self.DRAINS:
                k.PipeBarrier(k.Pipe.ALL)

    def compute(self, y, x, count):
        k.Muls(y, x, self.tiling.beta, count)
        k.Exp(y, y, count)
        k.Adds(y, y, 1.0, count)
        k.Ln(y, y, count)


class AllCores(Naive):
    CORES = 48


class LargeTiles(AllCores):
    TILE = 4096


class NoBarrier(LargeTiles):
    DRAINS = False


class DoubleBuffers(NoBarrier):
    BUFFERS = 2
