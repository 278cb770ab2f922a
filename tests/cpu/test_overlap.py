"""Kernels for large calls write one tile of rows while they read the next."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.support import assert_accurate, bfloat16, normal, wide
from tilewright import lang
from tilewright.cpu import launches, plan
from tilewright.cpu.machine import Machine


@pytest.fixture(params=[False, True], ids=["streamed", "mixed"])
def as_large(request, monkeypatch):
    """Runs a formula as a large call would run it, and checks that no bit changes for that."""

    def run(formula, *arrays, **keywords):
        usual, used = tw.operator(formula)(*arrays), []
        address = launches.compiled.address
        launches.plan_work.cache_clear()
        with monkeypatch.context() as patch:
            patch.setattr(Machine, "mixes_stores", request.param)
            patch.setattr(plan, "_LARGE_BYTES", 0)
            patch.setattr(
                launches.compiled, "address", lambda k, m: used.append(k) or address(k, m)
            )
            results = tw.operator(formula)(*arrays, **keywords)
        launches.plan_work.cache_clear()
        assert [kernel.overlaps for kernel in used] == [True]
        pairs = zip(results, usual, strict=True) if type(usual) is tuple else [(results, usual)]
        assert all(ours.tobytes() == theirs.tobytes() for ours, theirs in pairs)
        return results

    return run


def unit_rows(x):
    return x / lang.norm(x, 2, -1, keepdim=True)


def exact_unit_rows(x):
    return wide(x) / np.linalg.norm(wide(x), axis=-1, keepdims=True)


def test_any_row_length_and_any_last_tile(as_large):
    for shape in (1, 256), (97, 257), (64, 383), (35, 2048), (9, 2049), (7, 4093), (3, 32767):
        x = normal(shape, bfloat16)
        memory = np.zeros(x.size + 2, bfloat16)
        out = memory[1:-1].reshape(shape)
        assert_accurate(as_large(unit_rows, x, out=out), exact_unit_rows(x))
        assert memory[0] == memory[-1] == 0


def test_rows_that_need_a_scale_among_others_in_place(as_large):
    x = (wide(normal((60, 700))) * np.tile([1, 1e30, 1, 1e-30, 1e-30], 12)[:, None]).astype(
        bfloat16
    )
    expected = exact_unit_rows(x)
    assert_accurate(as_large(unit_rows, x, out=x), expected)


def test_rows_and_groups_with_gaps(as_large):
    def formula(x, gain):
        size = lang.sum(abs(x), (2, 3), keepdim=True)
        return x * gain / size, size

    x, gain = normal((3, 17, 4, 310))[:, :15, :3, :300], normal((15, 1, 1), seed=1)
    size = abs(wide(x)).sum((2, 3), keepdims=True)
    results = as_large(formula, x, gain)
    assert_accurate(results[0], wide(x) * wide(gain) / size)
    assert_accurate(results[1], size)


def test_values_carried_from_the_first_sweep_and_from_a_later_one(as_large):
    def formula(x):
        t = lang.tanh(x)
        e = lang.exp(t - lang.max(t, -1, keepdim=True))
        return t * e / lang.sum(e, -1, keepdim=True)

    x = normal((75, 1001), scale=1)
    t = torch.from_numpy(wide(x)).tanh()
    assert_accurate(as_large(formula, x), (t * t.softmax(-1)).numpy())
