"""What a reviewer of an export asks for: little code, and none that depends on a compiler flag."""

import numpy as np
import pytest

import tilewright as tw
from tilewright import lang
from tilewright.errors import Error, ExportError


@tw.operator
def softmax(x):
    e = lang.exp(x - lang.max(x, -1, keepdim=True))
    return e / lang.sum(e, -1, keepdim=True)


def test_without_broadcasting_another_shape_is_refused_by_name(tmp_path):
    loaded = tw.load(tw.export(tw.fast_gelu_grad, tmp_path, broadcast=False))
    dy, x = np.random.default_rng(0).normal(size=(2, 5, 70)).astype(np.float32)
    s = 1 / (1 + np.exp(-1.702 * x.astype(np.float64)))
    run = tw.simulate(loaded, dy, x)
    np.testing.assert_allclose(run.output, dy * s * (1 + 1.702 * x * (1 - s)), atol=1e-5)
    assert run.findings == []
    with pytest.raises(Error, match="pass x in the shape of dy"):
        tw.simulate(loaded, dy, x[:1])


def test_without_broadcasting_an_example_that_broadcasts_is_refused(tmp_path):
    like = [[np.ones((2, 8), np.float32), np.ones(8, np.float32)]]
    with pytest.raises(ExportError, match=r"like\[0\]: its tensors differ in rank"):
        tw.export(tw.fast_gelu_grad, tmp_path, like=like, broadcast=False)


@pytest.mark.parametrize("chip", ["910B2", "310B"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_generated_kernels_have_no_race_without_automatic_synchronisation(chip, dtype):
    x = np.random.default_rng(0).uniform(1, 2, (40, 1001)).astype(dtype)
    for op, arguments in [
        (tw.foreach_round_off_number, ([x, x[0]], 1)),
        (tw.fast_gelu_grad, (x, x[:, :1])),
        (tw.lp_norm_v3, (x,)),
        (softmax, (x,)),
        (softmax, (x.reshape(1, -1),)),
    ]:
        assert tw.simulate(op, *arguments, chip=chip, auto_sync=False).findings == []
