"""The composed arithmetic as C++: exported, reloaded, and compared with PyTorch and Python."""

import math

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.ascend.lower.checks import CHIPS
from tests.dtype_checks import any_integers, assert_equal, integer_arithmetic
from tests.support import bfloat16, normal
from tilewright import lang
from tilewright.call.tensors import to_torch


def reloaded(op, example, folder, chip):
    loaded = tw.load(tw.export(op, folder, like=[example], chip=chip))

    def run(*tensors, **attributes):
        found = tw.simulate(loaded, *tensors, chip=chip, **attributes)
        assert found.findings == []
        return found.output

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("chip", "dtype"), [("910B2", "int8"), ("310B", "int64")])
def test_integer_arithmetic(chip, dtype, tmp_path):
    @tw.operator
    def integers(a, b):
        return integer_arithmetic(lang, a, b)

    a, b = any_integers(dtype, (5, 67)), any_integers(dtype, (5, 1), seed=1)
    results = reloaded(integers, [a, b], tmp_path, chip)(a, b)
    wanted = integer_arithmetic(torch, *torch.broadcast_tensors(to_torch(a), to_torch(b)))
    assert_equal([np.broadcast_to(result, a.shape) for result in results], wanted)


@pytest.mark.slow
@pytest.mark.parametrize("chip", CHIPS)
def test_masks_casts_and_totals(chip, tmp_path):
    @tw.operator
    def mixed(x, mask, i):
        kept = lang.where(mask, i, -i)
        totals = lang.cast(lang.sum(kept, -1), "int64"), lang.cast(lang.max(kept, -1), "int64")
        return lang.cast(x * 50, "int8"), lang.cast(x % 0.75, "float32"), lang.isnan(x), *totals

    x, i = normal((6, 90), bfloat16), any_integers("int64", (6, 90)) >> 1
    mask = any_integers("int8", 90) > 0
    single, kept = x.astype(np.float32), np.where(mask, i, -i)
    codes = (single * 50).clip(-128, 127).astype(np.int8)
    expected = codes, single % np.float32(0.75), np.isnan(single), kept.sum(-1), kept.max(-1)
    assert_equal(reloaded(mixed, [x, mask, i], tmp_path, chip)(x, mask, i), expected)


def test_the_host_gives_the_same_values_where_c_gives_none(tmp_path):
    @tw.operator
    def scalars(x, *, m=1, n=1, s=1.0):
        words = m // n, m % n, m * n, m << n, m >> n, lang.gcd(m, n), abs(m) ^ n
        casts = (
            lang.cast(m, "int8"),
            lang.cast(s, "int32"),
            lang.cast(lang.cast(s, "half"), "int64"),
        )
        return tuple(x + each for each in words + casts)

    x, low, high = np.zeros(3, np.int64), -(2**63), 2**63 - 1
    run = reloaded(scalars, [x], tmp_path, "910B2")
    for (m, n, s), expected in {
        (-7, 2, -2.5): (-4, 1, -14, -28, -2, 1, 5, -7, -2, -2),
        (low, -1, 1e30): (low, 0, low, 0, -1, 1, high, 0, 2**31 - 1, high),
        (high, 0, math.nan): (0, 0, 0, high, high, high, high, -1, 0, 0),
        (2**60 + 200, 64, 2049.0): (2**54 + 3, 8, 12800, 0, 0, 8, 2**60 + 136, -56, 2049, 2048),
    }.items():
        for results in run(x, m=m, n=n, s=s), tw.simulate(scalars, x, m=m, n=n, s=s).output:
            assert tuple(result[0] for result in results) == expected
