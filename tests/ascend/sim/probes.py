"""Small kernels, each written as the body of its Process."""

import numpy as np

import tilewright as tw
from tilewright import kernel as k

N = 64  # floats in a tensor, and in each buffer
X = np.arange(1, N + 1, dtype=np.float32)


def probe(body, cores=1, automatic=True):
    """A kernel with the queues inQueue and outQueue, two buffers a and b, and a workspace."""

    class Probe(k.Kernel):
        inputs, outputs, auto_sync = ["x"], ["y"], automatic
        dtypes = (k.float32, k.float16, k.bfloat16, k.int16, k.int32, k.int8, k.uint8)

        def Tiling(self, host):
            host.launch(cores, workspace_bytes=1024)

        def Init(self, x, y, workspace):
            self.x, self.y, self.work = x, y, workspace.ReinterpretCast(k.float32)
            self.pipe, self.a, self.b = k.TPipe(), k.TBuf(), k.TBuf()
            self.inQueue, self.outQueue = k.TQue(k.VECIN, 1), k.TQue(k.VECOUT, 1)
            self.pipe.InitBuffer(self.inQueue, 2, 4 * N)
            self.pipe.InitBuffer(self.outQueue, 2, 4 * N)
            self.pipe.InitBuffer(self.a, 4 * N)
            self.pipe.InitBuffer(self.b, 4 * N)

        def Process(self):
            body(self)

        def load(self):
            """x, in buffer a, with every pipe drained."""
            tile = self.a.Get(self.dtype)
            k.DataCopy(tile, self.x, N)
            k.PipeBarrier(k.Pipe.ALL)
            return tile

        def drained(self, tile):
            k.PipeBarrier(k.Pipe.ALL)
            return tile

        def store(self, tile):
            """To y, from core 0, with every pipe drained."""
            k.PipeBarrier(k.Pipe.ALL)
            with k.when(k.GetBlockIdx() == 0):
                k.DataCopy(self.y, tile, N)

    return Probe


def output(body, x=X, **options):
    run = tw.simulate(probe(body), x, **options)
    assert run.findings == []
    return run.output
