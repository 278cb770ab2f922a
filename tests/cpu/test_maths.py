"""Each vector function, in the code for each x86 generation that this processor can run."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ops import exact
from tests.support import (
    HALVES,
    NARROW,
    any_bits,
    assert_accurate,
    assert_same_bits,
    bfloat16,
    every_value,
    normal,
    wide,
)
from tilewright import lang
from tilewright.cpu import machine
from tilewright.ops.foreach_round_off_number import round_off_number

HOST = machine.host()
OLDER = {"x86-64-v3": ("avx", "avx2", "fma", "f16c"), "x86-64-v2": ("sse4.2",)}
MACHINES = [HOST] + [
    machine.Machine(HOST.triple, cpu, ",".join(f"+{feature}" for feature in features))
    for cpu, features in OLDER.items()
    if HOST.has(*features)
]
ULPS = {"exp": 2, "expm1": 3, "log": 2, "log1p": 3, "tanh": 4, "erf": 3, "sqrt": 1, "rsqrt": 2}


@pytest.fixture(params=MACHINES, ids=lambda each: each.cpu, autouse=True)
def _on_each_machine(request, monkeypatch):
    tw.release_memory()  # loads the runtime, which is the host's
    monkeypatch.setattr(machine, "host", lambda: request.param)


def assert_within_ulps(result, expected, ulps):
    with np.errstate(all="ignore"):
        rounded = expected.astype(result.dtype)
        close = abs(wide(result) - expected) <= ulps * abs(wide(np.spacing(rounded)))
    right = close | (result == rounded) | (np.isnan(result) & np.isnan(expected))
    assert right.all(), (result[~right][:3], expected[~right][:3])
    zeros = (expected == 0) & (result == 0)
    np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ULPS)
def test_function(name, dtype):
    ranges = [np.linspace(-limit, limit, 40_001) for limit in (1.5, 6, 110, 760)]
    x = np.concatenate([any_bits(dtype, 40_000), *ranges], dtype=dtype)
    result = tw.operator(lambda x: getattr(lang, name)(x))(x)
    assert_within_ulps(result, getattr(torch, name)(torch.from_numpy(wide(x))).numpy(), ULPS[name])


ONE_SIDED = {  # exponentials that need only one end of their range
    "never above one": lambda f, x: f.exp(-abs(x)),
    "never below one": lambda f, x: f.exp(abs(x)),
    "added to one": lambda f, x: 1 + f.exp(x),
    "added, with a factor": lambda f, x: f.exp(-2 * x) + 2.0**-60,
    "added to too little to hide it": lambda f, x: f.exp(x) + 2.0**-140,
    "added, but also seen alone": lambda f, x: f.where(x < 0, f.exp(x), 1 + f.exp(x)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ONE_SIDED)
def test_exponentials_up_to_overflow_and_underflow(name, dtype):
    formula = ONE_SIDED[name]
    ranges = [np.linspace(-limit, limit, 40_001) for limit in (110, 760)]
    x = np.concatenate([any_bits(dtype, 9000), *ranges, [np.inf, -np.inf]], dtype=dtype)
    result = tw.operator(lambda x: formula(lang, x))(x)
    assert_within_ulps(result, formula(torch, torch.from_numpy(wide(x))).numpy(), 2)


def test_erfc():
    x = np.append(any_bits(np.float32, 40_000), np.linspace(-5, 11, 200_001, dtype=np.float32))
    expected = torch.erfc(torch.from_numpy(wide(x))).numpy()
    assert_within_ulps(tw.operator(lambda x: lang.erfc(x))(x), expected, 8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pow(dtype):
    special = [0, 0.5, 1, 2, 3, 2.5, 1e-40, 1e30, 2**24 - 1, np.inf, np.nan]
    pairs = np.array(
        list(itertools.product(special + [-value for value in np.float64(special)], repeat=2))
    )
    x = np.concatenate([pairs[:, 0], abs(normal(9000)), 1 + normal(9000, scale=1e-4)], dtype=dtype)
    y = np.concatenate(
        [pairs[:, 1], normal(9000, seed=1, scale=30), normal(9000, seed=2, scale=3e5)], dtype=dtype
    )
    with np.errstate(all="ignore"):
        expected = np.float_power(wide(x), wide(y))
    assert_within_ulps(tw.operator(lambda x, y: x**y)(x, y), expected, 1)


def test_minimum_and_maximum_propagate_nan():
    a, b = np.float32([np.nan, 1, 2, -np.inf]), np.float32([1, np.nan, 3, 5])
    low, high = tw.operator(lambda a, b: (lang.minimum(a, b), lang.maximum(a, b)))(a, b)
    assert_same_bits(low, np.float32([np.nan, np.nan, 2, -np.inf]))
    assert_same_bits(high, np.float32([np.nan, np.nan, 3, 5]))


@pytest.mark.parametrize("dtype", HALVES)
def test_narrowing_rounds_to_nearest_even(dtype):
    product = tw.operator(lambda a, b: a * b)
    a = every_value(dtype)
    for b in np.ones_like(a), np.full_like(a, 1.5), np.roll(a, 12345):
        with np.errstate(all="ignore"):
            expected = (a.astype(np.float32) * b.astype(np.float32)).astype(dtype)
        assert_same_bits(product(a, b), expected)


@pytest.mark.parametrize("mode", ["rint", "round", "odd", "frac"])
def test_rounding(mode):
    x = np.append(any_bits(np.float32, 3000), np.float32([0.49999997, 2.5, -0.5, 8388609]))
    op = tw.foreach(round_off_number)
    assert_same_bits(op([x], round_mode=mode)[0], exact.rounded(x, mode))


@pytest.mark.parametrize("dtype", NARROW)
def test_nothing_outside_a_tensor_is_touched(dtype):
    """Tensors start and end against pages that fault."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 5 * page), np.uint8)
    for guard in 0, 2, 4:
        address = ctypes.c_void_p(memory.ctypes.data + guard * page)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    source, target = memory[page : 2 * page].view(dtype), memory[3 * page : 4 * page].view(dtype)
    source[:] = normal(source.size, dtype)
    gelu, normalize = (tw.operator(op.__wrapped__) for op in (tw.fast_gelu, tw.normalize))
    for length in range(1, 140):
        for part in slice(0, 3 * length), slice(-3 * length, None):
            x, out = source[part].reshape(3, length), target[part].reshape(3, length)
            target[:] = 7
            assert_accurate(gelu(x, out=out), *exact.fast_gelu(x))
            for dim in 0, 1:
                assert_accurate(normalize(x, dim=dim, out=out), exact.normalize(x, 2, dim))
            assert np.sum(target != 7) == out.size


def test_bfloat16_stays_in_order_through_casts_and_integers():
    x = np.arange(-200, 200).astype(bfloat16)
    op = tw.operator(lambda x: lang.cast(x * 3, "bfloat16") + lang.cast(x, "int8") // 2)
    tripled, halved = wide((wide(x) * 3).astype(bfloat16)), wide(x).clip(-128, 127) // 2
    assert_same_bits(op(x), (tripled + halved).astype(bfloat16))


def test_an_exponential_below_the_peak_underflows_gradually():
    x = np.float32([np.linspace(-110, 0, 9001), np.linspace(-200, -90, 9001)])
    x[0, 0] = -np.inf
    result = tw.operator(lambda x: lang.exp(x - lang.max(x, -1, keepdim=True)))(x)
    assert_within_ulps(result, np.exp(wide(x - x.max(-1, keepdims=True))), 2)


def test_the_peak_of_another_row_is_no_bound():
    x = np.float32([[0, 80], [-5, -3]])
    result = tw.operator(lambda x: lang.exp(x - lang.max(x, -1)))(x)
    assert_within_ulps(result, np.exp(wide(x - x.max(-1))), 2)
