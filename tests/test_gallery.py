"""The gallery's operators give PyTorch's values, and pass `check`."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilewright as tw
from tests.support import assert_accurate, normal
from tilewright.files.operators import find_operator

GALLERY = Path(__file__).parents[1] / "examples" / "gallery"
TASKS = "gcd", "foreach_norm"
FORMULAS = "rms_norm layer_norm_grad quantise adamw masked_scale sinkhorn"
X, ROW = normal((5, 70)), normal(70, seed=1)


def gallery(name):
    folder = GALLERY / "tasks" if name in TASKS else GALLERY
    return find_operator(f"{folder / name}.py:{name}")


def double(array):
    return torch.from_numpy(array.astype(float))


@pytest.fixture(params=["cpu", "sim"])
def run(request):
    def simulate(name, *args, **attributes):
        simulation = tw.simulate(gallery(name), *args, **attributes)
        assert simulation.findings == []
        return simulation.output

    def call(name, *args, **attributes):
        return gallery(name)(*args, **attributes)

    return call if request.param == "cpu" else simulate


def test_rms_norm(run):
    x = X.astype(np.float16)
    y, rstd = run("rms_norm", x, ROW)
    assert (y.dtype, rstd.dtype) == (np.float16, np.float32)
    assert_accurate(y, functional.rms_norm(double(x), [70], double(ROW), 1e-6))
    assert_accurate(rstd, (double(x).square().mean(-1, True) + 1e-6).rsqrt())


def test_layer_norm_grad(run):
    dy, leaves = normal(X.shape, seed=2), [double(a).requires_grad_() for a in (X, ROW, ROW)]
    y = functional.layer_norm(leaves[0], [70], *leaves[1:])
    expected = torch.autograd.grad(y, leaves, double(dy))
    for found, wanted in zip(run("layer_norm_grad", dy, X, ROW, ROW), expected, strict=True):
        assert_accurate(found, wanted, 5e-6)


def test_quantise(run):
    q, scale = run("quantise", np.float16([[1, -254, 5], [0, 0, 0]]))
    np.testing.assert_array_equal(q, np.int8([[0, -127, 2], [0, 0, 0]]), strict=True)
    np.testing.assert_array_equal(scale, np.float32([[2], [0]]), strict=True)


def test_adamw(run):
    weight, m, v, parameter = X.copy(), np.zeros_like(X), np.zeros_like(X), double(X)
    optimiser = torch.optim.AdamW([parameter], lr=0.1)
    for step in 1, 2, 3:
        grad = normal(X.shape, seed=step)
        run("adamw", weight, m, v, grad, lr=0.1, step=step)
        parameter.grad = double(grad)
        optimiser.step()
    assert_accurate(weight, parameter, 5e-6)


def test_masked_scale(run):
    found = run("masked_scale", np.float16([1, np.inf, 3]), np.uint8([1, 0, 200]), scale=2.5)
    np.testing.assert_array_equal(found, np.float16([2.5, 0, 7.5]), strict=True)


def test_gcd(run):
    found = run("gcd", np.int64([3 * (2**60 + 1), -12, 0]), np.int64([2 * (2**60 + 1), 18, 0]))
    assert found.tolist() == [2**60 + 1, 6, 0]


def test_foreach_norm(run):
    found = run("foreach_norm", [X, ROW], scalar=3)
    for norm, wanted in zip(found, torch._foreach_norm([double(X), double(ROW)], 3), strict=True):
        assert_accurate(norm, wanted)


@pytest.mark.parametrize("iterations", [1, 5, 40])
def test_sinkhorn(run, iterations):
    logits = normal((6, 4, 4), scale=1)
    x = (double(logits) - double(logits).amax(-1, True)).exp()
    for _ in range(iterations):
        x = x / (x.sum(-1, True) + 1e-6)
        x = x / (x.sum(-2, True) + 1e-6)
    assert_accurate(run("sinkhorn", logits, iterations=iterations), x)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "attributes"),
    [(name, {}) for name in (*FORMULAS.split(), *TASKS)] + [("sinkhorn", {"iterations": 40})],
)
def test_each_passes_its_check_on_every_target(name, attributes):
    assert tw.check(gallery(name), on="cpu,sim,ascendc", **attributes).counts["failed"] == 0
