"""The 950's estimates, beside times that the vendor has published for a 950PR."""

import numpy as np

import tilewright as tw
from tests.support import bfloat16
from tilewright import kernel as k
from tilewright import lang

SIZE, CORES = 8192 * 8192, 64


def streaming(compute, sources, tile, buffers):
    """The shape of asc-devkit's add_high_performance and gelu_high_performance examples."""

    class Stream(k.Kernel):
        inputs, outputs, dtypes = ["x"], ["y"], (k.float16, k.float32)

        def Tiling(self, host):
            host.launch(CORES)

        def Init(self, x, y, workspace):
            self.x, self.y, self.pipe = x, y, k.TPipe()
            self.loads, self.stores = k.TQue(k.VECIN, buffers), k.TQue(k.VECOUT, buffers)
            self.pipe.InitBuffer(self.loads, buffers, sources * tile * self.dtype.itemsize)
            self.pipe.InitBuffer(self.stores, buffers, tile * self.dtype.itemsize)

        def Process(self):
            share = SIZE // CORES
            for step in k.range(k.ceil_div(share, tile)):
                start, count = (
                    k.GetBlockIdx() * share + step * tile,
                    k.min(tile, share - step * tile),
                )
                x = self.loads.AllocTensor(self.dtype)
                for source in range(sources):
                    k.DataCopy(x[source * tile], self.x[source * SIZE + start], count)
                self.loads.EnQue(x)
                x, y = self.loads.DeQue(self.dtype), self.stores.AllocTensor(self.dtype)
                compute(y, x, x[(sources - 1) * tile], count)
                self.stores.EnQue(y)
                self.loads.FreeTensor(x)
                y = self.stores.DeQue(self.dtype)
                k.DataCopy(self.y[start], y, count)
                self.stores.FreeTensor(y)

    return Stream


def gelu_on_tensors(y, x, _, count):
    k.Mul(y, x, x, count), k.Mul(y, y, x, count), k.Muls(y, y, 0.044715, count)
    k.Add(y, x, y, count), k.Muls(y, y, -1.595769, count), k.Exp(y, y, count)
    k.Adds(y, y, 1.0, count), k.Div(y, x, y, count)


gelu = tw.operator(lambda x: x / (1 + lang.exp(-1.595769 * (x + x * x * x * 0.044715))))
sigmoid = tw.operator(lambda x: lang.sigmoid(x))
# The kernel, its input, and the microseconds of the launch and of pipe V.
MEASURED = [
    (streaming(k.Add, 2, 4096, 1), 2 * SIZE, np.float16, 310.5, 15.5),
    (streaming(k.Add, 2, 21760, 1), 2 * SIZE, np.float16, 251.7, 11.1),
    (streaming(k.Add, 2, 21120, 2), 2 * SIZE, np.float16, 247.7, 11.0),
    (streaming(k.Add, 2, 21120, 2), 2 * SIZE, np.float16, 182.0, 11.0),  # its inputs bypass L2
    (streaming(gelu_on_tensors, 1, 8192, 2), SIZE, np.float32, 351.5, 147.9),
    (gelu, SIZE, np.float32, 348.9, 66.3),
    (gelu, SIZE, np.float32, 344.4, 63.7),  # unrolled
    # The vendor's Sigmoid, from hicann/cann-bench's tasks/metadata/950pr.json.
    (sigmoid, 1024 * 1024, np.float16, 4.25, None),
    (sigmoid, 1537 * 769, np.float32, 6.42, None),
    (sigmoid, 2048 * 2048, np.float32, 15.2, None),
    (sigmoid, 4096 * 4096, bfloat16, 29.6, None),
    (sigmoid, SIZE, np.float16, 168.3, None),
    (sigmoid, SIZE, np.float32, 387.7, None),
]


def test_the_median_error_is_within_15_percent():
    totals, vector = [], []
    for op, elements, dtype, microseconds, on_v in MEASURED:
        found = tw.estimate(op, np.broadcast_to(np.zeros((), dtype), elements), chip="950")
        totals.append(found.microseconds / microseconds - 1)
        vector += [found.pipes["V"] / on_v - 1] if on_v else []
    assert np.median(np.abs(totals)) < 0.15
    assert np.median(np.abs(vector)) < 0.15
