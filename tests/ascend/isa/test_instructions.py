"""What instructions compute, against worked values and PyTorch."""

import numpy as np
import pytest
import torch

from tests.ascend.sim.probes import N, X, output
from tests.support import bfloat16, normal, wide
from tilewright import kernel as k
from tilewright.ascend.isa.instructions.casts import convert

F = k.float32
NONE, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = k.RoundMode


def computed(step, x=X, **options):
    """Buffer b, which starts as zeros, after `step(b, a)` with x in buffer a."""

    def body(self):
        a, b = self.load(), self.b.Get(self.dtype)
        k.Duplicate(b, 0, N)
        step(b, a)
        self.store(b)

    return output(body, x, **options)


@pytest.mark.parametrize(
    ("name", "function"),
    [("Exp", torch.exp), ("Ln", torch.log), ("Sqrt", torch.sqrt), ("Relu", torch.relu)],
)
def test_half_instructions_work_in_half(name, function):
    x = normal(N, np.float16, scale=8)
    found = computed(lambda b, a: getattr(k, name)(b, a, N), x)
    np.testing.assert_allclose(found, function(torch.from_numpy(x)).numpy(), rtol=1e-3)


def test_scalars_take_the_tensors_dtype_and_integers_wrap():
    assert computed(lambda b, a: k.Adds(b, a, 1.702, N), np.zeros(N, np.float16))[0] == 1.7021484375
    assert computed(lambda b, a: k.Muls(b, a, 2, N), np.full(N, 20000, np.int16))[0] == -25536


def test_reciprocal_is_approximate():
    error = abs(computed(lambda b, a: k.Reciprocal(b, a, N)) * X - 1)
    assert 1e-4 < error.max() < 2**-7


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [  # the API documentation's sample results, and then the ends of the range
        (
            "Reciprocal",
            [-7.152, -7.24, 1.771, -1.339, 4.473, -0.0, np.inf, np.nan],
            [-0.1396, -0.1382, 0.5645, -0.748, 0.2231, -np.inf, 0, np.nan],
        ),
        (
            "Rsqrt",
            [0.8335, 2.2, 2.672, 2.312, 5.36, 0, np.inf, -1],
            [1.094, 0.676, 0.6113, 0.6562, 0.4316, np.inf, 0, np.nan],
        ),
    ],
)
def test_estimates_have_the_documented_bits(name, x, expected):
    found = computed(lambda b, a: getattr(k, name)(b, a, N), np.resize(np.float16(x), N))
    np.testing.assert_array_equal(found[:8], np.float16(expected))


def test_a_sum_of_no_64_bit_integers_is_zero():
    def step(b, a):
        k.Adds(b, a, 0, N)
        wide = a.ReinterpretCast(k.int64)
        k.ReduceSum(b.ReinterpretCast(k.int64), wide, wide, 0)

    assert computed(step, X.astype(np.int32), chip="950")[:3].tolist() == [0, 0, 3]


def test_the_count_form_keeps_the_rest():
    assert computed(lambda b, a: k.Abs(b, a, 3)).tolist() == [1, 2, 3] + [0] * 61


def test_the_repeat_form_follows_masks_and_strides():
    every_other_block = k.Repeat(16, 2, (2, 1), (4, 0))
    expected = [*X[:8], *[0] * 8, *X[8:16], *[0] * 8] * 2
    assert computed(lambda b, a: k.Abs(b, a, every_other_block)).tolist() == expected
    odd_lanes = k.Repeat((0b1010, 0), 1, (1, 1), (8, 8))
    assert computed(lambda b, a: k.Abs(b, a, odd_lanes))[:5].tolist() == [0, 2, 0, 4, 0]


def test_a_repeat_stride_of_zero_accumulates():
    found = computed(lambda b, a: k.Add(b, a, b, k.Repeat(8, 8, (1, 1, 1), (0, 1, 0))))
    np.testing.assert_array_equal(found[:8], X.reshape(8, 8).sum(0))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        (RINT, [2048, 2052, -2048, 2050, np.inf]),
        (ROUND, [2050, 2052, -2050, 2050, np.inf]),
        (FLOOR, [2048, 2050, -2050, 2050, 65504]),
        (CEIL, [2050, 2052, -2048, 2050, np.inf]),
        (TRUNC, [2048, 2050, -2048, 2050, 65504]),
        (ODD, [2050, 2050, -2050, 2050, 65504]),
    ],
)
def test_cast_to_half_in_each_mode(mode, expected):
    with np.errstate(all="ignore"):
        found = convert(np.float32([2049, 2051, -2049, 2050, 1e6]), k.float16, mode)
    assert found.tolist() == expected


def test_truncating_to_bfloat16_drops_the_low_bits():
    x = normal(999)
    expected = (x.view(np.uint32) >> 16).astype(np.uint16).view(bfloat16)
    np.testing.assert_array_equal(wide(convert(x, k.bfloat16, TRUNC)), wide(expected))


def test_casts_to_integers_saturate():
    with np.errstate(invalid="ignore"):
        found = convert(np.float32([2.5, -2.5, 1e9, -np.inf, np.nan]), k.int16, ROUND)
    assert found.tolist() == [3, -3, 32767, -32768, 0]
    assert convert(np.float32([1e30]), k.int64, RINT).tolist() == [2**63 - 1]


def test_compare_packs_bits_from_the_least_significant_and_nan_is_never_unequal():
    x = np.float32([5, 0, np.nan, 7] + [0] * 60)
    found = computed(
        lambda b, a: k.CompareScalar(b.ReinterpretCast(k.uint8), a, 0.0, k.CMPMODE.NE, N), x
    )
    assert found.view(np.uint8)[:2].tolist() == [0b1001, 0]


def test_reductions_propagate_nan_and_sum_as_a_tree():
    x = np.float16([2048, 1, 1, 1] + [0] * 59 + [np.nan])
    assert computed(lambda b, a: k.ReduceSum(b, a, b, 4), x)[0] == 2050  # 2048 in order
    assert np.isnan(computed(lambda b, a: k.ReduceMax(b, a, a, N), x)[0])
    found = computed(lambda b, a: k.WholeReduceMin(b, a, 5, 4, 2, 1, 2))
    assert found[:8].tolist() == [1, 0, 17, 0, 33, 0, 49, 0]


def test_brcb_and_gather():
    np.testing.assert_array_equal(computed(lambda b, a: k.Brcb(b, a, 1, 1, 8)), X[:8].repeat(8))

    def reverse(b, a):
        offsets = b.ReinterpretCast(k.int32)[32]
        k.CreateVecIndex(offsets, -7, 8)
        k.Muls(offsets, offsets, -4, 8)
        k.Gather(b, a, offsets.ReinterpretCast(k.uint32), 8, 8)

    assert computed(reverse)[:8].tolist() == [10, 9, 8, 7, 6, 5, 4, 3]


def test_strided_copies_count_gaps():
    def body(self):
        b = self.b.Get(F)
        k.Duplicate(b, 0, N)
        k.PipeBarrier(k.Pipe.ALL)
        k.DataCopy(b, self.x, k.DataCopyParams(2, 1, 2, 0))
        padding = k.DataCopyPadExtParams(True, 1, 0, -1.0)
        k.DataCopyPad(b[16], self.x[1], k.DataCopyExtParams(2, 8, 12, 1), padding)
        self.store(b)

    padded = [-1, 2, 3, *[-1] * 5, *[0] * 8, -1, 7, 8, *[-1] * 5]
    assert output(body)[:40].tolist() == [*X[:8], *X[24:32], *padded]


@pytest.mark.parametrize(
    ("mode", "expected"), [("Add", X - 2 * X), ("Max", X), ("Min", -2 * X)], ids=str
)
def test_atomics(mode, expected):
    def body(self):
        a = self.load()
        self.store(a)
        k.PipeBarrier(k.Pipe.ALL)
        k.Muls(a, a, -2.0, N)
        getattr(k, f"SetAtomic{mode}")(F)
        self.store(a)
        k.SetAtomicNone()

    np.testing.assert_array_equal(output(body), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda b, a: k.Max(b, a, a[32], 2), [0.0, 0.0]),
        (lambda b, a: k.Min(b, a, a[32], 2), [-0.0, -0.0]),
        (lambda b, a: k.Maxs(b, a, -0.0, 2), [0.0, -0.0]),
        (lambda b, a: k.Mins(b, a, 0.0, 2), [0.0, -0.0]),
        (lambda b, a: k.Relu(b, a, 2), [0.0, 0.0]),
        (lambda b, a: k.LeakyRelu(b, a, -1.0, 2), [0.0, 0.0]),
        (lambda b, a: k.ReduceMax(b, a, a[32], 2), [0.0, 0.0]),
        (lambda b, a: k.WholeReduceMin(b, a[32], 2, 1, 1, 1, 8), [-0.0, 0.0]),
    ],
)
def test_minus_zero_is_below_zero(step, expected, dtype):
    x = np.zeros(N, dtype)
    x[[1, 32]] = -0.0
    assert computed(step, x)[:2].tobytes() == np.array(expected, dtype).tobytes()


def test_a_310b_fills_the_masked_blocks_of_a_block_reduction():
    def step(b, a):
        k.BlockReduceMax(b, a, 16, 1, 1, 1, 8)

    assert computed(step)[:3].tolist() == [8, 16, 0]
    assert computed(step, chip="310B")[:3].tolist() == [8, 16, -np.inf]


def test_a_repeated_call_takes_each_new_scalar():
    def step(b, a):
        for i in k.range(4):
            k.Duplicate(a, k.choose(i == 3, -0.0, i * 1.0), 8)
            k.Muls(b, a, 2.0, 8)
            k.Adds(b[8], b[8], i, 8)

    assert computed(step)[[0, 8]].tobytes() == np.float32([-0.0, 6]).tobytes()
