"""One kernel for y = f(x, w), with a switch for each way of making it slow.

A comment that names a kind of advice marks the line where that advice belongs.
"""

from tilewright import kernel as k

F = k.float32


def kernel(
    cores=8,
    tile=4096,
    buffers=2,
    first_share=1,
    barrier=False,
    piece=None,
    row=None,
    scalar=False,
    gap=256,
    products=0,
    reloads=False,
):
    """y = 2 * x, times w's one tile `products` times. Core 0 takes `first_share` shares."""

    class Slow(k.Kernel):
        inputs, outputs, dtypes = ["x", "w"], ["y"], [F]

        def Tiling(self, host):
            self.tiling.share = host.shape("x").size // (cores - 1 + first_share)
            host.launch(cores)  # idle-cores

        def Init(self, x, w, y, workspace):
            core, share = k.GetBlockIdx(), self.tiling.share
            start = k.choose(core == 0, 0, (core - 1 + first_share) * share)
            self.length = k.choose(core == 0, first_share * share, share)
            self.x, self.w, self.y = x[start], w, y[start]
            self.pipe, self.spare = k.TPipe(), k.TBuf()
            self.inQueue, self.outQueue = k.TQue(k.VECIN, 1), k.TQue(k.VECOUT, 1)
            self.weights = k.TQue(k.VECIN, 1)
            self.pipe.InitBuffer(self.inQueue, buffers, 4 * tile)  # no-overlap
            self.pipe.InitBuffer(self.outQueue, buffers, 4 * tile)
            self.pipe.InitBuffer(self.spare, gap)
            self.pipe.InitBuffer(self.weights, 2, 4 * tile)

        def Process(self):
            w = None if reloads else self.load_weights()
            for step in k.range(k.ceil_div(self.length, tile)):
                count = k.let("count", k.min(tile, self.length - step * tile))
                x = self.inQueue.AllocTensor(F)
                if piece:
                    for at in k.range(count // piece):
                        source = self.x[step * tile + at * piece]
                        k.DataCopy(x[at * piece], source, piece)  # small-copies of pieces
                else:
                    k.DataCopy(x, self.x[step * tile], count)  # small-copies, uneven-cores
                self.inQueue.EnQue(x)
                w = self.load_weights() if reloads else w
                x, y = self.inQueue.DeQue(F), self.outQueue.AllocTensor(F)
                self.compute(y, x, w, count)
                self.outQueue.EnQue(y)
                self.inQueue.FreeTensor(x)
                y = self.outQueue.DeQue(F)
                k.DataCopy(self.y[step * tile], y, count)
                self.outQueue.FreeTensor(y)
                if reloads:
                    self.weights.FreeTensor(w)
                if barrier:
                    k.PipeBarrier(k.Pipe.ALL)  # barrier
            if not reloads:
                self.weights.FreeTensor(w)

        def load_weights(self):
            w = self.weights.AllocTensor(F)
            k.DataCopy(w, self.w, tile)  # reread
            self.weights.EnQue(w)
            return self.weights.DeQue(F)

        def compute(self, y, x, w, count):
            if scalar:
                for at in k.range(count):
                    y.SetValue(at, 2 * x.GetValue(at))  # scalar-loop
            elif row:
                for at in k.range(count // row):
                    k.Muls(y[at * row], x[at * row], 2.0, row)  # short-vectors
            else:
                k.Muls(y, x, 2.0, count)
            for _ in range(products):
                k.Mul(y, y, w, count)  # bank-conflict

    return Slow


def without_queues(sync):
    """y = 2 * x through two plain buffers. `sync` is "barriers", "flags" or "ping-pong"."""
    tile, sets, events = 4096, 1 + (sync == "ping-pong"), k.HardEvent

    class Plain(k.Kernel):
        inputs, outputs, dtypes = ["x", "w"], ["y"], [F]

        def Tiling(self, host):
            self.tiling.share = host.shape("x").size // 8
            host.launch(8)

        def Init(self, x, w, y, workspace):
            start = k.GetBlockIdx() * self.tiling.share
            self.x, self.y = x[start], y[start]
            self.pipe, self.a, self.b = k.TPipe(), k.TBuf(), k.TBuf()
            self.pipe.InitBuffer(self.a, sets * 4 * tile)
            self.pipe.InitBuffer(self.b, sets * 4 * tile)

        def Process(self):
            self.for_each_buffer(k.SetFlag)
            for step in k.range(self.tiling.share // tile):
                turn = step % sets
                x, y = self.a.Get(F)[turn * tile], self.b.Get(F)[turn * tile]
                if sync == "barriers":
                    k.DataCopy(x, self.x[step * tile], tile)
                    k.PipeBarrier(k.Pipe.ALL)  # barrier without queues
                    k.Muls(y, x, 2.0, tile)
                    k.PipeBarrier(k.Pipe.ALL)
                    k.DataCopy(self.y[step * tile], y, tile)
                    k.PipeBarrier(k.Pipe.ALL)
                    continue
                k.WaitFlag(events.V_MTE2, turn)  # no-overlap without queues
                k.DataCopy(x, self.x[step * tile], tile)
                k.SetFlag(events.MTE2_V, turn)
                k.WaitFlag(events.MTE2_V, turn)
                k.WaitFlag(events.MTE3_V, turn)
                k.Muls(y, x, 2.0, tile)
                k.SetFlag(events.V_MTE2, turn)
                k.SetFlag(events.V_MTE3, turn)
                k.WaitFlag(events.V_MTE3, turn)
                k.DataCopy(self.y[step * tile], y, tile)
                k.SetFlag(events.MTE3_V, turn)
            self.for_each_buffer(k.WaitFlag)

        def for_each_buffer(self, call):
            for turn in range(sets * (sync != "barriers")):
                call(events.V_MTE2, turn)
                call(events.MTE3_V, turn)

    return Plain
