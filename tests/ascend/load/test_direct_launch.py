import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

import tilewright as tw
from tilewright.errors import ArgumentTypeError, ArgumentValueError, CompileError

SOURCE = Path(__file__).parent / "kernels" / "launches.cpp"
X = np.arange(48 * 8, dtype=np.float32)


@pytest.fixture(scope="module")
def twice():
    return tw.load(SOURCE, "demo::twice")


def test_a_host_function_launches_as_often_as_it_likes(twice):
    run = tw.simulate(twice, X, np.empty_like(X), np.empty_like(X), X.size, None, outputs=[2])
    np.testing.assert_array_equal(run.output, 6 * X)
    assert [launch.tiling.cores for launch in run.launches] == [48, 1]
    assert run.findings == []
    assert {Path(span.site.file).name for span in run.launches[0].spans()} == {"launches.cpp"}


def test_by_default_the_written_arrays_come_back_as_copies(twice):
    x, between, y = torch.from_numpy(X), torch.zeros(X.size), torch.zeros(X.size)
    first, second = twice(x, between, y, X.size, None)
    assert torch.equal(first, -2 * x)
    assert torch.equal(second, 6 * x)
    assert not y.any()


def test_a_kernel_is_launched_with_a_block_count_and_a_struct():
    kernel, x = tw.load(SOURCE, "scale<half>"), X.astype(np.float16)
    run = tw.simulate(kernel, x, x, struct.pack("if", 96, 0.5), blocks=4)
    np.testing.assert_array_equal(run.output, x / -2)
    with pytest.raises(tw.SanitizerError, match="no core writes bytes 576 to 767 of argument 1"):
        kernel(x, x.copy(), struct.pack("if", 96, 0.5), blocks=3, outputs=[1])


def test_short_floats_round_as_numpy_does():
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    random = np.random.default_rng(0).integers(0, 2**32, 20_000, np.uint32).view(np.float32)
    x = np.concatenate(
        [halves, (halves[1:] + halves[:-1]) / -2, [65519.9, 65520], random], dtype="f4"
    )
    found = tw.load(SOURCE, "narrow")(x, np.zeros((2, x.size), np.float32), x.size, blocks=1)
    with np.errstate(all="ignore"):
        wanted = [x.astype(dtype).astype(np.float32) for dtype in (np.float16, ml_dtypes.bfloat16)]
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("args", "keywords", "error", "words"),
    [
        ((X, X, X), {}, ArgumentTypeError, "has 5 parameters, but is given 3"),
        ((X, X, X, -1, None), {}, ArgumentTypeError, "argument 3 is -1.*uint32"),
        ((X, X, X, 1.5, None), {}, ArgumentTypeError, "argument 3 is 1.5"),
        ((X, 7, X, 48, None), {}, ArgumentTypeError, "argument 1 is 7.*an array or None"),
        ((X, X, X, 48, None), {"outputs": [3]}, ArgumentValueError, "positions of arrays"),
        ((X, X, X, 48, None), {"blocks": 0}, ArgumentValueError, "blocks=0"),
        ((X, X, X, 47, None), {}, ArgumentValueError, "returns without launching"),
    ],
)
def test_arguments_are_checked(twice, args, keywords, error, words):
    with pytest.raises(error, match=words):
        twice(*args, **keywords)


def test_the_entry_must_be_clear():
    with pytest.raises(CompileError, match=r"exactly one kernel.*scale, narrow"):
        tw.load(SOURCE)
    with pytest.raises(ArgumentValueError, match="is not valid"):
        tw.load(SOURCE, "f; int g")
