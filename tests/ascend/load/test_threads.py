"""SIMT on the 950: what threads compute, and each rule broken and kept."""

from functools import cache
from pathlib import Path

import ml_dtypes
import mpmath
import numpy as np
import pytest
import torch

import tilewright as tw

SOURCE = Path(__file__).parent / "kernels" / "threads.cpp"
LINES = SOURCE.read_text().splitlines()
X = np.arange(256, dtype=np.float32)
ON_TWO_CORES = ("strided", "atomics", "scalar_atomics", "two_cores", "endless_poll", "stale_line")


@cache
def kernel():
    return tw.load(SOURCE, "threads")


def run(case, broken=0):
    name, y = np.frombuffer(f"{case}\0".encode(), np.uint8), np.zeros(256, np.float32)
    blocks = 2 if case in ON_TWO_CORES else 1
    return tw.simulate(kernel(), name, X, y, broken, blocks=blocks, strict=False, auto_sync=False)


def shuffled():
    lane, rows = np.arange(32), X.reshape(8, 32)
    thirds = (rows[6] % 3 == 0).astype(int)
    return np.concatenate(
        [
            rows[0, lane // 16 * 16 + 5],
            rows[1, np.where(lane % 16 >= 2, lane - 2, lane)],
            rows[2, np.where(lane % 8 < 5, lane + 3, lane)],
            rows[3, lane ^ 5],
            np.full(32, rows[4].sum()),
            np.full(32, 31),
            thirds.cumsum() - thirds,
            np.full(32, 1),
        ]
    )


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("strided", 2 * X),
        ("indices", X // 32 * 100 + X // 8 % 4 * 10 + X % 8),
        ("shuffles", shuffled()),
        ("diverged", 3200 + np.tile([0, 24, 24 + 16, 24 + 16 + 8], 64)),
        ("atomics", np.pad([2 * X.sum(), -512, 255, -255, 1024], (0, 251))),
        ("quads", X.reshape(64, 4)[::-1].ravel()),
        ("bound_queue", X + 1),
        ("scalar_atomics", np.pad([4, 4], (0, 254))),
        ("chain", np.ones(256)),
        ("halves", np.rint(X / 4)),
        ("no_barrier", X[::-1]),
        ("no_fence", np.pad([1, 5, 5], (0, 253))),
        ("endless_poll", np.pad([1, 5, 5], (0, 253))),
    ],
)
def test_values(case, expected):
    result = run(case)
    assert result.findings == []
    np.testing.assert_array_equal(result.output, expected)


def test_a_kernel_can_be_a_thread_itself():
    result = tw.simulate(tw.load(SOURCE, "transpose"), X, np.zeros_like(X))
    np.testing.assert_array_equal(result.output, X.reshape(16, 16).T.ravel())


def test_scattered_accesses_take_longer():
    """Each of the 8 warps stores to 1 cache line, or to all 8 of them."""
    extra = run("columns", broken=1).microseconds - run("columns").microseconds
    assert extra * 1650 == pytest.approx(8 * 7 * 3)  # 3 cycles a line


def test_numeric_limits():
    kinds = map(ml_dtypes.finfo, (np.float16, ml_dtypes.bfloat16, np.float32))
    expected = [
        [each.max, each.min, each.tiny, each.smallest_subnormal, -np.inf, np.nan, np.nan]
        for each in kinds
    ]
    np.testing.assert_array_equal(run("limits").output[:21], np.float32(expected).ravel())


def test_maths():
    v = torch.tensor((X[:16] - 7.25) / 8).double()
    big = X[:16] * np.float32(4099.7) - np.float32(30000)
    nearest, index = big.astype(np.float16), np.arange(256).reshape(16, 16)
    down, up = (np.nextafter(nearest, np.float16(end)) for end in (-np.inf, np.inf))
    expected = [
        v.erfinv(),
        torch.special.ndtri(v.abs()),
        torch.special.erfcx(30 * v.abs()),
        torch.special.i1(9 * v),
        [float(mpmath.sinpi(3 * each)) for each in v.tolist()],
        2**v,
        v.exp().half(),
        np.where(nearest > big, down, nearest),
        np.where(nearest < big, up, nearest),
        (big.view(np.uint32) & 0xFFFF0000).view(np.float32),
        v.sign() * (10 * v.abs() + 0.5).floor(),
        np.rint(big).clip(0),
        (3 * big).clip(-65504, 65504).astype(np.float16),
        index[:, 13] * 9973 // 7,
        (3 * v).half(),
        [32 - int(each).bit_length() + 1 for each in index[:, 15]],
    ]
    found = run("maths").output.reshape(16, 16).T
    np.testing.assert_allclose(found, np.array([np.asarray(row) for row in expected]), rtol=2e-7)


@pytest.mark.parametrize(
    ("case", "finding", "words"),
    [
        ("no_barrier", "error race", "thread 128 reads bytes 508 to 511 of tile, and nothing"),
        ("plain_add", "error race", "thread 1 reads bytes 0 to 3 of"),
        ("sum_read_early", "error race", "thread 255 reads bytes 0 to 3 of"),
        ("one_element", "error race", "nothing orders it after thread 0"),
        ("one_value", "warning race", "which writes them with the same value"),
        ("two_cores", "error race", "after a thread (V) of core 0"),
        ("no_fence", "error race", "nothing orders it after thread 200"),
        ("no_flag", "error race", "nothing orders it after DataCopy (MTE2)"),
        ("scalar_store", "error race", "nothing orders it after SetValue (S)"),
        ("past_gm", "error overrun", "a thread reads bytes 1024 to 1823 of"),
        ("past_ub", "error overrun", "writes bytes 4 to 1027 of buffer, which has 1024 bytes"),
        ("pair_off_8_bytes", "error misaligned", "thread 0 writes bytes 4 to 11 of"),
        ("unwritten", "warning unwritten-read", "a thread reads bytes 0 to 3 of buffer"),
        ("early_return", "error deadlock", "waits for thread 100, which has returned"),
        ("endless_poll", "error deadlock", "threads poll for ever"),
        (
            "past_the_bound",
            "error bad-argument",
            "257 threads, but its function is compiled for 256",
        ),
        ("too_many", "error bad-argument", "the block has 2304 threads"),
        ("local_pointer", "error bad-argument", "argument 1 of the threads points to a variable"),
        ("no_room", "error ub-exhausted", "takes UB from byte 221184 on, where large lies"),
        ("shared_line", "error false-sharing", "written by a thread (V)"),
        ("stale_line", "error stale-cache", "filled before a thread (V) of core 1"),
    ],
)
def test_a_fault_is_found_at_its_line(case, finding, words):
    assert run(case).findings == []
    found = run(case, broken=1).findings
    named = [each for each in found if words in each.problem]
    assert named, found
    assert f"{named[0].severity} {named[0].kind}" == finding
    assert case in LINES[named[0].line - 1].partition("//")[2].split()
