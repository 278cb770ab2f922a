"""Hand-written kernels that use the corners of the language which the built-in ones leave out."""

import numpy as np

from tilewright import kernel as k

N = 128  # elements of each input and of each row of results
ROWS = 12


class Corners(k.Kernel):
    """Every form of call. A comment that ends in a backslash: \\
    #error this line must stay a comment */ ??/
    """

    inputs = ("x", "counts")
    outputs = ("y", "stats")
    attributes = {"gain": float, "twice": False, "picks": [1, 3]}
    dtypes = (k.float16, k.float32)
    fixed_dtypes = {"counts": k.int32, "stats": k.float32}

    def InferShape(self, host):
        dims = k.array("dims", 2, ROWS)
        dims[1] = host.shape("y").size
        host.set_shape("y", 2, dims)
        dims[1] = 16
        host.set_shape("stats", 1, dims)

    def Tiling(self, host):
        host.require(host.shape("x").size == N, 'pass 128 "elements" \\ 100%s ??/ é\n')
        picks, total = host.axes("picks"), k.var("new", 0)
        for i in k.range(picks.length):
            total.set(total + picks[i])
        twice, negated = host.attribute("twice"), -total
        self.tiling.total = (
            total - (3 - total) - total * (5 // (total + 1)) + -(total * -1) % 3 + -negated
        )
        self.tiling.big = k.choose(twice, 1 << 20, 3) * (1 << 20)
        self.tiling.gain = k.max(host.attribute("gain") / 3, -np.inf)
        self.tiling.either = ~twice == (total > 2)
        key = k.let("key", k.choose(twice, 10, 20))
        host.launch(1, key=key + self.dtype.itemsize)

    def Init(self, x, counts, y, stats, workspace):
        self.pipe, self.pool = k.TPipe(), k.TBufPool()
        self.through = k.TQue(k.VECIN_TO_VECOUT)
        self.inBuf, self.outBuf, self.maskBuf, self.workBuf = (k.TBuf() for _ in range(4))
        self.pipe.InitBuffer(self.through, 1, N * 4)
        self.pipe.InitBufPool(self.pool, 16384)
        for buffer in (self.inBuf, self.maskBuf, self.workBuf):
            self.pool.InitBuffer(buffer, 1024)
        self.pool.InitBuffer(self.outBuf, ROWS * N * 4)
        self.x, self.y, self.stats = x, y, stats
        self.limit = counts.GetValue(1)
        self.Pass(x, y[(ROWS - 1) * N])

    def Pass(self, source, target):
        tile = self.through.AllocTensor(k.uint16)
        blocks = k.DataCopyParams(1, N * self.dtype.itemsize // 32)
        k.DataCopy(tile, source.ReinterpretCast(k.uint16), blocks)
        self.through.EnQue(tile)
        tile = self.through.DeQue(k.uint16)
        k.DataCopy(target.ReinterpretCast(k.uint16), tile, blocks)
        self.Release(tile)

    def Release(self, tile):
        self.through.FreeTensor(tile.ReinterpretCast(self.dtype))

    def Process(self):
        x, out = self.inBuf.Get(self.dtype), self.outBuf.Get(self.dtype)
        mask, lanes = self.maskBuf.Get(k.uint8), 256 // self.dtype.itemsize
        times = k.let("half", N * self.dtype.itemsize // (self.limit * 0 + 256))
        one, two, three = (k.Repeat(lanes, times, (1,) * n, (8,) * n) for n in (1, 2, 3))
        size = k.DataCopyExtParams(1, (N - 2) * self.dtype.itemsize)
        k.DataCopyPad(x, self.x, size, k.DataCopyPadExtParams(True, 1, 1, self.tiling.gain))
        k.SetFlag(k.HardEvent.MTE2_V, 0)
        k.WaitFlag(k.HardEvent.MTE2_V, 0)
        k.comment("Each row of y shows one call.\n#error so must this \\")
        k.Duplicate(out, self.tiling.total, (ROWS - 1) * N)
        k.Duplicate(out, 0.1, one._replace(mask=(0b1011, 0)))
        k.Muls(out[N], x, self.tiling.gain, two)
        k.Axpy(out[2 * N], x, 1.5, N)
        k.CompareScalar(mask, x, 0, k.CMPMODE.GE, two)
        k.Select(out[3 * N], mask, x, -np.inf, k.SELMODE.VSEL_TENSOR_SCALAR_MODE, two)
        k.Compare(mask, x, out[N], k.CMPMODE.LT, three)
        k.Select(out[4 * N], mask, x, out[N], k.SELMODE.VSEL_TENSOR_TENSOR_MODE, three)
        k.CreateVecIndex(out[5 * N], 3, N)
        k.Power(out[6 * N], out[5 * N], 0.5, N)
        k.LeakyRelu(out[7 * N], x, 0.25, N)
        k.WholeReduceMin(out[8 * N], x, 7, 1, 1, 1, 8)
        k.ReduceSum(out[9 * N], x, self.workBuf.Get(self.dtype), N)
        for i in k.range(self.limit):  # its end is read once, although the body moves it
            self.limit = self.limit - 1
            out.SetValue(10 * N + i, x.GetValue(i) * self.tiling.gain - 1)
        k.PipeBarrier(k.Pipe.ALL)
        k.DataCopy(self.y, out, (ROWS - 1) * N)
        self.Report(self.stats)

    def Report(self, stats):
        table = k.array("table", 16, 0.5)
        table[1], table[2], table[3] = self.tiling.big, self.tiling.either, self.limit
        for i in k.range(16):
            stats.SetValue(i, table[i])
        k.DataCacheCleanAndInvalid(stats, k.CacheLine.ENTIRE_DATA_CACHE)


class FirstOfEach(k.Kernel):
    """Scalar access to bfloat16 and integers, a list beside a plain output, and no auto-sync."""

    inputs = ("xs",)
    outputs = ("ys", "firsts")
    lists = ("xs", "ys")
    dtypes = (k.bfloat16, k.float16, k.int32)
    auto_sync = False

    def InferShape(self, host):
        host.set_shape("ys", 1, k.array("one", 1, 1))
        host.set_shape("firsts", 1, k.array("count", 1, host.length("xs")))

    def Tiling(self, host):
        self.tiling.count = host.length("xs")
        host.launch(1)

    def Init(self, xs, ys, firsts, workspace):
        self.xs, self.ys, self.firsts = xs, ys, firsts

    def Process(self):
        for i in k.range(self.tiling.count):
            first = self.xs[i].GetValue(0)
            self.firsts.SetValue(i, first)
            self.ys[i].SetValue(0, first * 3 + 1)
        k.DataCacheCleanAndInvalid(self.firsts, k.CacheLine.ENTIRE_DATA_CACHE)
