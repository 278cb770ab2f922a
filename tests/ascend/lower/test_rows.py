"""Reductions of the literal last axis, which see their tensors as one matrix."""

import numpy as np
import pytest

import tilewright as tw
from tests.ascend.lower.checks import CHIPS, SMALL, simulate
from tests.support import normal
from tilewright import lang


@tw.operator
def spread(x):
    return x - lang.mean(x, -1, keepdim=True), lang.sum(x, -1)


@pytest.mark.parametrize("chip", [*CHIPS, SMALL], ids=str)
@pytest.mark.parametrize("shape", [(1,), (3, 4, 70), (9000, 1), (2, 40001)], ids=str)
def test_results_for_each_element_and_for_each_row(shape, chip):
    x = normal(shape, np.float32)
    centred, totals = simulate(spread, x, chip=chip)
    exact = x.astype(np.float64)
    np.testing.assert_allclose(centred, exact - exact.mean(-1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(totals, exact.sum(-1), atol=1e-3)


def test_empty_rows_sum_to_zero():
    run = tw.simulate(spread, np.ones((600, 0), np.float32))
    assert (run.tiling.rowNum, run.tiling.columnNum) == (600, 0)
    assert run.output[1].tolist() == [0] * 600
