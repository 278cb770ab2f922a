"""Tiles of every width, broadcast and reduced, on both chips."""

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.lower.checks import CHIPS, SMALL, simulate
from tests.dtype_checks import any_integers, assert_equal
from tests.support import assert_accurate, normal, wide
from tilewright import lang

choose = tw.operator(lambda mask, a, b: (lang.where(mask, a, b), a, mask))
totals = tw.operator(lambda x, *, dim: (lang.sum(x, dim), x - lang.max(x, dim, True)))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("dtype", ["int8", "int16", "int64"])
def test_every_width_is_broadcast_along_rows_and_columns(chip, dtype):
    for shapes in [
        ((7, 1), (1, 201), (7, 201)),
        ((33,), (300, 1), ()),
        ((2, 1, 1), (3, 1), (1500,)),
        ((5, 1), (5, 1), (5, 2)),
    ]:
        mask = any_integers("int8", shapes[0]) > 0
        a, b = (np.asarray(any_integers(dtype, shapes[n], seed=n)) for n in (1, 2))
        assert_equal(simulate(choose, mask, a, b, chip=chip), [np.where(mask, a, b), a, mask])


@pytest.mark.parametrize(
    ("chip", "dtype"), [(SMALL, "int32"), ("310B", "uint8"), ("310B", "int64")]
)
def test_integer_totals_over_any_axis(chip, dtype):
    for shape, dim in ((37, 5), 1), ((301, 33), 0), ((9001,), 0), ((3, 700, 3), 1):
        x = any_integers(dtype, shape)
        expected = x.sum(dim, np.int64), x - x.max(dim, keepdims=True)
        assert_equal(simulate(totals, x, dim=dim, chip=chip), expected)


def test_a_sum_is_exact_after_its_int32_parts_have_wrapped_many_times():
    x = np.full(1_500_000, 2**31 - 1, np.int32)
    x[::7] = 65535
    total = simulate(tw.operator(lambda x: lang.sum(x)), x, chip="310B")
    assert total == x.sum(dtype=np.int64)


@pytest.mark.parametrize("chip", CHIPS)
def test_integer_products_wrap(chip):
    x = np.int64([[3, -5, 7], [2**31, 2**31, -2], [2**40, 2**24, 1], [0, 9, 9], [-(2**63), 1, -1]])
    expected = np.int64([-105, -(2**63), 0, 0, -(2**63)])
    assert_equal([simulate(tw.operator(lambda x: lang.prod(x, 1)), x, chip=chip)], [expected])


@pytest.mark.parametrize("chip", CHIPS)
def test_masks_and_integers_beside_floats_in_a_reduction(chip):
    @tw.operator
    def op(x, mask, m):
        kept = lang.sum(mask, -1, True)
        return lang.cast(x * mask * (m * m) / kept, "float32"), lang.cast(kept, "int32")

    x, m = normal((9, 77), np.float16), any_integers("int8", 77)
    mask = any_integers("int8", (9, 77), seed=1) > 0
    scaled, kept = simulate(op, x, mask, m, chip=chip)
    assert_equal([kept], [mask.sum(-1, np.int32, keepdims=True)])
    assert_accurate(scaled, wide(x) * mask * wide(m) ** 2 / kept)
