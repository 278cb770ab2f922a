"""A new float for an attribute reuses the plan, and still gives its own result."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tilewright as tw
from tilewright import lang
from tilewright.cpu import caller

X = np.arange(1, 9, dtype=np.float32)


@pytest.fixture
def plans(monkeypatch):
    made, make = [], caller.Plan
    monkeypatch.setattr(caller, "Plan", lambda *args: made.append(make(*args)) or made[-1])
    return made


def affine(x, *, scale=1.0, shift=0.5):
    return x * scale + shift


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_one_plan_serves_every_value(plans, convert):
    op = tw.operator(affine)
    for scale in 2.0, -0.25, np.float64(8), np.inf, np.nan:
        np.testing.assert_array_equal(op(convert(X), scale=scale), X * float(scale) + 0.5)
    assert len(plans) == 1


def test_lists_in_place_and_out(plans):
    step = tw.foreach(tw.operator(lambda w, g, *, lr: w - lr * g, outputs=["w"]))
    op, weights, out = tw.operator(affine), [X.copy(), X[:3].copy()], np.empty_like(X)
    for lr in 0.5, 0.25, 0.125:
        step(weights, [X, X[:3]], lr=lr)
        np.testing.assert_array_equal(op(X, shift=lr, out=out), X + lr)
    np.testing.assert_array_equal(np.concatenate(weights), np.concatenate([X, X[:3]]) / 8)
    assert len(plans) == 2


def test_by_name_by_position_and_by_default_do_not_mix():
    op = tw.operator(affine)
    for value in 2.0, 3.0, 2, 3.0, 2.0:
        np.testing.assert_array_equal(op(X, scale=value + 4), X * (value + 4) + 0.5)
        np.testing.assert_array_equal(op(X, value), X * value + 0.5)
        np.testing.assert_array_equal(op(X, value, shift=value), X * value + value)
        np.testing.assert_array_equal(op(X), X + 0.5)


def test_values_that_python_needs_are_still_looked_at():
    @tw.operator
    def scaled_norm(x, *, p=2.0, scale=1.0):
        lang.require(scale > 0, "pass a positive scale")
        return lang.norm(x, p) * scale

    for p in 2.0, np.inf, 1.0, 3.0, 2.0:
        assert scaled_norm(X, p=p, scale=2.0) == pytest.approx(2 * np.linalg.norm(X, p))
    with pytest.raises(ValueError, match="positive scale"):
        scaled_norm(X, p=2.0, scale=-2.0)


def test_a_pytorch_function_that_branches_on_a_float():
    def function(x, alpha=1.0):
        return x * alpha if alpha > 0 else x - alpha

    op, x = tw.from_torch(function), torch.from_numpy(X)
    for alpha in 2.0, 4.0, -1.0, 3.0, -2.0:
        assert torch.equal(op(x, alpha=alpha), function(x, alpha))


def test_threads_that_share_a_plan_keep_their_own_values():
    op, x = tw.operator(affine), np.ones(100_000, np.float32)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda scale: op(x, scale=float(scale)), range(100))
        assert all((result == scale + 0.5).all() for scale, result in enumerate(results))
