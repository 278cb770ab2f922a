"""Views, indexing, scans and sorts through the CUDA target, held to PyTorch."""

import numpy as np
import pytest
import torch

import tilewright as tw
from tests.movement import EXAMPLES, assert_matches, tensors_for
from tilewright import lang
from tilewright.errors import IndexRangeError
from tilewright.gpu import launches


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """So that short lines take several steps, and the interpreter's scans little time."""
    monkeypatch.setattr(launches, "_BLOCK", 64)
    launches.plan_work.cache_clear()
    yield
    launches.plan_work.cache_clear()


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] * (n in ("sort", "topk"))) for n in EXAMPLES],
)
def test_values(on_device, name):
    example = EXAMPLES[name]
    tensors = tensors_for(example)
    assert_matches(example, tensors, on_device(tw.operator(example.formula), *tensors))


@pytest.mark.parametrize("descending", [False, True])
def test_ties_and_nans(on_device, descending):
    x = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -2], 70)
    x[:9] = 1, 1, 0, -0.0, 1, -2, -2, np.inf, np.inf
    x = torch.from_numpy(x).half()
    running = "cummax" if descending else "cummin"
    op = tw.operator(lambda x: (*lang.sort(x, 0, descending), *getattr(lang, running)(x, 0)))
    expected = *x.sort(stable=True, descending=descending), *getattr(torch, running)(x, 0)
    for found, wanted in zip(on_device(op, x), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    "formula", [lambda x, i: lang.gather(x, 0, i), lambda x, i: lang.index_add(x, 0, i, x)]
)
def test_a_bad_index_is_named(on_device, formula):
    with pytest.raises(IndexRangeError, match=r"i has the value 3 at position \[1\]"):
        on_device(tw.operator(formula), np.ones(3, np.float32), np.array([0, 3, 1]))
