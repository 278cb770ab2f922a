"""The pool of result memory, and the paths that only large tensors take."""

import gc
import sys

import numpy as np
import pytest

import tilewright as tw
from tests.ops import exact
from tests.support import assert_accurate, normal, run_python
from tilewright.cpu.machine import Machine

X = normal(100_000)


def test_freed_results_are_reused_but_never_while_a_view_lives():
    tw.release_memory()
    first = tw.fast_gelu(X)
    address, view, saved = first.ctypes.data, first[10:], first[10:].copy()
    del first
    second = tw.softplus_v2(X)
    assert second.ctypes.data != address
    np.testing.assert_array_equal(view, saved)
    del view
    assert tw.softplus_v2(X).ctypes.data == address


def test_a_result_is_an_ordinary_array():
    result = tw.fast_gelu(X)
    saved = result.copy()
    assert result.flags.owndata
    for size in 300_000, 3_000_000, 1 << 20:  # the last two are mappings of their own
        result.resize(size, refcheck=False)
        np.testing.assert_array_equal(result, np.append(saved, np.zeros(size - X.size)))
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize(("limit", "low", "high"), [("0", 0, 0), ("10", 1, 10), ("", 32, 34)])
def test_the_pool_is_capped_and_can_be_released(limit, low, high):
    code = """
        import numpy as np, tilewright as tw
        results = [tw.fast_gelu(np.ones(1 << 20, np.float32)) for _ in range(8)]
        del results
        print(tw.release_memory() / 2**20, tw.release_memory())
    """
    held, left = map(float, run_python(code, TILEWRIGHT_POOL_MIB=limit).split())
    assert low <= held <= high
    assert left == 0


@pytest.mark.ci
def test_calls_keep_no_references():
    x, out = normal((40, 1000)), np.empty((40, 1000), np.float32)

    def counts_after(calls):
        for _ in range(calls):
            tw.normalize(x, out=out), tw.normalize(x[::-1], out=x), tw.foreach_round_off_number([x])
        gc.collect()
        return [sys.getrefcount(thing) for thing in (x, out, x.dtype)]

    before, after = counts_after(2), counts_after(50)
    assert after[:2] == before[:2]
    assert after[2] < before[2] + 25  # all arrays share the dtype, so its count drifts a little


def test_a_result_too_large_is_a_memory_error():
    huge = np.broadcast_to(np.float32(1), (1 << 24, 1 << 24))
    with pytest.raises(MemoryError):
        tw.fast_gelu(huge)
    assert np._core.multiarray.get_handler_name() == "default_allocator"


@pytest.mark.parametrize(("dtype", "mixes"), [(np.float32, False), (np.float16, True)])
def test_streamed_results(dtype, mixes, monkeypatch):
    """Large enough to bypass the cache, with rows that start anywhere in a cache line."""
    monkeypatch.setattr(Machine, "mixes_stores", mixes)
    x = normal((2501, 2603), dtype)
    memory = np.zeros(x.size + 2, dtype)
    out = memory[1:-1].reshape(x.shape)
    for axis in -1, 0, 1:
        expected = exact.lp_norm_v3(x, axis=axis)
        assert_accurate(tw.lp_norm_v3(x, axis=axis), expected)
    assert_accurate(tw.lp_norm_v3(x, axis=1, out=out), expected)
    np.testing.assert_array_equal(tw.foreach_round_off_number([x], out=[out])[0], np.floor(x))
    assert memory[0] == memory[-1] == 0
    spaced = np.zeros((2501, 2 * 2603), dtype)[:, ::2]
    np.testing.assert_array_equal(tw.foreach_round_off_number([x], out=[spaced])[0], np.floor(x))
