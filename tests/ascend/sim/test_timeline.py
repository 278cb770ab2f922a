import json

import numpy as np
import pytest

import tilewright as tw
from tests import formulas
from tests.ascend.sim.probes import X, probe
from tests.support import bfloat16, normal
from tilewright import kernel as k
from tilewright import lang, reference
from tilewright.bench.simulator import compare_kernels, over_limit

# The vendor's Sigmoid on a 910B2, from hicann/cann-bench 1.0.0: (elements, dtype, microseconds).
MEASURED = [
    (1024 * 1024, np.float16, 5.3),
    (512 * 2049, np.float32, 5.92),
    (4096 * 4096, bfloat16, 35.86),
    (363 * 367 * 373, bfloat16, 100.08),
    (8192 * 8192, np.float32, 360.23),
]


def empty(shape, dtype=np.float32):
    return np.broadcast_to(np.zeros((), dtype), shape)


@pytest.mark.parametrize(("elements", "dtype", "microseconds"), MEASURED)
def test_sigmoid_is_estimated_near_its_measured_time(elements, dtype, microseconds):
    found = tw.estimate(tw.operator(lambda x: lang.sigmoid(x)), empty(elements, dtype))
    assert found.microseconds == pytest.approx(microseconds, rel=0.15)


@pytest.mark.ci
def test_generated_kernels_keep_up_with_the_reference_kernels_and_the_limit():
    for case, dtype, generated, by_hand, excess in compare_kernels():
        assert 1 < excess <= 1.15, (case, dtype)
        if (case, dtype) != ("fast_gelu_grad", "float16"):  # that reference is too inaccurate
            assert all(generated[size] <= 1.05 * by_hand[size] for size in generated), (case, dtype)


def test_a_list_of_tensors_just_over_a_tile_long_is_as_fast_as_one_tensor():
    def microseconds(count):
        xs = [empty((256 * 16777 // count,), np.float16)] * count
        return tw.estimate(tw.foreach_round_off_number, xs).microseconds

    assert microseconds(256) <= 1.05 * microseconds(1)


def test_cores_that_only_read_columns_fill_their_requests():
    assert over_limit(tw.estimate(tw.lp_norm, empty((4099, 4093), np.float16), dim=0)) <= 1.15


@pytest.mark.parametrize(("gap", "cycles"), [(16384, 22 + 2 * 64), (16384 + 256, 22 + 64)])
def test_a_vector_instruction_costs_its_start_and_its_repeats_and_bank_conflicts(gap, cycles):
    def body(self):
        self.big = k.TBuf()
        self.pipe.InitBuffer(self.big, 65536)
        a = self.big.Get(k.float32)
        k.Add(a, a, a[gap // 4], 4096)

    assert tw.estimate(probe(body), X).pipes["V"] * 1800 == pytest.approx(cycles)


def test_double_buffering_overlaps_the_pipes():
    def time(buffers):
        def body(self):
            self.queue = k.TQue(k.VECIN, buffers)
            self.pipe.InitBuffer(self.queue, buffers, 32768)
            for i in k.range(100):
                tile = self.queue.AllocTensor(k.float32)
                k.DataCopy(tile, self.x[i * 8192], 8192)
                self.queue.EnQue(tile)
                tile = self.queue.DeQue(k.float32)
                for _ in range(3):
                    k.Exp(tile, tile, 8192)
                self.queue.FreeTensor(tile)

        return tw.estimate(probe(body), empty(819200))

    single, double = time(1), time(2)
    assert single.pipes == pytest.approx(double.pipes, rel=0.01)
    assert single.microseconds > single.pipes["V"] + single.pipes["MTE2"]
    assert double.microseconds < 1.15 * max(double.pipes.values())


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        (tw.fast_gelu, 900_000),
        (formulas.softmax, (900, 1000)),
        (formulas.softmax, (3, 300_000)),
        (tw.lp_norm, 900_000),
        (reference.LpNormV3, (200, 1000)),
    ],
)
def test_an_estimate_agrees_with_a_full_simulation(op, shape):
    x, chip = normal(shape), k.Chip("three", 3, 65536)
    run, guess = tw.simulate(op, x, chip=chip), tw.estimate(op, x, chip=chip)
    assert dict(guess.tiling) == dict(run.tiling)
    assert guess.microseconds == pytest.approx(run.microseconds, rel=0.05)


def test_an_estimate_does_bounded_work_at_any_size():
    huge = tw.estimate(tw.normalize, empty((2**20, 2**22)))
    assert huge.limiting_pipe == "MTE2"
    assert len(huge.launches[0].spans()) < 200_000
    streaming = tw.estimate(tw.softplus_v2_grad, *[empty(2**40, np.float32)] * 2)
    assert 0.98 < streaming.bandwidth_share <= 1


def test_the_trace_has_a_track_for_each_pipe_of_each_core():
    run = tw.simulate(tw.fast_gelu, normal(60_000), chip=k.Chip("two", 2, 32768))
    events = json.loads(json.dumps(run.trace()))["traceEvents"]
    names = {event["args"]["name"] for event in events if event["ph"] == "M"}
    assert names == {"core 0", "core 1", "V", "MTE2", "MTE3"}
    ends = {}
    for event in (event for event in events if event["ph"] == "X"):
        assert event["ts"] >= ends.get(event["tid"], 0) - 1e-9
        ends[event["tid"]] = event["ts"] + event["dur"]
    assert max(ends.values()) == pytest.approx(run.microseconds, rel=0.02)
