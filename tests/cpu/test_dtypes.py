import numpy as np
import pytest
import torch

import tilewright as tw
from tests.dtype_checks import DTypeChecks, any_integers, assert_equal, quantise
from tests.support import assert_accurate, normal, wide
from tilewright import lang
from tilewright.cpu import compiled, plan


@pytest.fixture
def run():
    return lambda op, *arrays, **attributes: op(*arrays, **attributes)


class TestOnCpu(DTypeChecks):
    pass


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
def test_a_tail_of_any_length_is_written_and_nothing_after_it(dtype):
    op = tw.operator(lambda x: x + x)
    for length in range(1, 35):
        x, room = np.arange(1, length + 1, dtype=dtype), np.zeros(50, dtype)
        op(x, out=room[:length])
        assert room.tolist() == [*range(2, 2 * length + 1, 2), *[0] * (50 - length)]


def test_gcd_finds_every_power_of_two():
    powers = [factor << shift for shift in range(29) for factor in (1, -3)]
    a = np.int32([0, -(2**31), 2**30, 2**31 - 1, *powers])
    expected = np.gcd(a[:, None].astype(np.int64), a).astype(np.int32)
    np.testing.assert_array_equal(tw.operator(lambda a, b: lang.gcd(a, b))(a[:, None], a), expected)


def test_a_new_integer_attribute_compiles_nothing():
    op, x = tw.operator(lambda x, *, n: x * n % 1000), np.int64([1, 2, 3])
    op(x, n=5)
    kernels = compiled.address.cache_info().currsize
    for n in 0, 1, 16, 2**60 + 1:
        assert_equal([op(x, n=n)], [x * n % 1000])
    assert compiled.address.cache_info().currsize == kernels


def test_strided_and_byte_swapped_integers():
    a, b = any_integers("int32", (40, 66)), any_integers("int16", (66, 80), seed=1)
    swapped, mask = a.astype(">i4"), (b > 0)[:, ::2].T
    op = tw.operator(lambda a, b, mask: lang.where(mask, a, b))
    assert_equal([op(swapped, b[:, ::2].T, mask)], [np.where(mask, a, b[:, ::2].T)])


def test_results_of_different_widths_are_streamed_together(monkeypatch):
    monkeypatch.setattr(plan, "_LARGE_BYTES", 0)
    x = normal((7, 1001))
    op = tw.operator(lambda x, y: (lang.cast(x + y, "float64"), x * 2, lang.cast(x, "int8")))
    assert_equal(op(x, x[0]), [wide(x + x[0]), x * 2, x.astype(np.int8)])
    codes, scale, _ = quantise(x)
    assert_equal([codes], [np.rint(x / scale).clip(-128, 127).astype(np.int8)])


def test_a_carried_integer_never_traps_in_the_tail():
    @tw.operator
    def op(x):
        whole = lang.cast(lang.exp(x), "int64")
        return lang.cast(lang.sum(2**60 // whole, -1, True) // whole, "int64")

    x = np.log(np.arange(1.5, 4 * 37 + 1).reshape(4, 37) + 9)
    whole = np.arange(1, 4 * 37 + 1).reshape(4, 37) + 9
    assert_equal([op(x)], [(2**60 // whole).sum(-1, keepdims=True) // whole])


def test_results_in_place_beside_a_new_one():
    @tw.operator(outputs=("x", "steps", "total"))
    def op(x, steps):
        return x - lang.mean(x, -1, True), steps + 1, lang.sum(x, -1)

    x, steps = normal((5, 77)), np.full((5, 77), 2**40)
    before = wide(x)
    for _ in range(3):
        found = op(x, steps)
    assert found[0] is x
    assert found[1] is steps
    assert_equal([steps], [np.full((5, 77), 2**40 + 3)])
    assert_accurate(x, before - before.mean(-1, keepdims=True), absolute=1e-6)


@pytest.mark.parametrize("over_lists", [False, True])
def test_repeated_calls_in_place_on_pytorch_tensors(over_lists):
    op = tw.operator(lambda x, y, unused=None: (x * y, y + 1), outputs=("product", "y"))
    x, y = torch.arange(3.0), torch.tensor([1, 2, 3], dtype=torch.int8)
    given = ([x], [y]) if over_lists else (x, y)
    op = tw.foreach(op) if over_lists else op
    for step in range(3):
        product, same = op(*given)
        assert same is given[1]
        assert (product[0] if over_lists else product).tolist() == [0, 2 + step, 6 + 2 * step]
        assert y._version == step + 1


def test_a_repeated_call_in_place_may_overlap():
    op, x = tw.operator(lambda a, b: a + b, outputs=("a",)), np.ones(201, np.int32)
    op(x[:200].copy(), x[:200])
    op(x[1:], x[:200])
    assert x.tolist() == [1] + [2] * 200


def test_32_tensors():
    names = ", ".join(f"x{i}" for i in range(32))
    op = tw.operator(eval(f"lambda {names}: sum(({names}))"))
    dtypes = np.int8, np.uint8, np.int16, np.int64
    tensors = [np.full(70, i, dtypes[i % 4]) for i in range(32)]
    assert_equal([op(*tensors)], [np.full(70, 31 * 16)])
